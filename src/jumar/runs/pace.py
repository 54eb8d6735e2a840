"""What an unfinished run has spent, and how long the rest may take."""

from collections.abc import Iterator
from typing import Any

from jumar.config import Caps
from jumar.runs.budget import Budget
from jumar.runs.report import Report
from jumar.text import count
from jumar.usage import cost


def pace(report: Report[Any], share: float) -> Iterator[str]:
    """Yield sentences on a run that has done `share` of its work. They are as of its last paid call."""
    spent = Budget(report.journal.folder, Caps())
    if spent.usage.calls:
        yield f"Spent so far: {cost(spent.usage, spent.seconds)}."
    if report.run.running and share and (minutes := round(spent.seconds * (1 / share - 1) / 60)):
        left = count(minutes, "minute") if minutes < 120 else count(round(minutes / 60), "hour")
        yield f"At this rate, about {left} more."
