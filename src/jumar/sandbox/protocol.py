"""The protocol of a sandbox: it starts a confined process, and ends all its descendants."""

import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

Watch = Callable[[str], None]  # gets each line of output as it comes


@dataclass(frozen=True)
class Access:
    """The paths and the network that a process may use. Where paths nest, the deeper one decides."""

    writable: Sequence[Path] = ()
    readable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    system: bool = True  # may also read whatever is not hidden
    network: bool = True
    moved: Mapping[Path, Path] = field(default_factory=dict)  # path inside: its source; needs `can_mount`
    # Like `moved`, but writes never reach the source. Read-only without `can_overlay`.
    overlaid: Mapping[Path, Path] = field(default_factory=dict)


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]  # the whole environment: nothing is inherited
    access: Access


@dataclass(frozen=True)
class Completed:
    exit_code: int  # as a shell gives it: 127 for a missing program, 128 + N for a signal
    output: str  # standard output and error, interleaved; only the head and tail if very long
    seconds: float
    timed_out: bool = False


class Sandbox(Protocol):
    name: str
    confines: bool  # whether it enforces `Access`
    can_mount: bool

    @property
    def can_overlay(self) -> bool: ...

    def start(self, launch: Launch) -> AbstractContextManager[subprocess.Popen[bytes]]:
        """Start it with three pipes. Leaving the context, or Jumar's death, ends every descendant."""

    def run(
        self, launch: Launch, *, timeout: float, stdin: bytes = b"", watch: Watch | None = None
    ) -> Completed:
        """Run the process until it exits, or kill it after `timeout` seconds."""
