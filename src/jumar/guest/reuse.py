"""Run many harnesses in few sandboxes, since a sandbox takes far longer to start than most tasks to run."""

import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path

from jumar.errors import Abstention
from jumar.guest import Guest, open_guest
from jumar.guest.connection import CaseFailed, Connection, Streams
from jumar.guest.launcher import Launcher
from jumar.guest.protocol import Harness, Limits
from jumar.guest.worker import SECONDS_TO_FORK, SECONDS_TO_START, Worker
from jumar.sandbox import Sandbox


class ReusedSandboxes:
    """Opens guests that are as far apart as those of `open_guest`. Threads may share it.

    A sandbox holds one harness at a time. Where it cannot give each its own namespaces, it is not reused.
    """

    def __init__(self, sandbox: Sandbox, limits: Limits, hidden: Sequence[Path]) -> None:
        self._sandbox, self._limits, self._hidden = sandbox, limits, hidden
        self._idle: defaultdict[bool, list[_Outer]] = defaultdict(list)  # by `is_folder`
        self._can_nest: bool | None = None if sandbox.can_mount else False
        self._closed = False

    def open(self, harness: Harness) -> AbstractContextManager[Guest]:
        # A project's Python may lack `ctypes`, or start threads, and its libraries take most of a start.
        if harness.python or not self._nests(harness.is_folder):
            return open_guest(self._sandbox, harness, self._limits, hidden=self._hidden)
        return self._guest(harness)

    def close(self) -> None:
        self._closed = True
        with ExitStack() as stack:
            for idle in self._idle.values():
                while idle:
                    stack.callback(idle.pop().close)

    def _nests(self, is_folder: bool) -> bool:
        if self._can_nest is None:
            outer = self._take(is_folder)
            self._idle[is_folder] += [outer] if outer else []
            self._can_nest = outer is not None
        return self._can_nest

    def _take(self, is_folder: bool) -> "_Outer | None":
        """Return a sandbox that is free, or None if a new one cannot make namespaces."""
        while True:
            try:
                outer, fresh = self._idle[is_folder].pop(), False
            except IndexError:
                outer, fresh = _Outer(self._sandbox, self._limits, self._hidden, is_folder), True
            with ExitStack() as stack:
                stack.callback(outer.close)
                if outer.is_free():
                    stack.pop_all()
                    return outer
            if fresh:
                return None

    @contextmanager
    def _guest(self, harness: Harness) -> Iterator[Guest]:
        early = [self._worker(harness)]  # it loads while the caller opens or runs other harnesses

        def new_worker() -> Worker:
            with suppress(IndexError):
                return early.pop()
            return self._worker(harness)

        with ExitStack() as stack:
            stack.callback(lambda: early and early.pop().close())
            yield stack.enter_context(closing(Guest(new_worker)))

    def _worker(self, harness: Harness) -> Worker:
        if not (outer := self._take(harness.is_folder)):
            raise Abstention("guest-failed", "The sandbox can make no more namespaces. Lower --workers.")
        return Worker(outer.launcher, self._lent(outer, harness))

    @contextmanager
    def _lent(self, outer: "_Outer", harness: Harness) -> Iterator[tuple[Streams, Path]]:
        with ExitStack() as stack:
            stack.callback(outer.close)
            with outer.nested(harness) as streams:
                yield streams, outer.scratch
            if outer.end_nested() and not self._closed:
                stack.pop_all()
                self._idle[harness.is_folder].append(outer)


class _Outer:
    """A sandbox in which `runtime/nesting.py` waits for the next harness."""

    def __init__(self, sandbox: Sandbox, limits: Limits, hidden: Sequence[Path], is_folder: bool) -> None:
        with ExitStack() as stack:
            temporary = tempfile.TemporaryDirectory(prefix="jumar-guest-", ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(temporary)).resolve()
            self.launcher = Launcher(sandbox, Harness("", is_folder=is_folder), limits, hidden, folder)
            self._pipes = folder / "runtime"
            self._streams, self.scratch = stack.enter_context(self.launcher.start(self._pipes))
            self._connection = Connection(self._streams, self.scratch, limits)
            self._made_at, self._said = self.scratch.stat().st_ctime_ns, ""
            self.close = stack.pop_all().close

    def is_free(self) -> bool:
        """Wait until no harness's process is left. Return whether the sandbox is as it was at its start."""
        if self._said != "free" and not self._expect("free", SECONDS_TO_START):
            return False
        # The temporary folder is all that a harness can write to, and any change in it sets this time.
        return self.scratch.stat().st_ctime_ns == self._made_at and not any(self.scratch.iterdir())

    @contextmanager
    def nested(self, harness: Harness) -> Iterator[Streams]:
        """Yield the streams of a process that serves the harness. No earlier one holds these pipes."""
        self.launcher.replace_files(harness.files)
        with ExitStack() as stack:

            def opened(name: str, mode: int) -> int:
                os.mkfifo(pipe := self._pipes / name, 0o600)
                stack.callback(pipe.unlink)
                stack.callback(os.close, descriptor := os.open(pipe, mode | os.O_NONBLOCK))
                return descriptor

            # With these ends open first, neither side waits for the other to open a pipe.
            stdin = opened("stdin", os.O_RDWR)
            stdout, stderr = opened("stdout", os.O_RDONLY), opened("stderr", os.O_RDONLY)
            self._go_on()
            if not self._expect("forked", SECONDS_TO_FORK):
                raise Abstention("guest-failed", "The sandbox ended before a harness could start in it.")
            yield Streams(self._streams.pid, stdin, stdout, stderr)

    def end_nested(self) -> bool:
        """Have the harness's processes killed, without waiting for them. Return whether the sandbox lives."""
        self._go_on()
        return self._expect("killed", SECONDS_TO_FORK)

    def _go_on(self) -> None:
        self._said = ""
        with suppress(CaseFailed):  # the next `_expect` fails too
            self._connection.send([])

    def _expect(self, word: str, seconds: float) -> bool:
        with suppress(CaseFailed):
            if self._connection.receive(time.monotonic() + seconds) == [word]:
                self._said = word
        self._connection.take_output()
        return self._said == word
