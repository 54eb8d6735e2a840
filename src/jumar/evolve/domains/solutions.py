"""Runs model-written Python in a guest, by the functions of `solution_guest.py`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jumar.errors import Abstention
from jumar.evolve.domains.base import guest_files
from jumar.guest import Fault, Function, Guest
from jumar.text import excerpt, redact


class SolutionRun(NamedTuple):
    value: Any
    error: str | None
    printed: str


def solution_runner(python: Path | None = None, preload: Sequence[str] = ()) -> Function:
    return Function(guest_files(__file__, "solution_guest.py"), "solution_guest:run", python, preload=preload)


def run_solution(guest: Guest, kind: str, **arguments: object) -> SolutionRun:
    """Call the guest's function `kind`. Raise `Abstention` if its Python cannot load those functions."""
    result = guest.run({"kind": kind, **arguments})
    if result.fault is Fault.LOAD:
        raise Abstention("guest-failed", f"This Python cannot run solutions: {excerpt(result.error, 500)}")
    match result.value:
        case {"value": value}:
            return SolutionRun(value, None, result.output)
        case {"error": str(error), "place": str(place)}:
            return SolutionRun(None, redact(error)[:1000] + place, result.output)
    return SolutionRun(None, result.error or "It corrupted its connection to Jumar.", result.output)
