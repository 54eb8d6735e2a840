"""Locks that the kernel frees when their holder dies, so a crash never leaves one behind."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Busy(Exception):
    """Another holder has the lock."""


@contextmanager
def locked(path: Path, *, wait: bool = True, shared: bool = False) -> Iterator[None]:
    """Hold the lock at `path`, against other threads as well as other processes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise Busy(path) from None
        yield


def is_locked(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        with locked(path, wait=False, shared=True):
            return False
    except Busy:
        return True
