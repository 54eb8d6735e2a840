"""One cycle: calls the Developer until a candidate passes both the gate and the review.

A cycle that stops for a person runs again from its start. It reads its earlier calls and decisions from the
ledger, so it reaches the same place at no cost.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from jumar.agents.protocol import Unparsed
from jumar.errors import Abstention, Rejection
from jumar.records.outputs import is_whole
from jumar.sketch.cases.case import Case, FieldComparison, digest
from jumar.sketch.decisions.approvals import ACCEPTING
from jumar.sketch.decisions.guarding import MAX_NAMED, KnownGuard
from jumar.sketch.events import AcceptedWithReview, Attempt
from jumar.sketch.gate.runner import CaseOutcome, failed_ids
from jumar.sketch.method import SketchRun
from jumar.sketch.roles.contract import Authority
from jumar.sketch.roles.developer import DeveloperBrief, DeveloperResult, call_developer
from jumar.sketch.spec.archive import Approval
from jumar.sketch.spec.clauses import added_clauses, adds_only
from jumar.sketch.spec.definition import Sketch
from jumar.store import Decided
from jumar.text import count, last_line, some
from jumar.verdict import Reason

CRASHES_IN_A_ROW = 3
IN_ADVANCE = "Approved in advance, with the rule."


@dataclass
class Cycle:
    run: SketchRun
    base: Sketch
    cases: Sequence[Case]  # to gate and review: the failing one first, then the regression set
    brief: DeveloperBrief = field(default_factory=DeveloperBrief)
    supersedes: Sequence[str] = ()  # ids, for the person who approves
    guards: Mapping[str, Case] = field(default_factory=dict)  # the other enforced cases, by key
    in_advance: Decided | None = None  # the counterexample's decision, if it has `ApprovedInAdvance`

    def __post_init__(self) -> None:
        self.draft = self.base  # the last candidate that was not undone
        self.approval: Approval | None = None  # of the draft's text, if that has changed
        archived = self.base.archive.entries if self.guards else {}
        self._approved = [*self.cases, *(case for key, case in self.guards.items() if key in archived)]
        self.known = KnownGuard(
            self.run, self.base, [c for key, c in self.guards.items() if key not in archived]
        )
        self._reviewed_with_wording: tuple[Decided, list[dict[str, Any]]] | None = None
        self._without_rule: Sketch | None = None
        self._gated: dict[str, tuple[str, list[CaseOutcome]]] = {}
        self._misses = 0  # answers that were unusable or lacked the rule

    def until_accepted(self, first_revision: int) -> list[CaseOutcome]:
        """Return the outcomes of the accepted `draft`. Raise `Rejection` after `max_repairs` repairs."""
        calls, crashes = 1 + self.base.settings.max_repairs, 0
        recorded = {attempt.revision for attempt in self.run.journal.read(Attempt)}
        for revision in range(first_revision, first_revision + calls):
            result = self._call(revision)
            self.known.may_retry &= revision < first_revision + calls - 1
            attempt = self._judge(result, revision)
            if revision not in recorded:
                self.run.journal.record(attempt)
            if attempt.rejection is None:
                return [*self._gate(self.draft)[1], *self.known.outcomes(self.draft)]
            crashes = crashes + 1 if result.call.crashed else 0
            if crashes == CRASHES_IN_A_ROW and revision not in recorded:
                raise Abstention("agent-failed", f"The Developer keeps failing. {result.call.action.reason}")
            rejection = Reason(attempt.rejection.code, attempt.rejection.message + result.remark)
            self.brief.rejection = None if result.question else rejection
        message = f"Not accepted after {count(calls, 'call')} of the Developer. The last: {rejection.message}"
        raise Rejection("repairs-spent", message)

    def _call(self, revision: int) -> DeveloperResult:
        """Call the Developer. After unusable answers, ask for the code and the rule in separate calls.

        If the code passes but the rule is missing, start the next call from that code.
        """
        start, brief = self._without_rule or self.draft, self.brief
        if self._without_rule:
            failure = self._gate(start)[1][0]
            brief = replace(brief, failure=failure, code_is_done=self._misses > 1, rule_is_in=False)
        result = call_developer(self.run, self.base, start, brief, revision, self.cases)
        passes = result.without_rule and not failed_ids(self._gate(result.without_rule)[1])
        unusable = isinstance(result.call.action, Unparsed) and not result.call.crashed
        self._misses += unusable or result.without_rule is not None
        if result.candidate or result.without_rule:
            self._without_rule = result.without_rule if passes else None
            self.brief.code_first = False
        elif unusable:
            self.brief.code_first = brief.authority is Authority.MUST_CHANGE
        return result

    def _judge(self, result: DeveloperResult, revision: int) -> Attempt:
        name = self.base.name
        if result.candidate is None:
            return Attempt(sketch=name, revision=revision, rejection=result.rejection or self._answer(result))
        if rejection := self._approve_text(result.candidate, revision):
            return Attempt(sketch=name, revision=revision, rejection=rejection)
        self.draft = result.candidate
        rejection, failed = self._check(revision), failed_ids(self._gate(self.draft)[1])
        tree = self.base.trees.keep(self.run.journal.run, self.draft.tree)
        return Attempt(sketch=name, revision=revision, tree=tree, failed=failed, rejection=rejection)

    def _check(self, revision: int) -> Reason | None:
        """Return why the draft fails the gate or the review, or None. Put the failing case in the brief."""
        broken, outcomes = self._gate(self.draft)
        if failure := next((outcome for outcome in outcomes if not outcome.passed), None):
            earlier = "" if failure is outcomes[0] else ", which was approved earlier,"
            self.brief.failure = failure = self._alone(failure.case) if earlier else failure
            problem = last_line(failure.problems[0])
            return Reason("gate-failed", f"{failure.case.id}{earlier} fails: {problem}")
        if broken:
            return Reason("does-not-load", f"The projection does not load: {broken}")
        self.brief.failure = outcomes[0] if outcomes else None
        if breach := self.known.check(self.draft, revision):
            self.brief.failure = self._alone(breach.shown) if breach.shown else self.brief.failure
            return breach.reason
        if harm := self.run.project.harm(self.base, self.draft):
            return harm
        reviewed = outcomes[: len(self.cases)]
        return self._review(reviewed, revision) if reviewed else None

    def _gate(self, candidate: Sketch) -> tuple[str, list[CaseOutcome]]:
        if candidate.tree not in self._gated:
            self.run.journal.note("Running the gate")
            with self.run.runner.gate(candidate) as gate:
                self._gated[candidate.tree] = gate.load_error(), list(gate.run(self._approved))
        return self._gated[candidate.tree]

    def _alone(self, case: Case) -> CaseOutcome:
        """Run a case in a new process, so that its error cannot leak other cases to the Developer."""
        alone = self.run.runner.one(self.draft, case)
        return CaseOutcome(case, error="It passes alone, and not after others.") if alone.passed else alone

    def _answer(self, result: DeveloperResult) -> Reason:
        """Ask a person the Developer's question, and put the answer in the brief."""
        question, failure = result.question, self.brief.failure
        details = {"question": question, "case": failure and failure.case.model_dump(exclude_defaults=True)}
        answer = self._ask("question", result.call.revision, f"The Developer asks: {question}", details)
        self.brief.answers = [*self.brief.answers, (question, answer.text)]
        if self.brief.authority is Authority.FIXED and not self.base.settings.spec_first:
            self.brief.authority = Authority.MAY_CHANGE
        return Reason("asked", f"It asked: {question}")

    def _approve_text(self, candidate: Sketch, revision: int) -> Reason | None:
        """Ask a person to approve any change to the sketch's text. Return the reason if they reject it."""
        if candidate.spec_hash == self.draft.spec_hash:
            return None
        base, path = self.base, self.base.text_path
        outcomes = self._gate(candidate)[1]
        details = {
            "diff": base.trees.diff(base.tree, candidate.tree, [path]),
            "rule": self.brief.rule,
            "removed": added_clauses(candidate.text, base.text),
            "failing": failed_ids(outcomes),
            "breaks": failed_ids(self.known.broken(candidate))[:MAX_NAMED],
            "outputs": []
            if self.run.reviewer
            else _outputs(map(self._repaired, outcomes[: len(self.cases)])),
        }
        cause = f" for {self.cases[0].id}" if self.cases else ""
        cause += f", which supersedes {some(self.supersedes)}" if self.supersedes else ""
        summary = f"The Developer changes {path}{cause}."
        as_written = self.in_advance if adds_only(base.text, candidate.text, self.brief.rule) else None
        answer = self._ask("sketch-change", revision, summary, details, as_written)
        if answer.choice == "reject":
            rejected = f"Every file was restored: {answer.by} rejected the sketch's change"
            return Reason("sketch-rejected", f"{rejected}: {answer.text}" if answer.text else f"{rejected}.")
        self.approval, self.brief.rule_is_in = self.run.approvals.approval(answer, answer.text), True
        self._reviewed_with_wording = None
        if self.run.journal.last(AcceptedWithReview, subject=answer.id):
            shown = self.run.context.store.inbox.find(answer.id).raised.details
            self._reviewed_with_wording = answer, shown.get("outputs", [])
        elif as_written:
            before = self._gate(base)[1][: len(self.cases)]
            self._reviewed_with_wording = answer, _outputs(map(self._repaired, before))
        return None

    def _repaired(self, outcome: CaseOutcome) -> CaseOutcome:
        """Return the outcome that a repair must bring about, so that its review can go with the wording."""
        checked, output = outcome.case.checked, outcome.output or {}
        wrong = self.base.comparison.differences(checked, output)
        if wrong and (is_whole(checked) or is_whole(output)):
            return replace(outcome, output=checked)
        return replace(outcome, output=output | {name: checked[name] for name in wrong})

    def _review(self, outcomes: list[CaseOutcome], revision: int) -> Reason | None:
        """Return why the review fails, or None. A person decides, unless the reviewer passes every output."""
        doubts = self.run.reviewer.review(self.draft, outcomes) if self.run.reviewer else []
        if self.run.reviewer and not doubts:
            return None
        details = {"text": self.draft.text, "outputs": _outputs(outcomes), "doubts": doubts}
        summary = f"The gate passes. Does each output follow from the sketch {self.base.name}?"
        if doubts:
            summary += f" The reviewer doubts {some([doubt['id'] for doubt in doubts])}."
        answer = self._ask("review", revision, summary, details)
        if answer.choice == "pass":
            return None
        if doubts:
            self.brief.failure = next(each for each in outcomes if each.case.id == doubts[0]["id"])
        why = answer.text or (doubts[0]["reason"] if doubts else "")
        message = f"Review found an output that does not follow from the sketch. {why}"
        return Reason("review-failed", message.strip())

    def _ask(
        self, kind: str, revision: int, summary: str, details: dict[str, Any], approved: Decided | None = None
    ) -> Decided:
        """Return a person's answer. It is tied to what was shown, which a flaky projection can change.

        `approved` is an earlier decision that has approved this one in advance.
        """
        about = f"call {revision} {digest(*(details.get(key) for key in ('diff', 'question', 'text')))}"
        decision = self.run.approvals.ask(self.base, kind, about, summary, details)
        if kind == "review" and self._reviewed_with_wording and not details["doubts"]:
            accepted, outputs = self._reviewed_with_wording
            shown = decision.raised.details["outputs"]
            approved = None if FieldComparison().differences({"all": outputs}, {"all": shown}) else accepted
        if approved and not decision.closed:
            why = IN_ADVANCE if approved is self.in_advance or approved.text == IN_ADVANCE else ""
            decision = self.run.context.store.inbox.decide(
                decision.id, ACCEPTING[kind], by=approved.by, text=why
            )
            self.run.journal.watch(self.run.approvals.wait(decision))
        return self.run.approvals.wait(decision)


def _outputs(outcomes: Iterable[CaseOutcome]) -> list[dict[str, Any]]:
    return [{"id": one.case.id, "input": one.case.input, "output": one.observed} for one in outcomes]
