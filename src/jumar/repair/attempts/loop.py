"""Runs the attempts side by side, compares those that are admitted, and ends on one of them."""

import threading
from collections import Counter
from collections.abc import Sequence
from typing import Any

from jumar.admission.evidence import Evidence, TreeEvidence
from jumar.admission.gate import Gate
from jumar.errors import Halt
from jumar.findings.finding import CHALLENGER_CODES, Code, Findings
from jumar.jobs import run_all
from jumar.repair.attempts.attempt import AttemptMethod, attempts_of, follow_up_of, number_of
from jumar.repair.attempts.events import (
    AttemptEnded,
    AttemptProgress,
    AttemptSummary,
    Candidate,
    Compared,
    RuledOut,
)
from jumar.repair.attempts.plan import AttemptPlan, AttemptsPlan
from jumar.repair.attempts.report import AttemptsDetails
from jumar.repair.challenge.files import compare_suites
from jumar.repair.delivery import receipt_of
from jumar.repair.events import revisions_of
from jumar.repair.planning import check_providers
from jumar.repair.report import NO_FINDINGS, RepairDetails
from jumar.repair.revise import following
from jumar.runners.invocation import PASSED
from jumar.runs import lifecycle
from jumar.runs.lifecycle import ActiveRun, Ending
from jumar.store import Decided, Decision, Event, Note, Result, Run, Watcher
from jumar.templates import render
from jumar.text import count, redact, some
from jumar.verdict import Reason, Verdict
from jumar.workspace.notices import Notice

TEST_REVISIONS = 2  # in which the agent may add a person's answer as a test

_PREFERENCE = [Verdict.ADMITTED, Verdict.ESCALATED, Verdict.ABSTAINED, Verdict.REJECTED]
_SHOWN: Any = {"call": True, "test_of": True, "answers": {"__all__": {"attempt", "answer"}}}
_ABOUT_THE_RUN = ("run", "verdict", "reason", "usage", "seconds", "issued_at", "ledger", "revises")


