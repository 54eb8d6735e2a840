"""Holds a cycle's candidates to the known cases, which the Developer sees only by a person's ruling."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from jumar.sketch.cases.case import Case
from jumar.sketch.decisions.approvals import failure_of
from jumar.sketch.events import CaseProposed
from jumar.sketch.gate.runner import CaseOutcome
from jumar.sketch.method import SketchRun
from jumar.sketch.spec.definition import Sketch
from jumar.store import Decided
from jumar.text import clip, count, last_line
from jumar.verdict import Reason

MAX_NAMED = 20


@dataclass(frozen=True)
class Breach:
    reason: Reason  # for the Developer
    shown: Case | None = None  # the case that it may now see


@dataclass
class KnownGuard:
    """The first time that a candidate breaks known cases, the Developer is told only how many.

    After that a person rules on each, since either the code is wrong or the new rule overturns the case.
    """

    run: SketchRun
    base: Sketch
    cases: Sequence[Case]
    may_retry: bool = True
    _defects: set[str] = field(default_factory=set)  # ids
    _deferred: dict[str, CaseProposed] = field(default_factory=dict)  # by id
    _outcomes: dict[str, list[CaseOutcome]] = field(default_factory=dict)  # by the candidate's tree

    def outcomes(self, candidate: Sketch) -> list[CaseOutcome]:
        if candidate.tree not in self._outcomes:
            self._outcomes = {
                candidate.tree: self.run.runner.run(candidate, self.cases) if self.cases else []
            }
        return self._outcomes[candidate.tree]

    def broken(self, candidate: Sketch) -> list[CaseOutcome]:
        """Return the candidate's failures. A case that already failed is left for a cycle of its own."""
        failed = [outcome for outcome in self.outcomes(candidate) if not outcome.passed]
        if not (failed and self.base.has_code):
            return failed
        before = self.run.runner.run(self.base, [outcome.case for outcome in failed])
        return [now for now, was in zip(failed, before, strict=True) if was.passed]

    def check(self, candidate: Sketch, revision: int) -> Breach | None:
        """Return why the candidate cannot be accepted, or None if it breaks only cases that are deferred."""
        broken = [outcome for outcome in self.broken(candidate) if outcome.case.id not in self._deferred]
        if broken and self.may_retry and not self.base.settings.spec_first:
            self.may_retry = False
            problem = f"The code now fails {count(len(broken), 'other case')} that passed before."
            return Breach(Reason("gate-failed", f"{problem} Keep every other output as it was."))
        broken.sort(key=lambda outcome: outcome.case.id not in self._defects)
        for number, outcome in enumerate(broken):
            case = outcome.case
            if not (self.base.settings.spec_first or case.id in self._defects):
                answer = self._ask(outcome, broken[number + 1 :], revision)
                if answer.choice != "defect" or answer.expected is not None:
                    about = {"decision": answer.id, "source": "known cases", **self.run.history.about}
                    self._deferred[case.id] = CaseProposed(case=case, **about)
                    continue
            self._defects.add(case.id)
            return Breach(Reason("gate-failed", f"{case.id}, which passed before, fails."), case)
        return None

    @property
    def deferred(self) -> list[CaseProposed]:
        """The rulings to act on once the candidate is accepted, each in a cycle of its own."""
        return list(self._deferred.values())

    def _ask(self, outcome: CaseOutcome, others: Sequence[CaseOutcome], revision: int) -> Decided:
        _, details = failure_of(self.base, outcome)
        details |= {"revision": revision, "breaks": [each.case.id for each in others[:MAX_NAMED]]}
        problem = clip(last_line(outcome.problems[0]), 300)
        summary = (
            f"The Developer's change breaks {outcome.case.id}, which passed in {self.base.name} ({problem})."
        )
        summary += " Dismiss or correct the case if it no longer holds."
        approvals, about = self.run.approvals, f"call {revision} {outcome.case.claim}"
        return approvals.wait(approvals.ask(self.base, "failure", about, summary, details))
