"""Run model-written code in a sandbox, from which it reaches tools and models only by calling the host."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from jumar.errors import Abstention
from jumar.guest.launcher import Launcher
from jumar.guest.protocol import (
    Code,
    Fault,
    Function,
    GuestResult,
    Harness,
    Limits,
    Program,
    Script,
    Tool,
    ToolCall,
    ToolError,
    Tools,
)
from jumar.guest.worker import Worker, WorkerBroken
from jumar.sandbox import Sandbox

__all__ = ["Code", "Fault", "Function", "Guest", "GuestResult", "Harness", "Limits", "Program"]
__all__ += ["Script", "Tool", "ToolCall", "ToolError", "Tools", "open_guest"]

CASES_BEFORE_SECOND_WORKER = 200  # by then a second sandbox soon pays for its start


class Guest:
    """Runs code in a pool of workers. Its failures are results; only a broken sandbox raises `Abstention`."""

    def __init__(self, new_worker: Callable[[], Worker]) -> None:
        self._new_worker = new_worker
        self._idle: deque[Worker] = deque()  # taken in turn, so that one forks while another works
        self._loaded: GuestResult | None = None
        self._closed = False

    def check(self) -> GuestResult:
        """Load the code and find its entry, without calling it."""
        if self._loaded is None and isinstance(worker := self._start(), Worker):
            self._idle.append(worker)
        assert self._loaded
        return self._loaded

    def run(self, case: Mapping[str, Any], tools: Tools | None = None) -> GuestResult:
        """Run one case. Threads may call this at once: each gets a sandbox of its own."""
        while True:
            try:
                worker, fresh = self._idle.popleft(), False
            except IndexError:
                started, fresh = self._start(), True
                if isinstance(started, GuestResult):
                    return started
                worker = started
            try:
                return worker.run(case, tools or {})
            except WorkerBroken as error:
                if fresh:
                    raise Abstention("guest-failed", f"The sandbox could not begin a case. {error}") from None
            finally:
                self._release(worker)

    def run_batch(self, cases: Sequence[Mapping[str, Any]]) -> list[GuestResult]:
        """Return the results of as many of the first cases as one exchange gives. It may be none.

        They are those that `run` would give, without what the code printed. A case that hangs, crashes, calls
        a tool or changes the code's state is left for `run`, so that it is blamed alone.
        """
        if not (self.check().ok and self._idle):
            return []
        worker = self._idle.popleft()
        try:
            return worker.run_batch(cases)
        finally:
            self._release(worker)

    def map(self, cases: Iterable[Mapping[str, Any]], tools: Tools | None = None) -> Iterator[GuestResult]:
        """Run many cases, lazily and in order."""
        for number, case in enumerate(cases):
            is_due = number == CASES_BEFORE_SECOND_WORKER and len(self._idle) < 2
            if is_due and isinstance(worker := self._start(), Worker):
                self._idle.append(worker)
            yield self.run(case, tools)

    def close(self) -> None:
        self._closed = True  # a case still under way on another thread ends its own worker
        with ExitStack() as stack:
            while self._idle:
                stack.callback(self._idle.pop().close)

    def _release(self, worker: Worker) -> None:
        if worker.reusable and not self._closed:
            self._idle.append(worker)
        else:
            worker.close()

    def _start(self) -> Worker | GuestResult:
        """Return a new worker, or why the code does not load. Code that never loaded is not tried again."""
        if self._loaded and not self._loaded.ok:
            return self._loaded
        with ExitStack() as stack:
            worker = self._new_worker()
            stack.callback(worker.close)
            loaded = worker.load()
            self._loaded = self._loaded or loaded
            if not loaded.ok:
                return loaded
            stack.pop_all()
        return worker


@contextmanager
def open_guest(
    sandbox: Sandbox, code: Code, limits: Limits | None = None, *, hidden: Sequence[Path] = ()
) -> Iterator[Guest]:
    """Yield a guest that runs `code`. It cannot read `hidden`, even inside a readable folder."""
    with tempfile.TemporaryDirectory(prefix="jumar-guest-", ignore_cleanup_errors=True) as folder:
        launcher = Launcher(sandbox, code, limits or Limits(), hidden, Path(folder).resolve())
        with closing(Guest(lambda: Worker(launcher, launcher.start()))) as guest:
            yield guest
