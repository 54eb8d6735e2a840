"""The file system that bubblewrap builds for an `Access`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from jumar.sandbox.protocol import Launch
from jumar.sandbox.reach import LOADER, Reach, below, parent, reach_of, table

MAX_TEMPORARY_ENTRIES = 40  # each costs a mount, and bubblewrap's time grows with the square of their number

_BIND = {Reach.READ: "--ro-bind-try", Reach.WRITE: "--bind-try"}
_NEEDED_IN_RUN = ("/etc/resolv.conf", "/run/media", "/run/current-system", "/run/opengl-driver")
_FRESH = {"/dev": ["--dev", "/dev"], "/proc": ["--proc", "/proc"]}


def mounts(launch: Launch, *, overlay: bool) -> list[str]:
    """Bubblewrap's arguments. A mount covers earlier ones below it, so they go from the top down."""
    access = launch.access
    reaches, steps = table(access), dict(_FRESH)
    if access.system:
        sockets = _sockets(shut=("/run/", "/dev/", *["/tmp/"] * overlay))
        unlisted = (path for path in ("/run", *sockets) if reach_of(path, reaches) != Reach.WRITE)
        reaches = dict.fromkeys(unlisted, Reach.NONE) | reaches
        steps |= _needed_in_run(launch, reaches) | _temporary(launch, reaches, overlay=overlay)
    else:
        steps |= _links(launch, reaches)
    moved = {os.path.realpath(inside): os.path.realpath(source) for inside, source in access.moved.items()}
    overlaid = {str(inside): os.path.realpath(source) for inside, source in access.overlaid.items()}
    covers = reaches | dict.fromkeys(moved, Reach.NONE) | dict.fromkeys(overlaid, Reach.READ)
    blanked = [] if "/" in reaches else ["/", "/dev"]
    for path, reach in reaches.items():
        if reach:
            steps[path] = [_BIND[reach], path, path]
        elif path not in moved and reach_of(parent(path), covers):
            is_folder = Path(path).is_dir()
            steps[path] = ["--tmpfs", path] if is_folder else ["--ro-bind", os.devnull, path]
            blanked += [path] * is_folder
    for inside, source in moved.items():
        steps[inside] = [_BIND[max(reach_of(source, reaches), Reach.READ)], source, inside]
    for inside, source in overlaid.items():
        steps[inside] = _overlay(source, inside) if overlay else ["--ro-bind", source, inside]
    sealed = [word for path in blanked for word in ("--remount-ro", path)]
    return [word for path in sorted(steps) for word in steps[path]] + sealed


def _overlay(source: str, inside: str) -> list[str]:
    return ["--overlay-src", source, "--tmp-overlay", inside]


def _sockets(shut: tuple[str, ...]) -> Iterator[str]:
    """The host's named sockets, which a read-only mount would leave open, outside the `shut` folders."""
    with suppress(OSError):
        rows = (os.fsdecode(line).split(None, 7) for line in Path("/proc/net/unix").read_bytes().splitlines())
        for name in {row[7] for row in rows if len(row) == 8 and row[7].startswith("/")}:
            path = os.path.realpath(name)
            if not path.startswith(shut) and os.access(path, os.W_OK):
                yield path


def _needed_in_run(launch: Launch, reaches: dict[str, Reach]) -> dict[str, list[str]]:
    programs = launch.env.get("PATH", "").split(":")  # NixOS and fnm keep theirs in /run
    paths = {os.path.realpath(_NEEDED_IN_RUN[0]), *_NEEDED_IN_RUN, *programs}
    paths = {path for path in paths if below(path, "/run") and reach_of(path, reaches | {"/run": Reach.READ})}
    outermost = (path for path in paths if not any(below(path, other) for other in paths))
    return {path: ["--ro-bind-try", path, path] for path in outermost}


def _temporary(launch: Launch, reaches: dict[str, Reach], *, overlay: bool) -> dict[str, list[str]]:
    """A /tmp that shows the host's files, and takes writes that the host never sees."""
    if overlay:
        return {"/tmp": _overlay("/tmp", "/tmp")}
    named = " ".join([*launch.argv, *launch.env.values(), *reaches])
    ranked = []
    with os.scandir("/tmp") as entries:
        for entry in entries:
            with suppress(OSError):
                plain = entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False)
                if plain and entry.path not in reaches and not entry.name.startswith((".", "ssh-", "tmux-")):
                    ranked.append((entry.path in named, entry.stat().st_mtime, entry.path))
    shown = [path for *_, path in sorted(ranked, reverse=True)[:MAX_TEMPORARY_ENTRIES]]
    return {"/tmp": ["--tmpfs", "/tmp"]} | {path: ["--ro-bind-try", path, path] for path in shown}


def _links(launch: Launch, reaches: dict[str, Reach]) -> dict[str, list[str]]:
    """With nothing else of the host in place, a path that is listed by way of a link needs that link."""
    steps: dict[str, list[str]] = {}
    for path in sorted(map(str, (*LOADER, *launch.access.readable, *launch.access.writable))):
        real = os.path.realpath(path)
        in_place = reach_of(path, reaches) or any(below(path, link) for link in steps)
        if real in reaches and real != path and not in_place:
            steps[path] = ["--symlink", real, path]
    return steps
