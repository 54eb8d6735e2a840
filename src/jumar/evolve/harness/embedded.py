"""Runs a committed harness from the user's own program, in a sandbox."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jumar.errors import JumarError
from jumar.evolve.domains import Source, open_domain
from jumar.evolve.harness.runners import require_confinement
from jumar.evolve.harness.source import read_harness
from jumar.evolve.harness.traces import trace_of
from jumar.evolve.plan import HarnessLimits
from jumar.guest import Guest, Tools, open_guest
from jumar.guest.llm import llm_tool
from jumar.models import Completion, Query
from jumar.sandbox import Sandbox, choose_sandbox
from jumar.usage import Usage

Llm = Callable[[str, str, float], str]


class HarnessFailed(JumarError):
    """The harness lost the task: it raised, or went over a limit."""


@dataclass(frozen=True)
class OpenHarness:
    """A harness that takes tasks, from many threads at once."""

    _guest: Guest
    _llm: Llm
    _sandbox: Sandbox
    _domain: str | None
    _options: Mapping[str, str]
    _tools: Tools

    def solve(self, **task: object) -> Any:
        """Return the answer. `task` is a record of the domain's task file, or else the task's attributes."""
        with ExitStack() as stack:
            fields, tools = (task, {}) if self._domain is None else self._load(self._domain, task, stack)
            result = self._guest.run(fields, {**tools, **self._tools, "llm": llm_tool(self._ask)})
        if (trace := trace_of("", result)).fault:
            raise HarnessFailed("harness-failed", trace.error)
        return result.value

    def _ask(self, query: Query) -> Completion:
        return Completion(self._llm(query.prompt, query.system, query.temperature), Usage())

    def _load(self, name: str, record: object, stack: ExitStack) -> tuple[Mapping[str, object], Tools]:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jumar-task-")), "task.jsonl")
        file.write_text(json.dumps(record))
        domain = open_domain(name, Source(file, self._sandbox, None, self._options))
        stack.callback(domain.close)
        [task] = domain.tasks
        return task.fields, stack.enter_context(domain.tools(task))


@contextmanager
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
) -> Iterator[OpenHarness]:
    """Open the harness in a file, ready for tasks.

    `llm(prompt, system, temperature)` is your call to the model. `domain` and `options` give the harness the
    tools that it evolved with; `tools` adds to them or replaces them. `calls` and `seconds` bound each task.
    """
    sandbox, limits = choose_sandbox(), HarnessLimits(calls=calls, seconds=seconds).limits
    require_confinement(sandbox, unconfined)
    with open_guest(sandbox, read_harness(Path(path)), limits) as guest:
        yield OpenHarness(guest, llm, sandbox, domain, options or {}, tools or {})
