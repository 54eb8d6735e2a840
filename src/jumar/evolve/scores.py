"""A run's scores, worked out from the marks in its ledger."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from jumar.evolve.events import START, Marks
from jumar.evolve.history import METHOD, Batch, Evolution
from jumar.stats import Interval, paired_difference, share
from jumar.store import Store

ARMS = {
    "baseline": "the starting harness",
    "prequential": "before adapting to each batch",
    "committed": "after adapting to each batch",
    "chosen": "before any rollback",
    "pool_best": "each batch's best candidate",
    "best_of_n": "voting, for the same calls",
    "shuffled": "committed, in another order",
}
# Name: this arm less that one.
DIFFERENCES = {
    "gain": ("committed", "baseline"),
    "prequential_gain": ("prequential", "baseline"),
    "gain_over_best_of_n": ("committed", "best_of_n"),
    "gain_over_shuffled": ("committed", "shuffled"),
    "judge_regret": ("pool_best", "chosen"),
}

Arm = dict[str, bool]  # by task


@dataclass(frozen=True)
class Score:
    correct: int
    total: int
    share: Interval


@dataclass(frozen=True)
class Scores:
    arms: Mapping[str, Score]
    differences: Mapping[str, Interval]  # paired by task

    def as_json(self) -> dict[str, Any]:
        arms = {
            name: {"correct": s.correct, "total": s.total} | asdict(s.share) for name, s in self.arms.items()
        }
        return arms | {name: asdict(interval) for name, interval in self.differences.items()}


def batch_arms(batch: Batch) -> dict[str, Arm]:
    """Which tasks each arm got right, leaving out those without usable gold. Empty until it is measured."""
    if not (batch.measured and batch.committed and batch.reviewed):
        return {}
    marks = batch.measured.marks
    arms: dict[str, Marks | None] = {
        "baseline": marks[START],
        "prequential": marks[batch.opened.incumbent],
        "committed": marks[batch.reviewed.harness],
        "chosen": marks[batch.committed.candidate],
        "pool_best": max((marks[name] for name in batch.committed.pool), key=lambda own: own.count(True)),
        "best_of_n": batch.measured.best_of_n,
    }
    return {
        name: {task: mark for task, mark in zip(batch.opened.tasks, own, strict=True) if mark is not None}
        for name, own in arms.items()
        if own is not None
    }


def run_arms(batches: Sequence[Batch]) -> dict[str, Arm]:
    arms: dict[str, Arm] = {}
    for batch in batches:
        for name, arm in batch_arms(batch).items():
            arms.setdefault(name, {}).update(arm)
    return {name: arm for name, arm in arms.items() if arm}


def scores(batches: Sequence[Batch], shuffled: Sequence[Batch] = ()) -> Scores | None:
    """None where nothing was measured. `shuffled` are the batches of the run's control."""
    arms = run_arms(batches)
    if not arms:
        return None
    if control := run_arms(shuffled):
        arms["shuffled"] = control["committed"]
    differences = {}
    for name, (ours, theirs) in DIFFERENCES.items():
        if tasks := [task for task in arms.get(ours, {}) if task in arms.get(theirs, {})]:
            differences[name] = paired_difference(*([arms[arm][t] for t in tasks] for arm in (ours, theirs)))
    counts = {name: (sum(arm.values()), len(arm)) for name, arm in arms.items()}
    return Scores({name: Score(*pair, share(*pair)) for name, pair in counts.items()}, differences)


def scores_with_control(store: Store, evolution: Evolution) -> Scores | None:
    """Return the run's scores, with those of its latest finished control."""
    for run in store.runs.newest(limit=-1, method=METHOD):
        if run.started.plan.get("control_of") == evolution.run and run.finished:
            return scores(evolution.batches, Evolution(store.runs.journal(run.id)).batches)
    return scores(evolution.batches)
