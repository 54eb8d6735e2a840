"""Works out a run's scores from the marks in its ledger."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import NamedTuple

from jumar.evolve.domains import Mark
from jumar.evolve.events import START, Marks
from jumar.evolve.history import Batch
from jumar.stats import CONFIDENCE, paired_difference, share, sign_test

ARMS = {
    "first_met": "prequential, without repeated tasks",
    "prequential": "each batch, before adapting to it",
    "baseline": "the starting harness",
    "committed": "in-batch: each batch, after adapting to it",
    "chosen": "before any rollback",
    "pool_best": "each batch's best candidate",
    "best_of_n": "voting, for the same calls",
    "shuffled": "committed, in another order",
}
# Name: the first arm minus the second, paired by task.
DIFFERENCES = {
    "first_met_gain": ("first_met", "baseline"),
    "prequential_gain": ("prequential", "baseline"),
    "gain": ("committed", "baseline"),
    "gain_over_best_of_n": ("committed", "best_of_n"),
    "gain_over_shuffled": ("committed", "shuffled"),
    "judge_regret": ("pool_best", "chosen"),
}

Scores = dict[str, dict[str, int | float]]  # by arm or difference, each with its interval


def described(found: Scores) -> tuple[dict[str, str], dict[str, str]]:
    """Return the arms and the differences that are worth showing, each with its meaning."""
    arms = {name: meaning for name, meaning in ARMS.items() if name in found}
    if found["chosen"] == found["committed"]:
        del arms["chosen"]
    new, hidden = ("first_met", "prequential") if "first_met" in found else ("prequential", "")
    return arms, {
        name: f"{'on new tasks' if ours == new else 'in-batch'}: {ours} less {theirs}"
        for name, (ours, theirs) in DIFFERENCES.items()
        if name in found and ours != hidden
    }


def earned(marks: Iterable[Mark | None]) -> int | float:
    """Return the sum of the marks: the number of right answers, where one may be right in part."""
    return round(sum(mark or 0 for mark in marks), 9)


def out_of(marks: Iterable[Mark | None]) -> str:
    """Return the marks as `3/4` or `2.5/4`. Ungraded tasks are left out."""
    graded = [mark for mark in marks if mark is not None]
    return f"{amount(earned(graded))}/{len(graded):,}"


def amount(marks: float) -> str:
    return f"{marks:,.2f}".rstrip("0").removesuffix(".")


def arms_of(*batches: Batch) -> dict[str, dict[str, Mark]]:
    """Return each arm's mark for each task. Unmeasured batches and ungraded tasks are left out."""
    arms: dict[str, dict[str, Mark]] = {}
    for batch in batches:
        for name, marks in _marks(batch).items():
            graded = zip(batch.opened.tasks, marks, strict=True)
            arms.setdefault(name, {}).update((task, mark) for task, mark in graded if mark is not None)
    return arms


def _marks(batch: Batch) -> dict[str, Marks]:
    if not (batch.measured and batch.committed and batch.reviewed):
        return {}
    marks, voted = batch.measured.marks, batch.measured.best_of_n
    return {
        "baseline": marks[START],
        "prequential": marks[batch.opened.incumbent],
        "committed": marks[batch.reviewed.harness],
        "chosen": marks[batch.committed.candidate],
        "pool_best": max((marks[name] for name in batch.committed.pool), key=earned),
        **({"best_of_n": voted} if voted else {}),
    }


def repeated(batches: Iterable[Batch]) -> set[str]:
    """Return the tasks that a batch before their own had too."""
    return {task for batch in batches if batch.measured for task in batch.measured.repeats}


def on_new_tasks(batches: Sequence[Batch]) -> list[tuple[Mark, Mark]]:
    """Return the marks of the incumbent and of the baseline, on each task that no earlier batch had."""
    arms, again = arms_of(*batches), repeated(batches)
    new = (task for task in arms.get("prequential", {}) if task in arms["baseline"] and task not in again)
    return [(arms["prequential"][task], arms["baseline"][task]) for task in new]


class Forecast(NamedTuple):
    """What a run shows of tasks that no harness had been adapted to."""

    right: dict[str, int | float]  # by every harness that was in force
    baseline: float
    gain: dict[str, int | float]
    itself: tuple[str, str] | None  # the last harness's marks and the baseline's, where it met new tasks
    repeats: int  # the tasks that are left out, as not new


def forecast(batches: Sequence[Batch], harness: str) -> Forecast | None:
    """Return the forecast for the harness in force, or None if only the starting one has met new tasks."""
    if not on_new_tasks([batch for batch in batches if batch.opened.incumbent != START]):
        return None
    ours, theirs = zip(*on_new_tasks(batches), strict=True)
    right = {"correct": earned(ours), "total": len(ours)} | asdict(share(earned(ours), len(ours)))
    own = on_new_tasks([batch for batch in batches if batch.opened.incumbent == harness])
    itself = (out_of(mark for mark, _ in own), out_of(mark for _, mark in own)) if own else None
    return Forecast(
        right, earned(theirs) / len(theirs), difference(ours, theirs), itself, len(repeated(batches))
    )


def counts(arm: dict[str, Mark]) -> dict[str, int | float]:
    return {"correct": earned(arm.values()), "total": len(arm)}


def difference(ours: Sequence[Mark], theirs: Sequence[Mark]) -> dict[str, int | float]:
    """Return ours minus theirs on the same tasks: its interval, the tasks won and lost, and the sign test."""
    pairs = list(zip(ours, theirs, strict=True))
    wins, losses = sum(one > other for one, other in pairs), sum(one < other for one, other in pairs)
    return asdict(paired_difference(ours, theirs)) | {
        "wins": wins,
        "losses": losses,
        "p": sign_test(wins, losses),
    }


def direction(found: Mapping[str, float]) -> int:
    """Return 1 for a gain that chance does not explain, -1 for such a loss, and otherwise 0.

    The interval alone will not do: on a few tasks that all went one way, it has no width.
    """
    if found.get("p", 1) >= 1 - CONFIDENCE:
        return 0
    if found["wins"] > found["losses"]:
        return int(found["low"] > 0)
    return -int(found["high"] < 0)


def scores(batches: Sequence[Batch], control: Sequence[Batch] = ()) -> Scores | None:
    """Return the scores, or None if nothing was measured. `control` is the same run in another order."""
    arms = {name: arm for name, arm in arms_of(*batches).items() if arm}
    again, before = repeated(batches), arms.get("prequential", {})
    if 0 < len(new := {task: mark for task, mark in before.items() if task not in again}) < len(before):
        arms["first_met"] = new
    if arms and (shuffled := arms_of(*control).get("committed")):
        arms["shuffled"] = shuffled
    found = {name: counts(arm) | asdict(share(earned(arm.values()), len(arm))) for name, arm in arms.items()}
    for name, (ours, theirs) in DIFFERENCES.items():
        if tasks := [task for task in arms.get(ours, {}) if task in arms.get(theirs, {})]:
            found[name] = difference(*([arms[arm][t] for t in tasks] for arm in (ours, theirs)))
    return found or None
