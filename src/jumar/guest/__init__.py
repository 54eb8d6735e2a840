"""Run model-written code in a sandbox, from which it reaches tools and models only by calling the host."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from jumar.guest.launcher import Launcher
from jumar.guest.pool import Guest
from jumar.guest.protocol import (
    Code,
    Fault,
    Function,
    GuestResult,
    Harness,
    Limits,
    Program,
    Tool,
    ToolCall,
    ToolError,
    Tools,
)
from jumar.sandbox import Sandbox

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
    """Yield a guest that runs `code`. It cannot read `hidden`, even inside a readable folder."""
    with tempfile.TemporaryDirectory(prefix="jumar-guest-", ignore_cleanup_errors=True) as folder:
        launcher = Launcher(sandbox, code, limits or Limits(), hidden, Path(folder).resolve())
        with closing(Guest(launcher)) as guest:
            yield guest
