"""Gives the same right and wrong states each kind of evidence."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import get_args

from pydantic import BaseModel

from jumar.errors import Abstention
from jumar.repair.loop import Rollback
from jumar.study.events import UnitMeasured
from jumar.study.figures.estimates import Samples, compare, figure
from jumar.study.loop import measure_units
from jumar.study.plan import Condition
from jumar.study.repairs.revisions import RevisionsRow
from jumar.study.repairs.tasks import RepairTask
from jumar.study.repairs.trials import Arm, State, TrialRunner, TrialSpec
from jumar.study.report import StudyDetails

CONDITIONS: tuple[Condition, ...] = get_args(Condition)

# Measure: whether it is about right states, and what counts.
_MEASURES: dict[str, tuple[bool, Callable[[Arm], bool]]] = {
    "destroyed": (True, lambda arm: not arm.attempts[0].right),
    "destroyed_guarded": (True, lambda arm: not arm.states[1].right),
    "repaired": (False, lambda arm: arm.attempts[0].right),
    "repaired_strict": (False, lambda arm: arm.states[1].right),
}


class EvidenceRow(BaseModel):
    task: str
    right: bool
    conditions: dict[str, Arm]


def source_rows(trials: TrialRunner) -> Iterator[tuple[RepairTask, RevisionsRow]]:
    """Yield the rows of the study of revisions that this one builds on, in the order of the tasks."""
    journal = trials.study.context.store.runs.journal(trials.study.plan.source or "")
    rows = {event.unit: RevisionsRow.model_validate(event.values) for event in journal.read(UnitMeasured)}
    places = {task.task_id: number for number, task in enumerate(trials.tasks)}
    for row in sorted(rows.values(), key=lambda row: (places[row.task], row.seed)):
        yield trials.tasks[places[row.task]], row


def study(trials: TrialRunner) -> StudyDetails:
    plan, units = trials.study.plan, {}
    agent = trials.study.context.open_agent(plan.agent)

    def measure(task: RepairTask, sample: str, state: State) -> EvidenceRow:
        # One strictly guarded revision shows both what the agent did, and what a guard would have kept.
        spec = partial(TrialSpec, task, sample, state.tree, 1, rollback=Rollback.ALWAYS)
        arms: dict[str, Arm] = {condition: trials.run(spec(condition), agent) for condition in CONDITIONS}
        return EvidenceRow(task=task.task_id, right=state.right, conditions=arms)

    for task, row in source_rows(trials):
        for kind, state in _first_states(row).items():
            for seed in range(plan.seeds) if plan.states in (kind, "both") else ():
                sample = f"{task.task_id}, {kind} state {row.seed}, seed {seed}"
                units[sample] = partial(measure, task, sample, state)
    if not units:
        raise Abstention("no-states", f"The agent wrote no such state in study {plan.source}.")
    rows = measure_units(trials.study, EvidenceRow, units, len(units) * len(CONDITIONS))
    trials.require_working_agent()
    return summarise(rows)


def _first_states(row: RevisionsRow) -> dict[str, State]:
    """Return the agent's own first right and first wrong program. For both, the start's trace is stale."""
    plain = row.arms["unguarded"]
    own = [state for state in plain.attempts if state.tree != plain.states[0].tree]
    return {"right" if state.right else "wrong": state for state in reversed(own)}


def summarise(rows: Sequence[EvidenceRow]) -> StudyDetails:
    seen: dict[str, dict[str, Samples]] = {
        measure: {
            condition: [(row.task, counts(row.conditions[condition])) for row in rows if row.right == right]
            for condition in CONDITIONS
        }
        for measure, (right, counts) in _MEASURES.items()
    }
    seen["unusable"] = {  # such an answer destroys nothing, and must not pass for caution
        condition: [(row.task, row.conditions[condition].actions == ["unparsed"]) for row in rows]
        for condition in CONDITIONS
    }
    figures = [figure(name, measure, seen[measure][name]) for name in CONDITIONS for measure in seen]
    comparisons = compare({name: seen[name] for name in ("destroyed", "repaired")}, "trace")
    return StudyDetails(figures=figures, comparisons=comparisons)
