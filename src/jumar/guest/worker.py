"""Run cases in one sandbox, one at a time, and answer their tool calls."""

import inspect
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Any

from jumar.errors import Abstention
from jumar.guest.connection import CaseFailed, Connection, Streams
from jumar.guest.launcher import Launcher
from jumar.guest.protocol import MIB, Fault, GuestResult, Limits, Raised, Script, ToolCall, ToolError, Tools
from jumar.text import clip, count, excerpt, printable

SECONDS_TO_START = 300  # Python and the preloaded libraries, on a busy machine
SECONDS_TO_FORK = 20
SECONDS_FOR_BATCH = 2
MIN_SECONDS_TO_LOAD, MIN_SECONDS_TO_LOAD_PROJECT = 5, 30
MAX_ERROR_LENGTH = 8000
_FAULTS = frozenset(Fault)


class WorkerBroken(Exception):
    """The sandbox broke before the case began, so the case is not to blame."""


class Broker:
    """Answers and records one case's tool calls, within its budget."""

    def __init__(self, tools: Tools, limits: Limits) -> None:
        self.tools, self._limits = tools, limits
        self.calls: list[ToolCall] = []
        self.waited = 0.0
        self._used: Counter[str] = Counter()

    def answer(self, name: str, args: list[Any], kwargs: dict[str, Any]) -> ToolCall:
        if len(self.calls) >= self._limits.calls:
            raise CaseFailed(Fault.CALLS)
        value, error, began = None, None, time.monotonic()
        try:
            value = self._call(name, args, kwargs)
        except ToolError as refusal:
            error = str(refusal)
        call = ToolCall(name, args, kwargs, value, error, time.monotonic() - began)
        self.calls.append(call)
        self.waited += call.seconds
        return call

    def _call(self, name: str, args: list[Any], kwargs: dict[str, Any]) -> object:
        if name not in self.tools:
            raise ToolError(f"there is no tool {name!r}")
        budget = self._limits.budget.get(name)
        if budget is not None and self._used[name] >= budget:
            raise ToolError(f"the budget of {count(budget, 'call')} to {name} is spent")
        self._used[name] += 1
        try:
            return self.tools[name](*args, **kwargs)
        except TypeError:
            try:
                inspect.signature(self.tools[name]).bind(*args, **kwargs)
            except TypeError as mismatch:
                raise ToolError(f"{name}: {mismatch}") from None
            raise  # the call was right, so this is the tool's own bug


