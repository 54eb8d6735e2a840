"""Read a process's output in bounded time and memory."""

import os
from collections.abc import Callable

HEAD_BYTES = 2 << 20
TAIL_BYTES = 6 << 20
CHUNK_BYTES = 1 << 16
SAMPLE_SECONDS = 0.25
_TRICKLE_BYTES = 1 << 14  # from one sample to the next

Watch = Callable[[str], None]  # gets a line of output


class OutputBuffer:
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

    def latest_line(self) -> str:
        """Return the last whole line that is not blank, if it begins within one chunk of the end."""
        recent = (self._head[-CHUNK_BYTES:] + self._tail[-CHUNK_BYTES:])[-CHUNK_BYTES:]
        if self.size > CHUNK_BYTES:  # a part of a line may hold a part of a secret, which is not recognised
            recent = recent.partition(b"\n")[2]
        return recent.rpartition(b"\n")[0].rstrip().rpartition(b"\n")[2].decode(errors="replace")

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


class OutputSampler:
    """Looks at a buffer a few times a second, to show its latest line and to see how fast it fills."""

    def __init__(self, output: OutputBuffer, progress: Watch | None) -> None:
        self._output, self._progress = output, progress
        self._due, self._size, self._was_slow = 0.0, 0, False

    @property
    def trickles(self) -> bool:
        """Whether output comes so slowly that a short pause in reading cannot hold the writer up."""
        return self._was_slow and self._output.size - self._size < _TRICKLE_BYTES

    def sample(self, seconds: float) -> None:
        """Take a sample if there is new output, and one is due at this time since the start."""
        if seconds >= self._due and (new := self._output.size - self._size):
            self._was_slow = self._size > 0 and new < _TRICKLE_BYTES
            self._due, self._size = seconds + SAMPLE_SECONDS, self._output.size
            if self._progress:
                self._progress(self._output.latest_line())
