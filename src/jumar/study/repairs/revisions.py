"""Forced revisions, with and without the guard."""

from collections.abc import Iterator, Sequence
from functools import partial

from pydantic import BaseModel

from jumar.repair.loop import Rollback
from jumar.study.figures.estimates import Figure, compare, figure
from jumar.study.loop import measure_units
from jumar.study.repairs.tasks import SOLUTION, RepairTask
from jumar.study.repairs.trials import Arm, TrialRunner, TrialSpec
from jumar.study.report import StudyDetails

ARMS = {"unguarded": Rollback.NEVER, "guarded": Rollback.AFTER_DONE, "strict": Rollback.ALWAYS}


class RevisionsRow(BaseModel):
    task: str
    seed: int
    arms: dict[str, Arm]


def study(trials: TrialRunner) -> StudyDetails:
    run, plan, trees = trials.study, trials.study.plan, trials.workspaces.trees
    agent = run.context.open_agent(plan.agent)

    def measure(sample: str, task: RepairTask, seed: int) -> RevisionsRow:
        start = trees.keep(run.journal.run, trees.edit(trees.empty, {SOLUTION: task.start.encode()}))
        spec = partial(TrialSpec, task, sample, start, plan.revisions, plan.evidence)
        arms = {name: trials.run(spec(rollback), agent) for name, rollback in ARMS.items()}
        return RevisionsRow(task=task.task_id, seed=seed, arms=arms)

    samples = {f"{task.task_id}, seed {n}": (task, n) for n in range(plan.seeds) for task in trials.tasks}
    units = {sample: partial(measure, sample, *given) for sample, given in samples.items()}
    calls_each = 1 + len(ARMS) * (plan.revisions - 1)  # the first call is the same in every arm
    rows = measure_units(run, RevisionsRow, units, len(units) * calls_each)
    trials.require_working_agent()
    return summarise(rows, plan.revisions).model_copy(update={"evidence": plan.evidence})


def summarise(rows: Sequence[RevisionsRow], revisions: int) -> StudyDetails:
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
    return StudyDetails(figures=figures, comparisons=compare(last, "unguarded"), arms=curves)


def _figures(name: str, arms: Sequence[tuple[str, Arm]], revision: int) -> Iterator[Figure]:
    moves = [(task, arm.states[revision - 1], arm.states[revision]) for task, arm in arms]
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