class Worker:
    def __init__(self, launcher: Launcher, started: AbstractContextManager[tuple[Streams, Path]]) -> None:
        self._launcher = launcher
        self.reusable = False  # whether it can run another case
        with ExitStack() as stack:
            streams, self._scratch = stack.enter_context(started)
            self._connection = Connection(streams, self._scratch, launcher.limits)
            self.close = stack.pop_all().close

    def load(self) -> GuestResult:
        """Wait until the code is imported. Raise `Abstention` if the interpreter does not start."""
        try:
            self._expect("started", SECONDS_TO_START)
        except CaseFailed as failed:
            detail = printable(clip(self._connection.take_output().strip(), 500)) or self._describe(failed)
            program = "Node" if isinstance(self._launcher.code, Script) else "Python"
            raise Abstention("guest-failed", f"{program} did not start in the sandbox: {detail}") from None
        least = MIN_SECONDS_TO_LOAD_PROJECT if self._launcher.project else MIN_SECONDS_TO_LOAD
        began, fault, error = time.monotonic(), None, ""
        try:
            self._expect("loaded", max(self._launcher.limits.seconds, least))
        except CaseFailed as failed:
            fault, error = Fault.LOAD, self._describe(failed)
        return GuestResult(None, fault, error, self._output(), seconds=time.monotonic() - began)

    def run(self, case: Mapping[str, Any], tools: Tools) -> GuestResult:
        self.reusable = False
        try:
            self._connection.send([self._launcher.arguments(case), list(tools)])
            self._expect("begun", SECONDS_TO_FORK)
        except CaseFailed as failed:
            raise WorkerBroken(self._describe(failed)) from None
        broker, began = Broker(tools, self._launcher.limits), time.monotonic()
        value, fault, error, raised = None, None, "", None
        try:
            value = self._serve(broker, began + self._launcher.limits.seconds)
        except CaseFailed as failed:
            fault, error, raised = failed.fault, self._describe(failed), failed.raised
        seconds = time.monotonic() - began - broker.waited
        return GuestResult(value, fault, error, self._output(), broker.calls, seconds, broker.waited, raised)

    def run_batch(self, cases: Sequence[Mapping[str, Any]]) -> list[GuestResult]:
        """Return the results of the first few cases, or of none if one breaks a limit or calls a tool."""
        self.reusable, began = False, time.monotonic()
        with suppress(CaseFailed):
            self._connection.send([[*map(self._launcher.arguments, cases)], []])
            match self._connection.receive(began + min(self._launcher.limits.seconds, SECONDS_FOR_BATCH)):
                case ["batch", list(endings), bool(reusable)] if len(endings) <= len(cases):
                    seconds = (time.monotonic() - began) / max(len(endings), 1)
                    results = [self._result(ending, seconds) for ending in endings]
                    self.reusable = reusable
                    self._connection.take_output()
                    return results
        return []

    def _result(self, message: Any, seconds: float) -> GuestResult:
        match message:
            case ["value", value, _]:
                return GuestResult(value, seconds=seconds)
        failed = self._failure(message)
        return GuestResult(None, failed.fault, self._describe(failed), seconds=seconds, raised=failed.raised)

    def _serve(self, broker: Broker, deadline: float) -> object:
        while True:
            match self._connection.receive(deadline + broker.waited):
                case ["call", str(name), list(args), dict(kwargs)]:
                    call = broker.answer(name, args, kwargs)
                    self._connection.send([call.value, call.error])
                case ["value", value, bool(reusable)]:
                    self.reusable = reusable
                    return value
                case other:
                    raise self._failure(other)

    def _expect(self, word: str, seconds: float) -> None:
        if (message := self._connection.receive(time.monotonic() + seconds)) != [word]:
            raise self._failure(message)

    def _failure(self, message: list[Any]) -> CaseFailed:
        match message:
            case ["fault", str(fault), str(error), bool(reusable)] if fault in _FAULTS:
                self.reusable = reusable
                return CaseFailed(Fault(fault), error)
            case ["raised", list(classes), str(text), str(traceback), bool(reusable)]:
                self.reusable = reusable
                return CaseFailed(Fault.EXCEPTION, traceback, Raised([*map(str, classes)], text))
        return CaseFailed(Fault.GARBAGE)

    def _output(self) -> str:
        return self._sanitize(self._connection.take_output())

    def _sanitize(self, text: str) -> str:
        """Remove temporary paths, which would make equal failures differ in traces and prompts."""
        if "/" not in text:
            return text
        root, text = self._launcher.root, text.replace(str(self._scratch), "$TMPDIR")
        for folder in (root.as_uri(), root, self._launcher.folder):
            text = text.replace(f"{folder}/", "")
        return text

    def _describe(self, failed: CaseFailed) -> str:
        limits, processes = self._launcher.limits, self._launcher.processes
        defaults = {
            Fault.TIMEOUT: f"It ran for more than {limits.seconds:g} s, not counting its tools' time.",
            Fault.MEMORY: f"It used more than {limits.memory_bytes / MIB:g} MiB of memory.",
            Fault.DISK: f"It wrote more than {limits.disk_bytes / MIB:g} MiB to disk.",
            Fault.OUTPUT: f"It flooded its output: more than {limits.output_bytes / MIB:g} MiB.",
            Fault.PROCESSES: f"It forked or started more processes than the {processes} that it may.",
            Fault.CALLS: f"It made more than {limits.calls} tool calls.",
            Fault.EXIT: "It ended before it answered.",
            Fault.GARBAGE: "It wrote garbage on its pipe to the host.",
        }
        error = excerpt(self._sanitize(failed.error), MAX_ERROR_LENGTH)
        return error or defaults.get(failed.fault, "It failed.")
