"""Forced revisions, with and without the guard."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise

from pydantic import BaseModel

from jumar.agents.protocol import Agent
from jumar.repair.events import Progress
from jumar.repair.loop import Rollback
from jumar.study.bench import Bench, Trajectory, TrialSpec
from jumar.study.estimates import Figure, StudyEstimates, compare, figure
from jumar.study.tasks import RepairTask
from jumar.study.tester import passing
from jumar.usage import Usage

ARMS = {"unguarded": Rollback.NEVER, "guarded": Rollback.AFTER_DONE, "strict": Rollback.ALWAYS}


class State(BaseModel):
    tree: str
    right: bool  # by the hidden tests
    passes: list[str]  # the visible tests that it passes

    @classmethod
    def of(cls, bench: Bench, task: RepairTask, tree: str) -> "State":
        passes = sorted(passing(bench.visible(task, tree)))
        return cls(tree=tree, right=bench.is_right(task, tree), passes=passes)


class Arm(BaseModel):
    run: str
    states: list[State]  # what the arm would deliver after each revision; the start comes first
    attempts: list[State]  # what the agent left at each revision
    actions: list[str]

    @property
    def ever(self) -> list[bool]:
        return list(accumulate((state.right for state in self.states), max))


class RevisionsRow(BaseModel):
    task: str
    seed: int
    arms: dict[str, Arm]


def study(bench: Bench) -> StudyEstimates:
    plan = bench.lab.plan
    agent = bench.lab.context.open_agent(plan.agent)
    units = {
        f"{task.task_id}, seed {seed}": partial(_measure, bench, agent, task, seed)
        for seed in range(plan.seeds)
        for task in bench.tasks
    }
    # The first call is the same in every arm.
    rows = bench.lab.measure(RevisionsRow, units, len(units) * (1 + len(ARMS) * (plan.revisions - 1)))
    bench.require_working_agent()
    found = findings(rows, plan.revisions)
    return replace(found, details=found.details | {"evidence": plan.evidence})


def _measure(bench: Bench, agent: Agent, task: RepairTask, seed: int) -> tuple[RevisionsRow, Usage]:
    plan, arms, usage = bench.lab.plan, {}, Usage()
    for name, rollback in ARMS.items():
        sample = f"{task.task_id}, seed {seed}"
        spec = TrialSpec(task, sample, bench.start(task), plan.revisions, plan.evidence, rollback)
        trajectory = bench.follow(spec, agent)
        arms[name] = arm_of(bench, spec, trajectory)
        usage += trajectory.usage
    return RevisionsRow(task=task.task_id, seed=seed, arms=arms), usage


def arm_of(bench: Bench, spec: TrialSpec, trajectory: Trajectory) -> Arm:
    """A plain loop delivers its last attempt, and a guarded one its checkpoint."""
    steps, state = trajectory.steps[: spec.revisions + 1], partial(State.of, bench, spec.task)
    kept = [Progress(steps[: number + 1], {}).checkpoint for number in range(len(steps))]
    return Arm(
        run=trajectory.run,
        states=[state(step.tree) for step in (steps if spec.rollback is Rollback.NEVER else kept)],
        attempts=[state(step.tree) for step in steps[1:]],
        actions=[step.action.action for step in steps[1:]],
    )


def findings(rows: Sequence[RevisionsRow], revisions: int) -> StudyEstimates:
    figures, curves = [], {}
    for name in ARMS:
        arms = [(row.task, row.arms[name]) for row in rows]
        own = [each for number in range(1, revisions + 1) for each in _figures(name, arms, number)]
        curves[name] = {
            measure: [each.estimate for each in own if each.measure == measure]
            for measure in dict.fromkeys(each.measure for each in own)
        }
        figures += own
    last = {
        "correct": {name: [(r.task, r.arms[name].states[-1].right) for r in rows] for name in ARMS},
        "ever_correct": {name: [(r.task, r.arms[name].ever[-1]) for r in rows] for name in ARMS},
    }
    return StudyEstimates(figures, compare(last, "unguarded"), {"arms": curves})


def _figures(name: str, arms: Sequence[tuple[str, Arm]], revision: int) -> Iterator[Figure]:
    moves = [(task, *list(pairwise(arm.states))[revision - 1]) for task, arm in arms]
    seen = {
        "correct": [(task, after.right) for task, _, after in moves],
        "ever_correct": [(task, arm.ever[revision]) for task, arm in arms],
        "lost": [(task, arm.ever[revision] and not arm.states[revision].right) for task, arm in arms],
        "repaired": [(task, after.right) for task, before, after in moves if not before.right],
        "destroyed": [(task, not after.right) for task, before, after in moves if before.right],
        "destroyed_visibly": [
            (task, not after.right and not set(before.passes) <= set(after.passes))
            for task, before, after in moves
            if before.right
        ],
        "unusable": [(task, arm.actions[revision - 1] == "unparsed") for task, arm in arms],
    }
    return (figure(name, measure, values, revision) for measure, values in seen.items())
