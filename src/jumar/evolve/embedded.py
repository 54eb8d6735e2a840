"""A committed harness in the user's own program. It runs in a sandbox there too."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from jumar.errors import JumarError, UsageError
from jumar.evolve.audit import Unfit, source_of
from jumar.evolve.domains import Source, open_domain
from jumar.evolve.plan import HarnessLimits
from jumar.evolve.runners import require_confinement
from jumar.evolve.traces import trace_of
from jumar.guest import Guest, Harness, Tools, open_guest
from jumar.guest.llm import llm_tool
from jumar.models import Completion, Query
from jumar.sandbox import Sandbox, choose_sandbox
from jumar.usage import Usage

Llm = Callable[[str, str, float], str]


class HarnessFailed(JumarError):
    """The harness lost the task: it raised, or went over a limit."""


@dataclass(frozen=True)
class OpenHarness:
    """Safe to call from many threads."""

    _guest: Guest
    _llm: Llm
    _sandbox: Sandbox
    _domain: str | None
    _options: Mapping[str, str]
    _tools: Tools

    def solve(self, **task: object) -> str:
        """With a domain, `task` is a record as in its task file. Without, it is the attributes of `task`."""
        with self._posed(task) as (fields, tools):
            trace = trace_of(
                "", self._guest.run(fields, {**tools, **self._tools, "llm": llm_tool(self._ask)})
            )
        if trace.answer is None:
            raise HarnessFailed("harness-failed", trace.error)
        return trace.answer

    def _ask(self, query: Query) -> Completion:
        return Completion(self._llm(query.prompt, query.system, query.temperature), Usage())

    @contextmanager
    def _posed(self, task: Mapping[str, object]) -> Iterator[tuple[Mapping[str, object], Tools]]:
        if self._domain is None:
            yield task, {}
            return
        with tempfile.TemporaryDirectory(prefix="jumar-task-") as folder:
            file = Path(folder, "task.jsonl")
            file.write_text(json.dumps(task))
            with closing(
                open_domain(self._domain, Source(file, self._sandbox, None, self._options))
            ) as domain:
                [posed] = domain.tasks
                with domain.tools(posed) as tools:
                    yield posed.fields, tools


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
    """The harness in a file, ready for tasks.

    `llm(prompt, system, temperature)` is your call to the model. `domain` and `options` give the harness the
    tools that it evolved with; `tools` adds to them or replaces them. `calls` and `seconds` bound each task.
    """
    sandbox = choose_sandbox()
    require_confinement(sandbox, unconfined)
    try:
        source = source_of(Path(path).read_bytes())
    except Unfit as problem:
        raise UsageError("bad-harness", f"{path} is no harness: {problem}.") from None
    with open_guest(sandbox, Harness(source), HarnessLimits(calls=calls, seconds=seconds).limits) as guest:
        yield OpenHarness(guest, llm, sandbox, domain, options or {}, tools or {})
