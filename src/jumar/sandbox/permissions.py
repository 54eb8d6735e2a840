"""Flatten an `Access` to one table of real paths, which each sandbox enforces in its own way."""

import os
from collections.abc import Mapping
from enum import IntEnum
from posixpath import dirname

from jumar.sandbox.protocol import Access

# What any dynamically linked program needs in order to start.
LOADER = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/nix/store")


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
