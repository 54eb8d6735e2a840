"""Where a harness runs: in a sandbox here, or in one on a Dask worker. Its tools always run here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from jumar.cluster import Ask, Cluster
from jumar.errors import Abstention
from jumar.evolve.plan import HarnessLimits
from jumar.guest import Fault, GuestResult, Harness, ToolCall, ToolError, Tools, open_guest
from jumar.guest.connection import CaseFailed
from jumar.guest.worker import Broker
from jumar.sandbox import Sandbox, choose_sandbox

NewTools = Callable[[], AbstractContextManager[Tools]]
Solve = Callable[[Mapping[str, Any], NewTools], GuestResult]


class HarnessRunner(Protocol):
    def open(self, source: str) -> AbstractContextManager[Solve]:
        """The harness, ready for tasks from many threads."""


def require_confinement(sandbox: Sandbox, unconfined: bool) -> None:
    if not sandbox.confines and not unconfined:
        raise Abstention(
            "no-confinement",
            f"The {sandbox.name} sandbox cannot hide gold or the network from model-written code. Use "
            "Linux with bubblewrap or Landlock (see `jumar doctor`), or accept the risk with --unconfined.",
        )


@dataclass(frozen=True)
class LocalRunner:
    sandbox: Sandbox
    budget: HarnessLimits
    hidden: Sequence[Path]

    @contextmanager
    def open(self, source: str) -> Iterator[Solve]:
        with open_guest(self.sandbox, Harness(source), self.budget.limits, hidden=self.hidden) as guest:

            def solve(fields: Mapping[str, Any], new_tools: NewTools) -> GuestResult:
                with new_tools() as tools:
                    return guest.run(fields, tools)

            yield solve


@dataclass(frozen=True)
class ClusterRunner:
    cluster: Cluster
    budget: HarnessLimits
    hidden: Sequence[Path]  # for a worker on this machine
    unconfined: bool

    @contextmanager
    def open(self, source: str) -> Iterator[Solve]:
        yield partial(self._solve, source)

    def _solve(self, source: str, fields: Mapping[str, Any], new_tools: NewTools) -> GuestResult:
        order = {
            "source": source,
            "fields": dict(fields),
            "budget": self.budget.model_dump(),
            "hidden": [str(path) for path in self.hidden],
            "unconfined": self.unconfined,
        }
        calls: list[ToolCall] = []

        @contextmanager
        def host() -> Iterator[Ask]:
            nonlocal calls
            with new_tools() as tools:
                broker = Broker(tools, self.budget.limits)  # the budget does not rest on a worker's honesty
                calls = broker.calls
                yield partial(_answer, broker)

        try:
            sent = self.cluster.call(solve_on_worker, order, host)
        except CaseFailed as lost:
            return GuestResult(fault=lost.fault, error="It made too many tool calls.", calls=calls)
        return GuestResult(**sent | {"fault": sent["fault"] and Fault(sent["fault"]), "calls": calls})


def _answer(broker: Broker, question: Any) -> Any:
    if question == "tools":
        return list(broker.tools)
    call = broker.answer(*question)
    return [call.value, call.error]


def solve_on_worker(order: Any, ask: Ask) -> Any:
    sandbox = choose_sandbox()
    require_confinement(sandbox, order["unconfined"])

    def relay(name: str, /, *args: object, **kwargs: object) -> Any:
        value, error = ask([name, args, kwargs])
        if error is not None:
            raise ToolError(error)
        return value

    limits = replace(
        HarnessLimits(**order["budget"]).limits, budget={}
    )  # the host refuses, and records that it did
    hidden = [Path(path) for path in order["hidden"]]
    with open_guest(sandbox, Harness(order["source"]), limits, hidden=hidden) as guest:
        result = guest.run(order["fields"], {name: partial(relay, name) for name in ask("tools")})
    return vars(result) | {"calls": []}
