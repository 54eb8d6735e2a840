"""Exchange messages with a guest, validate them, and watch the resources that it uses."""

import json
import os
import selectors
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from jumar.guest.protocol import MIB, Fault, Limits, Raised
from jumar.guest.runtime.bounds import is_over
from jumar.sandbox.output import CHUNK_BYTES, OutputBuffer

MAX_DEPTH = 100
FIRST_POLL, POLL_INTERVAL = 0.05, 0.2  # seconds; most cases are over before the first
OWN_PROCESSES = 6  # the sandbox's, the server, the case, and its command or those that nest it
KEPT_OUTPUT = 1 << 15  # of the head, and again of the tail


class CaseFailed(Exception):
    """The guest's code failed the case."""

    def __init__(self, fault: Fault, error: str = "", raised: Raised | None = None) -> None:
        self.fault, self.error, self.raised = fault, error, raised


class Streams(NamedTuple):
    """The host's ends of a guest's pipes, and a process that all of the guest's descend from."""

    pid: int
    stdin: int
    stdout: int
    stderr: int


class Connection:
    def __init__(self, streams: Streams, scratch: Path, limits: Limits) -> None:
        self._pid, self._to, self._from, self._stderr = streams
        self._scratch, self._limits = scratch, limits
        for pipe in (self._to, self._from, self._stderr):
            os.set_blocking(pipe, False)
        self._selector = selectors.PollSelector()
        self._selector.register(self._from, selectors.EVENT_READ)
        self._selector.register(self._stderr, selectors.EVENT_READ)
        self._unsent, self._unread = memoryview(b""), bytearray()
        self._next_poll, self._until_poll = 0.0, FIRST_POLL
        self._reset()

    def send(self, message: object) -> None:
        """Send a message without blocking. `receive` writes whatever does not fit in the pipe now."""
        if self._unsent:
            raise CaseFailed(Fault.GARBAGE)  # it sent a message before it read the last reply
        self._unsent = memoryview(json.dumps(message).encode() + b"\n")
        self._selector.register(self._to, selectors.EVENT_WRITE)
        self._write()

    def receive(self, deadline: float) -> list[Any]:
        """Return the next message. Raise `CaseFailed` at the deadline, or if the guest breaks a limit."""
        # Time spent in tools does not count towards the next poll, or each model call would cause one.
        self._next_poll, searched = time.monotonic() + self._until_poll, 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            searched = len(self._unread)
            self._wait(deadline)
        self._until_poll = self._next_poll - time.monotonic()
        line = bytes(self._unread[:end])
        del self._unread[: end + 1]
        return _parse(line)

    def take_output(self) -> str:
        """Return what the guest printed, and reset the limits for the next case."""
        output = self._output.finish(self._stderr)
        self._reset()
        return output

    def _reset(self) -> None:
        self._output = OutputBuffer(head=KEPT_OUTPUT, tail=KEPT_OUTPUT)
        self._received, self._until_poll = 0, FIRST_POLL

    def _wait(self, deadline: float) -> None:
        timeout = min(deadline, self._next_poll) - time.monotonic()
        ready = {key.fd for key, _ in self._selector.select(timeout)}
        if self._to in ready:
            self._write()
        if self._stderr in ready and not self._output.read(self._stderr):
            self._selector.unregister(self._stderr)
        if self._from in ready:
            self._read()
        if max(self._output.size, self._received) > self._limits.output_bytes:
            raise CaseFailed(Fault.OUTPUT)
        now = time.monotonic()
        if now >= deadline and self._from not in ready:  # a slow host is not the code's fault
            raise CaseFailed(Fault.TIMEOUT)
        if now >= self._next_poll:
            self._check_limits()
            self._next_poll = time.monotonic() + POLL_INTERVAL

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
            if not (chunk := os.read(self._from, CHUNK_BYTES)):
                raise CaseFailed(Fault.EXIT)
            self._unread += chunk
            self._received += len(chunk)

    def _check_limits(self) -> None:
        """Check the totals. The kernel limits only single processes and files, and on macOS not memory."""
        if is_over(str(self._scratch), self._limits.disk_bytes):
            raise CaseFailed(Fault.DISK)
        with suppress(psutil.Error):
            descendants = psutil.Process(self._pid).children(recursive=True)
            if len(descendants) > self._limits.processes + OWN_PROCESSES:
                raise CaseFailed(Fault.PROCESSES)
            if sum(map(_resident, descendants)) > self._limits.memory_bytes + 64 * MIB:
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
        if b"\\ud" in line.lower():  # a lone surrogate cannot be stored
            json.dumps(message, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        raise CaseFailed(Fault.GARBAGE) from None
    if not isinstance(message, list):
        raise CaseFailed(Fault.GARBAGE)
    if line.count(b"[") + line.count(b"{") > MAX_DEPTH and _is_too_deep(message):
        raise CaseFailed(Fault.BAD_VALUE, f"What it sent is nested more than {MAX_DEPTH} deep.")
    return message


def _is_too_deep(message: list[Any]) -> bool:
    level: list[Any] = [message]
    for _ in range(MAX_DEPTH + 1):
        items = (item for one in level for item in (one.values() if isinstance(one, dict) else one))
        level = [item for item in items if isinstance(item, list | dict)]
    return bool(level)
