"""Figures and comparisons. A task is the unit: its seeds and revisions are not independent of each other."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from jumar.stats import Interval, bootstrap, share

Samples = Sequence[tuple[str, float]]  # values, each with the name of its cluster


@dataclass(frozen=True)
class Figure:
    group: str  # an arm, a kind of evidence or a verifier
    measure: str
    revision: int | None
    total: float
    of: int
    estimate: float | None = None  # None: there was nothing to count
    low: float | None = None
    high: float | None = None
    is_share: bool = True


@dataclass(frozen=True)
class ArmComparison:
    measure: str
    group: str
    against: str
    difference: float
    low: float
    high: float
    p: float
    p_holm: float = 1.0


def figure(
    group: str, measure: str, seen: Samples, revision: int | None = None, *, is_share: bool = True
) -> Figure:
    """Return the mean of all values, with an interval from resampling whole clusters."""
    clusters = _clusters(seen)
    total, of = sum(value for value, _ in clusters), sum(size for _, size in clusters)
    bare = Figure(group, measure, revision, total, of, is_share=is_share)
    if not of:
        return bare
    if is_share and total in (0, of):  # every resample would agree, so the interval would have no width
        found = share(len(clusters) if total else 0, len(clusters))
    elif len(clusters) == 1:
        return replace(bare, estimate=total / of)
    else:
        found = _interval(clusters)
    return replace(bare, estimate=found.estimate, low=found.low, high=found.high)


def compare(values: Mapping[str, Mapping[str, Samples]], against: str) -> list[ArmComparison]:
    """Return each group minus `against`, for each measure. Values are paired by their place in the lists."""
    found = []
    for measure, groups in values.items():
        for group in (name for name in groups if name != against and groups[name]):
            pairs = zip(groups[group], groups[against], strict=True)
            clusters = _clusters((cluster, ours - theirs) for (cluster, ours), (_, theirs) in pairs)
            if len(clusters) < 2:
                continue
            gap, p = _interval(clusters), sign_flip([value for value, _ in clusters])
            found.append(ArmComparison(measure, group, against, gap.estimate, gap.low, gap.high, p))
    return [replace(each, p_holm=p) for each, p in zip(found, holm([c.p for c in found]), strict=True)]


def sign_flip(differences: Sequence[float]) -> float:
    """Return the two-sided p-value of the paired permutation test, exact for values in hundredths."""
    steps = [round(difference * 100) for difference in differences]
    chances: Mapping[int, float] = {0: 1.0}
    for step in filter(None, steps):
        spread: defaultdict[int, float] = defaultdict(float)
        for total, chance in chances.items():
            spread[total + step] += chance / 2
            spread[total - step] += chance / 2
        chances = spread
    return min(1.0, sum(chance for total, chance in chances.items() if abs(total) >= abs(sum(steps))))


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = list(p_values), 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[place] = highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[place]))
    return adjusted


def _clusters(seen: Iterable[tuple[str, float]]) -> list[tuple[float, int]]:
    totals: defaultdict[str, float] = defaultdict(int)
    sizes: Counter[str] = Counter()
    for cluster, value in seen:
        totals[cluster] += value
        sizes[cluster] += 1
    return [(totals[cluster], sizes[cluster]) for cluster in totals]


def _interval(clusters: Sequence[tuple[float, int]]) -> Interval:
    def mean(drawn: Sequence[tuple[float, int]]) -> float:
        totals, sizes = zip(*drawn, strict=True)
        return float(sum(totals) / sum(sizes))

    return bootstrap(clusters, mean)
