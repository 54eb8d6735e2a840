"""Runs model-written code in a sandbox, where tools and the model reach it only as calls to the host."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from jumar.guest.launcher import Launcher
from jumar.guest.pool import WorkerPool
from jumar.guest.protocol import (
    Code,
    Fault,
    Function,
    Guest,
    GuestResult,
    Harness,
    Limits,
    Program,
    Tool,
    ToolCall,
    ToolError,
    Tools,
)
from jumar.sandbox.protocol import Sandbox

__all__ = [
    "Code",
    "Fault",
    "Function",
    "Guest",
    "GuestResult",
    "Harness",
    "Limits",
    "Program",
    "Tool",
    "ToolCall",
    "ToolError",
    "Tools",
    "open_guest",
]


@contextmanager
def open_guest(
    sandbox: Sandbox, code: Code, limits: Limits | None = None, *, hidden: Sequence[Path] = ()
) -> Iterator[Guest]:
    """The code, ready for cases. `hidden` stays out of reach even inside a folder that it may read."""
    with tempfile.TemporaryDirectory(prefix="jumar-guest-", ignore_cleanup_errors=True) as folder:
        launcher = Launcher(sandbox, code, limits or Limits(), hidden, Path(folder).resolve())
        with closing(WorkerPool(launcher)) as pool:
            yield pool
