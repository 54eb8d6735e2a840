"""Bubblewrap: namespaces of its own for files, processes and, when asked, the network."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from jumar.sandbox.mounts import mounts
from jumar.sandbox.process import Process
from jumar.sandbox.protocol import Completed, Launch
from jumar.sandbox.supervised import ProcessSpec, SupervisedProcess, failure, supervise

_WALLS = ("--unshare-pid", "--unshare-ipc", "--new-session", "--die-with-parent", "--cap-drop", "ALL")
_MOUNT_FAULT = re.compile(r"bwrap: Can't .* (?:/oldroot|/newroot)?(/.+): [^:\n]+")
_MOST_STARTS = 4


class Bubblewrap(Process):
    name = "bubblewrap"
    confines = True
    can_mount = True

    def __init__(self) -> None:
        self._program = shutil.which("bwrap") or ""

    @cached_property
    def can_overlay(self) -> bool:
        """Version 0.10 brought overlays, and some file systems refuse them."""
        return self._try("--overlay-src", "/tmp", "--tmp-overlay", "/tmp") is None

    def problem(self) -> str | None:
        if sys.platform != "linux":
            return "it needs Linux"
        if not self._program:
            return "`bwrap` is not on PATH; install the package `bubblewrap`"
        return None if self.can_overlay else self._try()

    def run(
        self,
        launch: Launch,
        *,
        timeout: float,
        stdin: bytes = b"",
        watch: Callable[[str], None] | None = None,
    ) -> Completed:
        for _ in range(_MOST_STARTS):
            completed = super().run(launch, timeout=timeout, stdin=stdin, watch=watch)
            said = completed.output.strip()
            if completed.exit_code != 1 or not _lost_a_mount_point(said):
                break
        if completed.exit_code != 1 or not said.startswith("bwrap: ") or "\n" in said:
            return completed
        # One line of bubblewrap's own, and nothing else: the command never ran.
        if not said.startswith("bwrap: execvp "):
            raise failure(said)
        if said.endswith(("No such file or directory", "Not a directory")):
            return replace(completed, exit_code=127, output=f"{launch.argv[0]}: command not found\n")
        return replace(completed, exit_code=126, output=completed.output.removeprefix("bwrap: execvp "))

    @contextmanager
    def _spawn(self, launch: Launch, stderr: int) -> Iterator[SupervisedProcess]:
        network = [] if launch.access.network else ["--unshare-net"]
        files = mounts(launch, overlay=self.can_overlay)
        argv = [self._program, *_WALLS, *network, *files, "--chdir", str(launch.cwd), "--", *launch.argv]
        with supervise(ProcessSpec(argv, Path("/"), launch.env), stderr) as process:
            yield process

    def _try(self, *more: str) -> str | None:
        files = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", *more)
        argv = [self._program, *_WALLS, "--unshare-net", *files, "/bin/sh", "-c", ":"]
        try:
            probe = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=20, env={})
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"`bwrap` does not run: {error}"
        if probe.returncode == 0:
            return None
        return probe.stderr.decode(errors="replace").strip().rstrip(".") or "`bwrap` fails without a message"


def _lost_a_mount_point(said: str) -> bool:
    """Another program's socket or temporary file may go between being listed and being mounted."""
    fault = _MOUNT_FAULT.fullmatch(said)
    return fault is not None and not os.path.lexists(fault[1])
