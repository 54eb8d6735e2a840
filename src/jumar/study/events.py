"""The events of a study."""

from typing import Any

from jumar.agents.calls import AgentCalled
from jumar.store import Event
from jumar.usage import Usage


class Planned(Event):
    type = "study.planned"

    units: int
    most_calls: int | None  # None where only the budgets of a loop bound them
    likely_calls: int | None = None  # for a sketch: where every rule has to be taught, and no code repaired


class UnitMeasured(Event):
    """One unit of a study is done, such as a task under one seed in every arm."""

    type = "study.measured"

    unit: str
    values: dict[str, Any]
    usage: Usage  # since the unit before it ended
    done: int
    units: int
    spent: Usage  # by the whole study so far
    running: int = 0  # the units under way, whose calls so far `spent` includes

    @property
    def subject(self) -> str:
        return self.unit


class TrajectoryBegan(Event):
    type = "study.began"

    trajectory: str
    run: str

    @property
    def subject(self) -> str:
        return self.trajectory


class SharedCall(Event):
    """A call to the agent, whose answer serves every arm that asks the same question."""

    type = "study.paid"

    question: str
    call: AgentCalled

    @property
    def subject(self) -> str:
        return self.question


class ArmEnded(Event):
    """One arm of a sketch's unit is done. A whole unit may take hours."""

    type = "study.arm-ended"

    arm: str  # with its reveal order
    calls: int

    @property
    def subject(self) -> str:
        return self.arm


class Prompted(Event):
    """A projection asked its own model."""

    type = "study.prompted"

    arm: str
    query: str
    usage: Usage

    @property
    def subject(self) -> str:
        return f"{self.arm} {self.query}"
