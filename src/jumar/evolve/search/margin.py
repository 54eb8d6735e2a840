"""The rule by which a finalist replaces the incumbent: it must lead by a margin on the unseen tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import Field

from jumar.config import Settings
from jumar.text import count

Merits = Mapping[str, float]  # how good each harness's answer to one task is, from 0 to 1. Absent is 0


class Margin(Settings):
    share: float = Field(default=0.05, ge=0, le=1)  # of the unseen tasks
    call_cost: float = Field(default=0.02, ge=0, le=1)  # the part of a task that each extra solver call costs

    def needed(self, unseen: int) -> float:
        """Return the lead, in tasks, to exceed. One task is not enough, unless it is the only one."""
        return round(max(self.share * unseen, 1 if self.share and unseen > 1 else 0), 9)


@dataclass(frozen=True)
class Standing:
    """One finalist against the incumbent, in tasks."""

    candidate: str
    wins: float  # on the unseen tasks
    losses: float
    replayed: float  # wins less losses, on the tasks of earlier batches
    extra_calls: int  # on the unseen tasks; negative if it made fewer
    lead: float


@dataclass(frozen=True)
class Comparison:
    unseen: int
    replayed: int
    needed: float
    standings: list[Standing]  # the best first
    judged: int = 0  # the tasks that the judge was shown
    labelled: int = 0  # the tasks that gold settled
    blind: bool = True  # False if the judge named a harness, and marked no answers
    remarks: list[str] = field(default_factory=list)  # the judge's, which may quote unseen tasks

    @property
    def winner(self) -> str | None:
        return self.standings[0].candidate if self.standings[0].lead > self.needed else None

    def explain(self) -> str:
        """Return how the best finalist did, in words that quote no task."""
        best = self.standings[0]
        text = f"{best.candidate} won {best.wins:g} and lost {best.losses:g}"
        text += f" of {count(self.unseen, 'unseen task')}"
        text += f", lost {-best.replayed:g} of {self.replayed} replayed" if best.replayed < 0 else ""
        text += f", for {count(best.extra_calls, 'more call')}" if best.extra_calls > 0 else ""
        text += f". Its lead of {best.lead:g} is {'' if self.winner else 'not '}over {self.needed:g}."
        return text if self.blind else f"{text} Not blind: the judge named a harness."


def standing(
    name: str,
    incumbent: str,
    unseen: Sequence[Merits],
    replayed: Sequence[Merits],
    calls: int,
    margin: Margin,
) -> Standing:
    """Return a finalist's standing. `calls` is how many more it made than the incumbent.

    Replayed tasks can only count against it, since proposers have seen them. Saved calls earn nothing.
    """
    new, old = ([each.get(name, 0) - each.get(incumbent, 0) for each in part] for part in (unseen, replayed))
    wins, losses = sum(max(gain, 0) for gain in new), sum(max(-gain, 0) for gain in new)
    lead = wins - losses + min(sum(old), 0) - margin.call_cost * max(calls, 0)
    return Standing(name, round(wins, 9), round(losses, 9), round(sum(old), 9), calls, round(lead, 9))
