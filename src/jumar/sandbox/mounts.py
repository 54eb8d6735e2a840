"""Build bubblewrap's file system from an `Access`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from posixpath import dirname

from jumar.sandbox.permissions import LOADER, Permission, is_below, permission_at, permissions
from jumar.sandbox.protocol import Launch

MAX_TEMPORARY_ENTRIES = 40  # each costs a mount, and bubblewrap's time grows with the square of their number

_BIND = {Permission.READ: "--ro-bind-try", Permission.WRITE: "--bind-try"}
_NEEDED_IN_RUN = ("/etc/resolv.conf", "/run/media", "/run/current-system", "/run/opengl-driver")
_FRESH = {"/dev": ["--dev", "/dev"], "/proc": ["--proc", "/proc"]}


def mounts(launch: Launch, *, overlay: bool) -> list[str]:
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
    moved = {os.path.realpath(inside): os.path.realpath(source) for inside, source in access.moved.items()}
    overlaid = {str(inside): os.path.realpath(source) for inside, source in access.overlaid.items()}
    covers = allowed | dict.fromkeys(moved, Permission.NONE) | dict.fromkeys(overlaid, Permission.READ)
    emptied = [] if "/" in allowed else ["/", "/dev"]
    for path, level in allowed.items():
        if level:
            steps[path] = [_BIND[level], path, path]
        elif path not in moved and permission_at(dirname(path), covers):
            is_folder = Path(path).is_dir()
            steps[path] = ["--tmpfs", path] if is_folder else ["--ro-bind", os.devnull, path]
            emptied += [path] * is_folder
    for inside, source in moved.items():
        steps[inside] = [_BIND[max(permission_at(source, allowed), Permission.READ)], source, inside]
    for inside, source in overlaid.items():
        steps[inside] = _overlay(source, inside) if overlay else ["--ro-bind", source, inside]
    read_only = [word for path in emptied for word in ("--remount-ro", path)]
    return [word for path in sorted(steps) for word in steps[path]] + read_only


def _overlay(source: str, inside: str) -> list[str]:
    return ["--overlay-src", source, "--tmp-overlay", inside]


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
    paths = {
        path
        for path in paths
        if is_below(path, "/run") and permission_at(path, allowed | {"/run": Permission.READ})
    }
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
