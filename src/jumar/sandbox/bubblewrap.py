"""Confine a process with bubblewrap's namespaces for files, processes and the network."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from jumar.sandbox.mounts import mounts
from jumar.sandbox.process import Process
from jumar.sandbox.protocol import Completed, Launch, Watch
from jumar.sandbox.supervised import SupervisedProcess, failure, supervise

_FLAGS = ("--unshare-pid", "--unshare-ipc", "--new-session", "--die-with-parent", "--cap-drop", "ALL")
_MOUNT_ERROR = re.compile(r"bwrap: Can't .* (?:/oldroot|/newroot)?(/.+): [^:\n]+")
_MAX_STARTS = 4


class Bubblewrap(Process):
    name = "bubblewrap"
    confines = True
    can_mount = True

    def __init__(self) -> None:
        self._program = shutil.which("bwrap") or ""

    @cached_property
    def can_overlay(self) -> bool:
        """Overlays need bubblewrap 0.10, and a file system that allows them."""
        return self._probe("--overlay-src", "/tmp", "--tmp-overlay", "/tmp") is None

    def problem(self) -> str | None:
        if sys.platform != "linux":
            return "it needs Linux"
        if not self._program:
            return "`bwrap` is not on PATH; install the package `bubblewrap`"
        return None if self.can_overlay else self._probe()

    def run(
        self, launch: Launch, *, timeout: float, stdin: bytes = b"", watch: Watch | None = None
    ) -> Completed:
        for _ in range(_MAX_STARTS):
            completed = super().run(launch, timeout=timeout, stdin=stdin, watch=watch)
            output = completed.output.strip()
            if completed.exit_code != 1 or not _lost_a_mount_point(output):
                break
        if completed.exit_code != 1 or not output.startswith("bwrap: ") or "\n" in output:
            return completed
        # One line of bubblewrap's own, and nothing else: the command never ran.
        if not output.startswith("bwrap: execvp "):
            raise failure(output)
        if output.endswith(("No such file or directory", "Not a directory")):
            return replace(completed, exit_code=127, output=f"{launch.argv[0]}: command not found\n")
        return replace(completed, exit_code=126, output=completed.output.removeprefix("bwrap: execvp "))

    def start(
        self, launch: Launch, stderr: int = subprocess.PIPE
    ) -> AbstractContextManager[SupervisedProcess]:
        network = [] if launch.access.network else ["--unshare-net"]
        files = mounts(launch, overlay=self.can_overlay)
        argv = [self._program, *_FLAGS, *network, *files, "--chdir", str(launch.cwd), "--", *launch.argv]
        return supervise(replace(launch, argv=argv, cwd=Path("/")), stderr)

    def _probe(self, *more: str) -> str | None:
        files = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", *more)
        argv = [self._program, *_FLAGS, "--unshare-net", *files, "/bin/sh", "-c", ":"]
        try:
            done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=20, env={})
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"`bwrap` does not run: {error}"
        if done.returncode == 0:
            return None
        return done.stderr.decode(errors="replace").strip().rstrip(".") or "`bwrap` fails without a message"


def _lost_a_mount_point(output: str) -> bool:
    """Return whether bubblewrap failed because another program removed a file that it was to mount."""
    error = _MOUNT_ERROR.fullmatch(output)
    return error is not None and not os.path.lexists(error[1])
