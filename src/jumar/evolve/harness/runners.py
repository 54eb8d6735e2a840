"""Runs a harness in a sandbox here, or in one on a Dask worker, with those of its tools that can move."""

import base64
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from jumar.cluster import Ask, Cluster
from jumar.errors import Abstention, JumarError
from jumar.evolve.domains.portable import PortableTool
from jumar.evolve.harness.files import Surroundings
from jumar.evolve.harness.toolboxes import kept_toolbox
from jumar.evolve.plan import HarnessLimits, ScoringJob
from jumar.guest import Fault, GuestResult, Harness, ToolCall, ToolError, Tools, open_guest
from jumar.guest.connection import CaseFailed
from jumar.guest.reuse import ReusedSandboxes
from jumar.guest.worker import Broker
from jumar.sandbox import Sandbox, choose_sandbox
from jumar.store import Journal
from jumar.text import excerpt, redact
from jumar.workspace.notices import Notice

OpenTools = Callable[[], AbstractContextManager[Tools]]
Solve = Callable[[Mapping[str, Any], OpenTools], GuestResult]  # takes a task's fields; thread-safe

CHUNK_BYTES = 4 << 20  # of a file, in one message


def require_confinement(sandbox: Sandbox, unconfined: bool) -> None:
    if not sandbox.confines and not unconfined:
        raise Abstention(
            "no-confinement",
            f"The {sandbox.name} sandbox cannot hide gold or the network from model-written code. Use "
            "Linux with bubblewrap or Landlock (see `jumar doctor`), or accept the risk with --unconfined.",
        )


@contextmanager
def local_runner(sandboxes: ReusedSandboxes, harness: Harness) -> Iterator[Solve]:
    def solve(fields: Mapping[str, Any], open_tools: OpenTools) -> GuestResult:
        with open_tools() as tools:
            return guest.run(fields, tools)

    with sandboxes.open(harness) as guest:
        yield solve


@contextmanager
def cluster_runner(
    cluster: Cluster, journal: Journal, job: ScoringJob, hidden: Sequence[Path], harness: Harness
) -> Iterator[Solve]:
    settings = job.model_dump(include={"budget", "unconfined"})
    settings |= {"run": journal.run, "source": harness.source, "hidden": list(map(str, hidden))}
    settings["surroundings"] = Surroundings.of(harness).model_dump(mode="json")

    def solve(fields: Mapping[str, Any], open_tools: OpenTools) -> GuestResult:
        calls: list[ToolCall] = []

        @contextmanager
        def host() -> Iterator[Ask]:
            nonlocal calls
            with open_tools() as tools:
                broker = Broker(tools, job.budget.limits)  # a worker is not trusted to keep to the budget
                calls = broker.calls
                yield partial(_answer, broker, journal)

        try:
            sent = cluster.call(solve_on_worker, {**settings, "fields": dict(fields)}, host)
        except CaseFailed as lost:
            return GuestResult(fault=lost.fault, error="It made too many tool calls.", calls=calls)
        here = iter(calls)  # they take the places that the worker left empty
        in_order = [ToolCall(**call) if call else next(here, None) for call in sent["calls"]]
        made = [*filter(None, in_order), *here]
        return GuestResult(**sent | {"fault": sent["fault"] and Fault(sent["fault"]), "calls": made})

    yield solve


def _answer(broker: Broker, journal: Journal, question: Any) -> Any:
    recipes = {name: tool.recipe for name, tool in broker.tools.items() if isinstance(tool, PortableTool)}
    recipe = next(iter(recipes.values()), None)
    match question:
        case ["tools"] if recipe:
            toolbox = f"{recipe.toolbox.__module__}:{recipe.toolbox.__name__}"
            moving = {
                "names": [*recipes],
                "toolbox": toolbox,
                "settings": recipe.settings,
                "task": recipe.task,
            }
            return [list(broker.tools), moving]
        case ["tools"]:
            return [list(broker.tools), None]
        case ["file", str(name), int(offset)] if recipe and name in recipe.files:
            with recipe.files[name].open("rb") as file:
                file.seek(offset)
                return base64.b64encode(file.read(CHUNK_BYTES)).decode()
        case ["cannot-open", str(why)]:
            why = excerpt(redact(why), 300)
            journal.record_once(Notice(message=f"A worker's tools ran on this machine instead. {why}"))
            return None
        case ["call", str(name), list(args), dict(kwargs)]:
            call = broker.answer(name, args, kwargs)
            return [call.value, call.error]
    raise Abstention("cluster-failed", "A worker sent an unknown message. Give it this version of Jumar.")


def solve_on_worker(order: Any, ask: Ask) -> Any:
    sandbox, hidden = choose_sandbox(), [*map(Path, order["hidden"])]
    require_confinement(sandbox, order["unconfined"])

    def relay(name: str, /, *args: object, **kwargs: object) -> Any:
        value, error = ask(["call", name, args, kwargs])
        if error is not None:
            raise ToolError(error)
        return value

    limits = replace(HarnessLimits(**order["budget"]).limits, budget={})  # the host enforces the budget
    harness = Surroundings(**order["surroundings"]).around(order["source"])
    names, moving = ask(["tools"])
    with ExitStack() as stack:
        own: Tools = {}
        try:
            if moving:
                toolbox = stack.enter_context(kept_toolbox(order | moving, sandbox, hidden))
                opened = stack.enter_context(toolbox.tools(moving["task"], partial(_fetch, ask)))
                own = {name: opened[name] for name in moving["names"]}
        except JumarError as error:
            ask(["cannot-open", str(error)])
        guest = stack.enter_context(open_guest(sandbox, harness, limits, hidden=hidden))
        result = guest.run(order["fields"], {name: own.get(name, partial(relay, name)) for name in names})
    relayed = {*names} - own.keys()
    calls = [None if call.tool in relayed else vars(call) for call in result.calls]
    return vars(result) | {"calls": calls, "raised": None}


def _fetch(ask: Ask, name: str, path: Path) -> None:
    draft = path.with_name(f"{path.name}.draft")
    with draft.open("wb") as file:
        while chunk := ask(["file", name, file.tell()]):
            file.write(base64.b64decode(chunk))
    draft.rename(path)
