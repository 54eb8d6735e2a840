"""Single cases, outside `advance`: trying an input, raising it for a person, and retiring an old one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from jumar.errors import Halt, UsageError
from jumar.runs.lifecycle import Ending
from jumar.sketch.cases.case import Case
from jumar.sketch.context import SketchContext
from jumar.sketch.decisions.approvals import Approvals, failure_of
from jumar.sketch.decisions.ruling import amended, recording
from jumar.sketch.events import CaseProposed, Roles, Settled
from jumar.sketch.gate.runner import CaseOutcome
from jumar.sketch.history import History
from jumar.sketch.method import ADD, RECORD, RETIRE, SketchRun
from jumar.sketch.report import SketchDetails
from jumar.sketch.spec.archive import Approval
from jumar.sketch.spec.definition import Sketch
from jumar.store.inbox import Decision
from jumar.store.runs import Result
from jumar.text import count, some
from jumar.verdict import Reason, Verdict


@dataclass(frozen=True)
class Proposal:
    outcome: CaseOutcome
    decision: Decision | None  # None where the case passes, so that there is nothing to decide


def try_case(context: SketchContext, name: str, case: Case, roles: Roles | None = None) -> CaseOutcome:
    """Run the projection on one case, which need not expect anything. Nothing is recorded."""
    return context.runner(roles).run(context.read(name), [case])[0]


def propose(
    context: SketchContext, name: str, case: Case, source: str, roles: Roles | None = None
) -> Proposal:
    """Bring a case to the inbox, unless it passes. Anyone may: only a person's decision makes it count."""
    sketch = context.read(name)
    (outcome,) = context.runner(roles).run(sketch, [case])
    if outcome.passed:
        return Proposal(outcome, None)
    if decision := _already_raised(context, name, case):
        return Proposal(outcome, decision)

    def work(run: SketchRun) -> Ending:
        raised = raise_case(Approvals(context, run.journal), sketch, outcome, source).raised
        return run.end(
            Verdict.ESCALATED, Reason("needs-decision", raised.summary), SketchDetails(decision=raised.id)
        )

    result = ADD.start(context, name, work)
    return Proposal(outcome, context.store.inbox.find(result.details["decision"]))


def raise_case(
    approvals: Approvals, sketch: Sketch, outcome: CaseOutcome, source: str, others: Sequence[Any] = ()
) -> Decision:
    if decision := _already_raised(approvals.context, sketch.name, outcome.case):
        return decision
    summary, details = failure_of(sketch, outcome, others)
    decision = approvals.ask(sketch, "failure", outcome.case.claim, summary, details | {"source": source})
    about = History(approvals.context, sketch.name).about
    approvals.journal.record(
        CaseProposed(
            case=outcome.case, decision=decision.id, source=source, alternatives=list(others), **about
        )
    )
    return decision


def retire(context: SketchContext, name: str, counterexample: str, *, by: str, why: str) -> Result:
    """Take a counterexample out of force, as when a newer rule replaces its own. Its file stays.

    A ruling whose repairs were spent has no file yet, and is dismissed.
    """
    sketch = context.read(name)
    keys = [key for key in sketch.archive.find(counterexample) if key in sketch.archive.standing]
    history = History(context, name)
    unfinished = [each for each in history.proposals() if each.spent_on and each.case.id == counterexample]
    if len(keys) != 1 and not unfinished:
        known = some(keys or [case.id for case in sketch.archive.standing.values()], 10) or "none"
        raise UsageError(
            "no-counterexample", f"{counterexample!r} must name one counterexample in force: {known}."
        )
    if not why.strip():
        raise UsageError("bad-usage", "Say why with --text.")
    approval = Approval(by=by, at=datetime.now(UTC).isoformat(timespec="milliseconds"), why=why)

    def work(run: SketchRun) -> Ending:
        for kept in unfinished:
            about = {"wording": sketch.wording, "proposal": kept.decision, **history.about}
            run.journal.record(Settled(claim=kept.case.claim, case=kept.case, choice="dismiss", **about))
        if unfinished and not (keys and sketch.archive.holds(unfinished[0].case)):
            reason = Reason("retired", f"The ruling on {counterexample} is given up ({by}: {why}).")
            return run.end(Verdict.ADMITTED, reason, SketchDetails(files=[]))
        retired = sketch.edited(amended(sketch, keys, retired=approval))
        history.write(run.journal, sketch, retired, "retired", case=counterexample, by=by)
        reason = Reason("retired", f"{counterexample} is out of force, and stays in the archive.")
        return run.end(Verdict.ADMITTED, reason, SketchDetails(files=[sketch.archive_path(keys[0])]))

    return RETIRE.start(context, name, work)


def record_replies(context: SketchContext, name: str, roles: Roles | None = None) -> None:
    """Keep the model's replies for the archive's cases, as after a hand edit of a prompt."""
    sketch = context.read(name)
    outcomes = context.runner(roles).run(sketch, sketch.archive.standing.values())
    edits = recording(sketch, outcomes)

    def work(run: SketchRun) -> Ending:
        History(context, name).write(run.journal, sketch, sketch.edited(edits), "recorded")
        reason = Reason("recorded", f"The recorded replies are up to date ({count(len(edits), 'file')}).")
        return run.end(Verdict.ADMITTED, reason, SketchDetails(files=sorted(edits)))

    if edits:
        result = RECORD.start(context, name, work)
        if result.verdict is not Verdict.ADMITTED:
            raise Halt.of(result.verdict, result.reason)


def _already_raised(context: SketchContext, name: str, case: Case) -> Decision | None:
    same = (each for each in History(context, name).proposals() if each.case.claim == case.claim)
    decisions = (context.store.inbox.find(proposal.decision) for proposal in same)
    return next((decision for decision in decisions if decision.answer or not decision.closed), None)
