"""Runs a committed harness from the user's own program, in a sandbox."""

import asyncio
import inspect
import json
import os
import sys
import tempfile
from collections.abc import Awaitable, Callable, Generator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial, wraps
from pathlib import Path
from typing import Any, Self

from jumar.errors import JumarError, UsageError
from jumar.evolve.domains import Source, open_domain
from jumar.evolve.harness.runners import require_confinement
from jumar.evolve.harness.source import read_harness
from jumar.evolve.harness.traces import Trace, trace_of
from jumar.evolve.plan import HarnessLimits
from jumar.guest import Guest, Tool, Tools, open_guest
from jumar.guest.llm import llm_tool
from jumar.models import Completion, Query
from jumar.sandbox import Sandbox, choose_sandbox
from jumar.usage import Usage

Llm = Callable[..., str | Awaitable[str]]
Wait = Callable[[Awaitable[Any]], Any]  # returns the result of one of the user's async functions

MOST_AT_ONCE = 32  # awaited tasks; each has a sandbox, and any more wait their turn


class HarnessFailed(JumarError):
    """The harness lost the task: it raised, or went over a limit."""

    trace: Trace


@dataclass(frozen=True)
class OpenHarness:
    """A harness that takes tasks, from many threads at once."""

    _guest: Guest
    _llm: Llm
    _sandbox: Sandbox
    _domain: str | None
    _options: Mapping[str, str]
    _tools: Tools

    def solve(self, /, **task: object) -> Any:
        """Return the answer. `task` is a record of the domain's task file, or else the task's attributes."""
        return _answer(self.trace(**task))

    def trace(self, /, **task: object) -> Trace:
        """Solve a task, and return all that the harness did, even if it lost the task."""
        return self._run(task, _cannot_wait)

    def _run(self, task: Mapping[str, object], wait: Wait) -> Trace:
        own = {name: _waiting(tool, wait) for name, tool in self._tools.items()}
        own["llm"] = llm_tool(partial(_ask, _waiting(self._llm, wait)))
        with ExitStack() as stack:
            fields, tools = (task, {}) if self._domain is None else self._load(self._domain, task, stack)
            return trace_of(str(task.get("id", "")), self._guest.run(fields, {**tools, **own}))

    def _load(self, name: str, record: object, stack: ExitStack) -> tuple[Mapping[str, object], Tools]:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jumar-task-")), "task.jsonl")
        file.write_text(json.dumps(record))
        domain = open_domain(name, Source(file, self._sandbox, None, self._options))
        stack.callback(domain.close)
        [task] = domain.tasks
        return task.fields, stack.enter_context(domain.tools(task))


class AsyncHarness:
    """An `OpenHarness` whose methods are awaited. The user's async functions run on the caller's loop."""

    def __init__(self, opening: AbstractContextManager[OpenHarness]) -> None:
        self._opening, self._stack = opening, ExitStack()
        # Not the loop's own threads: the user's functions may need those while these wait for them.
        self._threads = ThreadPoolExecutor(MOST_AT_ONCE, "jumar-harness")

    async def _open(self) -> Self:
        self._harness = await asyncio.to_thread(self._stack.enter_context, self._opening)
        return self

    async def aclose(self) -> None:
        """Wait for the tasks that are under way, and end the sandboxes."""
        await asyncio.to_thread(self._threads.shutdown)
        await asyncio.to_thread(self._stack.close)

    async def solve(self, /, **task: object) -> Any:
        return _answer(await self.trace(**task))

    async def trace(self, /, **task: object) -> Trace:
        loop, calls, is_over = asyncio.get_running_loop(), list[asyncio.Future[Any]](), False

        async def call(awaitable: Awaitable[Any]) -> Any:
            calls.append(running := asyncio.ensure_future(awaitable))  # on the loop, so no cancel misses it
            if is_over:
                running.cancel()
            return await running

        def wait(awaitable: Awaitable[Any]) -> Any:
            return asyncio.run_coroutine_threadsafe(call(awaitable), loop).result()

        @wraps(self._harness._llm)
        def llm(*args: object, **kwargs: object) -> Any:
            if is_over:
                raise CancelledError
            return self._harness._llm(*args, **kwargs)

        harness = replace(self._harness, _llm=llm)
        try:
            return await loop.run_in_executor(self._threads, copy_context().run, harness._run, task, wait)
        finally:  # a cancelled task pays for no further call
            is_over = True
            for pending in calls:
                pending.cancel()


