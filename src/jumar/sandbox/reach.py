"""An `Access` as one table of real paths, which each sandbox then enforces in its own way."""

import os
from collections.abc import Mapping
from enum import IntEnum

from jumar.sandbox.protocol import Access

# What any dynamically linked program needs in order to start.
LOADER = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/nix/store")


class Reach(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


def table(access: Access) -> dict[str, Reach]:
    """Links are resolved and missing paths dropped. A path that is listed and hidden is hidden."""
    listed = (
        (("/",) if access.system else LOADER, Reach.READ),
        (access.readable, Reach.READ),
        (access.writable, Reach.WRITE),
        (access.hidden, Reach.NONE),
    )
    return {os.path.realpath(path): reach for paths, reach in listed for path in paths if _exists(path)}


def reach_of(path: str, reaches: Mapping[str, Reach]) -> Reach:
    """The deepest entry at or above `path` decides."""
    while path not in reaches:
        if path == "/":
            return Reach.NONE
        path = parent(path)
    return reaches[path]


def parent(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def below(path: str, folder: str) -> bool:
    return path != folder and path.startswith(folder.rstrip("/") + "/")


def _exists(path: str | os.PathLike[str]) -> bool:
    return os.access(path, os.F_OK)
