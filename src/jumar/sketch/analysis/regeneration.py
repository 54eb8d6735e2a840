"""Writes the projection anew from the sketch and its anchors, to see which rules the sketch alone conveys."""

from collections.abc import Iterable, Sequence

from jumar.agents.protocol import Agent
from jumar.config import Caps
from jumar.errors import Abstention, Rejection
from jumar.runs.lifecycle import Ending
from jumar.sketch import Case, Sketch, SketchContext
from jumar.sketch.advancing import known_cases
from jumar.sketch.events import Attempt, Roles
from jumar.sketch.gate.runner import CaseOutcome, ProjectionRunner, failed_ids, with_replies
from jumar.sketch.method import SketchCommand, SketchRun
from jumar.sketch.report import LostRule, RegenerateDetails
from jumar.sketch.roles.developer import DeveloperBrief, call_developer
from jumar.sketch.spec.lineage import Lineage
from jumar.store import Result, Watcher, unwatched
from jumar.text import count, some
from jumar.verdict import Reason

CALLS = 3  # to get something that loads; no case is ever shown, so more would teach it nothing


def rebuild(
    run: SketchRun, sketch: Sketch, examples: Sequence[Case] = ()
) -> tuple[Sketch, list[CaseOutcome]]:
    """Return the sketch with new code that loads, and that code's outcomes on the active counterexamples."""
    base = draft = sketch.with_projection(None)
    brief, first = DeveloperBrief(examples=examples), run.next_revision
    for revision in range(first, first + CALLS):
        result = call_developer(run, base, draft, brief, revision)
        if question := result.question:
            raise Rejection("sketch-unclear", f"From the sketch alone, the Developer must ask: {question}")
        brief.rejection = result.rejection
        if result.candidate:
            draft = result.candidate
            broken, outcomes = run.runner.on_archive(draft)
            if not broken:
                tree, failed = sketch.trees.keep(run.journal.run, draft.tree), failed_ids(outcomes)
                run.journal.record(Attempt(sketch=sketch.name, revision=revision, tree=tree, failed=failed))
                return draft, outcomes
            brief.rejection = Reason("does-not-load", f"The projection does not load: {broken}")
        run.journal.record(Attempt(sketch=sketch.name, revision=revision, rejection=brief.rejection))
    why = brief.rejection.message if brief.rejection else ""
    raise Abstention("no-projection", f"In {CALLS} calls the Developer wrote no projection that runs. {why}")


def regenerate(
    workshop: SketchContext,
    name: str,
    roles: Roles | None = None,
    *,
    apply: bool = False,
    examples: Sequence[Case] = (),
    agent: Agent | None = None,
    caps: Caps | None = None,
    watch: Watcher = unwatched,
) -> Result:
    """Write the projection anew. It replaces the working one only with `apply`, and if it lost no rule."""
    sketch = workshop.read(name)

    def work(run: SketchRun) -> Ending:
        run.details = RegenerateDetails(applied=False, reviewed=run.reviewer is not None)
        Lineage(sketch).require_whole()
        new, outcomes = rebuild(run, sketch, examples)
        run.details = found = _compared(run, sketch, new, outcomes)
        if lost := [rule.id for rule in found.lost]:
            rules = count(len(lost), "rule")
            raise Rejection("rules-lost", f"The sketch did not carry {rules} into new code: {some(lost)}.")
        if apply:
            _require_no_worse(run.runner, sketch, new, known_cases(workshop, name))
            run.history.write(run.journal, sketch, with_replies(new, outcomes), "regenerated")
            run.details = found.model_copy(update={"applied": True, "files": new.projection})
        passed = count(found.passed, "counterexample")
        tested = f"passes {passed}" if outcomes else "loads; the archive is empty"
        return run.admit("green", f"Code from the sketch alone {tested}.")

    command = SketchCommand("regenerate", workshop, work, ["reviewer", "runner", "agent"], agent)
    return command.start(name, roles, caps, watch)


def _require_no_worse(runner: ProjectionRunner, old: Sketch, new: Sketch, cases: Iterable[Case]) -> None:
    """Raise `Rejection` if the new projection fails a case that the old one passes."""
    with runner.gate(new) as gate:
        failing = [outcome.case for outcome in gate.run(cases) if not outcome.passed]
    if lost := [outcome.case.id for outcome in runner.run(old, failing) if outcome.passed]:
        raise Rejection("rules-lost", f"The new code fails what yours passes, so yours stays: {some(lost)}.")


def _compared(run: SketchRun, old: Sketch, new: Sketch, outcomes: list[CaseOutcome]) -> RegenerateDetails:
    """Return the details of the new code. A rule is lost if its case fails, or the reviewer doubts it."""
    passing = [outcome for outcome in outcomes if outcome.passed]
    problems = {outcome.case.id: outcome.problems for outcome in outcomes}
    for doubt in run.reviewer.review(new, passing) if run.reviewer else []:
        problems[doubt["id"]] = [f"review: {doubt['reason']}"]
    lost = [
        LostRule(id=case.id, rule=case.rule, clauses=old.archive.entries[key].clauses, problems=found)
        for key, case in old.archive.active.items()
        if (found := problems[case.id])
    ]
    return RegenerateDetails(
        applied=False,
        reviewed=run.reviewer is not None,
        passed=len(passing),
        total=len(outcomes),
        lost=lost,
        projection=new.tree,
        replaces=old.trees.keep(run.journal.run, old.tree),
        diff=old.trees.diff(old.tree, new.tree),
    )
