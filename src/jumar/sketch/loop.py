"""The loop: run cases until one fails, ask a person what kind of failure it is, and act on the answer."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from jumar.errors import Abstention, Rejection
from jumar.sketch import Case, Sketch
from jumar.sketch.cycle import Cycle
from jumar.sketch.decisions.approvals import LAPSED, failure_of
from jumar.sketch.decisions.triage import Triage
from jumar.sketch.events import CaseProposed, Covered, CycleClosed, CycleOpened, Settled
from jumar.sketch.gate.runner import CaseOutcome, SketchGate, with_replies
from jumar.sketch.method import SketchRun
from jumar.sketch.spec.lineage import Lineage
from jumar.store import Decision
from jumar.workspace.merge import Conflict


class SketchLoop:
    def __init__(self, run: SketchRun, cases: Iterable[Case]) -> None:
        self.run, self.queue = run, CaseQueue(run, cases)
        self._context, self._journal, self._history = run.context, run.journal, run.history

    def until_green(self) -> str:
        """Return the checkout's tree once every known case passes on it. Any other end is a `Halt`."""
        while True:
            tree = self._context.checkout.snapshot()
            sketch = self._context.read(self.run.name, tree)
            self._history.record_state(sketch, self._journal)
            Lineage(sketch).require_whole()
            opened = self._unfinished(sketch) or self._open(sketch)
            if opened is None:
                return tree
            try:
                self._close(opened, self._settle(sketch, opened))
            except Conflict:
                if self._context.read(sketch.name).tree == sketch.tree:
                    raise
            except Rejection:
                self._close(opened, "spent")
                raise

    def _unfinished(self, sketch: Sketch) -> CycleOpened | None:
        """Return the cycle that is still open. Close it instead if its files or its case have changed."""
        last = self._journal.last(CycleOpened, CycleClosed)
        if not isinstance(last, CycleOpened):
            return None
        if last.proposal:
            withdrawn = all(each.case != last.case for each in self.queue.proposals(sketch))
        else:
            withdrawn = last.case is not None and self.queue.has_rewritten(last.case, sketch)
        if last.base == sketch.tree and not withdrawn:
            return last
        self._close(last, "lapsed")
        return None

    def _open(self, sketch: Sketch) -> CycleOpened | None:
        """Open a cycle for the next case, or for the first code. Return None if all is green."""
        item = None
        if sketch.has_code:  # even broken code is the user's, and changes only for a failing case
            with self.run.runner.gate(sketch) as gate:
                item = self.queue.next(gate)
                if item is None and (broken := gate.load_error()):
                    raise Rejection("does-not-load", f"Fix the projection, or delete it. {broken}")
            if item is None:
                return None
        opened = CycleOpened(
            number=len(self._journal.read(CycleOpened)) + 1,
            base=sketch.trees.keep(self._journal.run, sketch.tree),
            first_revision=self.run.next_revision,
            case=item.case if isinstance(item, CaseProposed) else item,
            proposal=item if isinstance(item, CaseProposed) else None,
        )
        return self._journal.record(opened)

    def _settle(self, base: Sketch, opened: CycleOpened) -> str:
        """Do the cycle's work, and return why it closes."""
        if opened.case is None:
            cycle = Cycle(self.run, base, list(base.archive.regression.values()))
            outcomes = cycle.until_accepted(opened.first_revision)
            self._history.write(self._journal, base, with_replies(cycle.draft, outcomes), "generated")
            return "accepted"
        triage = self._triage(base, opened.case, opened.proposal)
        if triage.choice == "dismiss" and triage.archived:
            about = {"case": triage.case.id, "by": triage.approval.by}
            self._history.write(self._journal, base, triage.retired(), "retired", **about)
        elif triage.choice == "counterexample" or (triage.choice == "defect" and not triage.outcome.passed):
            self._repair(triage, opened)
        settled = Settled(
            claim=opened.case.claim,
            case=triage.case,
            choice=triage.choice,
            wording=base.spec_hash,
            proposal=opened.proposal.decision if opened.proposal else None,
            **self._history.about,
        )
        self._journal.record(settled)
        return {"dismiss": "dismissed", "covered": "covered"}.get(triage.choice, "accepted")

    def _triage(self, base: Sketch, case: Case, proposal: CaseProposed | None) -> Triage:
        """Return what kind of failure the case is. Ask a person, unless it passes or is spec-first."""
        runner, approvals, inbox = self.run.runner, self.run.approvals, self._context.store.inbox
        outcome, decision = runner.one(base, case), None
        if proposal and proposal.spent_on in (None, base.spec_hash):
            decision = inbox.find(proposal.decision)
        if outcome.passed and not proposal:
            raise Rejection("flaky", f"The projection passes {case.id} only some of the time.")
        if outcome.passed and proposal and not (decision and decision.answer):
            inbox.lapse(proposal.decision, "the case now passes.")
            return Triage(base, case, outcome, "covered")
        if base.settings.spec_first and not proposal and not base.enforced.contradicted_by(case):
            return Triage(base, case, outcome, "defect")
        if decision is None or (decision.closed and not decision.answer):
            decision = self._ask(base, outcome, proposal)
        answer = approvals.wait(decision)
        if answer.expected is not None:
            outcome = runner.one(base, case.corrected(answer.expected))
        choice: Any = answer.choice
        return Triage(base, case, outcome, choice, approvals.approval(answer), answer.text, decision.id)

    def _ask(self, base: Sketch, outcome: CaseOutcome, proposal: CaseProposed | None) -> Decision:
        summary, details = failure_of(base, outcome, proposal.alternatives if proposal else ())
        try:
            details["suggestion"] = self.run.oracle and self.run.oracle.suggest(base, outcome)
        except Abstention as fault:  # a person can decide without advice
            details |= {"suggestion": None, "no_suggestion": str(fault)}
        # A case that fails again after it was settled is a new question.
        times = sum(settled.case.id == outcome.case.id for settled in self._journal.read(Settled))
        return self.run.approvals.ask(base, "failure", f"{outcome.case.claim} {times}", summary, details)

    def _repair(self, triage: Triage, opened: CycleOpened) -> None:
        base, settled = triage.base, self._journal.read(Settled)
        defects = [one.case for one in settled if one.choice == "defect" and one.wording == base.spec_hash]
        replaced = [base.archive.entries[key].id for key in triage.supersedes]
        cycle = Cycle(self.run, base, triage.cases(defects), triage.brief(), replaced)
        try:
            outcomes = cycle.until_accepted(opened.first_revision)
        except Rejection as spent:
            raise (self._retry_later(triage, spent) if triage.decision else spent) from None
        key, target = triage.archive_in(cycle.draft, cycle.approval, self._history.next_number(base))
        origin: Any = triage.choice
        about = {"case": triage.case.id, "counterexample": key, "by": triage.approval.by}
        self._history.write(self._journal, base, with_replies(target, outcomes), origin, **about)

    def _retry_later(self, triage: Triage, spent: Rejection) -> Rejection:
        """Save the decision, so that the next `advance` retries this case. Return the error to raise."""
        case, base = triage.original, triage.base
        about = {"source": "advance", "spent_on": base.spec_hash, **self._history.about}
        self._journal.record(CaseProposed(case=case, decision=triage.decision, **about))
        advice = f"`advance` tries it again, and `jumar sketch retire {base.name} {case.id}` withdraws it"
        return Rejection("repairs-spent", f"{spent}\nThe decision is kept: {advice}.")

    def _close(self, opened: CycleOpened, why: Any) -> None:
        inbox = self._context.store.inbox
        for decision in inbox.pending(self._journal.run):
            inbox.lapse(decision.id, LAPSED)
        self._journal.record(CycleClosed(number=opened.number, why=why))


class CaseQueue:
    """Chooses the next case. `cases` is iterated many times, so it is a collection or a `CaseFile`."""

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
