"""The common-state intervention: the same right and wrong states get each kind of evidence."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import get_args

from pydantic import BaseModel

from jumar.agents.protocol import Agent
from jumar.errors import Abstention
from jumar.repair.loop import Rollback
from jumar.study import revisions
from jumar.study.bench import Bench, TrialSpec
from jumar.study.estimates import StudyEstimates, compare, figure
from jumar.study.plan import Condition, UnitMeasured
from jumar.study.revisions import Arm, State, arm_of
from jumar.study.tasks import RepairTask
from jumar.usage import Usage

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


def source_rows(bench: Bench) -> Iterator[tuple[RepairTask, revisions.RevisionsRow]]:
    """The rows of the study of revisions that this one builds on, in the order of the tasks."""
    journal = bench.lab.context.store.runs.journal(bench.lab.plan.source or "")
    rows = {
        event.unit: revisions.RevisionsRow.model_validate(event.values)
        for event in journal.read(UnitMeasured)
    }
    places = {task.task_id: number for number, task in enumerate(bench.tasks)}
    for row in sorted(rows.values(), key=lambda row: (places[row.task], row.seed)):
        yield bench.tasks[places[row.task]], row


def study(bench: Bench) -> StudyEstimates:
    plan = bench.lab.plan
    agent = bench.lab.context.open_agent(plan.agent)
    units = {}
    for task, row in source_rows(bench):
        for kind, state in _first_states(row).items():
            for seed in range(plan.seeds) if plan.states in (kind, "both") else ():
                sample = f"{task.task_id}, {kind} state {row.seed}, seed {seed}"
                units[sample] = partial(_measure, bench, agent, task, sample, state)
    if not units:
        raise Abstention("no-states", f"The agent wrote no such state in study {plan.source}.")
    rows = bench.lab.measure(EvidenceRow, units, len(units) * len(CONDITIONS))
    bench.require_working_agent()
    return findings(rows)


def _first_states(row: revisions.RevisionsRow) -> dict[str, State]:
    """The agent's own first right and first wrong program, to which the start's trace is a stale one."""
    plain = row.arms["unguarded"]
    own = [state for state in plain.attempts if state.tree != plain.states[0].tree]
    return {"right" if state.right else "wrong": state for state in reversed(own)}


def _measure(
    bench: Bench, agent: Agent, task: RepairTask, sample: str, state: State
) -> tuple[EvidenceRow, Usage]:
    """One strictly guarded revision shows both what the agent did, and what a guard would have kept."""
    conditions: dict[str, Arm] = {}
    usage = Usage()
    for condition in CONDITIONS:
        spec = TrialSpec(task, sample, state.tree, 1, condition, Rollback.ALWAYS)
        trajectory = bench.follow(spec, agent)
        conditions[condition] = arm_of(bench, spec, trajectory)
        usage += trajectory.usage
    return EvidenceRow(task=task.task_id, right=state.right, conditions=conditions), usage


def findings(rows: Sequence[EvidenceRow]) -> StudyEstimates:
    seen: dict[str, dict[str, Sequence[tuple[str, float]]]] = {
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
    return StudyEstimates(figures, compare({name: seen[name] for name in ("destroyed", "repaired")}, "trace"))
