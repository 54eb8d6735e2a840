"""Estimate shares and other statistics, with 95% intervals."""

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


def share(successes: float, trials: int) -> Interval:
    """Return a proportion with Wilson's interval, which keeps its width at 0 and at 1.

    A trial may succeed in part. Such trials vary less than whole ones, so the interval then errs wide.
    """
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    centre = (successes + z * z / 2) / (trials + z * z)
    margin = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    estimate = successes / trials
    return Interval(estimate, min(max(centre - margin, 0), estimate), max(min(centre + margin, 1), estimate))


def bootstrap(units: Sequence[T], statistic: Callable[[Sequence[T]], float]) -> Interval:
    """Return a statistic with its percentile interval. The `units` must be independent."""
    generator = random.Random(0)
    draws = sorted(statistic(generator.choices(units, k=len(units))) for _ in range(RESAMPLES))
    tail = int(RESAMPLES * (1 - CONFIDENCE) / 2)
    return Interval(statistic(units), draws[tail], draws[-1 - tail])


def sign_test(wins: int, losses: int) -> float:
    """Return the chance of a split at least as uneven, in either direction, if each pair is a toss-up."""
    pairs, ways, tail = wins + losses, 1, 0
    for fewer in range(min(wins, losses) + 1):
        tail, ways = tail + ways, ways * (pairs - fewer) // (fewer + 1)
    return min(2 * tail / (1 << pairs), 1.0)


def shown_p(p: float) -> str:
    """Return a p-value with two digits that count, or a third where two would round it up to 0.05."""
    return f"{p:.2g}" if p >= 0.05 or float(f"{p:.2g}") < 0.05 else f"{math.floor(p * 1e4) / 1e4:g}"


def paired_difference(ours: Sequence[float], theirs: Sequence[float]) -> Interval:
    """Return the mean of ours minus theirs, where both were measured on the same units."""
    return bootstrap([one - other for one, other in zip(ours, theirs, strict=True)], fmean)
