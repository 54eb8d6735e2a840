"""Estimates with 95% intervals, from the standard library alone."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean
from typing import TypeVar

T = TypeVar("T")

CONFIDENCE = 0.95
RESAMPLES = 2000


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float
    high: float


def share(successes: int, trials: int) -> Interval:
    """A proportion with Wilson's interval, which keeps its width at 0 and at 1."""
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    centre = (successes + z * z / 2) / (trials + z * z)
    reach = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    estimate = successes / trials
    return Interval(estimate, min(max(centre - reach, 0), estimate), max(min(centre + reach, 1), estimate))


def bootstrap(
    units: Sequence[T],
    statistic: Callable[[Sequence[T]], float],
    *,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Interval:
    """A statistic with its percentile interval. `units` are what is independent: tasks, say, or clusters."""
    chance = random.Random(seed)
    draws = sorted(statistic(chance.choices(units, k=len(units))) for _ in range(resamples))
    tail = int(resamples * (1 - CONFIDENCE) / 2)
    return Interval(statistic(units), draws[tail], draws[-1 - tail])


def paired_difference(ours: Sequence[float], theirs: Sequence[float]) -> Interval:
    """The mean of ours less theirs, where both were measured on the same units."""
    return bootstrap([one - other for one, other in zip(ours, theirs, strict=True)], fmean)
