"""Measures a study's units on threads, and records each as it ends."""

import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from jumar.config import EnvironmentSettings
from jumar.folders import paths_from
from jumar.jobs import run_all
from jumar.study.events import Planned, UnitMeasured
from jumar.study.plan import StudyRun

Row = TypeVar("Row", bound=BaseModel)


def measure_units(
    run: StudyRun,
    kind: type[Row],
    units: Mapping[str, Callable[[], Row]],
    most_calls: int | None = None,
    likely_calls: int | None = None,
) -> list[Row]:
    """Return each unit's row, in order. A unit that an earlier session measured is not measured again."""
    journal, recording = run.journal, threading.Lock()
    known = {event.unit: event for event in journal.read(UnitMeasured)}
    if not journal.last(Planned):
        journal.record(Planned(units=len(units), most_calls=most_calls, likely_calls=likely_calls))

    def measure(unit: str) -> None:
        values = units[unit]().model_dump(mode="json")
        with recording:
            spent, last, done = run.budget.usage, next(reversed(known.values()), None), len(known) + 1
            usage, running = spent - last.spent if last else spent, min(run.plan.jobs - 1, len(units) - done)
            progress = {"done": done, "units": len(units), "running": running}
            event = UnitMeasured(unit=unit, values=values, usage=usage, spent=spent, **progress)
            known[unit] = journal.record(event)

    run_all(measure, [unit for unit in units if unit not in known], run.plan.jobs)
    return [kind.model_validate(known[unit].values) for unit in units]


def agent_environment(run: StudyRun, hidden: Sequence[Path]) -> EnvironmentSettings:
    """Return the user's `[environment]` for an agent in another folder, with `hidden` hidden too."""
    settings, root = run.context.config.environment, run.context.root
    return EnvironmentSettings(
        pass_env=settings.pass_env,
        writable=list(map(str, paths_from(root, settings.writable))),
        hide=list(map(str, paths_from(root, [*settings.hide, *hidden]))),
    )
