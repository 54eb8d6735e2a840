"""Confine a process with bubblewrap's namespaces for files, processes and the network."""

import os
import re
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from posixpath import dirname
from subprocess import PIPE

from jumar.folders import remove
from jumar.sandbox.launch import LOADER, Access, Launch, Permission, is_below, permission_at, permissions
from jumar.sandbox.output import Watch
from jumar.sandbox.process import Completed, Sandbox, SupervisedProcess, failure, supervise

_FLAGS = ("--unshare-pid", "--unshare-ipc", "--new-session", "--die-with-parent", "--cap-drop", "ALL")
_MOUNT_ERROR = re.compile(r"bwrap: Can't .* (?:/oldroot|/newroot)?(/.+): [^:\n]+")
_MAX_STARTS = 4
MAX_TEMPORARY_ENTRIES = 40  # each costs a mount, and bubblewrap's time grows with the square of their number
MAX_FOLDER_ENTRIES = 200  # likewise, for a folder that holds a hidden file

_BIND = {Permission.READ: "--ro-bind-try", Permission.WRITE: "--bind-try"}
_NEEDED_IN_RUN = ("/etc/resolv.conf", "/run/media", "/run/current-system", "/run/opengl-driver")
_FRESH = {"/dev": ["--dev", "/dev"], "/proc": ["--proc", "/proc"]}


class Bubblewrap(Sandbox):
    name = "bubblewrap"
    confines = True
    can_mount = True

    def __init__(self) -> None:
        self._program = shutil.which("bwrap") or ""
        self._recording_disks: dict[int, bool] = {}

    @cached_property
    def can_overlay(self) -> bool:
        """Overlays need bubblewrap 0.10, and a file system that allows them."""
        return self._probe("--overlay-src", "/tmp", "--tmp-overlay", "/tmp") is None

    def can_record_writes(self, folder: Path) -> bool:
        """Not every file system can hold an overlay's writes: a container's own overlay cannot, nor NFS."""
        if (disk := folder.stat().st_dev) not in self._recording_disks:
            probe = Path(tempfile.mkdtemp(dir=folder))
            (lower := probe / "lower").mkdir()
            works = self.can_overlay and self._probe(*_overlay(str(lower), str(lower), probe)) is None
            self._recording_disks[disk] = works
            remove(probe)
        return self._recording_disks[disk]

    def problem(self) -> str | None:
        if sys.platform != "linux":
            return "it needs Linux"
        if not self._program:
            return "`bwrap` is not on PATH; install the package `bubblewrap`"
        return None if self.can_overlay else self._probe()

    def run(
        self,
        launch: Launch,
        *,
        timeout: float,
        stdin: bytes = b"",
        watch: Watch | None = None,
        progress: Watch | None = None,
    ) -> Completed:
        for _ in range(_MAX_STARTS):
            completed = super().run(launch, timeout=timeout, stdin=stdin, watch=watch, progress=progress)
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

    def start(self, launch: Launch, stderr: int = PIPE) -> AbstractContextManager[SupervisedProcess]:
        network = [] if launch.access.network else ["--unshare-net"]
        files = _mounts(launch, overlay=self.can_overlay)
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


def _mounts(launch: Launch, *, overlay: bool) -> list[str]:
    """Return bubblewrap's arguments, from the root down, since a mount covers earlier ones below it."""
    access = launch.access
    allowed, steps = permissions(access), dict(_FRESH)
    if access.system:
        sockets = _sockets(blocked=("/run/", "/dev/", *["/tmp/"] * overlay))
        unlisted = (path for path in ("/run", *sockets) if permission_at(path, allowed) != Permission.WRITE)
        allowed = dict.fromkeys(unlisted, Permission.NONE) | allowed
        steps |= _needed_in_run(launch, allowed) | _temporary(launch, allowed, overlay=overlay)
    else:
        steps |= _links(launch, allowed)
    moved = {str(inside): os.path.realpath(source) for inside, source in access.moved.items()}
    overlaid = {str(inside): os.path.realpath(source) for inside, source in access.overlaid.items()}
    covers = allowed | dict.fromkeys(moved, Permission.NONE) | dict.fromkeys(overlaid, Permission.READ)
    emptied = [] if "/" in allowed else ["/", "/dev"]
    rebuilt = _rebuilt_folders(access, allowed | dict.fromkeys([*moved, *overlaid], Permission.NONE), overlay)
    for path, level in allowed.items():
        if level:
            steps[path] = [_BIND[level], path, path]
        elif path not in moved and permission_at(dirname(path), covers):
            is_folder = Path(path).is_dir()
            if not is_folder and dirname(path) in rebuilt:
                continue
            steps[path] = ["--tmpfs", path] if is_folder else ["--ro-bind", os.devnull, path]
            emptied += [path] * is_folder
    for folder, entries in rebuilt.items():
        steps = entries | steps | {folder: ["--tmpfs", folder]}
        emptied.append(folder)
    for inside, source in moved.items():
        steps[inside] = [_BIND[max(permission_at(source, allowed), Permission.READ)], source, inside]
    for inside, source in overlaid.items():
        record = access.recorded.get(Path(inside))
        steps[inside] = _overlay(source, inside, record) if overlay else ["--ro-bind", source, inside]
    read_only = [word for path in emptied for word in ("--remount-ro", path)]
    return [word for path in sorted(steps) for word in steps[path]] + read_only


