"""Enforce limits inside the guest. The host checks them too, in case the code gets round these."""

from __future__ import annotations

import _thread
import mmap
import os
import resource
import sys

from .wire import wire

STARTS_A_PROCESS = frozenset({"os.fork", "os.forkpty", "os.posix_spawn", "os.system", "subprocess.Popen"})
ENTRY_BYTES = 4096  # the least that an entry counts as, so that many empty ones add up


def set_limits(limits: dict[str, int]) -> None:
    for name, limit in limits.items():
        try:  # noqa: SIM105 (contextlib would slow every start)
            resource.setrlimit(getattr(resource, name), (limit, limit))
        except (ValueError, OverflowError, OSError):
            pass  # it is lower already, or this is macOS, which has no limit on data


def is_over(folder: str, limit: int) -> bool:
    """Return whether the folder holds more than `limit` bytes."""
    folders = [folder]
    while folders and limit >= 0:
        try:
            for entry in os.scandir(folders.pop()):
                limit -= max(entry.stat(follow_symlinks=False).st_size, ENTRY_BYTES)
                if limit < 0:
                    break
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
        except OSError:
            continue  # the code removed it meanwhile
    return limit < 0


class ProcessCounter:
    """Counts the processes that the code starts, in memory that all of them share."""

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._started = memoryview(mmap.mmap(-1, 4)).cast("i")
        self._counting = True
        if limit is not None:
            sys.addaudithook(self._audit)

    @property
    def started(self) -> int:
        return self._started[0]

    def fork(self) -> int:
        """Fork the server without counting it."""
        self._counting = False
        pid = os.fork()
        self._counting = True
        return pid

    def _audit(self, event: str, _: object) -> None:
        if event in STARTS_A_PROCESS and self._counting:
            self._started[0] += 1
            if self._started[0] > (self._limit or 0):
                wire.abort("processes", "")


def footprint(scratch: str) -> object:
    """Return the state that forks would lose or share: threads, open files and temporary files."""
    free = os.dup(0)
    os.close(free)
    return _thread._count(), free, os.listdir(scratch)


def empty(folder: str) -> None:
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            empty(entry.path)
            os.rmdir(entry.path)
        else:
            os.unlink(entry.path)
