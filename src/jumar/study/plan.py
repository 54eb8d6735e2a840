"""What a study is asked to do. The ledger keeps it, so that the study can be resumed."""

from pathlib import Path
from typing import Literal

from jumar.config import AgentSettings, ModelSettings
from jumar.runs.lifecycle import ActiveRun, Plan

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


StudyRun = ActiveRun[StudyPlan]
