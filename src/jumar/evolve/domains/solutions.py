"""The host's side of `trials`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jumar.errors import Abstention
from jumar.evolve.domains.base import beside
from jumar.guest import Fault, Function, Guest
from jumar.text import clip


@dataclass(frozen=True)
class SolutionRun:
    value: Any = None
    error: str | None = None
    printed: str = ""


def trials(python: Path | None = None, preload: Sequence[str] = ()) -> Function:
    return Function(beside(__file__, "trials.py"), "trials:run", python, preload=preload)


def attempt(guest: Guest, kind: str, **arguments: object) -> SolutionRun:
    result = guest.run({"kind": kind, **arguments})
    if result.fault is Fault.LOAD:
        raise Abstention("guest-failed", f"Solutions cannot be run in this Python: {clip(result.error, 500)}")
    match result.value:
        case {"value": value}:
            return SolutionRun(value, None, result.output)
        case {"error": str(error)}:
            return SolutionRun(None, error, result.output)
    return SolutionRun(None, result.error or "It wrote garbage on its pipe to the host.", result.output)
