"""Works out a run's scores from the marks in its ledger."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

from jumar.evolve.domains import Mark
from jumar.evolve.events import START, Marks
from jumar.evolve.history import Batch
from jumar.stats import CONFIDENCE, paired_difference, share, sign_test

ARMS = {
    "prequential": "on new tasks: each batch, before adapting to it",
    "baseline": "the starting harness",
    "committed": "in-batch: each batch, after adapting to it",
    "chosen": "before any rollback",
    "pool_best": "each batch's best candidate",
    "best_of_n": "voting, for the same calls",
    "shuffled": "committed, in another order",
}
# Name: the first arm minus the second, paired by task.
DIFFERENCES = {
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
    return arms, {
        name: f"{'on new tasks' if ours == 'prequential' else 'in-batch'}: {ours} less {theirs}"
        for name, (ours, theirs) in DIFFERENCES.items()
        if name in found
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
    if arms and (shuffled := arms_of(*control).get("committed")):
        arms["shuffled"] = shuffled
    found = {name: counts(arm) | asdict(share(earned(arm.values()), len(arm))) for name, arm in arms.items()}
    for name, (ours, theirs) in DIFFERENCES.items():
        if tasks := [task for task in arms.get(ours, {}) if task in arms.get(theirs, {})]:
            found[name] = difference(*([arms[arm][t] for t in tasks] for arm in (ours, theirs)))
    return found or None
