"""Chooses the next case for the loop to work on."""

from collections.abc import Iterable, Iterator
from itertools import chain

from jumar.sketch import Case, Sketch
from jumar.sketch.events import CaseProposed, Covered, Settled
from jumar.sketch.gate.runner import SketchGate
from jumar.sketch.method import SketchRun


class CaseQueue:
    """The cases that wait. `cases` must be a collection or a `CaseFile`, since it is iterated many times."""

    def __init__(self, run: SketchRun, cases: Iterable[Case]) -> None:
        self._history, self._journal, self._cases = run.history, run.journal, cases
        self._covered = {name for covered in run.journal.read(Covered) for name in covered.cases}
        self.passing = 0  # when the cases were last run
        self.set_aside: set[str] = set()  # dismissed, corrected or superseded, and so not run as given

    def next(self, gate: SketchGate) -> Case | CaseProposed | None:
        """Return the next case or proposal that needs work, or None if there is none.

        The order is: a proposal whose repairs ran out, a failing counterexample, a decided proposal, a
        failing case of the user's, and an undecided proposal.
        """
        sketch, inbox = gate.sketch, self._history.context.store.inbox
        proposals = self.proposals(sketch)
        if unfinished := next((each for each in proposals if each.spent_on), None):
            return unfinished
        for outcome in gate.run(sketch.archive.active.values()):
            if not outcome.passed:
                return outcome.case
        decided = next((each for each in proposals if inbox.find(each.decision).answer), None)
        return decided or self._first_failing(gate) or next(iter(proposals), None)

    def proposals(self, sketch: Sketch) -> list[CaseProposed]:
        """Return the open proposals, without any unfinished one that the user has since rewritten."""
        waiting = self._history.proposals()
        return [each for each in waiting if not (each.spent_on and self.has_rewritten(each.case, sketch))]

    def has_rewritten(self, active: Case, sketch: Sketch) -> bool:
        """Say whether the user has changed this case in their file since it was raised."""
        if sketch.archive.holds(active):
            return False
        return any(case.id == active.id and case.claim != active.claim for case in self._given(sketch))

    def _first_failing(self, gate: SketchGate) -> Case | None:
        """Return the user's first failing case, trying unrevealed ones first. Record those that pass."""
        sketch, seen = gate.sketch, frozenset(self._covered)
        unrevealed = (case for case in self._given(sketch) if case.id not in seen)
        passed: list[str] = []
        try:
            for outcome in gate.run(chain(unrevealed, (c for c in self._given(sketch) if c.id in seen))):
                if not outcome.passed:
                    return outcome.case
                passed.append(outcome.case.id)
            return None
        finally:
            self.passing = len(sketch.archive.active) + len(passed)
            if new := [name for name in passed if name not in seen]:
                self._covered.update(self._journal.record(Covered(tree=sketch.tree, cases=new)).cases)

    def _given(self, sketch: Sketch) -> Iterator[Case]:
        """Yield the user's cases as people have corrected them, without dismissed and archived ones."""
        settled = {each.claim: each for each in self._history.events(Settled)}
        for case in self._cases:
            if sketch.archive.holds(case):
                continue
            decided = settled.get(case.claim)
            if sketch.archive.has_replaced(case) or (decided and decided.choice == "dismiss"):
                self.set_aside.add(case.id)
            elif decided and decided.choice == "defect" and decided.case.claim != decided.claim:
                self.set_aside.add(case.id)
                yield decided.case
            else:
                yield case
