"""The host's end of a guest's pipes. It trusts nothing that comes, and watches what the guest uses."""

import json
import os
import selectors
import time
from contextlib import suppress
from pathlib import Path
from subprocess import Popen
from typing import Any

import psutil

from jumar.guest.protocol import MIB, Fault, Limits
from jumar.guest.runtime.bounds import is_over

DEEPEST = 100
FIRST_LOOK, NEXT_LOOKS = 0.05, 0.2  # seconds; most cases are over before the first
OWN_PROCESSES = 6  # the sandbox's, the server, the case and its command
KEPT_OUTPUT = 1 << 15  # of the head, and again of the tail
_CHUNK = 1 << 16


class CaseFailed(Exception):
    """The case is lost, and the sandbox is not fit for another."""

    def __init__(self, fault: Fault, error: str = "") -> None:
        self.fault, self.error = fault, error


class Connection:
    def __init__(self, process: Popen[bytes], scratch: Path, limits: Limits) -> None:
        assert process.stdin
        assert process.stdout
        assert process.stderr
        self._pid, self._scratch, self._limits = process.pid, scratch, limits
        self._to, self._from, self._prints = (
            p.fileno() for p in (process.stdin, process.stdout, process.stderr)
        )
        for pipe in (self._to, self._from, self._prints):
            os.set_blocking(pipe, False)
        self._selector = selectors.PollSelector()
        self._selector.register(self._from, selectors.EVENT_READ)
        self._selector.register(self._prints, selectors.EVENT_READ)
        self._unsent, self._unread = memoryview(b""), bytearray()
        self._head, self._tail = b"", b""
        self._printed = self._received = 0
        self._next_look, self._until_look = 0.0, FIRST_LOOK

    def send(self, message: object) -> None:
        """Never blocks: what the pipe does not take now goes while `receive` waits."""
        if self._unsent:
            raise CaseFailed(Fault.GARBAGE)  # it spoke again before it had read the last reply
        self._unsent = memoryview(json.dumps(message).encode() + b"\n")
        self._selector.register(self._to, selectors.EVENT_WRITE)
        self._write()

    def receive(self, deadline: float) -> list[Any]:
        # Time spent in tools brings no look nearer, or each call to a model would pay for one.
        self._next_look, searched = time.monotonic() + self._until_look, 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            searched = len(self._unread)
            self._wait(deadline)
        self._until_look = self._next_look - time.monotonic()
        line = bytes(self._unread[:end])
        del self._unread[: end + 1]
        return _parse(line)

    def take_output(self) -> str:
        """What it has printed. The counts start anew, for the next case."""
        for _ in range(32):  # more than a pipe holds
            if not self._hear():
                break
        left_out = self._printed - len(self._head) - len(self._tail)
        output = self._head + (b"\n[%d bytes left out]\n" % left_out if left_out else b"") + self._tail
        self._head, self._tail = b"", b""
        self._printed = self._received = 0
        self._until_look = FIRST_LOOK
        return output.decode(errors="replace")

    def _wait(self, deadline: float) -> None:
        ready = {
            key.fd for key, _ in self._selector.select(min(deadline, self._next_look) - time.monotonic())
        }
        if self._to in ready:
            self._write()
        if self._prints in ready and not self._hear():
            self._selector.unregister(self._prints)
        if self._from in ready:
            self._read()
        if max(self._printed, self._received) > self._limits.output_bytes:
            raise CaseFailed(Fault.OUTPUT)
        now = time.monotonic()
        if (
            now >= deadline and self._from not in ready
        ):  # a host that was slow to read is not the code's fault
            raise CaseFailed(Fault.TIMEOUT)
        if now >= self._next_look:
            self._look()
            self._next_look = time.monotonic() + NEXT_LOOKS

    def _write(self) -> None:
        try:
            with suppress(BlockingIOError):
                self._unsent = self._unsent[os.write(self._to, self._unsent) :]
        except BrokenPipeError:
            raise CaseFailed(Fault.EXIT) from None
        if not self._unsent:
            self._selector.unregister(self._to)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            if not (chunk := os.read(self._from, _CHUNK)):
                raise CaseFailed(Fault.EXIT)
            self._unread += chunk
            self._received += len(chunk)

    def _hear(self) -> bool:
        try:
            chunk = os.read(self._prints, _CHUNK)
        except BlockingIOError:
            return False
        room = KEPT_OUTPUT - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[-KEPT_OUTPUT:]
        self._printed += len(chunk)
        return bool(chunk)

    def _look(self) -> None:
        """The kernel's limits are per process and per file, and macOS has none on memory."""
        if is_over(str(self._scratch), self._limits.disk_bytes):
            raise CaseFailed(Fault.DISK)
        with suppress(psutil.Error):
            family = psutil.Process(self._pid).children(recursive=True)
            if len(family) > self._limits.processes + OWN_PROCESSES:
                raise CaseFailed(Fault.PROCESSES)
            if sum(map(_resident, family)) > self._limits.memory_bytes + 64 * MIB:
                raise CaseFailed(Fault.MEMORY)


def _resident(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0


def _refuse(constant: str) -> None:
    raise ValueError(constant)


_decoder = json.JSONDecoder(parse_constant=_refuse)


def _parse(line: bytes) -> list[Any]:
    try:
        message = _decoder.decode(line.decode())
        if b"\\ud" in line.lower():  # half a surrogate pair could be stored nowhere
            json.dumps(message, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        raise CaseFailed(Fault.GARBAGE) from None
    if not isinstance(message, list):
        raise CaseFailed(Fault.GARBAGE)
    if line.count(b"[") + line.count(b"{") > DEEPEST and _is_too_deep(message):
        raise CaseFailed(Fault.BAD_VALUE, f"What it sent is nested more than {DEEPEST} deep.")
    return message


def _is_too_deep(message: list[Any]) -> bool:
    level: list[Any] = [message]
    for _ in range(DEEPEST + 1):
        items = (item for one in level for item in (one.values() if isinstance(one, dict) else one))
        level = [item for item in items if isinstance(item, list | dict)]
    return bool(level)
