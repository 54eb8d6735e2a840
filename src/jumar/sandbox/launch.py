"""Describe a process to start and what it may access, which each sandbox enforces in its own way."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from posixpath import dirname

# What any dynamically linked program needs in order to start.
LOADER = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/nix/store")


@dataclass(frozen=True)
class Access:
    """The paths and the network that a process may use. Where paths nest, the deeper one decides."""

    writable: Sequence[Path] = ()
    readable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    system: bool = True  # may also read whatever is not hidden
    network: bool = True
    shared_temporary: bool = True  # may write to the host's /tmp, where it has none of its own
    moved: Mapping[Path, Path] = field(default_factory=dict)  # path inside: its source; needs `can_mount`
    # Like `moved`, but writes never reach the source. Read-only without `can_overlay`.
    overlaid: Mapping[Path, Path] = field(default_factory=dict)
    # For paths of `overlaid`, a folder that gets the writes, in an `upper-*`. Needs `can_record_writes`.
    recorded: Mapping[Path, Path] = field(default_factory=dict)


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]  # the whole environment: nothing is inherited
    access: Access


class Permission(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


def permissions(access: Access) -> dict[str, Permission]:
    """Map each listed path that exists to its permission. A path that is also hidden is hidden."""
    listed = (
        (("/",) if access.system else LOADER, Permission.READ),
        (access.readable, Permission.READ),
        (access.writable, Permission.WRITE),
        (access.hidden, Permission.NONE),
    )
    return {os.path.realpath(p): level for paths, level in listed for p in paths if os.access(p, os.F_OK)}


def permission_at(path: str, allowed: Mapping[str, Permission]) -> Permission:
    """Return the permission of the deepest entry at or above `path`."""
    while path not in allowed:
        if path == "/":
            return Permission.NONE
        path = dirname(path)
    return allowed[path]


def is_below(path: str, folder: str) -> bool:
    return path != folder and path.startswith(folder.rstrip("/") + "/")
