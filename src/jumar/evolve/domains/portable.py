"""Tools that a worker on another machine can open for itself, from a description that holds no gold."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import update_wrapper
from pathlib import Path
from typing import Any, Protocol

from jumar.guest import Tool, Tools
from jumar.sandbox import Sandbox

Fetch = Callable[[str, Path], None]
"""Copies one of a recipe's files, by its name, from the run's own machine to a path on this one."""


class Toolbox(Protocol):
    """Opens the tools of one task after another. Threads may share it."""

    def __init__(self, settings: Any, sandbox: Sandbox, hidden: Sequence[Path]) -> None: ...

    def tools(self, task: Any, fetch: Fetch) -> AbstractContextManager[Tools]:
        """Raise a `JumarError` if this machine lacks what the tools need."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Recipe:
    """All that a worker is told about a task's tools."""

    toolbox: type[Toolbox]
    settings: Any  # JSON, for the toolbox's constructor
    task: Any  # JSON, for its `tools`
    files: Mapping[str, Path] = field(default_factory=dict)  # the only ones that it may fetch


class PortableTool:
    """A tool that a worker may replace with its own. Whatever wraps it is not one, and so always runs."""

    def __init__(self, tool: Tool, recipe: Recipe) -> None:
        update_wrapper(self, tool)
        self._tool, self.recipe = tool, recipe

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        return self._tool(*args, **kwargs)


def portable(tools: Tools, recipe: Recipe) -> Tools:
    return {name: PortableTool(tool, recipe) for name, tool in tools.items()}