class AttemptsLoop:
    """All its state is in the ledger, so `run` goes on from wherever it was stopped."""

    def __init__(self, run: ActiveRun[AttemptsPlan], gate: Gate, names: Sequence[str]) -> None:
        self.context, self.plan, self.journal, self.budget = run.context, run.plan, run.journal, run.budget
        self.gate, self.names, self.inbox = gate, names, run.context.store.inbox
        self._notes: dict[int, str] = {}
        self._watching = threading.Lock()

    def run(self) -> Ending:
        self.context.trees.keep(self.journal.run, self.plan.start)
        if not (compared := self.journal.last(Compared)):
            ranked = self._still_eligible(self._run_attempts())
            if ranked[0].state != Verdict.ADMITTED:
                return self._end(ranked[0])
            admitted = [each for each in ranked if each.state == Verdict.ADMITTED]
            compared = self.journal.record(self._compare(admitted))
        attempts = self._attempts
        for other in attempts.values():
            self._withdraw(other, f"another attempt of run {self.journal.run} was admitted.")
        preferred = attempts[compared.attempts[0]]
        if not compared.differences:
            return self._end(preferred)
        decision = self._ask(compared)
        if not (answer := decision.answer):
            return self._end(preferred, waits_for=decision)
        if answer.choice == "revise":
            return self._end(self._follow_up(preferred, compared, answer))
        return self._keep_answer(attempts[int(answer.choice)], compared, answer)

    def halted(self, halt: Halt) -> Ending:
        own = {"start": self.plan.start, "attempts": self._summaries(None), **NO_FINDINGS}
        details = AttemptsDetails.model_validate(own | {"revisions": self._revisions, "decision": None})
        return Ending(halt.verdict, halt.reason, details, self.plan.start, {"start": self.plan.start})

    @property
    def _attempts(self) -> dict[int, Run]:
        return attempts_of(self.context, self.journal.run)

    @property
    def _revisions(self) -> int:
        runs = self.context.store.runs
        return sum(len(revisions_of(runs.journal(each.id))) for each in runs.parts(self.journal.run))

    def _run_attempts(self) -> list[Run]:
        """Take each attempt as far as it can go, and return them all, the best first.

        Those that a person has taken up come before the rest, which lack that answer and are not tried again.
        """
        begun, numbers = self._attempts, range(1, len(self.plan.agents) + 1)
        due = [number for number in numbers if number not in begun or self._can_go_on(begun[number])]
        taken_up = {number for number, attempt in begun.items() if self._is_taken_up(attempt)}
        if taken_up.intersection(n for n, attempt in begun.items() if not attempt.finished):
            due = [n for n in due if n in taken_up or n not in begun or not begun[n].result]
        if due:
            self.gate.judge(self.plan.start)
        method = AttemptMethod(self.gate, self.budget)

        def advance(number: int) -> None:
            own = {"attempt_of": self.journal.run, "attempt": number, "agent": self.plan.agent_of(number)}
            self._advance(method, begun.get(number), AttemptPlan.model_validate(dict(self.plan) | own))

        run_all(advance, due, len(due))
        ranked = sorted(self._attempts.values(), key=_rank)
        return sorted(ranked, key=lambda a: number_of(a) not in taken_up or a.state == Verdict.REJECTED)

    def _is_taken_up(self, attempt: Run) -> bool:
        return any(each.choice not in (None, "reject") for each in self.inbox.of_run(attempt.id))

    def _still_eligible(self, attempts: Sequence[Run]) -> list[Run]:
        """Return the attempts, but for those that share a fault which only another's challenger found."""
        if self.plan.has_challenger:
            from jumar.repair.attempts.shared_faults import rule_out  # its parsers are slow to import

            rule_out(self.context, self.gate, attempts, self.plan.policy)
        ruled_out = {each.attempt for each in self.journal.read(RuledOut)}
        return [each for each in attempts if number_of(each) not in ruled_out]

    def _can_go_on(self, attempt: Run) -> bool:
        return not attempt.finished and not (attempt.result and self.inbox.pending(attempt.id))

    def _advance(self, method: AttemptMethod, begun: Run | None, plan: AttemptPlan) -> Run:
        """Start the attempt of `plan`, or go on with it if it has `begun`, and return it as it then is."""
        watch = self._watcher(plan.attempt)
        if begun:
            result = lifecycle.reopen(self.context, method, begun.id, watch, {"agent": plan.agent})
        else:
            result = lifecycle.start(self.context, method, plan, watch)
        with self._watching:
            self._notes.pop(plan.attempt, None)
            about = result.model_dump(include={"run", "verdict", "reason"})
            self.journal.record(AttemptEnded(attempt=plan.attempt, **about))
        return self.context.store.runs.find(result.run)

    def _watcher(self, attempt: int) -> Watcher:
        """Return a watcher that passes an attempt's progress on. One note says what each attempt is doing."""

        def watch(news: Event | Note) -> None:
            with self._watching:
                if isinstance(news, Event):
                    self.journal.watch(AttemptProgress(attempt=attempt, event=news))
                    return
                self._notes[attempt] = news.text[: 120 // len(self.plan.agents) + 10]
                notes = (f"{number}: {text}" for number, text in sorted(self._notes.items()))
                self.journal.watch(news if news.may_prompt else Note(" | ".join(notes)))

        return watch

    def _withdraw(self, attempt: Run, why: str) -> None:
        for decision in self.inbox.pending(attempt.id):
            self.inbox.lapse(decision.id, why)

    def _compare(self, admitted: Sequence[Run]) -> Compared:
        numbers, trees = [*map(number_of, admitted)], [*map(_tree, admitted)]
        if len(set(trees)) == 1:
            return Compared(attempts=numbers)
        from jumar.repair.attempts.comparison import compare  # its parsers are slow to import

        providers, start = check_providers(), self.plan.start
        entries = [entry for each in providers for entry in each.entries_changed(self.context, start, trees)]
        return compare(self.gate, [*map(self._candidate, admitted)], self.plan.policy, entries)

    def _candidate(self, attempt: Run) -> Candidate:
        tree, evidence = _tree(attempt), self.context.store.runs.journal(attempt.id).read(Evidence)
        own = TreeEvidence([each for each in evidence if each.tree == tree and each.certifying][-1:])
        passing = [key for key in own.having(PASSED) if key.test or not own.results[key.check].report]
        return Candidate(number_of(attempt), tree, passing)

    def _ask(self, compared: Compared) -> Decision:
        first, numbers = compared.differences[0], sorted(compared.attempts)
        more = f", and {count(rest, 'more case')}" if (rest := len(compared.differences) - 1) else ""
        summary = (
            f"The attempts all pass their checks, but disagree about {first.call}{more}. Which is right?"
        )
        details = {
            "goal": self.plan.goal,
            "differences": [each.model_dump(include=_SHOWN) for each in compared.differences],
            "offered": {str(n): f"attempt {n} is right, and its answers become a test" for n in numbers},
        }
        return self.inbox.ask(self.journal, "disagreement", "attempts", summary, details)

    def _keep_answer(self, chosen: Run, compared: Compared, answer: Decided) -> Ending:
        """End on the attempt that a person chose, with their answer as a test if the agent can add one."""
        number = number_of(chosen)
        why = f"{answer.by} chose attempt {number}"
        cases = self._propose_cases(compared, number, why)
        if all(each.test_of == number for each in compared.differences):
            return self._end(chosen, remark=f"{why}, whose tests state that answer.{cases}")
        tested = self._follow_up(chosen, compared, answer)
        if not (problem := self._why_not_tested(chosen, tested)):
            return self._end(tested, remark=f"{why}, {self._describe_tests(tested, compared)}{cases}")
        self._withdraw(tested, f"attempt {number} is delivered as it was.")
        untested = f"{why}, but no test could be added for that answer, since {problem}"
        self.journal.record_once(Notice(message=untested))
        return self._end(chosen, remark=f"{untested}{cases}")

    def _propose_cases(self, compared: Compared, number: int, source: str) -> str:
        """Bring the answers about a sketch's entry to its inbox, and return a sentence on that, if any."""
        raised = [
            provider.propose_answer(self.context, each.function, each.arguments, answer.value, source)
            for each in compared.differences
            if each.arguments is not None and (answer := each.of(number)).value is not None
            for provider in check_providers()
        ]
        decisions = list(filter(None, raised))
        return f" It waits in the sketch's inbox as a case: {some(decisions)}." if decisions else ""

    def _follow_up(self, attempt: Run, compared: Compared, answer: Decided) -> Run:
        """Have the attempt's agent go on from its tree. A person's answer gets that, whatever is spent."""
        begun, only_tests = follow_up_of(self.context, self.journal.run), answer.choice != "revise"
        if begun and not (begun.result is None if only_tests else self._can_go_on(begun)):
            return begun
        number = number_of(attempt)
        request = render("repair/attempts/answer.md", compared=compared, attempt=number, answer=answer)
        plan = following(self.context, attempt, self.plan, request.strip())
        limits = {"min_revisions": 0, **({"max_revisions": TEST_REVISIONS} if only_tests else {})}
        own = {
            "attempt_of": self.journal.run,
            "attempt": number,
            "follows_up": True,
            "has_challenger": plan.has_challenger and not only_tests,  # the code stays as it was challenged
            "goal": self.plan.goal if only_tests else f"{self.plan.goal.rstrip()}\n\n{answer.text}",
            "earlier_revisions": _result(attempt).details["revisions"],
            "agent": self.plan.agent_of(number),
            "run": plan.run.model_copy(update=limits),
        }
        return self._advance(AttemptMethod(self.gate), begun, AttemptPlan.model_validate(dict(plan) | own))

    def _why_not_tested(self, chosen: Run, tested: Run) -> str | None:
        """Return why `tested` is not the chosen attempt with further tests, or None if it is."""
        result = _result(tested)
        if result.verdict is Verdict.ABSTAINED:
            return f"the agent could not go on: {result.reason.message}"
        if _tree(tested) in (_tree(chosen), self.plan.start):
            return "the agent wrote none that passes."
        if result.verdict is not Verdict.ADMITTED:
            return f"the agent's work was not admitted: {result.reason.message}"
        self.gate.screen(self.plan.start)  # which makes the suite known
        before, after = (self.gate.suite.compare(_tree(each)).restored for each in (chosen, tested))
        changed = [change.path for change in self.context.trees.changes(before, after)]
        if changed:
            return f"the agent changed more than tests, in {some(changed)}."
        edited = sorted(
            {edit.path for edit in compare_suites(self.gate, _tree(chosen), _tree(tested)).scoped}
        )
        return f"the agent removed or edited tests, in {some(edited)}." if edited else None

    def _describe_tests(self, tested: Run, compared: Compared) -> str:
        """Return the end of a sentence on the added tests. They state the answer if a rival fails them."""
        from jumar.repair.attempts.comparison import fails_another

        rivals = [self._candidate(self._attempts[n]) for n in compared.attempts if n != number_of(tested)]
        if fails_another(self.gate, self._candidate(tested), rivals, self.plan.policy):
            return "and the agent added that answer as a test."
        return "and the agent added tests. No other attempt fails them, so they may not state that answer."

    def _end(self, source: Run, *, remark: str = "", waits_for: Decision | None = None) -> Ending:
        """End the run as the attempt `source` ended, with its claims, unless a disagreement is open."""
        result, number = _result(source), number_of(source)
        verdict, reason = result.verdict, result.reason
        if waits_for:
            verdict, reason = Verdict.ESCALATED, Reason("disagreement", waits_for.raised.summary)
        else:
            reason = Reason(reason.code, f"{reason.message} {remark or self._remark(source)}")
        found = self.context.store.runs.journal(source.id).last(Findings, subject=_tree(source))
        if found and not waits_for:
            self.journal.record_once(found)
        _, receipt = receipt_of(self.context, source)
        claims = {name: value for name, value in receipt.predicate.items() if name not in _ABOUT_THE_RUN}
        claims |= (challenged := self._challenge_before(source))
        compared, answers = self.journal.last(Compared), self.inbox.of_run(self.journal.run)
        summaries = self._summaries(number if verdict is Verdict.ADMITTED else None)
        own: dict[str, Any] = {
            "attempts": [each.model_dump(mode="json") for each in summaries],
            "taken_from": source.id,
            "not_checked": [*claims.get("not_checked", []), *(compared.not_checked if compared else [])],
            "risks": [*claims.get("risks", []), *(each.message for each in self.journal.read(Notice))],
        }
        decisions = [*claims.get("decisions", []), *(e.answer.model_dump() for e in answers if e.answer)]
        details = result.details | challenged | own | {"revisions": self._revisions}
        details |= {"decision": waits_for.id} if waits_for else {}
        claims |= own | {"decisions": decisions}
        return Ending(verdict, reason, AttemptsDetails.model_validate(details), result.tree, claims)

    def _challenge_before(self, source: Run) -> dict[str, Any]:
        """Return the claims of `source` with its attempt's challenge, if it only added tests to that code."""
        own, earlier = _result(source).details, _result(self._attempts[number_of(source)]).details
        if own.get("challenger") or not earlier.get("challenger"):
            return {}
        return {
            "challenger": earlier["challenger"],
            "findings": [
                *(f for f in earlier["findings"] if f["code"] in CHALLENGER_CODES),
                *own["findings"],
            ],
            "not_checked": [*dict.fromkeys([*earlier["not_checked"], *own["not_checked"]])],
        }

    def _remark(self, source: Run) -> str:
        number, total, compared = number_of(source), len(self.plan.agents), self.journal.last(Compared)
        if ruled_out := " ".join(each.message for each in self.journal.read(RuledOut)):
            return f"That is attempt {number}. {ruled_out}"
        if not compared:
            is_alone = all(each.state != Verdict.ADMITTED for each in self._attempts.values())
            return f"That is attempt {number}." + (f" None of the {total} is admitted." if is_alone else "")
        if compared.differences:
            return f"That is attempt {number}, as revised."
        if len(compared.attempts) == 1:
            return f"Attempt {number} is chosen, as the only one of {total} that is admitted."
        return f"Attempt {number} is chosen. The {len(compared.attempts)} admitted ones showed no difference."

    def _summaries(self, chosen: int | None) -> list[AttemptSummary]:
        """Return a summary of each attempt that has ended. Its cost includes that of a follow-up."""
        summaries, follow_up = [], follow_up_of(self.context, self.journal.run)
        for number, attempt in self._attempts.items():
            if result := attempt.result:
                later = follow_up.result if follow_up and number_of(follow_up) == number else None
                out = self.journal.last(RuledOut, subject=str(number))
                summaries.append(
                    AttemptSummary(
                        attempt=number,
                        chosen=number == chosen,
                        agent=redact(self.names[number - 1]),
                        findings=len(result.details.get("findings", [])) + bool(out),
                        reason=Reason("finding", out.message) if out else result.reason,
                        usage=result.usage + later.usage if later else result.usage,
                        seconds=round(result.seconds + (later.seconds if later else 0), 3),
                        **result.model_dump(include={"run", "verdict", "tree"}),
                    )
                )
        return summaries


def _rank(attempt: Run) -> tuple[int, bool, list[int], int]:
    """Return a key that sorts by verdict, then by findings, the gravest first, then by the user's order."""
    result = _result(attempt)
    details = RepairDetails.model_validate(result.details)
    codes = Counter(finding.code for finding in details.findings)
    findings = [sum(finding.holds for finding in details.findings), *(codes[code] for code in Code)]
    return _PREFERENCE.index(result.verdict), not details.partial, findings, number_of(attempt)


def _result(attempt: Run) -> Result:
    assert attempt.result
    return attempt.result


def _tree(attempt: Run) -> str:
    return str(_result(attempt).tree)