def _rebuilt_folders(
    access: Access, allowed: dict[str, Permission], overlay: bool
) -> dict[str, dict[str, list[str]]]:
    """Map each read-only folder with a hidden file to the steps that mount its other entries one by one.

    A mount over the file itself would go when the host replaced the file, as programs do to renew a login.
    """
    files = [path for path in access.hidden if os.path.isfile(path)]  # noqa: PTH113 (never raises)
    folders = {os.path.realpath(path.parent) for path in files}
    folders |= {dirname(os.path.realpath(path)) for path in files}  # where a link leads
    own_mounts = ("/dev/", "/proc/", *["/tmp/"] * overlay)
    rebuilt = {}
    for folder in folders - {"/", "/tmp"}:
        if permission_at(folder, allowed) == Permission.READ and not folder.startswith(own_mounts):
            with suppress(OSError):
                paths = [f"{folder}/{name}" for name in os.listdir(folder)]  # noqa: PTH208 (it is text here)
                if len(paths) <= MAX_FOLDER_ENTRIES:
                    rebuilt[folder] = {path: _entry(path) for path in paths if path not in allowed}
    return rebuilt


def _entry(path: str) -> list[str]:
    with suppress(OSError):  # it is gone, or a mount that does not answer
        is_link = stat.S_ISLNK(os.lstat(path).st_mode)
        return ["--symlink", os.readlink(path), path] if is_link else ["--ro-bind-try", path, path]  # noqa: PTH115
    return []


def _overlay(source: str, inside: str, record: Path | None = None) -> list[str]:
    """Return the arguments of an overlay. With `record`, its writes go to a new folder in that one."""
    if not record:
        return ["--overlay-src", source, "--tmp-overlay", inside]
    upper, work = (tempfile.mkdtemp(prefix=f"{kind}-", dir=record) for kind in ("upper", "work"))
    return ["--overlay-src", source, "--overlay", upper, work, inside]


def _sockets(blocked: tuple[str, ...]) -> Iterator[str]:
    """Yield the host's named sockets outside `blocked`. A read-only mount would leave them usable."""
    with suppress(OSError):
        rows = (os.fsdecode(line).split(None, 7) for line in Path("/proc/net/unix").read_bytes().splitlines())
        for name in {row[7] for row in rows if len(row) == 8 and row[7].startswith("/")}:
            path = os.path.realpath(name)
            if not path.startswith(blocked) and os.access(path, os.W_OK):
                yield path


def _needed_in_run(launch: Launch, allowed: dict[str, Permission]) -> dict[str, list[str]]:
    programs = launch.env.get("PATH", "").split(":")  # NixOS and fnm keep theirs in /run
    paths = {os.path.realpath(_NEEDED_IN_RUN[0]), *_NEEDED_IN_RUN, *programs}
    unhidden = allowed | {"/run": Permission.READ}
    paths = {path for path in paths if is_below(path, "/run") and permission_at(path, unhidden)}
    outermost = (path for path in paths if not any(is_below(path, other) for other in paths))
    return {path: ["--ro-bind-try", path, path] for path in outermost}


def _temporary(launch: Launch, allowed: dict[str, Permission], *, overlay: bool) -> dict[str, list[str]]:
    """Mount a /tmp that shows the host's files, and keeps writes from the host."""
    if overlay:
        return {"/tmp": _overlay("/tmp", "/tmp")}
    named = " ".join([*launch.argv, *launch.env.values(), *allowed])
    ranked = []
    with os.scandir("/tmp") as entries:
        for entry in entries:
            with suppress(OSError):
                plain = entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False)
                if plain and entry.path not in allowed and not entry.name.startswith((".", "ssh-", "tmux-")):
                    ranked.append((entry.path in named, entry.stat().st_mtime, entry.path))
    shown = [path for *_, path in sorted(ranked, reverse=True)[:MAX_TEMPORARY_ENTRIES]]
    return {"/tmp": ["--tmpfs", "/tmp"]} | {path: ["--ro-bind-try", path, path] for path in shown}


def _links(launch: Launch, allowed: dict[str, Permission]) -> dict[str, list[str]]:
    """Recreate the links on the way to listed paths, for a sandbox without the host's root."""
    steps: dict[str, list[str]] = {}
    for path in sorted(map(str, (*LOADER, *launch.access.readable, *launch.access.writable))):
        real = os.path.realpath(path)
        in_place = permission_at(path, allowed) or any(is_below(path, link) for link in steps)
        if real in allowed and real != path and not in_place:
            steps[path] = ["--symlink", real, path]
    return steps
