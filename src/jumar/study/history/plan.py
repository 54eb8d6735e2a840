"""What a study of history is asked to do. The ledger keeps it, so that the study can be resumed."""

from pathlib import Path

from jumar.repair.plan import RepairPlan
from jumar.runs.lifecycle import ActiveRun, Plan


class HistoryPlan(Plan):
    checkout: Path
    commits: list[str]  # newest first
    repair: RepairPlan  # today's checks and settings; each commit gives it a goal and a start


HistoryRun = ActiveRun[HistoryPlan]
