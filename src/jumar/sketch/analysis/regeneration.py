"""Makes the projection anew from the sketch and its anchors, to see what the sketch alone carries."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from jumar.agents.calls import AgentCalled
from jumar.agents.protocol import Agent
from jumar.config import Caps
from jumar.errors import Abstention, Rejection
from jumar.runs.lifecycle import Ending
from jumar.sketch.advancing import known_cases
from jumar.sketch.cases.case import Case
from jumar.sketch.context import SketchContext
from jumar.sketch.decisions.ruling import recording
from jumar.sketch.events import Attempt, Roles
from jumar.sketch.gate.runner import CaseOutcome, ProjectionRunner
from jumar.sketch.history import History
from jumar.sketch.method import REGENERATE, SketchRun
from jumar.sketch.report import RegenerateDetails
from jumar.sketch.roles.developer import Developer, DeveloperBrief
from jumar.sketch.spec.definition import Sketch
from jumar.store.runs import Result, Watcher, unwatched
from jumar.text import count, some
from jumar.verdict import Reason, Verdict

CALLS = 3  # to get something that loads; no case is ever shown, so more would teach it nothing


@dataclass(frozen=True)
class Rebuilt:
    sketch: Sketch  # with the new projection
    outcomes: list[CaseOutcome]  # of the counterexamples in force


def rebuild(
    developer: Developer, runner: ProjectionRunner, sketch: Sketch, examples: Sequence[Case] = ()
) -> Rebuilt:
    """Have the Developer write a projection that loads, from nothing. `examples` go into its prompt."""
    journal, cases = developer.journal, list(sketch.archive.standing.values())
    base = draft = sketch.with_projection({})
    brief, last = DeveloperBrief(examples=examples), journal.last(AgentCalled)
    first = last.revision + 1 if last else 1
    for revision in range(first, first + CALLS):
        work = developer.call(base, draft, brief, revision)
        if work.question:
            raise Rejection(
                "sketch-unclear", f"From the sketch alone, the Developer must ask: {work.question}"
            )
        setback = work.refusal
        if work.candidate:
            draft = work.candidate
            with runner.gate(draft) as gate:
                if not (broken := gate.load_error()):
                    outcomes = list(gate.run(cases))
                    tree = sketch.trees.keep(journal.run, draft.tree)
                    failed = [outcome.case.id for outcome in outcomes if not outcome.passed]
                    journal.record(Attempt(sketch=sketch.name, revision=revision, tree=tree, failed=failed))
                    return Rebuilt(draft, outcomes)
            setback = Reason("does-not-load", f"The projection does not load: {broken}")
        brief = replace(brief, setback=setback)
        journal.record(Attempt(sketch=sketch.name, revision=revision, setback=setback))
    said = setback.message if setback else ""
    raise Abstention("no-projection", f"In {CALLS} calls the Developer wrote no projection that runs. {said}")


def regenerate(
    context: SketchContext,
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
    sketch = context.read(name)
    found: dict[str, Any] = {"applied": False, "reviewed": context.model("reviewer", roles) is not None}

    def work(run: SketchRun) -> Ending:
        runner, reviewer = run.context.runner(), run.adviser("reviewer")
        with run.context.workspaces() as workspaces:
            rebuilt = rebuild(run.developer(workspaces), runner, sketch, examples)
        passing = [outcome for outcome in rebuilt.outcomes if outcome.passed]
        found.update(_findings(sketch, rebuilt, reviewer.review(rebuilt.sketch, passing) if reviewer else []))
        found["replaces"] = sketch.trees.keep(run.journal.run, sketch.tree)
        if lost := [rule["id"] for rule in found["lost"]]:
            rules = count(len(lost), "rule")
            raise Rejection("rules-lost", f"The sketch did not carry {rules} into new code: {some(lost)}.")
        if apply:
            _require_no_worse(runner, sketch, rebuilt.sketch, known_cases(context, name))
            target = rebuilt.sketch.edited(recording(rebuilt.sketch, rebuilt.outcomes))
            History(context, name).write(run.journal, sketch, target, "regenerated")
            found.update(applied=True, files=target.projection)
        tested = (
            f"passes {count(len(passing), 'counterexample')}" if passing else "loads; the archive is empty"
        )
        return run.end(Verdict.ADMITTED, Reason("green", f"Code from the sketch alone {tested}."), details())

    def details() -> RegenerateDetails:
        return RegenerateDetails.model_validate(found)

    return REGENERATE.start(context, name, work, roles, caps=caps, watch=watch, agent=agent, stopped=details)


def _require_no_worse(runner: ProjectionRunner, old: Sketch, new: Sketch, cases: Iterable[Case]) -> None:
    """Raise `Rejection` if the new projection fails a case that the old one passes."""
    with runner.gate(new) as gate:
        failing = [outcome.case for outcome in gate.run(cases) if not outcome.passed]
    if lost := [outcome.case.id for outcome in runner.run(old, failing) if outcome.passed]:
        raise Rejection("rules-lost", f"The new code fails what yours passes, so yours stays: {some(lost)}.")


def _findings(sketch: Sketch, rebuilt: Rebuilt, doubts: list[dict[str, Any]]) -> dict[str, Any]:
    problems = {outcome.case.id: outcome.problems for outcome in rebuilt.outcomes}
    problems |= {doubt["id"]: [f"review: {doubt['reason']}"] for doubt in doubts}
    lost = [
        {
            "id": case.id,
            "rule": case.rule,
            "clauses": sketch.archive.entries[key].clauses,
            "problems": problems[case.id],
        }
        for key, case in sketch.archive.standing.items()
        if problems[case.id]
    ]
    return {
        "passed": sum(outcome.passed for outcome in rebuilt.outcomes),
        "total": len(rebuilt.outcomes),
        "lost": lost,
        "projection": rebuilt.sketch.tree,
        "diff": sketch.trees.diff(sketch.tree, rebuilt.sketch.tree),
    }
