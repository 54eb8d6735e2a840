"""Confine a process with the kernel's Landlock, on machines that forbid user namespaces."""

import ctypes
import errno
import os
import platform
import socket
import stat
import struct
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from posixpath import dirname
from subprocess import PIPE

from jumar.sandbox.launch import Access, Launch, Permission, is_below, permissions
from jumar.sandbox.process import Sandbox, SupervisedProcess, failure, supervise

_CREATE_RULESET, _ADD_RULE = 444, 445
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_TRUNCATE, _IOCTL_DEV, _RESOLVE_UNIX = 1 << 14, 1 << 15, 1 << 16
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEV | _RESOLVE_UNIX
_RIGHTS = {
    Permission.NONE: 0,
    Permission.READ: _EXECUTE | _READ_FILE | _READ_DIR,
    Permission.WRITE: (1 << 17) - 1,
}
_SCOPE_SOCKETS_AND_SIGNALS = 3

# The versions of Landlock that brought moves between folders, truncation, and so on.
OLDEST, TRUNCATION, DEVICES, SCOPES, UNIX_SOCKETS = 2, 3, 5, 6, 9

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_SYSTEM_DEVICES = ("/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm")
_SHARED_TEMPORARY = ("/tmp", "/var/tmp")

# For the seccomp filter: each machine's architecture and its number for `socket`, then BPF's own codes.
_MACHINES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198), "riscv64": (0xC00000F3, 198)}
_IO_URING_SETUP = 425  # a ring can open sockets too
_X32_CALLS = 0x40000000
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_CALL, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.EACCES


class Landlock(Sandbox):
    name = "landlock"
    confines = True

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self.version = self._call(_CREATE_RULESET, None, 0, 1) if sys.platform == "linux" else -1

    def problem(self) -> str | None:
        if sys.platform != "linux":
            return "it needs Linux"
        if self.version < OLDEST:
            return "it needs Linux 5.19 or newer, with Landlock turned on and not filtered out by a container"
        return None if platform.machine() in _MACHINES else "it needs an x86-64, ARM64 or RISC-V processor"

    @contextmanager
    def start(self, launch: Launch, stderr: int = PIPE) -> Iterator[SupervisedProcess]:
        assert not launch.access.moved, "needs a sandbox that can mount"
        offline = b"" if launch.access.network else _no_sockets(but_unix=self.version >= UNIX_SOCKETS)
        later = ((TRUNCATION, _TRUNCATE), (DEVICES, _IOCTL_DEV), (UNIX_SOCKETS, _RESOLVE_UNIX))
        handled = _TRUNCATE - 1 + sum(right for since, right in later if self.version >= since)
        scopes = _SCOPE_SOCKETS_AND_SIGNALS if self.version >= SCOPES else 0
        ruleset = self._call(_CREATE_RULESET, struct.pack("QQQ", handled, 0, scopes), 24, 0)
        if ruleset < 0:
            raise failure(f"Landlock failed: {os.strerror(ctypes.get_errno())}")
        try:
            for path, rights in _rules(launch.access):
                self._allow(ruleset, path, rights & handled)
            with supervise(launch, stderr, ruleset, offline) as process:
                yield process
        finally:
            os.close(ruleset)

    def _allow(self, ruleset: int, path: str, rights: int) -> None:
        try:
            descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            return  # it is gone, or the user cannot open it either
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights &= _FILE_RIGHTS
        self._call(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)

    def _call(self, *arguments: int | bytes | None) -> int:
        return int(self._libc.syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)))


def _rules(access: Access) -> Iterator[tuple[str, int]]:
    # A socket that is not writable is blocked already, or on an older kernel cannot be blocked.
    allowed = {
        path: level for path, level in permissions(access).items() if level or not Path(path).is_socket()
    }
    devices = dict.fromkeys(_DEVICES + _SYSTEM_DEVICES * access.system, Permission.WRITE)
    yield from _grants({"/dev": Permission.NONE, "/proc": Permission.READ} | devices | allowed)
    # Some programs need /tmp. A right covers all below it, so grant it only if nothing there is protected.
    protected = [path for path, level in allowed.items() if level < Permission.WRITE]
    for folder in _SHARED_TEMPORARY * (access.system and access.shared_temporary):
        if not any(path == folder or is_below(path, folder) for path in protected):
            yield folder, _RIGHTS[Permission.WRITE] & ~_RESOLVE_UNIX


def _grants(allowed: Mapping[str, Permission]) -> Iterator[tuple[str, int]]:
    """Yield paths with their rights. Rights only add up, so a partly hidden folder goes entry by entry."""
    least: dict[str, Permission] = {}
    for path, level in allowed.items():
        while path != "/":
            path = dirname(path)
            least[path] = min(level, least.get(path, level))

    def grant(path: str, level: Permission) -> Iterator[tuple[str, int]]:
        if least.get(path, level) >= level:
            yield path, _RIGHTS[level]
            return
        yield path, _RIGHTS[least[path]] | _READ_DIR  # many tools list each folder above their own
        with suppress(OSError), os.scandir(path) as entries:
            for entry in entries:
                if entry.path not in allowed and not entry.is_symlink():
                    yield from grant(entry.path, level)

    for path in allowed:
        if level := allowed[path]:
            yield from grant(path, level)


def _no_sockets(*, but_unix: bool) -> bytes:
    """Return a seccomp filter that refuses new sockets, since Landlock cannot block every kind."""
    architecture, socket_call = _MACHINES[platform.machine()]
    program = [  # operation, instructions to skip if true, and if false, operand
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 0, 6, architecture),
        (_LOAD, 0, 0, _CALL),
        (_IF_AT_LEAST, 4, 0, _X32_CALLS),
        (_IF_EQUAL, 3, 0, _IO_URING_SETUP),
        (_IF_EQUAL, 0, 3, socket_call),
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
        (_IF_EQUAL, int(but_unix), 0, socket.AF_UNIX),
        (_RETURN, 0, 0, _REFUSE),
        (_RETURN, 0, 0, _ALLOW),
    ]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)
