"""Single cases, outside `advance`: trying an input, raising it for a person, and retiring an old one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from jumar.errors import UsageError
from jumar.sketch.cases.case import Case
from jumar.sketch.context import SketchContext
from jumar.sketch.decisions.approvals import Approvals, failure_of
from jumar.sketch.decisions.ruling import amended, recording
from jumar.sketch.events import CaseProposed, Roles, Settled
from jumar.sketch.gate.runner import CaseOutcome
from jumar.sketch.history import History
from jumar.sketch.runs import end_run, start_run
from jumar.sketch.spec.archive import Approval
from jumar.sketch.spec.definition import Sketch
from jumar.store.inbox import Decision
from jumar.store.runs import Result, unwatched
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
    with start_run(context, name, "add", unwatched) as journal:
        decision = raise_case(Approvals(context, journal), sketch, outcome, source)
        reason = Reason("needs-decision", decision.raised.summary)
        end_run(context, journal, Verdict.ESCALATED, reason, {"decision": decision.id})
    return Proposal(outcome, decision)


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
    with start_run(context, name, "retire", unwatched) as journal:
        for kept in unfinished:
            about = {"wording": sketch.wording, "proposal": kept.decision, **history.about}
            journal.record(Settled(claim=kept.case.claim, case=kept.case, choice="dismiss", **about))
        if unfinished and not (keys and sketch.archive.holds(unfinished[0].case)):
            reason = Reason("retired", f"The ruling on {counterexample} is given up ({by}: {why}).")
            return end_run(context, journal, Verdict.ADMITTED, reason, {"files": []})
        retired = sketch.edited(amended(sketch, keys, retired=approval))
        history.write(journal, sketch, retired, "retired", case=counterexample, by=by)
        reason = Reason("retired", f"{counterexample} is out of force, and stays in the archive.")
        return end_run(context, journal, Verdict.ADMITTED, reason, {"files": [sketch.archive_path(keys[0])]})


def record_replies(context: SketchContext, name: str, roles: Roles | None = None) -> None:
    """Keep the model's replies for the archive's cases, as after a hand edit of a prompt."""
    sketch = context.read(name)
    outcomes = context.runner(roles).run(sketch, sketch.archive.standing.values())
    if edits := recording(sketch, outcomes):
        with start_run(context, name, "record", unwatched) as journal:
            History(context, name).write(journal, sketch, sketch.edited(edits), "recorded")
            reason = Reason("recorded", f"The recorded replies are up to date ({count(len(edits), 'file')}).")
            end_run(context, journal, Verdict.ADMITTED, reason, {"files": sorted(edits)})


def _already_raised(context: SketchContext, name: str, case: Case) -> Decision | None:
    same = (each for each in History(context, name).proposals() if each.case.claim == case.claim)
    decisions = (context.store.inbox.find(proposal.decision) for proposal in same)
    return next((decision for decision in decisions if decision.answer or not decision.closed), None)
