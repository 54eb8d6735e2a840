"""What every sandbox offers: a confined process that nothing outlives."""

import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Access:
    """What a process may reach. Where two paths nest, the deeper one decides."""

    writable: Sequence[Path] = ()
    readable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    system: bool = True  # may also read whatever is not hidden
    network: bool = True
    moved: Mapping[Path, Path] = field(default_factory=dict)  # path inside: its source; needs `can_mount`
    # As `moved`, for folders that take writes which their source never sees. Read-only without `can_overlay`.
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
    output: str  # standard output and error as they came; the head and tail of a flood
    seconds: float
    timed_out: bool = False


class Sandbox(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def confines(self) -> bool:
        """Whether it enforces `Access`: hides files and the network."""

    @property
    def can_mount(self) -> bool: ...

    @property
    def can_overlay(self) -> bool: ...

    def start(self, launch: Launch) -> AbstractContextManager[subprocess.Popen[bytes]]:
        """Start with three pipes. Leaving the context, or Jumar's death, ends every descendant."""

    def run(
        self,
        launch: Launch,
        *,
        timeout: float,
        stdin: bytes = b"",
        watch: Callable[[str], None] | None = None,
    ) -> Completed:
        """Run to the end or to `timeout`. `watch` gets each line of output as it comes."""
