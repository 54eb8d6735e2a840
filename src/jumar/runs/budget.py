"""Counts what a run pays for, across kills and resumes, and holds it to its caps."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from jumar.config import Caps
from jumar.errors import Abstention
from jumar.models.protocol import Completion, Model, Query, Wrapper
from jumar.text import count
from jumar.usage import Usage

if TYPE_CHECKING:
    from jumar.agents.protocol import Agent, Reply, Request
    from jumar.workspace.execution import ExecutionEnvironment

Charged = TypeVar("Charged", Completion, "Reply")

METER_FILE = "meter-v1.txt"
AGENT, MODEL = "agent", "solver"  # who was paid, as the meter file names them


class Cap(NamedTuple):
    flag: str
    amount: str


class Budget:
    """One run's spending, kept in its folder. A call is written down before it is made, so none is missed.

    With `halts`, a call past a cap raises `Abstention`. Without, the loop asks `exhausted` and decides.
    A run within another also charges `outer`, the budget of that one.
    """

    def __init__(self, folder: Path, caps: Caps, *, halts: bool = True, outer: "Budget | None" = None):
        self._file, self._caps, self._halts, self._outer = folder / METER_FILE, caps, halts, outer
        self._lock = threading.Lock()
        self._closed = False
        self.spent: defaultdict[str, Usage] = defaultdict(Usage)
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
        """The time that the run has been going, over all its sessions."""
        return time.monotonic() - self._began

    @property
    def usage(self) -> Usage:
        return self.spent[MODEL] + self.spent[AGENT]

    @property
    def deadline(self) -> float | None:
        """When the cap on time is reached, on the clock of `time.monotonic`."""
        return self._caps.seconds and self._began + self._caps.seconds

    def exhausted(self) -> Cap | None:
        """Return a cap that has been reached, or None."""
        caps, usage = self._caps, self.usage
        if caps.seconds and self.seconds >= caps.seconds:
            return Cap("--max-seconds", f"{caps.seconds:g} s")
        if caps.calls and usage.calls >= caps.calls:
            return Cap("--max-calls", count(caps.calls, "call"))
        if caps.tokens and usage.tokens >= caps.tokens:
            return Cap("--max-tokens", count(caps.tokens, "token"))
        return None

    def require_room(self) -> None:
        """Raise `Abstention` if a cap has been reached."""
        if cap := self.exhausted():
            raise Abstention("cap-reached", f"The run has spent its {cap.amount}. {cap.flag} raises the cap.")

    def pay(self, payee: str, call: Callable[[], Charged], charged: Sequence[Usage] = ()) -> Charged:
        """Make the call and charge its usage, less what `charged` holds by then.

        A call that raises counts only if something was charged for it.
        """
        with self._lock:
            if self._closed:
                raise KeyboardInterrupt
            if self._halts:
                self.require_room()
            self._add(payee, Usage(calls=1))
        rest = None
        try:
            paid = self._outer.pay(payee, call, charged) if self._outer else call()
            rest = paid.usage - sum(charged, Usage())
            return paid
        finally:
            with self._lock:
                self._add(payee, (rest or Usage(calls=int(bool(charged)))) + Usage(calls=-1))

    def charge(self, payee: str, usage: Usage) -> None:
        """Write down what a call that is under way has used, so that it counts however the call ends."""
        with self._lock:
            self._add(payee, usage)
        if self._outer:
            self._outer.charge(payee, usage)

    def carry_over(self, earlier: Callable[[], tuple[Usage, float]]) -> None:
        """Start from the usage and seconds of `earlier`, if the run began before it had a meter file."""
        if not self._file.exists():
            usage, seconds = earlier()
            self._began -= seconds
            self._add(AGENT, usage)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the time inside the block uncounted, as while a person decides."""
        began = time.monotonic()
        try:
            yield
        finally:
            self._began += time.monotonic() - began

    def close(self) -> None:
        """Write down the time, and stop any thread that outlives the run from making another call."""
        with self._lock:
            self._closed = True
            self._add(AGENT, Usage())

    def _add(self, payee: str, usage: Usage) -> None:
        self.spent[payee] += usage
        counts = f"{usage.calls} {usage.input_tokens} {usage.output_tokens} {usage.dollars}"
        with self._file.open("a") as file:
            file.write(f"\n{payee} {counts} {self.seconds:.3f} ;")


@dataclass(frozen=True)
class MeteredModel(Wrapper):
    model: Model
    budget: Budget

    def complete(self, query: Query) -> Completion:
        return self.budget.pay(MODEL, lambda: self.model.complete(query))


@dataclass(frozen=True)
class MeteredAgent:
    agent: "Agent"
    budget: Budget

    @property
    def name(self) -> str:
        return self.agent.name

    def call(self, request: "Request", environment: "ExecutionEnvironment") -> "Reply":
        charged: list[Usage] = []

        def charge(more: Usage) -> None:
            if more.tokens or more.dollars:
                charged.append(replace(more, calls=0))
                self.budget.charge(AGENT, charged[-1])
                request.charge(more)

        metered = replace(request, charge=charge)
        return self.budget.pay(AGENT, lambda: self.agent.call(metered, environment), charged)
