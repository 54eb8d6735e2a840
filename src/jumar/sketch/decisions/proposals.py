"""Single cases, outside `advance`: trying an input, raising it for a person, and retiring an old one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from jumar.errors import Escalation, Halt, UsageError
from jumar.runs.lifecycle import Ending
from jumar.sketch import Case, Sketch, SketchContext
from jumar.sketch.decisions.approvals import failure_of
from jumar.sketch.events import CaseProposed, Roles, Settled
from jumar.sketch.gate.runner import CaseOutcome, with_replies
from jumar.sketch.method import SketchCommand, SketchRun
from jumar.sketch.report import SketchDetails
from jumar.sketch.spec.archive import Approval
from jumar.store import Decision, Result
from jumar.text import count, some


@dataclass(frozen=True)
class Proposal:
    outcome: CaseOutcome
    decision: Decision | None  # None where the case passes, so that there is nothing to decide


def try_case(workshop: SketchContext, name: str, case: Case, roles: Roles | None = None) -> CaseOutcome:
    """Run the projection on one case, which need not expect anything. Nothing is recorded."""
    return workshop.runner(roles).one(workshop.read(name), case)


def propose(
    workshop: SketchContext,
    name: str,
    case: Case,
    source: str,
    roles: Roles | None = None,
    *,
    even_if_passing: bool = False,
) -> Proposal:
    """Bring a case to the inbox, unless it passes. It has no effect until a person decides on it."""
    sketch = workshop.read(name)
    outcome = workshop.runner(roles).one(sketch, case)

    def work(run: SketchRun) -> Ending:
        raised = raise_case(run, sketch, outcome, source).raised
        run.details = SketchDetails(decision=raised.id)
        raise Escalation("needs-decision", raised.summary)

    if outcome.passed and not even_if_passing:
        return Proposal(outcome, None)
    if decision := _already_raised(workshop, name, case):
        return Proposal(outcome, decision)
    result = SketchCommand("add", workshop, work).start(name)
    return Proposal(outcome, workshop.store.inbox.find(result.details["decision"]))


def raise_case(
    run: SketchRun, sketch: Sketch, outcome: CaseOutcome, source: str, others: Sequence[Any] = ()
) -> Decision:
    """Return the case's `failure` decision, raised now if need be. `others` are outputs to choose from."""
    if decision := _already_raised(run.context, run.name, outcome.case):
        return decision
    summary, details = failure_of(sketch, outcome, others)
    decision = run.approvals.ask(sketch, "failure", outcome.case.claim, summary, details | {"source": source})
    about = {"source": source, "alternatives": list(others), **run.history.about}
    run.journal.record(CaseProposed(case=outcome.case, decision=decision.id, **about))
    return decision


def retire(context: SketchContext, name: str, counterexample: str, *, by: str, why: str) -> Result:
    """Stop enforcing a counterexample, and keep its file. Dismiss one that no repair has yet satisfied."""
    sketch, proposals = context.read(name), context.history(name).proposals()
    keys = [key for key in sketch.archive.find(counterexample) if key in sketch.archive.active]
    unfinished = [each for each in proposals if each.spent_on and each.case.id == counterexample]
    if len(keys) != 1 and not unfinished:
        known = some(keys or [case.id for case in sketch.archive.active.values()], 10) or "none"
        problem = f"{counterexample!r} must name one active counterexample"
        raise UsageError("no-counterexample", f"{problem}: {known}.")
    if not why.strip():
        raise UsageError("bad-usage", "Say why with --text.")
    approval = Approval(by=by, at=datetime.now(UTC).isoformat(timespec="milliseconds"), why=why)

    def work(run: SketchRun) -> Ending:
        for kept in unfinished:
            about = {"wording": sketch.spec_hash, "proposal": kept.decision, **run.history.about}
            run.journal.record(Settled(claim=kept.case.claim, case=kept.case, choice="dismiss", **about))
        if unfinished and not (keys and sketch.archive.holds(unfinished[0].case)):
            run.details = SketchDetails(files=[])
            return run.admit("retired", f"The decision on {counterexample} is withdrawn ({by}: {why}).")
        retired = sketch.amended(keys, retired=approval)
        run.history.write(run.journal, sketch, retired, "retired", case=counterexample, by=by)
        run.details = SketchDetails(files=[sketch.archive_path(keys[0])])
        return run.admit("retired", f"{counterexample} is no longer enforced, and stays in the archive.")

    return SketchCommand("retire", context, work).start(name)


def record_replies(context: SketchContext, name: str, roles: Roles | None = None) -> None:
    """Record the model's replies for the enforced cases, as is needed after a hand edit of a prompt."""
    sketch = context.read(name)
    target = with_replies(sketch, context.runner(roles).run(sketch, sketch.enforced.values()))
    files = sorted(sketch.files.keys() ^ target.files.keys())

    def work(run: SketchRun) -> Ending:
        run.history.write(run.journal, sketch, target, "recorded")
        run.details = SketchDetails(files=files)
        return run.admit("recorded", f"The recorded replies are up to date ({count(len(files), 'file')}).")

    if files and (result := SketchCommand("record", context, work).start(name)).verdict != "admitted":
        raise Halt.of(result.verdict, result.reason)


def _already_raised(context: SketchContext, name: str, case: Case) -> Decision | None:
    same = (each for each in context.history(name).proposals() if each.case.claim == case.claim)
    decisions = (context.store.inbox.find(proposal.decision) for proposal in same)
    return next((decision for decision in decisions if decision.answer or not decision.closed), None)
