"""Feeding a process and hearing it out, in bounded time and memory."""

import os
import selectors
import time
from collections.abc import Callable

from jumar.sandbox.supervised import SupervisedProcess

HEAD_BYTES = 2 << 20
TAIL_BYTES = 6 << 20
_CHUNK = 1 << 16


class Output:
    """The head and the tail of a stream."""

    def __init__(self, watch: Callable[[str], None] | None) -> None:
        self._watch = watch
        self._head, self._tail, self._line = bytearray(), bytearray(), bytearray()
        self._left_out = 0

    def add(self, chunk: bytes) -> None:
        room = HEAD_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        if (excess := len(self._tail) - TAIL_BYTES) > 0:
            del self._tail[:excess]
            self._left_out += excess
        if self._watch:
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                self._watch((self._line + end).decode(errors="replace"))
                self._line.clear()
            self._line += rest[: TAIL_BYTES - len(self._line)]

    def finish(self) -> str:
        if self._watch and self._line:
            self._watch(self._line.decode(errors="replace"))
        gap = f"\n[{self._left_out:,} bytes left out]\n" if self._left_out else ""
        return (self._head + gap.encode() + self._tail).decode(errors="replace")


def converse(process: SupervisedProcess, stdin: bytes, output: Output, deadline: float) -> bool:
    """Write and read until the process ends. False if the deadline came first, and it was killed."""
    assert process.stdin
    assert process.stdout
    unsent, in_time = memoryview(stdin), False
    reader, writer = process.stdout.fileno(), process.stdin.fileno()
    os.set_blocking(reader, False)
    os.set_blocking(writer, False)
    with selectors.DefaultSelector() as selector:
        selector.register(process.lifeline, selectors.EVENT_READ)
        selector.register(reader, selectors.EVENT_READ)
        selector.register(writer, selectors.EVENT_WRITE)
        while not in_time and (left := deadline - time.monotonic()) > 0:
            ready = {key.fd for key, _ in selector.select(min(left, 3600))}
            in_time = process.lifeline.fileno() in ready
            if reader in ready and not _hear(reader, output):
                selector.unregister(reader)
            if writer in ready and not (unsent := _feed(writer, unsent)):
                selector.unregister(writer)
                process.stdin.close()
    process.end()
    for _ in range(32):  # more than a pipe holds; bounded, since on macOS a writer may have escaped
        if not _hear(reader, output):
            break
    return in_time


def _hear(reader: int, output: Output) -> bool:
    try:
        chunk = os.read(reader, _CHUNK)
    except BlockingIOError:
        return False
    output.add(chunk)
    return bool(chunk)


def _feed(writer: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(writer, unsent[:_CHUNK]) :]
    except BlockingIOError:
        return unsent
    except BrokenPipeError:
        return unsent[:0]
