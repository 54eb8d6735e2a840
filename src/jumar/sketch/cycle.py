"""One cycle: from a failure that has been ruled on to a candidate that passes both checks.

A cycle that stops for a person is run again from its start. The ledger answers for every call and decision
that it has already made, so it comes back to the same place.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from jumar.agents.protocol import Unparsed
from jumar.errors import Abstention, Rejection
from jumar.sketch.cases.case import Case, digest
from jumar.sketch.decisions.approvals import Approvals
from jumar.sketch.events import Attempt
from jumar.sketch.gate.runner import CaseOutcome, ProjectionRunner
from jumar.sketch.roles.advisers import Adviser
from jumar.sketch.roles.contract import Authority
from jumar.sketch.roles.developer import Developer, DeveloperBrief, Work
from jumar.sketch.spec.archive import Approval
from jumar.sketch.spec.clauses import added_clauses
from jumar.sketch.spec.definition import Sketch
from jumar.store.inbox import Decided
from jumar.text import count, some
from jumar.verdict import Reason

CRASHES_IN_A_ROW = 3


@dataclass(frozen=True)
class Accepted:
    sketch: Sketch
    outcomes: list[CaseOutcome]
    sketch_approved: Approval | None


@dataclass
class Cycle:
    developer: Developer
    runner: ProjectionRunner
    approvals: Approvals
    reviewer: Adviser | None
    base: Sketch
    cases: Sequence[Case]  # the active one first, then those that guard
    brief: DeveloperBrief
    supersedes: Sequence[str] = ()  # ids, for the person who approves

    def __post_init__(self) -> None:
        self._draft = self.base
        self._without_rule: Sketch | None = None
        self._approval: Approval | None = None
        self._gated: dict[str, tuple[str, list[CaseOutcome]]] = {}
        self._crashes = 0
        self._misses = 0  # answers that were unusable or lacked the rule

    def run(self, first_revision: int) -> Accepted:
        calls = 1 + self.base.settings.max_repairs
        recorded = {attempt.revision for attempt in self.approvals.journal.read(Attempt)}
        for revision in range(first_revision, first_revision + calls):
            work = self._call(revision)
            attempt = self._judge(work, Attempt(sketch=self.base.name, revision=revision))
            if revision not in recorded:
                self.approvals.journal.record(attempt)
            if attempt.setback is None:
                return Accepted(self._draft, self._gate(self._draft)[1], self._approval)
            self._crashes = self._crashes + 1 if work.call.crashed else 0
            if self._crashes == CRASHES_IN_A_ROW and revision not in recorded:
                raise Abstention("agent-failed", f"The Developer keeps failing. {work.call.action.reason}")
            setback = Reason(attempt.setback.code, attempt.setback.message + work.remark)
            self.brief = replace(self.brief, setback=None if work.question else setback)
        message = f"Not accepted after {count(calls, 'call')} of the Developer. The last: {setback.message}"
        raise Rejection("repairs-spent", message)

    def _call(self, revision: int) -> Work:
        """Code that passes is lent to the next call. One that keeps missing is asked for a file at a time."""
        lent, brief = self._without_rule, self.brief
        if lent:
            brief = replace(
                brief, failure=self._gate(lent)[1][0], code_is_done=self._misses > 1, rule_is_in=False
            )
        work = self.developer.call(self.base, lent or self._draft, brief, revision, self.cases)
        passes = work.without_rule and all(outcome.passed for outcome in self._gate(work.without_rule)[1])
        garbled = isinstance(work.call.action, Unparsed) and not work.call.crashed
        self._misses += garbled or work.without_rule is not None
        if work.candidate or work.without_rule:
            self._without_rule = work.without_rule if passes else None
            self.brief = replace(self.brief, code_first=False)
        elif garbled:
            self.brief = replace(self.brief, code_first=brief.authority is Authority.MUST_CHANGE)
        return work

    def _judge(self, work: Work, attempt: Attempt) -> Attempt:
        if work.candidate is None:
            return attempt.model_copy(update={"setback": work.refusal or self._hear(work)})
        if rejection := self._approve_wording(work.candidate, attempt.revision):
            return attempt.model_copy(update={"setback": rejection})
        self._draft = work.candidate
        broken, outcomes = self._gate(self._draft)
        failures = [outcome for outcome in outcomes if not outcome.passed]
        if failures:
            failure = failures[0] if failures[0] is outcomes[0] else self._alone(failures[0].case)
            self.brief = replace(self.brief, failure=failure)
            earlier = "" if failure is outcomes[0] else ", which was approved earlier,"
            problem = failure.problems[0].strip().rpartition("\n")[2]
            setback: Reason | None = Reason("gate-failed", f"{failure.case.id}{earlier} fails: {problem}")
        elif broken:
            setback = Reason("does-not-load", f"The projection does not load: {broken}")
        else:
            self.brief = replace(self.brief, failure=outcomes[0] if outcomes else None)
            setback = self._review(outcomes, attempt.revision)
        tree = self.base.trees.keep(self.approvals.journal.run, self._draft.tree)
        return attempt.model_copy(
            update={"tree": tree, "failed": [f.case.id for f in failures], "setback": setback}
        )

    def _gate(self, candidate: Sketch) -> tuple[str, list[CaseOutcome]]:
        if candidate.tree not in self._gated:
            self.approvals.journal.note("Running the gate")
            with self.runner.gate(candidate) as gate:
                self._gated[candidate.tree] = gate.load_error(), list(gate.run(self.cases))
        return self._gated[candidate.tree]

    def _alone(self, case: Case) -> CaseOutcome:
        """In a new process: code that has seen other cases could show them to the Developer as it fails."""
        (outcome,) = self.runner.run(self._draft, [case])
        return (
            CaseOutcome(case, error="It passes alone, and not after others.") if outcome.passed else outcome
        )

    def _hear(self, work: Work) -> Reason:
        failure = self.brief.failure
        details = {
            "question": work.question,
            "case": failure and failure.case.model_dump(exclude_defaults=True),
        }
        answer = self._ask("question", work.call.revision, f"The Developer asks: {work.question}", details)
        widened = self.brief.authority is Authority.FIXED and not self.base.settings.spec_first
        self.brief = replace(
            self.brief,
            answers=[*self.brief.answers, (work.question, answer.text)],
            authority=Authority.MAY_CHANGE if widened else self.brief.authority,
        )
        return Reason("asked", f"It asked: {work.question}")

    def _approve_wording(self, candidate: Sketch, revision: int) -> Reason | None:
        if candidate.wording == self._draft.wording:
            return None
        base, path = self.base, self.base.text_path
        details = {
            "diff": base.trees.diff(base.tree, candidate.tree, [path]),
            "rule": self.brief.rule,
            "removed": added_clauses(candidate.text, base.text),
            "failing": [outcome.case.id for outcome in self._gate(candidate)[1] if not outcome.passed],
        }
        cause = f" for {self.cases[0].id}" if self.cases else ""
        cause += f", which supersedes {some(self.supersedes)}" if self.supersedes else ""
        answer = self._ask("sketch-change", revision, f"The Developer changes {path}{cause}.", details)
        if answer.choice == "reject":
            why = f": {answer.text}" if answer.text else "."
            return Reason(
                "sketch-rejected", f"Every file was restored: {answer.by} rejected the sketch's change{why}"
            )
        self._approval = self.approvals.approval(answer, answer.text)
        self.brief = replace(self.brief, rule_is_in=True)
        return None

    def _review(self, outcomes: list[CaseOutcome], revision: int) -> Reason | None:
        """A model's pass stands. Its doubt goes to a person, who may overrule it."""
        doubts = self.reviewer.review(self._draft, outcomes) if self.reviewer else None
        if not outcomes or doubts == []:
            return None
        details = {
            "text": self._draft.text,
            "outputs": [{"id": o.case.id, "input": o.case.input, "output": o.output} for o in outcomes],
            "doubts": doubts or [],
        }
        summary = f"The gate passes. Does each output follow from the sketch {self.base.name}?"
        if doubts:
            summary += f" The reviewer doubts {some([doubt['id'] for doubt in doubts])}."
        answer = self._ask("review", revision, summary, details)
        if answer.choice == "pass":
            return None
        if doubts:
            self.brief = replace(
                self.brief, failure=next(o for o in outcomes if o.case.id == doubts[0]["id"])
            )
        why = answer.text or (doubts[0]["reason"] if doubts else "")
        return Reason(
            "review-failed", f"Review found an output that does not follow from the sketch. {why}".strip()
        )

    def _ask(self, kind: str, revision: int, summary: str, details: dict[str, Any]) -> Decided:
        """An answer holds only for what was shown, should a flaky projection lead the cycle elsewhere."""
        about = f"call {revision} {digest(*(details.get(key) for key in ('diff', 'question', 'text')))}"
        return self.approvals.wait(self.approvals.ask(self.base, kind, about, summary, details))
