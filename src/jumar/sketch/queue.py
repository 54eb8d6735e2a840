"""Chooses the case that `advance` works on next."""

from collections.abc import Iterable, Iterator

from jumar.sketch import Case, Sketch
from jumar.sketch.events import CaseProposed, Covered
from jumar.sketch.gate.runner import CaseOutcome, SketchGate
from jumar.sketch.method import SketchRun

GIVEN = "advance"  # the source of a proposal that came from the user's cases


class CaseQueue:
    """`cases` is iterated many times, so it is a collection or a `CaseFile`."""

    def __init__(self, run: SketchRun, cases: Iterable[Case]) -> None:
        self._history, self._journal, self._cases = run.history, run.journal, cases
        self._covered = {name for covered in run.journal.read(Covered) for name in covered.cases}
        self.set_aside: set[str] = set()  # dismissed, corrected or superseded, and so not run as given

    def next(self, gate: SketchGate) -> tuple[Case | CaseProposed | None, list[CaseOutcome]]:
        """Return the next case or proposal that needs work, if any, and the new cases that passed before it.

        The order is: a proposal whose repairs ran out, a failing counterexample, a decided proposal, a
        failing known case, a failing new case of the user's, and an undecided proposal.
        """
        sketch, passed = gate.sketch, list[CaseOutcome]()
        proposals = self.proposals(sketch)
        item = (
            next((each for each in proposals if each.spent_on), None)
            or _first_failing(gate, sketch.archive.active.values())
            or self.decided(sketch)
            or _first_failing(gate, (sketch.enforced[key] for key in sketch.known.guarded))
            or self._reveal(gate, passed)
            or next(iter(proposals), None)
        )
        if isinstance(item, Case):  # it may be in the inbox already
            item = next((each for each in proposals if each.case.claim == item.claim), item)
        return item, passed

    def proposals(self, sketch: Sketch) -> list[CaseProposed]:
        """Return the open proposals, without any of the user's cases that they have since rewritten."""
        waiting = self._history.proposals()
        return [
            each for each in waiting if not (each.source == GIVEN and self.has_rewritten(each.case, sketch))
        ]

    def decided(self, sketch: Sketch) -> CaseProposed | None:
        """Return the first open proposal that a person has ruled on."""
        inbox = self._history.context.store.inbox
        return next((each for each in self.proposals(sketch) if inbox.find(each.decision).answer), None)

    def has_rewritten(self, active: Case, sketch: Sketch) -> bool:
        """Say whether the user has changed this case in their file since it was raised."""
        if sketch.enforced.holds(active):
            return False
        return any(case.id == active.id and claim != active.claim for case, claim in self._given(sketch))

    def _reveal(self, gate: SketchGate, passed: list[CaseOutcome]) -> Case | None:
        """Return the user's first failing case that is not enforced. Add those before it to `passed`."""
        sketch, covered = gate.sketch, []

        def unknown() -> Iterator[Case]:
            for case, claim in self._given(sketch):
                if (known := sketch.known.guarded.get(claim)) is None:
                    yield case
                elif known.file.status == "passing":
                    covered.append(case.id)

        try:
            for outcome in gate.run(unknown()):
                if not outcome.passed:
                    return outcome.case
                passed.append(outcome)
                covered.append(outcome.case.id)
            return None
        finally:
            if new := [name for name in covered if name not in self._covered]:
                self._covered.update(self._journal.record(Covered(tree=sketch.tree, cases=new)).cases)

    def _given(self, sketch: Sketch) -> Iterator[tuple[Case, str]]:
        """Yield the user's cases with their claims, without those that are archived or set aside."""
        for case in self._cases:
            if (claim := case.claim) in sketch.archive.claims:
                continue
            if claim not in sketch.known.guarded and sketch.known.sets_aside(case.id, claim):
                self.set_aside.add(case.id)
            else:
                yield case, claim


def _first_failing(gate: SketchGate, cases: Iterable[Case]) -> Case | None:
    return next((outcome.case for outcome in gate.run(cases) if not outcome.passed), None)
