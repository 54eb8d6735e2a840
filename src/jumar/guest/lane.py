"""One running sandbox, which serves one case at a time."""

import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from jumar.errors import Abstention
from jumar.guest.broker import Broker
from jumar.guest.channel import Channel, Lost
from jumar.guest.plan import Plan
from jumar.guest.protocol import MIB, Fault, Result, Tools
from jumar.text import clip, printable

SECONDS_TO_START = 300  # Python and the preloaded libraries, on a busy machine
SECONDS_TO_FORK = 20
LEAST_SECONDS_TO_LOAD = 5
LONGEST_ERROR = 8000
_FAULTS = frozenset(Fault)


class Stale(Exception):
    """The sandbox broke before the case began, so the case is not to blame."""


class Lane:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.reusable = False  # whether its last case left it fit for another
        with ExitStack() as stack:
            folder = tempfile.TemporaryDirectory(prefix="tmp", dir=plan.folder, ignore_cleanup_errors=True)
            self._scratch = Path(stack.enter_context(folder))
            process = stack.enter_context(plan.sandbox.start(plan.launch(self._scratch)))
            self._channel = Channel(process, self._scratch, plan.limits)
            self.close = stack.pop_all().close

    def load(self) -> Result:
        try:
            self._expect("started", SECONDS_TO_START)
        except Lost as lost:
            said = printable(clip(self._channel.take_output().strip(), 500)) or self._describe(lost)
            raise Abstention("guest-failed", f"Python did not start in the sandbox: {said}") from None
        began = time.monotonic()
        try:
            self._expect("loaded", max(self._plan.limits.seconds, LEAST_SECONDS_TO_LOAD))
        except Lost as lost:
            return Result(
                None, Fault.LOAD, self._describe(lost), self._output(), (), time.monotonic() - began
            )
        return Result(output=self._output(), seconds=time.monotonic() - began)

    def run(self, case: Mapping[str, Any], tools: Tools) -> Result:
        self.reusable = False
        try:
            self._channel.send([self._plan.arguments(case), list(tools)])
            self._expect("begun", SECONDS_TO_FORK)
        except Lost as lost:
            raise Stale(self._describe(lost)) from None
        broker, began = Broker(tools, self._plan.limits), time.monotonic()
        value, fault, error = None, None, ""
        try:
            value = self._converse(broker, began + self._plan.limits.seconds)
        except Lost as lost:
            fault, error = lost.fault, self._describe(lost)
        seconds = time.monotonic() - began - broker.waited
        return Result(value, fault, error, self._output(), broker.calls, seconds, broker.waited)

    def _converse(self, broker: Broker, deadline: float) -> object:
        while True:
            match self._channel.receive(deadline + broker.waited):
                case ["call", str(name), list(args), dict(kwargs)]:
                    call = broker.answer(name, args, kwargs)
                    self._channel.send([call.value, call.error])
                case ["value", value, bool(reusable)]:
                    self.reusable = reusable
                    return value
                case other:
                    raise self._lost(other)

    def _expect(self, word: str, seconds: float) -> None:
        if (message := self._channel.receive(time.monotonic() + seconds)) != [word]:
            raise self._lost(message)

    def _lost(self, message: list[Any]) -> Lost:
        match message:
            case ["fault", str(fault), str(error), bool(reusable)] if fault in _FAULTS:
                self.reusable = reusable
                return Lost(Fault(fault), error)
        return Lost(Fault.GARBAGE)

    def _output(self) -> str:
        return self._tidy(self._channel.take_output())

    def _tidy(self, text: str) -> str:
        """Temporary paths would make equal failures differ, in traces and in prompts."""
        folder = self._plan.folder
        if str(folder) not in text:
            return text
        return (
            text.replace(str(self._scratch), "$TMPDIR")
            .replace(f"{folder}/code/", "")
            .replace(f"{folder}/", "")
        )

    def _describe(self, lost: Lost) -> str:
        limits, processes = self._plan.limits, self._plan.processes
        usual = {
            Fault.TIMEOUT: f"It ran for more than {limits.seconds:g} s, not counting its tools' time.",
            Fault.MEMORY: f"It used more than {limits.memory_bytes / MIB:g} MiB of memory.",
            Fault.DISK: f"It wrote more than {limits.disk_bytes / MIB:g} MiB to disk.",
            Fault.OUTPUT: f"It flooded its output: more than {limits.output_bytes / MIB:g} MiB.",
            Fault.PROCESSES: f"It forked or started more processes than the {processes} that it may.",
            Fault.CALLS: f"It made more than {limits.calls} tool calls.",
            Fault.EXIT: "It ended before it answered.",
            Fault.GARBAGE: "It wrote garbage on its pipe to the host.",
        }
        return clip(self._tidy(lost.error), LONGEST_ERROR) or usual.get(lost.fault, "It failed.")
