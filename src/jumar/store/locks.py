"""Locks that the kernel frees when their holder dies, so a crash never leaves one behind."""

import fcntl
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_HOLDER_FORMAT = 1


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


@contextmanager
def naming_holder(path: Path) -> Iterator[None]:
    """Write this process's id in a lock that it holds, if SIGTERM would unwind the holder as Ctrl-C does."""
    is_main = threading.current_thread() is threading.main_thread()
    unwinds = is_main and signal.getsignal(signal.SIGTERM) is signal.default_int_handler
    with suppress(OSError):  # a full disk is reported where it matters
        path.write_text(f"{_scope_of_ids()} {os.getpid()}" if unwinds else "", encoding="utf-8")
    try:
        yield
    finally:
        with suppress(OSError):
            os.truncate(path, 0)


def holder_of(path: Path) -> int | None:
    """Return the id of the process that holds the lock, if it gave one that means the same process here."""
    if not is_locked(path):
        return None
    scope, _, process = path.read_text(encoding="utf-8", errors="replace").rpartition(" ")
    return int(process) if scope == _scope_of_ids() and process.isdecimal() and int(process) > 0 else None


def _scope_of_ids() -> str:
    """Return where process ids hold: a container, or another machine, may share the folder."""
    namespace = Path("/proc/self/ns/pid")
    return f"{_HOLDER_FORMAT} {socket.gethostname()} {namespace.readlink() if namespace.is_symlink() else ''}"
