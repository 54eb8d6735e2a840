"""Runs model-written Python in a guest, by the functions of `solution_guest.py`."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from jumar.errors import Abstention
from jumar.evolve.domains.base import guest_files
from jumar.guest import Fault, Function, Guest, Limits, open_guest
from jumar.sandbox import Sandbox
from jumar.text import excerpt, redact


class SolutionRun(NamedTuple):
    value: Any
    error: str | None
    printed: str


class Solutions:
    """The guests in which solutions run: one for each list of preloaded libraries, started on first use."""

    def __init__(
        self, sandbox: Sandbox, hidden: Sequence[Path], limits: Limits, python: Path | None = None
    ) -> None:
        self._sandbox, self._hidden, self._limits, self._python = sandbox, hidden, limits, python
        self._guests: dict[tuple[str, ...], Guest] = {}
        self._resources, self._opening = ExitStack(), threading.Lock()

    def run(self, kind: str, preload: tuple[str, ...] = (), /, **arguments: object) -> SolutionRun:
        """Call the guest's function `kind`. Raise `Abstention` if its Python cannot load those functions."""
        result = self._guest(preload).run({"kind": kind, **arguments})
        if result.fault is Fault.LOAD:
            problem = f"This Python cannot run solutions: {excerpt(result.error, 500)}"
            raise Abstention("guest-failed", problem)
        match result.value:
            case {"value": value}:
                return SolutionRun(value, None, result.output)
            case {"error": str(error), "place": str(place)}:
                return SolutionRun(None, redact(error)[:1000] + place, result.output)
        return SolutionRun(None, result.error or "It corrupted its connection to Jumar.", result.output)

    def close(self) -> None:
        self._guests.clear()
        self._resources.close()

    def _guest(self, preload: tuple[str, ...]) -> Guest:
        with self._opening:
            if preload not in self._guests:
                files = guest_files(__file__, "solution_guest.py")
                code = Function(files, "solution_guest:run", self._python, preload=preload)
                guest = open_guest(self._sandbox, code, self._limits, hidden=self._hidden)
                self._guests[preload] = self._resources.enter_context(guest)
            return self._guests[preload]
