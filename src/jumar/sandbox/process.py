"""The plain process, which confines nothing. The other sandboxes add their walls to it."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from jumar.sandbox.output import Output, converse
from jumar.sandbox.protocol import Completed, Launch
from jumar.sandbox.supervised import ProcessSpec, SupervisedProcess, supervise


class Process:
    name = "process"
    confines = False
    can_mount = False

    @property
    def can_overlay(self) -> bool:
        return False

    def problem(self) -> str | None:
        """Why it does not work on this machine."""
        return None

    @contextmanager
    def start(self, launch: Launch) -> Iterator[subprocess.Popen[bytes]]:
        with self._spawn(launch, subprocess.PIPE) as process:
            yield process

    def run(
        self,
        launch: Launch,
        *,
        timeout: float,
        stdin: bytes = b"",
        watch: Callable[[str], None] | None = None,
    ) -> Completed:
        began, output = time.monotonic(), Output(watch)
        with self._spawn(launch, subprocess.STDOUT) as process:
            in_time = converse(process, stdin, output, began + timeout)
        return Completed(process.returncode, output.finish(), time.monotonic() - began, not in_time)

    @contextmanager
    def _spawn(self, launch: Launch, stderr: int) -> Iterator[SupervisedProcess]:
        assert not launch.access.moved, "needs a sandbox that can mount"
        with supervise(ProcessSpec(launch.argv, launch.cwd, launch.env), stderr) as process:
            yield process
