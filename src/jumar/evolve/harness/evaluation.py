"""Runs harnesses on tasks, for the search, for its measurement and for `evolve score`."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal, TypeVar

from jumar.errors import Abstention
from jumar.evolve.answers import answer_text
from jumar.evolve.domains import Domain, Exporting, Observation, Task
from jumar.evolve.harness.runners import Solve
from jumar.evolve.harness.traces import Trace, read_traces, trace_of, write_traces
from jumar.evolve.stage import Stage
from jumar.folders import write_atomically
from jumar.guest import Harness, ToolError, Tools
from jumar.guest.llm import explain_refusal, llm_tool
from jumar.jobs import run_all
from jumar.models import Completion, Model, Query
from jumar.runs.budget import Budget
from jumar.store import Journal
from jumar.text import concealer, count

T = TypeVar("T")
R = TypeVar("R")
CheckLevel = Literal["proxies", "round-trip"]  # the second includes the first

VOTING_TEMPERATURE = 0.8
BAR_WIDTH = 20
SECONDS_BETWEEN_SHOWS, LAST_SHOWN = 0.1, 3  # the last jobs are always shown, as one of them may hang


@dataclass
class Evaluator:
    domain: Domain
    solver: Model
    open_runner: Callable[[Harness], AbstractContextManager[Solve]]
    journal: Journal
    budget: Budget
    workers: int
    stage: str = ""  # where the run is, for the progress bar

    def evaluate(
        self,
        folder: str,
        sources: Mapping[str, Harness],
        tasks: Sequence[Task],
        checks: CheckLevel | None = None,
        *,
        voting: bool = False,
        extra: Mapping[str, Mapping[str, object]] | None = None,
    ) -> dict[str, list[Trace]]:
        """Return each named harness's traces, and keep them below `folder`. Recorded ones are not run again.

        With `voting`, each name gets its own sample from the solver. `extra` has more fields, by task id.
        """
        found = {name: read_traces(self.journal, folder, name) for name in sources}
        names = [name for name in sources if not found[name]]
        by_id, hide = {task.id: task for task in tasks}, concealer()

        @lru_cache(maxsize=1024, typed=True)
        def observe(task: str, answer: str) -> Observation:
            return self.domain.observe(by_id[task], answer, self.solver if checks == "round-trip" else None)

        def solve(pair: tuple[Task, str]) -> Trace:
            task, name = pair
            tools = partial(self._tools, task, name if voting else "")
            result = runners[sources[name]]({**task.fields, **(extra[task.id] if extra else {})}, tools)
            trace = trace_of(task.id, result, hide)
            if checks and trace.answer is not None:
                return trace.with_observation(observe(task.id, answer_text(result.value)))
            return trace

        with ExitStack() as stack:
            distinct = {sources[name] for name in names}
            runners = {source: stack.enter_context(self.open_runner(source)) for source in distinct}
            # Task by task, so that the threads spread over the harnesses and each needs few sandboxes.
            traces = self.each(solve, list(itertools.product(tasks, names)))
        for number, name in enumerate(names):
            found[name] = traces[number :: len(names)]
            write_traces(self.journal, folder, name, found[name])
        return found

    def resample(self, folder: str, source: Harness, tasks: Sequence[Task], times: int) -> list[list[Trace]]:
        """Return the traces of more runs of a harness, each with its own samples from the solver."""
        copies = {f"draw-{draw + 1}": source for draw in range(times)}
        return list(self.evaluate(folder, copies, tasks, "proxies", voting=True).values())

    def export(self, folder: str, traces: Sequence[Trace]) -> Path | None:
        """Write the answers for the benchmark's own evaluator, if the domain has one, and return the file."""
        if not isinstance(self.domain, Exporting):
            return None
        path = self.journal.folder / folder / "predictions.jsonl"
        answers = {trace.task: trace.exact_answer or "" for trace in traces}
        write_atomically(path, self.domain.predictions(answers, self.solver.name))
        return path

    def each(self, job: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Return `job` of each item. They run at once, under the run's deadline and with a progress bar."""
        left, lock, shown_at = len(items), threading.Lock(), time.monotonic()

        def counted(item: T) -> R:
            nonlocal left, shown_at
            result = job(item)
            with lock:
                left -= 1
                # To show each of many quick jobs would take a tenth of their time.
                if left < LAST_SHOWN or time.monotonic() - shown_at > SECONDS_BETWEEN_SHOWS:
                    shown_at = time.monotonic()
                    self._show(len(items) - left, len(items))
            return result

        if items:
            self._show(0, len(items))
        return run_all(counted, items, self.workers, self.budget.deadline)

    @contextmanager
    def _tools(self, task: Task, sample: str) -> Iterator[Tools]:
        def complete(query: Query) -> Completion:
            if sample:
                temperature = max(query.temperature, VOTING_TEMPERATURE)
                query = replace(query, temperature=temperature, sample=f"{query.sample}/{sample}")
            try:
                return self.solver.complete(query)
            except Abstention as fault:
                raise ToolError(explain_refusal(self.solver, fault)) from None

        with self.domain.tools(task) as tools:
            yield {**tools, "llm": llm_tool(complete)}

    def _show(self, done: int, total: int) -> None:
        Stage(self.stage, done, total).write(self.journal.folder)
        bar = ("━" * (BAR_WIDTH * done // total)).ljust(BAR_WIDTH, "·")
        self.journal.note(f"{self.stage} {bar} {done}/{total}, {count(self.budget.usage.calls, 'call')} paid")
