"""All that a study was asked to do, and its events."""

from pathlib import Path
from typing import Any, Literal

from jumar.agents.calls import AgentCalled
from jumar.config import AgentSettings, ModelSettings
from jumar.runs.lifecycle import Plan
from jumar.store.ledger import Event
from jumar.usage import Usage

Kind = Literal["revisions", "evidence", "verifiers", "sketch"]
Condition = Literal["trace", "verdict", "stale", "none"]


class StudyPlan(Plan):
    kind: Kind
    tasks: Path  # for a sketch, its cases
    digest: str = ""  # of the inputs, which must not change under a study
    limit: int | None = None
    agent: AgentSettings = AgentSettings()
    seeds: int = 1
    jobs: int = 4
    scheduler: str | None = None
    revisions: int = 3
    evidence: Condition = "trace"
    source: str | None = None  # the study of revisions whose states are used
    states: Literal["right", "wrong", "both"] = "both"
    judges: list[ModelSettings] = []
    sketch: str | None = None
    withheld: Path | None = None
    specification: Path | None = None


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
    usage: Usage
    done: int
    units: int
    spent: Usage  # on all units so far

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


class Paid(Event):
    """A call that every arm may use which comes to ask the very same."""

    type = "study.paid"

    question: str
    call: AgentCalled

    @property
    def subject(self) -> str:
        return self.question


class ArmEnded(Event):
    """Progress within a sketch's unit, which may take hours."""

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
