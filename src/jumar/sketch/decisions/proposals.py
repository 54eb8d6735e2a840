"""Single cases, outside `advance`: trying an input, and keeping it or raising it for a person."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jumar.errors import Escalation, Halt
from jumar.runs.lifecycle import Ending
from jumar.sketch import Case, Sketch, SketchContext
from jumar.sketch.decisions.approvals import case_of, failure_of
from jumar.sketch.events import ADVANCE, CaseProposed, Roles
from jumar.sketch.gate.runner import CaseOutcome, with_replies
from jumar.sketch.method import SketchCommand, SketchRun
from jumar.sketch.report import SketchDetails
from jumar.sketch.spec.known import passing_files
from jumar.store import Decision
from jumar.text import count, some
from jumar.verdict import Reason, Verdict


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


def end_run_of(proposal: CaseProposed, advance: SketchRun) -> None:
    """End the run that raised a case for `advance`, once `advance` has settled all that it raised."""
    store = advance.context.store
    run = store.runs.find(store.inbox.find(proposal.decision).run)
    if run.started.method == ADVANCE or not run.result or run.finished:
        return
    raised = store.inbox.of_run(run.id)
    if {each.id for each in raised}.isdisjoint(each.decision for each in advance.history.proposals()):
        cases = some([case_of(each).id for each in raised if each.raised.kind == "failure"])
        reason = Reason("settled", f"Run {advance.journal.run} went on, and settled {cases}.")
        store.ledger.append(
            run.id, run.result.model_copy(update={"verdict": Verdict.ADMITTED, "reason": reason})
        )


def keep_passing(context: SketchContext, name: str, outcome: CaseOutcome) -> list[str]:
    """Add a case that passes to the known cases, and return the files that were written."""
    sketch = context.read(name)
    target = with_passing(sketch, [outcome])
    files = sorted(target.files.keys() - sketch.files.keys())

    def work(run: SketchRun) -> Ending:
        run.history.write(run.journal, sketch, target, "guarded")
        run.details = SketchDetails(files=files)
        return run.admit("green", f"{outcome.case.id} passes, and is now enforced.")

    if files and (result := SketchCommand("add", context, work).start(name)).verdict != "admitted":
        raise Halt.of(result.verdict, result.reason)
    return files


def with_passing(sketch: Sketch, outcomes: Sequence[CaseOutcome]) -> Sketch:
    """Return the sketch with these passing cases among its known ones, and with their recorded replies."""
    cases = {outcome.case.claim: outcome.case for outcome in outcomes}
    new = [
        c
        for claim, c in cases.items()
        if not (sketch.enforced.holds(c) or sketch.known.sets_aside(c.id, claim))
    ]
    return with_replies(sketch.with_known(passing_files(new)), outcomes) if new else sketch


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
