"""How a run of any method is told. Each method has a module with `TOLD`, `describe` and `summary`."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text

from jumar.cli import repair_telling
from jumar.cli.screen import plain, row
from jumar.store.inbox import Decided, Raised
from jumar.store.ledger import Event
from jumar.store.runs import Result, Run, RunStarted

if TYPE_CHECKING:
    from jumar.project import Project

# By the first word of a run's method, or of an event's type.
_TELLERS = {"evolve": "evolve.screen", "sketch": "sketch.telling", "study": "study.telling"}


def told(method: str) -> list[type[Event]]:
    """The events that the log of such a run shows."""
    teller = _teller(method)
    return [RunStarted, *(teller.TOLD if teller else repair_telling.told()), Raised, Decided, Result]


def describe(event: Event) -> Text | None:
    match event:
        case RunStarted():
            return plain(event.goal.strip().partition("\n")[0], "bold")
        case Raised():
            return row("asks", f"{event.kind} {event.id}", "yellow")
        case Decided():
            return row("decided", f"{event.choice}, by {event.by}")
    line: Text | None = (_teller(event.type.partition(".")[0]) or repair_telling).describe(event)
    return line


def summary(project: "Project", run: Run, result: Result) -> list[RenderableType]:
    teller = _teller(run.started.method)
    return list(teller.summary(result) if teller else repair_telling.summary(project, run, result))


def _teller(method: str) -> ModuleType | None:
    """None for a repair, which is also what each trajectory of a study is."""
    module = None if method == "study-trajectory" else _TELLERS.get(method.partition("-")[0])
    return importlib.import_module(f"jumar.cli.{module}") if module else None
