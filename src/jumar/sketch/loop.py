"""The loop: reveal cases until one fails, have a person rule on it, and see the ruling through."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from jumar.agents.calls import AgentCalled
from jumar.errors import Abstention, Rejection
from jumar.sketch.advisers import Adviser
from jumar.sketch.archive import Approval
from jumar.sketch.cases import Case
from jumar.sketch.cycle import Cycle
from jumar.sketch.decisions import LAPSED, Desk, failure_of
from jumar.sketch.definition import Sketch
from jumar.sketch.developer import Brief, Developer
from jumar.sketch.events import Covered, CycleClosed, CycleOpened, Proposed, Settled
from jumar.sketch.gate import Outcome, Runner
from jumar.sketch.history import History
from jumar.sketch.ruling import Ruling, recording
from jumar.store.inbox import Decision
from jumar.verdict import Reason
from jumar.workspace.merge import Conflict


@dataclass
class Loop:
    history: History
    developer: Developer
    runner: Runner
    desk: Desk
    reviewer: Adviser | None
    oracle: Adviser | None
    cases: Iterable[Case]  # can be gone through more than once
    passing: int = field(default=0, init=False)  # in the last sweep

    def __post_init__(self) -> None:
        self._journal, self._workshop = self.desk.journal, self.desk.workshop
        self._covered = {name for covered in self._journal.read(Covered) for name in covered.cases}

    def run(self) -> Sketch:
        """The sketch, once every known case passes. Any other end is a `Halt`."""
        while True:
            sketch = self._workshop.read(self.history.name)
            self.history.notice(sketch, self._journal)
            opened = self._unfinished(sketch) or self._open(sketch)
            if opened is None:
                return sketch
            try:
                self._close(opened, self._settle(sketch, opened))
            except Conflict:
                if self._workshop.read(sketch.name).tree == sketch.tree:
                    raise
            except Rejection:
                self._close(opened, "spent")
                raise

    def _unfinished(self, sketch: Sketch) -> CycleOpened | None:
        kinds: tuple[type[CycleOpened | CycleClosed], ...] = (CycleOpened, CycleClosed)
        last = self._journal.last(*kinds)
        if not isinstance(last, CycleOpened):
            return None
        if last.base == sketch.tree and not self._rewritten(last, sketch):
            return last
        self._close(last, "lapsed")
        return None

    def _rewritten(self, opened: CycleOpened, sketch: Sketch) -> bool:
        """Whether the user has since changed the active case in their file."""
        active = opened.case
        if active is None or opened.proposal or active.claim in sketch.archive.claims:
            return False
        return any(case.id == active.id and case.claim != active.claim for case in self._given(sketch))

    def _open(self, sketch: Sketch) -> CycleOpened | None:
        proposal = None
        with self.runner.gate(sketch) as gate:
            case = None
            if not gate.load_error():
                case = self._first_failure(gate.run(sketch.archive.standing.values()))
                proposals = [] if case else sorted(self.history.proposals(), key=self._is_undecided)
                if not case and not (proposals and not self._is_undecided(proposals[0])):
                    case = self._sweep(sketch, gate.run(self._in_turn(sketch)))
                if not case and not proposals:
                    return None
                if not case:
                    proposal, case = proposals[0], proposals[0].case
        call, earlier = self._journal.last(AgentCalled), self._journal.last(CycleOpened)
        opened = CycleOpened(
            number=earlier.number + 1 if earlier else 1,
            base=sketch.trees.keep(self._journal.run, sketch.tree),
            first_revision=call.revision + 1 if call else 1,
            case=case,
            proposal=proposal,
        )
        return self._journal.record(opened)

    def _is_undecided(self, proposal: Proposed) -> bool:
        return self._workshop.store.inbox.find(proposal.decision).answer is None

    def _first_failure(self, outcomes: Iterable[Outcome]) -> Case | None:
        return next((outcome.case for outcome in outcomes if not outcome.passed), None)

    def _given(self, sketch: Sketch) -> Iterator[Case]:
        """The user's cases as people have ruled on them, without those that the archive speaks for."""
        settled = {entry.event.claim: entry.event for entry in self.history.entries(Settled)}
        for case in self.cases:
            ruled = settled.get(claim := case.claim)
            if claim not in sketch.archive.claims and not (ruled and ruled.choice == "dismiss"):
                yield ruled.case if ruled and ruled.choice == "defect" else case

    def _in_turn(self, sketch: Sketch) -> Iterator[Case]:
        """Unrevealed cases; then those that passed before, since the projection may have changed."""
        seen = frozenset(self._covered)
        unrevealed = (case for case in self._given(sketch) if case.id not in seen)
        return itertools.chain(unrevealed, (case for case in self._given(sketch) if case.id in seen))

    def _sweep(self, sketch: Sketch, outcomes: Iterable[Outcome]) -> Case | None:
        passed: list[str] = []
        try:
            for outcome in outcomes:
                if not outcome.passed:
                    return outcome.case
                passed.append(outcome.case.id)
            return None
        finally:
            self.passing = len(sketch.archive.standing) + len(passed)
            if new := [name for name in passed if name not in self._covered]:
                self._covered.update(self._journal.record(Covered(tree=sketch.tree, cases=new)).cases)

    def _settle(self, base: Sketch, opened: CycleOpened) -> str:
        if opened.case is None:
            self._generate(base, opened)
            return "accepted"
        ruling = self._rule(base, opened.case, opened.proposal)
        if ruling.choice == "dismiss" and ruling.archived:
            retired = base.edited(ruling.retirement())
            self.history.write(
                self._journal, base, retired, "retired", case=ruling.case.id, by=ruling.approval.by
            )
        elif ruling.choice == "counterexample" or (ruling.choice == "defect" and not ruling.outcome.passed):
            self._repair(ruling, opened)
        settled = Settled(
            claim=opened.case.claim,
            case=ruling.case,
            choice=ruling.choice,
            wording=base.wording,
            proposal=opened.proposal.decision if opened.proposal else None,
            **self.history.about,
        )
        self._journal.record(settled)
        return {"dismiss": "dismissed", "covered": "covered"}.get(ruling.choice, "accepted")

    def _rule(self, base: Sketch, case: Case, proposal: Proposed | None) -> Ruling:
        (outcome,), inbox = self.runner.run(base, [case]), self._workshop.store.inbox
        decision = inbox.find(proposal.decision) if proposal else None
        if decision and not decision.answer and outcome.passed:
            inbox.lapse(decision.id, "the case now passes.")
            return Ruling(base, case, outcome, "covered", Approval(by=""))
        if base.settings.spec_first and not proposal and not base.archive.contradicted_by(case):
            return Ruling(base, case, outcome, "defect", Approval(by=""))
        if decision is None or (decision.closed and not decision.answer):
            decision = self._raise(base, outcome, proposal)
        answer = self.desk.wait(decision)
        if answer.expected is not None:
            (outcome,) = self.runner.run(base, [case.corrected(answer.expected)])
        choice: Any = answer.choice
        return Ruling(base, case, outcome, choice, self.desk.approval(answer), answer.text)

    def _raise(self, base: Sketch, outcome: Outcome, proposal: Proposed | None) -> Decision:
        summary, details = failure_of(base, outcome, proposal.alternatives if proposal else ())
        try:
            details["suggestion"] = self.oracle and self.oracle.suggest(base, outcome)
        except Abstention as fault:  # a person can decide without advice
            details |= {"suggestion": None, "no_suggestion": str(fault)}
        # A case that fails again after it was settled is a new question.
        times = sum(settled.case.id == outcome.case.id for settled in self._journal.read(Settled))
        return self.desk.ask(base, "failure", f"{outcome.case.claim} {times}", summary, details)

    def _generate(self, base: Sketch, opened: CycleOpened) -> None:
        with self.runner.gate(base) as gate:
            broken = Reason("does-not-load", f"The projection does not load: {gate.load_error()}")
        brief = Brief(setback=broken if base.projection else None)
        accepted = self._cycle(base, list(base.archive.regression.values()), brief).run(opened.first_revision)
        target = accepted.sketch.edited(recording(accepted.sketch, accepted.outcomes))
        self.history.write(self._journal, base, target, "generated")

    def _repair(self, ruling: Ruling, opened: CycleOpened) -> None:
        base, repaired = ruling.base, self._journal.read(Settled)
        defects = [each.case for each in repaired if each.choice == "defect" and each.wording == base.wording]
        replaced = [base.archive.entries[key].id for key in ruling.supersedes]
        accepted = self._cycle(base, ruling.cases(defects), ruling.brief(), replaced).run(
            opened.first_revision
        )
        key, archiving = ruling.archiving(accepted, self.history.next_number(base))
        target = accepted.sketch.edited(archiving)
        target = target.edited(recording(target, accepted.outcomes))
        origin: Any = ruling.choice
        about = {"case": ruling.case.id, "counterexample": key, "by": ruling.approval.by}
        self.history.write(self._journal, base, target, origin, **about)

    def _cycle(self, base: Sketch, cases: list[Case], brief: Brief, supersedes: Sequence[str] = ()) -> Cycle:
        return Cycle(self.developer, self.runner, self.desk, self.reviewer, base, cases, brief, supersedes)

    def _close(self, opened: CycleOpened, why: Any) -> None:
        inbox = self._workshop.store.inbox
        for decision in inbox.pending(self._journal.run):
            inbox.lapse(decision.id, LAPSED)
        self._journal.record(CycleClosed(number=opened.number, why=why))
