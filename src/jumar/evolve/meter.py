"""Counts what a run pays for, and holds it to its caps, across kills and resumes."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from jumar.agents.protocol import Agent, Reply, Request
from jumar.errors import Abstention
from jumar.evolve.plan import Caps
from jumar.models import Completion, Model, Query, Wrapper
from jumar.usage import Usage
from jumar.workspace.execution import ExecutionEnvironment

Payee = Literal["solver", "agent"]
Paid = TypeVar("Paid", Completion, Reply)

METER_FILE = "meter-v1.txt"


class Meter:
    """A call is written down before it is made, so no kill can leave one uncounted."""

    def __init__(self, folder: Path, caps: Caps) -> None:
        self._caps = caps
        self._file = folder / METER_FILE
        self._lock = threading.Lock()
        self._closed = False
        self.spent: dict[str, Usage] = {"solver": Usage(), "agent": Usage()}
        earlier = 0.0
        for line in self._file.read_text().split("\n") if self._file.exists() else []:
            if line.endswith(";"):  # the line was written whole
                payee, calls, read, written, dollars, seconds, _ = line.split()
                price = None if dollars == "None" else float(dollars)
                self.spent[payee] += Usage(int(calls), int(read), int(written), price)
                earlier = float(seconds)
        self._began = time.monotonic() - earlier

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def usage(self) -> Usage:
        return self.spent["solver"] + self.spent["agent"]

    @property
    def deadline(self) -> float | None:
        return self._caps.seconds and self._began + self._caps.seconds

    @property
    def overdue(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline

    def pay(self, payee: Payee, call: Callable[[], Paid]) -> Paid:
        with self._lock:
            self._require_room()
            self._add(payee, Usage(calls=1))
        usage = Usage()  # a call that fails is not charged
        try:
            paid = call()
            usage = paid.usage
            return paid
        finally:
            with self._lock:
                self._add(payee, usage + Usage(calls=-1))

    def close(self) -> None:
        """A thread that outlives the run can begin no call."""
        with self._lock:
            self._add("solver", Usage())
            self._closed = True

    def out_of_time(self) -> Abstention:
        return _reached(f"{self._caps.seconds:g} seconds", "--max-seconds")

    def _require_room(self) -> None:
        caps, total = self._caps, self.usage
        if self._closed:
            raise KeyboardInterrupt
        if caps.calls and total.calls >= caps.calls:
            raise _reached(f"{caps.calls:,} calls", "--max-calls")
        if caps.tokens and total.tokens >= caps.tokens:
            raise _reached(f"{caps.tokens:,} tokens", "--max-tokens")

    def _add(self, payee: Payee, usage: Usage) -> None:
        self.spent[payee] += usage
        counts = f"{usage.calls} {usage.input_tokens} {usage.output_tokens} {usage.dollars}"
        with self._file.open("a") as file:
            file.write(f"\n{payee} {counts} {self.seconds:.3f} ;")


def _reached(cap: str, flag: str) -> Abstention:
    return Abstention(
        "cap-reached", f"The run has spent its {cap}. Go on with `jumar evolve resume {flag} N`."
    )


@dataclass(frozen=True)
class MeteredModel(Wrapper):
    model: Model
    meter: Meter

    def complete(self, query: Query) -> Completion:
        return self.meter.pay("solver", lambda: self.model.complete(query))


@dataclass(frozen=True)
class MeteredAgent:
    agent: Agent
    meter: Meter

    @property
    def name(self) -> str:
        return self.agent.name

    def call(self, request: Request, environment: ExecutionEnvironment) -> Reply:
        return self.meter.pay("agent", lambda: self.agent.call(request, environment))