class Opening:
    """A harness that `with` opens, or `async with`, or `await`."""

    def __init__(self, opening: AbstractContextManager[OpenHarness]) -> None:
        self._opening, self._awaited = opening, AsyncHarness(opening)

    def __enter__(self) -> OpenHarness:
        return self._opening.__enter__()

    def __exit__(self, *exception: Any) -> None:
        self._opening.__exit__(*exception)

    async def __aenter__(self) -> AsyncHarness:
        return await self._awaited._open()

    async def __aexit__(self, *exception: object) -> None:
        await self._awaited.aclose()

    def __await__(self) -> Generator[Any, None, AsyncHarness]:
        return self.__aenter__().__await__()


def open_harness(
    path: str | os.PathLike[str],
    llm: Llm,
    *,
    domain: str | None = None,
    options: Mapping[str, str] | None = None,
    tools: Tools | None = None,
    calls: int = HarnessLimits().calls,
    seconds: float = HarnessLimits().seconds,
    unconfined: bool = False,
    python: str | os.PathLike[str] | None = None,
) -> Opening:
    """Open the harness in a file or a folder, ready for tasks.

    `llm(prompt, system, temperature)` is your call to the model. `domain` and `options` give the harness the
    tools that it evolved with; `tools` adds to them or replaces them. `calls` and `seconds` bound each task.
    `python` has the harness's libraries: for a folder it is by default the one that is running.
    """

    @contextmanager
    def opening() -> Generator[OpenHarness, None, None]:
        sandbox, limits = choose_sandbox(), HarnessLimits(calls=calls, seconds=seconds).limits
        require_confinement(sandbox, unconfined)
        harness = read_harness(Path(path))
        if python or harness.is_folder:
            harness = replace(harness, python=Path(python or sys.executable))
        with open_guest(sandbox, harness, limits) as guest:
            yield OpenHarness(guest, llm, sandbox, domain, options or {}, tools or {})

    return Opening(opening())


def _answer(trace: Trace) -> Any:
    if trace.fault:
        failure = HarnessFailed("harness-failed", trace.error)
        failure.trace = trace
        raise failure
    return trace.value


def _ask(llm: Callable[..., str], query: Query) -> Completion:
    """Call the user's function with each option that it takes. Messages and a schema can go as text."""
    system = [{"role": "system", "content": query.system}] if query.system else []
    used: dict[str, object] = {"max_tokens": query.cut_at, "stop": list(query.stop), "schema": query.schema}
    used["messages"] = [*system, *query.messages] if query.earlier else None
    options = {name: value for name, value in used.items() if value and _takes(llm, name)}
    prompt = query.prompt if "messages" in options else query.transcript
    instructions = query.system
    if query.schema and "schema" not in options:
        instructions = f"{instructions}\n\nReply with JSON alone, in this schema: {json.dumps(query.schema)}"
        instructions = instructions.lstrip()
    return Completion(llm(prompt, instructions, query.temperature, **options), Usage())


def _takes(function: Callable[..., object], name: str) -> bool:
    try:
        inspect.signature(function).bind_partial(**{name: None})
    except (TypeError, ValueError):
        return False
    return True


def _waiting(function: Tool, wait: Wait) -> Tool:
    @wraps(function)
    def call(*args: object, **kwargs: object) -> Any:
        value = function(*args, **kwargs)
        return wait(value) if inspect.isawaitable(value) else value

    return call


def _cannot_wait(awaitable: Awaitable[Any]) -> None:
    if inspect.iscoroutine(awaitable):
        awaitable.close()
    raise UsageError("bad-usage", "`llm` or a tool is async, so open the harness with `async with`.")
