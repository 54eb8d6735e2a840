"""Harnesses on tasks: every evaluation of the loop, of its measurement and of `evolve score`."""

import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache, partial
from pathlib import Path
from typing import TypeVar

from jumar.errors import Abstention
from jumar.evolve.domains import Domain, Observation, Task
from jumar.evolve.domains.protocol import Exporting
from jumar.evolve.runners import HarnessRunner, Solve
from jumar.evolve.traces import Trace, read_traces, trace_of, write_traces
from jumar.folders import write_atomically
from jumar.guest import ToolError, Tools
from jumar.guest.llm import explain_refusal, llm_tool
from jumar.jobs import run_all
from jumar.models import Completion, Model, Query
from jumar.runs.budget import Budget
from jumar.store.runs import Journal
from jumar.text import count

T = TypeVar("T")
R = TypeVar("R")

VOTING_TEMPERATURE = 0.8
BAR_WIDTH = 20


class CheckLevel(Enum):
    """What is found out about an answer, with no label."""

    NONE = auto()
    PROXIES = auto()
    ROUND_TRIP = auto()  # the proxies, with the one that needs the solver


@dataclass(frozen=True)
class HarnessTrial:
    """A harness to evaluate."""

    source: str
    draw: int = 0  # from 1, a sample of its own at a temperature fit for voting


def traces_file(folder: str, name: str) -> str:
    return f"{folder}/traces/{name}.jsonl"


@contextmanager
def tools_for(domain: Domain, task: Task, solver: Model, draw: int = 0) -> Iterator[Tools]:
    def complete(query: Query) -> Completion:
        if draw:
            heat = max(query.temperature, VOTING_TEMPERATURE)
            query = replace(query, temperature=heat, sample=f"{query.sample}/draw-{draw}")
        try:
            return solver.complete(query)
        except Abstention as fault:
            raise ToolError(explain_refusal(solver, fault)) from None

    with domain.tools(task) as tools:
        yield {**tools, "llm": llm_tool(complete)}


class Evaluator:
    def __init__(
        self,
        domain: Domain,
        solver: Model,
        runner: HarnessRunner,
        journal: Journal,
        budget: Budget,
        workers: int,
    ) -> None:
        self.domain, self.solver, self.runner = domain, solver, runner
        self.journal, self.budget, self.workers = journal, budget, workers
        self.stage = ""  # where the run is, for the progress bar

    def evaluate(
        self,
        folder: str,
        trials: Mapping[str, HarnessTrial],
        tasks: Sequence[Task],
        check_level: CheckLevel = CheckLevel.NONE,
        extra: Callable[[Task], Mapping[str, object]] = lambda task: {},
    ) -> dict[str, list[Trace]]:
        """Each trial's traces, kept below `folder` by its name. What the ledger has is not run again."""
        found = {name: read_traces(self.journal, traces_file(folder, name)) for name in trials}
        names = [name for name in trials if found[name] is None]
        observe = self._observer(tasks, check_level)
        with ExitStack() as stack:
            sources = {trials[name].source for name in names}
            solves = {source: stack.enter_context(self.runner.open(source)) for source in sources}

            def solve(pair: tuple[Task, str]) -> Trace:
                task, trial = pair[0], trials[pair[1]]
                trace = self._trace(solves[trial.source], task, extra(task), trial.draw)
                return trace if trace.answer is None else trace.seen(observe(task.id, trace.answer))

            # Task by task, so that the threads spread over the harnesses and each needs few sandboxes.
            traces = self.each(solve, list(itertools.product(tasks, names)))
        for number, name in enumerate(names):
            found[name] = own = traces[number :: len(names)]
            write_traces(self.journal, traces_file(folder, name), name, own)
        return {name: found[name] or [] for name in trials}

    def export(self, folder: str, traces: Sequence[Trace]) -> Path | None:
        """Write the answers for the benchmark's own evaluator, where the domain has one."""
        if not isinstance(self.domain, Exporting):
            return None
        path = self.journal.folder / folder / "predictions.jsonl"
        answers = {trace.task: trace.answer or "" for trace in traces}
        write_atomically(path, self.domain.predictions(answers, self.solver.name))
        return path

    def each(self, job: Callable[[T], R], items: Sequence[T], workers: int | None = None) -> list[R]:
        """Run jobs at once, under the run's deadline and with a progress bar."""
        done, lock = itertools.count(1), threading.Lock()

        def counted(item: T) -> R:
            result = job(item)
            with lock:
                self._show(next(done), len(items))
            return result

        if items:
            self._show(0, len(items))
        return run_all(counted, items, workers or self.workers, self.budget.deadline)

    def _trace(self, solve: Solve, task: Task, extra: Mapping[str, object], draw: int) -> Trace:
        tools = partial(tools_for, self.domain, task, self.solver, draw)
        return trace_of(task.id, solve({**task.fields, **extra}, tools))

    def _observer(self, tasks: Sequence[Task], check_level: CheckLevel) -> Callable[[str, str], Observation]:
        by_id = {task.id: task for task in tasks}

        @lru_cache(maxsize=1024)
        def observe(task: str, answer: str) -> Observation:
            if check_level is CheckLevel.NONE:
                return Observation()
            model = self.solver if check_level is CheckLevel.ROUND_TRIP else None
            return self.domain.observe(by_id[task], answer, model)

        return observe

    def _show(self, done: int, total: int) -> None:
        filled = BAR_WIDTH * done // total
        bar = "━" * filled + "·" * (BAR_WIDTH - filled)
        self.journal.note(f"{self.stage} {bar} {done}/{total}, {count(self.budget.usage.calls, 'call')} paid")
