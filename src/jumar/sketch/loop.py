"""The loop: reveal cases until one fails, have a person rule on it, and see the ruling through."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jumar.agents.calls import AgentCalled
from jumar.errors import Abstention, Rejection
from jumar.sketch.cases.case import Case
from jumar.sketch.cases.queue import Agenda
from jumar.sketch.cycle import Cycle
from jumar.sketch.decisions.approvals import LAPSED, Approvals, failure_of
from jumar.sketch.decisions.ruling import Ruling, recording
from jumar.sketch.events import CaseProposed, CycleClosed, CycleOpened, Settled
from jumar.sketch.gate.runner import CaseOutcome, ProjectionRunner
from jumar.sketch.history import History
from jumar.sketch.roles.advisers import Adviser
from jumar.sketch.roles.developer import Developer, DeveloperBrief
from jumar.sketch.spec.archive import Approval
from jumar.sketch.spec.definition import Sketch
from jumar.store.inbox import Decision
from jumar.workspace.merge import Conflict


@dataclass
class SketchLoop:
    history: History
    developer: Developer
    runner: ProjectionRunner
    approvals: Approvals
    reviewer: Adviser | None
    oracle: Adviser | None
    agenda: Agenda

    def __post_init__(self) -> None:
        self._journal, self._context = self.approvals.journal, self.approvals.context

    def run(self) -> str:
        """The checkout's tree, once every known case passes on it. Any other end is a `Halt`."""
        while True:
            tree = self._context.checkout.snapshot()
            sketch = self._context.read(self.history.name, tree)
            self.history.notice(sketch, self._journal)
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
        kinds: tuple[type[CycleOpened | CycleClosed], ...] = (CycleOpened, CycleClosed)
        last = self._journal.last(*kinds)
        if not isinstance(last, CycleOpened):
            return None
        if last.proposal:
            withdrawn = all(each.case != last.case for each in self.agenda.proposals(sketch))
        else:
            withdrawn = last.case is not None and self.agenda.has_rewritten(last.case, sketch)
        if last.base == sketch.tree and not withdrawn:
            return last
        self._close(last, "lapsed")
        return None

    def _open(self, sketch: Sketch) -> CycleOpened | None:
        """Code that is there, however broken, is the user's: it changes only after a ruling."""
        item = None
        if sketch.has_code:
            with self.runner.gate(sketch) as gate:
                item = self.agenda.next(gate)
                if item is None and (broken := gate.load_error()):
                    raise Rejection("does-not-load", f"Mend the projection, or delete it. {broken}")
            if item is None:
                return None
        call, earlier = self._journal.last(AgentCalled), self._journal.last(CycleOpened)
        opened = CycleOpened(
            number=earlier.number + 1 if earlier else 1,
            base=sketch.trees.keep(self._journal.run, sketch.tree),
            first_revision=call.revision + 1 if call else 1,
            case=item.case if isinstance(item, CaseProposed) else item,
            proposal=item if isinstance(item, CaseProposed) else None,
        )
        return self._journal.record(opened)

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

    def _rule(self, base: Sketch, case: Case, proposal: CaseProposed | None) -> Ruling:
        (outcome,), inbox = self.runner.run(base, [case]), self._context.store.inbox
        decision = inbox.find(proposal.decision) if proposal else None
        if proposal and proposal.spent_on not in (None, base.wording):
            decision = None
        if proposal and not (decision and decision.answer) and outcome.passed:
            inbox.lapse(proposal.decision, "the case now passes.")
            return Ruling(base, case, outcome, "covered", Approval(by=""))
        if outcome.passed and not proposal:
            raise Rejection("flaky", f"The projection passes {case.id} only some of the time.")
        if base.settings.spec_first and not proposal and not base.archive.contradicted_by(case):
            return Ruling(base, case, outcome, "defect", Approval(by=""))
        if decision is None or (decision.closed and not decision.answer):
            decision = self._raise(base, outcome, proposal)
        answer = self.approvals.wait(decision)
        if answer.expected is not None:
            (outcome,) = self.runner.run(base, [case.corrected(answer.expected)])
        choice: Any = answer.choice
        return Ruling(base, case, outcome, choice, self.approvals.approval(answer), answer.text, decision.id)

    def _raise(self, base: Sketch, outcome: CaseOutcome, proposal: CaseProposed | None) -> Decision:
        summary, details = failure_of(base, outcome, proposal.alternatives if proposal else ())
        try:
            details["suggestion"] = self.oracle and self.oracle.suggest(base, outcome)
        except Abstention as fault:  # a person can decide without advice
            details |= {"suggestion": None, "no_suggestion": str(fault)}
        # A case that fails again after it was settled is a new question.
        times = sum(settled.case.id == outcome.case.id for settled in self._journal.read(Settled))
        return self.approvals.ask(base, "failure", f"{outcome.case.claim} {times}", summary, details)

    def _generate(self, base: Sketch, opened: CycleOpened) -> None:
        cycle = self._cycle(base, list(base.archive.regression.values()), DeveloperBrief())
        accepted = cycle.run(opened.first_revision)
        target = accepted.sketch.edited(recording(accepted.sketch, accepted.outcomes))
        self.history.write(self._journal, base, target, "generated")

    def _repair(self, ruling: Ruling, opened: CycleOpened) -> None:
        base, repaired = ruling.base, self._journal.read(Settled)
        defects = [each.case for each in repaired if each.choice == "defect" and each.wording == base.wording]
        replaced = [base.archive.entries[key].id for key in ruling.supersedes]
        cycle = self._cycle(base, ruling.cases(defects), ruling.brief(), replaced)
        try:
            accepted = cycle.run(opened.first_revision)
        except Rejection as spent:
            raise self._keep(ruling, spent) from None
        key, archiving = ruling.archiving(accepted, self.history.next_number(base))
        target = accepted.sketch.edited(archiving)
        target = target.edited(recording(target, accepted.outcomes))
        origin: Any = ruling.choice
        about = {"case": ruling.case.id, "counterexample": key, "by": ruling.approval.by}
        self.history.write(self._journal, base, target, origin, **about)

    def _keep(self, ruling: Ruling, spent: Rejection) -> Rejection:
        """A person's ruling outlives the Developer's failure."""
        if not ruling.decision:
            return spent
        case, base = ruling.original, ruling.base
        kept = CaseProposed(
            case=case, decision=ruling.decision, source="advance", spent_on=base.wording, **self.history.about
        )
        self._journal.record(kept)
        advice = f"`advance` tries it again, and `jumar sketch retire {base.name} {case.id}` gives it up"
        return Rejection("repairs-spent", f"{spent.reason.message}\nThe ruling is kept: {advice}.")

    def _cycle(
        self, base: Sketch, cases: list[Case], brief: DeveloperBrief, supersedes: Sequence[str] = ()
    ) -> Cycle:
        return Cycle(
            self.developer, self.runner, self.approvals, self.reviewer, base, cases, brief, supersedes
        )

    def _close(self, opened: CycleOpened, why: Any) -> None:
        inbox = self._context.store.inbox
        for decision in inbox.pending(self._journal.run):
            inbox.lapse(decision.id, LAPSED)
        self._journal.record(CycleClosed(number=opened.number, why=why))
