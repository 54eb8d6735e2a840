"""The rule for promotion and rollback. Unlike the search, it may use held-out labels."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from jumar.config import Settings

VERSIONS_KEPT = 10

Ruling = Literal["promoted", "held", "rolled-back"]


class Policy(Settings):
    max_drop: float = Field(default=0.10, ge=0, le=1)
    max_overclaim: float = Field(default=0.20, ge=0, le=1)
    max_timeouts: float = Field(default=0.05, ge=0, le=1)


@dataclass(frozen=True)
class Metrics:
    """Shares from 0 to 1 for the harness that a batch committed. The scores are on held-out tasks."""

    timeouts: float
    score: float | None = None
    good_score: float | None = None  # that of the last good harness
    claimed: float | None = None


def review(metrics: Metrics, policy: Policy) -> tuple[Ruling, str]:
    """Return the ruling and its reason. A held harness goes on, but does not become the last good one."""
    if _exceeds(metrics.timeouts, policy.max_timeouts):
        return "rolled-back", f"It timed out on {metrics.timeouts:.0%} of its tasks."
    score, before, claimed = metrics.score, metrics.good_score, metrics.claimed
    if score is None or before is None:
        return "promoted", "It keeps to its time; no labels were used."
    if claimed is not None and _exceeds(claimed - score, policy.max_overclaim):
        return "rolled-back", f"The judge claimed {claimed:.0%}, and it scored {score:.0%} held out."
    moved = f"Its held-out score is {score:.0%}, against {before:.0%} for the last good harness."
    if _exceeds(before - score, policy.max_drop):
        return "rolled-back", moved
    return "held" if _exceeds(before - score, 0) else "promoted", moved


def _exceeds(value: float, limit: float) -> bool:
    return round(value - limit, 9) > 0  # or 0.8 - 0.7 would be over 0.1
