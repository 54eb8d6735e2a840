"""Run a process without confinement. The other sandboxes extend this one."""

from contextlib import AbstractContextManager
from subprocess import PIPE, STDOUT

from jumar.sandbox.output import communicate
from jumar.sandbox.protocol import Completed, Launch, Watch
from jumar.sandbox.supervised import SupervisedProcess, supervise


class Process:
    name = "process"
    confines = False
    can_mount = False

    @property
    def can_overlay(self) -> bool:
        return False

    def problem(self) -> str | None:
        """Return why this sandbox does not work on this machine, or None."""
        return None

    def run(
        self, launch: Launch, *, timeout: float, stdin: bytes = b"", watch: Watch | None = None
    ) -> Completed:
        with self.start(launch, STDOUT) as process:
            return communicate(process, stdin, timeout, watch)

    def start(self, launch: Launch, stderr: int = PIPE) -> AbstractContextManager[SupervisedProcess]:
        assert not launch.access.moved, "needs a sandbox that can mount"
        return supervise(launch, stderr)
