"""Write a process's input and read its output, in bounded time and memory."""

import os
import selectors
import time

from jumar.sandbox.protocol import Completed, Watch
from jumar.sandbox.supervised import SupervisedProcess

HEAD_BYTES = 2 << 20
TAIL_BYTES = 6 << 20
CHUNK_BYTES = 1 << 16


class Output:
    """Keeps the head and the tail of a stream."""

    def __init__(self, watch: Watch | None = None, head: int = HEAD_BYTES, tail: int = TAIL_BYTES) -> None:
        self._watch, self._head_bytes, self._tail_bytes = watch, head, tail
        self._head, self._tail, self._line = bytearray(), bytearray(), bytearray()
        self.size = 0

    def read(self, pipe: int) -> bool:
        """Read once from a non-blocking pipe. Return whether anything came."""
        try:
            chunk = os.read(pipe, CHUNK_BYTES)
        except BlockingIOError:
            return False
        self.size += len(chunk)
        room = self._head_bytes - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[: -self._tail_bytes]
        if self._watch:
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                self._watch((self._line + end).decode(errors="replace"))
                self._line.clear()
            self._line += rest[: self._tail_bytes - len(self._line)]
        return bool(chunk)

    def finish(self, pipe: int) -> str:
        """Read what is left in the pipe, and return the text."""
        for _ in range(32):  # more than a pipe holds; bounded, since a writer may still be alive
            if not self.read(pipe):
                break
        if self._watch and self._line:
            self._watch(self._line.decode(errors="replace"))
        left_out = self.size - len(self._head) - len(self._tail)
        gap = f"\n[{left_out:,} bytes left out]\n" if left_out else ""
        return (self._head + gap.encode() + self._tail).decode(errors="replace")


def communicate(process: SupervisedProcess, stdin: bytes, timeout: float, watch: Watch | None) -> Completed:
    """Write and read until the process ends. Kill it after `timeout` seconds."""
    assert process.stdin
    assert process.stdout
    began, output = time.monotonic(), Output(watch)
    unsent, in_time = memoryview(stdin), False
    reader, writer = process.stdout.fileno(), process.stdin.fileno()
    os.set_blocking(reader, False)
    os.set_blocking(writer, False)
    with selectors.DefaultSelector() as selector:
        selector.register(process.control, selectors.EVENT_READ)
        selector.register(reader, selectors.EVENT_READ)
        selector.register(writer, selectors.EVENT_WRITE)
        while not in_time and (left := began + timeout - time.monotonic()) > 0:
            ready = {key.fd for key, _ in selector.select(min(left, 3600))}
            in_time = process.control.fileno() in ready
            if reader in ready and not output.read(reader):
                selector.unregister(reader)
            if writer in ready and not (unsent := _write(writer, unsent)):
                selector.unregister(writer)
                process.stdin.close()
    process.end()
    return Completed(process.returncode, output.finish(reader), time.monotonic() - began, not in_time)


def _write(writer: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(writer, unsent[:CHUNK_BYTES]) :]
    except BlockingIOError:
        return unsent
    except BrokenPipeError:
        return unsent[:0]
