"""The loop: run cases until one fails, ask a person what kind of failure it is, and act on the answer."""

from collections.abc import Iterable, Sequence
from typing import Any

from jumar.errors import Abstention, Rejection
from jumar.sketch import Case, Sketch
from jumar.sketch.cycle import Cycle
from jumar.sketch.decisions.approvals import LAPSED, as_ruled, case_of, failure_of
from jumar.sketch.decisions.proposals import end_run_of, with_passing
from jumar.sketch.decisions.rulings import with_unfiled_rulings
from jumar.sketch.decisions.triage import Triage
from jumar.sketch.events import ApprovedInAdvance, CaseProposed, CycleOpened, Settled, open_cycle, written_by
from jumar.sketch.gate.runner import CaseOutcome, with_replies
from jumar.sketch.method import SketchRun
from jumar.sketch.queue import GIVEN, CaseQueue
from jumar.sketch.roles.developer import DeveloperBrief
from jumar.sketch.spec.clauses import conflicts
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
            sketch = self._context.read(self.run.name)
            self._history.record_state(sketch, self._journal)
            # A merge loses one of two contradicting rules, and a ruling on their cases settles that.
            if conflicts(sketch.text) or not sketch.enforced.contradictions():
                Lineage(sketch).require_whole()
            try:
                opened = self._unfinished(sketch)
                if opened is None:
                    sketch, opened = self._open(sketch)
                if opened is None:
                    Lineage(sketch).require_whole()
                    return sketch.project_tree
                self._close(opened, self._settle(sketch, opened))
            except Conflict:
                if self._context.read(sketch.name).tree == sketch.tree:
                    raise
            except Rejection:
                if opened:
                    self._close(opened, "spent")
                raise

    def _unfinished(self, sketch: Sketch) -> CycleOpened | None:
        """Return the cycle that is still open. Close it instead if its files or its case have changed."""
        if (last := open_cycle(self._journal)) is None:
            return None
        if last.proposal:
            withdrawn = all(each.case != last.case for each in self.queue.proposals(sketch))
        else:
            withdrawn = last.case is not None and self.queue.has_rewritten(last.case, sketch)
        if last.base != sketch.tree or withdrawn:
            self._close(last, "lapsed")
        elif self._postpone(sketch, last):
            self._close(last, "postponed")
        else:
            return last
        return None

    def _postpone(self, sketch: Sketch, opened: CycleOpened) -> bool:
        """If the cycle's case has no ruling yet and another case has, leave it in the inbox and say so."""
        waiting = (each for each in self._history.pending() if each.raised.kind == "failure")
        case, decided = opened.case, self.queue.decided(sketch)
        own = next((each for each in waiting if case and case_of(each).claim == case.claim), None)
        if not (case and own and decided and decided.case.claim != case.claim):
            return False
        if not (opened.proposal and opened.proposal.decision == own.id):
            about = {"decision": own.id, "source": GIVEN, **self._history.about}
            self._journal.record(CaseProposed(case=case, **about))
        return True

    def _open(self, sketch: Sketch) -> tuple[Sketch, CycleOpened | None]:
        """Open a cycle for the next case, or for the first code, or none if all is green.

        Return it with the sketch as the work tree now has it. The cases that passed meanwhile are written
        at once, unless the run has written nothing yet: then they wait for its first generation.
        """
        item, start = None, with_unfiled_rulings(self.run, sketch)
        if sketch.has_code:  # even broken code is the user's, and changes only for a failing case
            with self.run.runner.gate(start) as gate:
                item, passed = self.queue.next(gate)
                if item is None and (broken := gate.load_error()):
                    raise Rejection("does-not-load", f"Fix the projection, or delete it. {broken}")
            start = with_passing(start, passed)
        green = sketch.has_code and item is None
        if start.tree != sketch.tree and (green or written_by(self._journal)):
            self._history.write(self._journal, sketch, start, "guarded")
            sketch = start
        if green:
            return sketch, None
        opened = CycleOpened(
            number=len(self._journal.read(CycleOpened)) + 1,
            base=sketch.trees.keep(self._journal.run, sketch.tree),
            start=sketch.trees.keep(self._journal.run, start.tree),
            first_revision=self.run.next_revision,
            case=item.case if isinstance(item, CaseProposed) else item,
            proposal=item if isinstance(item, CaseProposed) else None,
        )
        return sketch, self._journal.record(opened)

    def _settle(self, base: Sketch, opened: CycleOpened) -> str:
        """Do the cycle's work, and return why it closes."""
        changes = base.trees.changes(base.tree, opened.start or base.tree)
        start = base.edited({change.path: change.new for change in changes})
        if opened.case is None:
            cycle = self._cycle(start, list(start.archive.regression.values()), DeveloperBrief())
            outcomes = cycle.until_accepted(opened.first_revision)
            draft = Lineage(start).carried_into(cycle.draft)
            self._history.write(self._journal, base, with_replies(draft, outcomes), "generated")
            self._journal.record_all(cycle.known.deferred)
            return "accepted"
        triage = self._triage(start, opened.case, opened.proposal)
        if triage.choice == "counterexample" or (triage.choice == "defect" and not triage.outcome.passed):
            self._repair(base, triage, opened)
        elif triage.choice != "covered":
            _, target = triage.recorded_in(start)
            origin: Any = (
                "defect" if triage.choice == "defect" else "retired" if triage.archived else "dismissed"
            )
            about = {"case": triage.case.id, "by": triage.approval.by}
            self._history.write(self._journal, base, with_replies(target, [triage.outcome]), origin, **about)
        settled = Settled(
            claim=opened.case.claim,
            case=triage.case,
            choice=triage.choice,
            wording=base.spec_hash,
            proposal=opened.proposal.decision if opened.proposal else None,
            in_files=True,
            **self._history.about,
        )
        with self._context.store.ledger.transaction():
            self._journal.record(settled)
            if opened.proposal:
                end_run_of(opened.proposal, self.run)
        return {"dismiss": "dismissed", "covered": "covered"}.get(triage.choice, "accepted")

    def _triage(self, base: Sketch, case: Case, proposal: CaseProposed | None) -> Triage:
        """Return what kind of failure the case is. Ask a person, unless it passes or is spec-first."""
        runner, inbox = self.run.runner, self._context.store.inbox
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
        triage = self._ruled(base, case, outcome, decision)
        # The archive may have grown while the case waited, and a person must see what it now contradicts.
        while triage.choice == "defect" and base.archive.entries.keys() & base.enforced.contradicted_by(
            triage.case
        ):
            again = self._ask(base, triage.outcome, proposal, after=triage.decision)
            triage = self._ruled(base, case, triage.outcome, again)
        return triage

    def _ruled(self, base: Sketch, original: Case, outcome: CaseOutcome, decision: Decision) -> Triage:
        answer = self.run.approvals.wait(decision)
        if (case := as_ruled(outcome.case, answer.expected, answer.tempting)) is not outcome.case:
            outcome = self.run.runner.one(base, case)
        choice: Any = answer.choice
        return Triage(
            base, original, outcome, choice, self.run.approvals.approval(answer), answer.text, decision.id
        )

    def _ask(
        self, base: Sketch, outcome: CaseOutcome, proposal: CaseProposed | None, after: str = ""
    ) -> Decision:
        summary, details = failure_of(base, outcome, proposal.alternatives if proposal else ())
        try:
            details["suggestion"] = self.run.oracle and self.run.oracle.suggest(base, outcome)
        except Abstention as fault:  # a person can decide without advice
            details |= {"suggestion": None, "no_suggestion": str(fault)}
        # A case that fails again after it was settled is a new question.
        times = sum(settled.case.id == outcome.case.id for settled in self._journal.read(Settled))
        return self.run.approvals.ask(
            base, "failure", f"{outcome.case.claim} {times}{after}", summary, details
        )

    def _cycle(
        self, start: Sketch, cases: list[Case], brief: DeveloperBrief, replaced: Sequence[str] = ()
    ) -> Cycle:
        """Return a cycle that reviews `cases`, and gates every enforced case that is not `replaced`."""
        enforced, claims = start.enforced, {case.claim for case in cases}
        archived = (key for key, case in start.archive.active.items() if case.claim in claims)
        skipped = {*replaced, *claims, *archived}
        guards = {key: case for key, case in enforced.items() if key not in skipped}
        return Cycle(self.run, start, cases, brief, [enforced[key].id for key in replaced], guards)

    def _repair(self, base: Sketch, triage: Triage, opened: CycleOpened) -> None:
        cycle = self._cycle(triage.base, triage.cases(), triage.brief(), triage.supersedes)
        store = self._context.store
        if not triage.supersedes and store.ledger.entries(ApprovedInAdvance, subject=triage.decision):
            cycle.in_advance, cycle.brief.in_own_words = store.inbox.find(triage.decision).answer, True
        try:
            outcomes = cycle.until_accepted(opened.first_revision)
        except Rejection as spent:
            raise (self._retry_later(triage, spent) if triage.decision else spent) from None
        key, target = triage.recorded_in(cycle.draft, cycle.approval, self._history.next_number(base))
        origin: Any = triage.choice
        about = {"case": triage.case.id, "counterexample": key, "by": triage.approval.by}
        self._history.write(self._journal, base, with_replies(target, outcomes), origin, **about)
        self._journal.record_all(cycle.known.deferred)

    def _retry_later(self, triage: Triage, spent: Rejection) -> Rejection:
        """Save the decision, so that the next `advance` retries this case. Return the error to raise."""
        case, base = triage.original, triage.base
        about = {"source": GIVEN, "spent_on": base.spec_hash, **self._history.about}
        self._journal.record(CaseProposed(case=case, decision=triage.decision, **about))
        advice = f"`advance` tries it again, and `jumar sketch withdraw {base.name} {case.id}` withdraws it"
        return Rejection("repairs-spent", f"{spent}\nThe decision is kept: {advice}.")

    def _close(self, opened: CycleOpened, why: str) -> None:
        self._history.close_cycle(self._journal, opened, why, LAPSED)
