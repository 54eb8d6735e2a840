"""Where a study is carried out: its units on threads, each recorded as it ends."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from jumar.config import EnvironmentSettings
from jumar.folders import paths_from
from jumar.jobs import run_all
from jumar.runs.context import Context
from jumar.store.runs import Journal
from jumar.study.plan import Planned, StudyPlan, UnitMeasured
from jumar.usage import Usage

Row = TypeVar("Row", bound=BaseModel)


@dataclass(frozen=True)
class Lab:
    context: Context
    plan: StudyPlan
    journal: Journal

    def reach(self, hidden: Sequence[Path]) -> EnvironmentSettings:
        """What `[environment]` lets an agent reach, less `hidden`. Paths count from the project's root."""
        settings, root = self.context.config.environment, self.context.root
        return EnvironmentSettings(
            pass_env=settings.pass_env,
            writable=list(map(str, paths_from(root, settings.writable))),
            hide=list(map(str, paths_from(root, [*settings.hide, *hidden]))),
        )

    def measure(
        self,
        kind: type[Row],
        units: Mapping[str, Callable[[], tuple[Row, Usage]]],
        most_calls: int | None = None,
        likely_calls: int | None = None,
    ) -> list[Row]:
        """A row for each unit, in their order. What an earlier session measured is not measured again."""
        known = {event.unit: event for event in self.journal.read(UnitMeasured)}
        if not self.journal.last(Planned):
            self.journal.record(Planned(units=len(units), most_calls=most_calls, likely_calls=likely_calls))
        recording, spent = threading.Lock(), sum((event.usage for event in known.values()), Usage())

        def job(unit: str) -> None:
            nonlocal spent
            row, usage = units[unit]()
            with recording:
                spent += usage
                values, done = row.model_dump(mode="json"), len(known) + 1
                event = UnitMeasured(
                    unit=unit, values=values, usage=usage, done=done, units=len(units), spent=spent
                )
                known[unit] = self.journal.record(event)

        run_all(job, [unit for unit in units if unit not in known], self.plan.jobs)
        return [kind.model_validate(known[unit].values) for unit in units]
