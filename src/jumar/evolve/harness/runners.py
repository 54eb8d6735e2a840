"""Runs a harness in a sandbox here, or in one on a Dask worker. Its tools always run here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from jumar.cluster import Ask, Cluster
from jumar.errors import Abstention
from jumar.evolve.harness.files import Surroundings
from jumar.evolve.plan import HarnessLimits, ScoringJob
from jumar.guest import Fault, GuestResult, Harness, ToolCall, ToolError, Tools, open_guest
from jumar.guest.connection import CaseFailed
from jumar.guest.worker import Broker
from jumar.sandbox import Sandbox, choose_sandbox

OpenTools = Callable[[], AbstractContextManager[Tools]]
Solve = Callable[[Mapping[str, Any], OpenTools], GuestResult]  # takes a task's fields; thread-safe


def require_confinement(sandbox: Sandbox, unconfined: bool) -> None:
    if not sandbox.confines and not unconfined:
        raise Abstention(
            "no-confinement",
            f"The {sandbox.name} sandbox cannot hide gold or the network from model-written code. Use "
            "Linux with bubblewrap or Landlock (see `jumar doctor`), or accept the risk with --unconfined.",
        )


@contextmanager
def local_runner(
    sandbox: Sandbox, job: ScoringJob, hidden: Sequence[Path], harness: Harness
) -> Iterator[Solve]:
    def solve(fields: Mapping[str, Any], open_tools: OpenTools) -> GuestResult:
        with open_tools() as tools:
            return guest.run(fields, tools)

    with open_guest(sandbox, harness, job.budget.limits, hidden=hidden) as guest:
        yield solve


@contextmanager
def cluster_runner(
    cluster: Cluster, job: ScoringJob, hidden: Sequence[Path], harness: Harness
) -> Iterator[Solve]:
    settings = job.model_dump(include={"budget", "unconfined"})
    settings |= {"source": harness.source, "hidden": list(map(str, hidden))}
    settings["surroundings"] = Surroundings.of(harness).model_dump(mode="json")

    def solve(fields: Mapping[str, Any], open_tools: OpenTools) -> GuestResult:
        calls: list[ToolCall] = []

        @contextmanager
        def host() -> Iterator[Ask]:
            nonlocal calls
            with open_tools() as tools:
                broker = Broker(tools, job.budget.limits)  # a worker is not trusted to keep to the budget
                calls = broker.calls
                yield partial(_answer, broker)

        try:
            sent = cluster.call(solve_on_worker, {**settings, "fields": dict(fields)}, host)
        except CaseFailed as lost:
            return GuestResult(fault=lost.fault, error="It made too many tool calls.", calls=calls)
        return GuestResult(**sent | {"fault": sent["fault"] and Fault(sent["fault"]), "calls": calls})

    yield solve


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

    limits = replace(HarnessLimits(**order["budget"]).limits, budget={})  # the host enforces the budget
    harness = Surroundings(**order["surroundings"]).around(order["source"])
    with open_guest(sandbox, harness, limits, hidden=[*map(Path, order["hidden"])]) as guest:
        result = guest.run(order["fields"], {name: partial(relay, name) for name in ask("tools")})
    return vars(result) | {"calls": []}
