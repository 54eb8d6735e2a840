"""Opens all that a job needs, and finds bad input before anything is recorded or paid for."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Protocol, Self

import psutil

from jumar.agents.protocol import Agent
from jumar.cluster import open_cluster
from jumar.config import AgentSettings, Config
from jumar.errors import UsageError
from jumar.evolve.audit import LARGEST_HARNESS, Unfit, source_of
from jumar.evolve.domains import Domain, Source, open_domain
from jumar.evolve.evaluation import Evaluator
from jumar.evolve.events import CapsChanged, EvolveBegan
from jumar.evolve.meter import Meter, MeteredModel
from jumar.evolve.plan import Caps, Estimate, ScoringJob, digest_of
from jumar.evolve.runners import ClusterRunner, HarnessRunner, LocalRunner, require_confinement
from jumar.guest import Harness, open_guest
from jumar.jobs import DeadlineExceeded
from jumar.models import open_model
from jumar.sandbox import choose_sandbox
from jumar.store import Store
from jumar.store.runs import Journal, Result, RunStarted, Watcher
from jumar.workspace.trees import Trees
from jumar.workspace.workspaces import Workspaces

FEWEST_WORKERS, MOST_WORKERS = 4, 8

_PASSWORD = re.compile(r"://[^/@\s]*:[^/@\s]+@|\bpassword=", re.IGNORECASE)


class EvolveHost(Protocol):
    """What evolution needs of a `jumar.project.Project`."""

    @property
    def root(self) -> Path: ...

    @property
    def store(self) -> Store: ...

    @property
    def trees(self) -> Trees: ...

    @property
    def config(self) -> Config: ...

    def workspaces(self, *, hidden: Sequence[Path]) -> AbstractContextManager[Workspaces]: ...

    def agent(self, settings: AgentSettings) -> Agent: ...

    def agent_settings(self, flags: AgentSettings | None, base: AgentSettings) -> AgentSettings: ...

    def announce(self, result: Result) -> Result: ...


class EvolveContext(ExitStack):
    def __init__(self, host: EvolveHost, job: ScoringJob, held_out: Path | None = None) -> None:
        super().__init__()
        self._host, self._job, self._held_out = host, job, held_out
        config = host.config
        self.sandbox = choose_sandbox(config.sandbox)
        withheld = ((host.root / Path(name).expanduser()).resolve() for name in config.environment.hide)
        self._private = [host.store.folder, *withheld]

    def __enter__(self) -> Self:
        job = self._job
        for name, value in job.options.items():
            if _PASSWORD.search(value):
                problem = f"The option {name} holds a password, which the ledger would keep."
                raise UsageError(
                    "bad-option", f"{problem} Put it in a variable, and give {name}=env:VARIABLE."
                )
        open_model(job.solver, None)  # its settings are checked; nothing is contacted
        with ExitStack() as stack:
            self.domain = stack.enter_context(self._open(job.tasks, job.limit))
            self.held_out = stack.enter_context(self._open(self._held_out)) if self._held_out else None
            require_confinement(self.sandbox, job.unconfined)
            self._cluster = stack.enter_context(open_cluster(job.scheduler)) if job.scheduler else None
            self.push(stack.pop_all())
        return self

    @cached_property
    def hidden(self) -> list[Path]:
        """Wherever gold may lie."""
        return [
            *self.domain.hidden,
            *(self.held_out.hidden if self.held_out else []),
            *self._private,
        ]

    def starting_source(self) -> str:
        name, starters = self._job.harness, self.domain.starters
        try:
            if name in starters:
                return starters[name]
            with Path(name).open("rb") as file:
                source = source_of(file.read(LARGEST_HARNESS + 1))
        except OSError as error:
            problem = f"Cannot read the harness {name}: {error.strerror}."
            raise UsageError(
                "bad-harness", f"{problem} Give {', '.join(starters)} or a Python file."
            ) from None
        except Unfit as unfit:
            raise UsageError("bad-harness", f"{name} is no harness: {unfit}.") from None
        with open_guest(self.sandbox, Harness(source), self._job.budget.limits, hidden=self.hidden) as guest:
            if not (loaded := guest.check()).ok:
                problem = f"{name} should define `solve(task, tools)`, and does not load."
                raise UsageError("bad-harness", f"{problem}\n{loaded.error}")
        return source

    @contextmanager
    def start(
        self, method: str, goal: str, source: str, watch: Watcher, estimate: Estimate | None = None
    ) -> Iterator[Journal]:
        store = self._host.store
        started = RunStarted(method=method, goal=goal, plan=self._job.model_dump(mode="json"))
        with ExitStack() as stack:
            with store.ledger.transaction():  # a run without its harness could not be resumed
                journal = stack.enter_context(store.runs.start(started, watch))
                journal.record(EvolveBegan(source=source, tasks_digest=self._digest(), estimate=estimate))
            yield journal

    @contextmanager
    def resume(self, run: str, watch: Watcher, caps: Caps | None) -> Iterator[Journal]:
        runs = self._host.store.runs
        if runs.journal(run).read(EvolveBegan)[0].tasks_digest != self._digest():
            problem = f"The tasks in {self._job.tasks} are not those that run {run} began with."
            raise UsageError("tasks-changed", f"{problem} Put them back, or start a new run.")
        with runs.resume(run, watch) as journal:
            if caps and (given := caps.model_dump(exclude_none=True)):
                journal.record(CapsChanged(caps=self._caps(journal).model_copy(update=given)))
            yield journal

    def meter(self, journal: Journal) -> Meter:
        return Meter(journal.folder, self._caps(journal))

    @contextmanager
    def evaluators(self, journal: Journal, meter: Meter) -> Iterator[tuple[Evaluator, Evaluator | None]]:
        """One for the tasks, and one for the held-out tasks where there are any."""
        # With the shared cache turned off a run still has its own: a resume and a fair comparison need one.
        cache = self._host.store.reply_cache if self._job.solver.cache else journal.folder / "replies.sqlite"
        settings = self._job.solver.model_copy(update={"cache": True})
        solver = open_model(settings, cache, lambda model: MeteredModel(model, meter))
        rest = solver, self._runner(), journal, meter, self._workers()
        try:
            with closing(meter):
                yield (
                    Evaluator(self.domain, *rest),
                    Evaluator(self.held_out, *rest) if self.held_out else None,
                )
        except (DeadlineExceeded, KeyboardInterrupt):  # the sandboxes that a deadline stops raise the second
            if not meter.overdue:
                raise
            with suppress(KeyboardInterrupt):  # the domain's idle sandboxes were stopped too
                self.close()
            raise meter.out_of_time() from None

    def _caps(self, journal: Journal) -> Caps:
        changed = journal.last(CapsChanged)
        return changed.caps if changed else self._job.caps

    def _digest(self) -> str:
        return digest_of([*self.domain.tasks, *(self.held_out.tasks if self.held_out else [])])

    def _open(self, path: Path, limit: int | None = None) -> AbstractContextManager[Domain]:
        source = Source(path, self.sandbox, limit, self._job.options, self._private)
        return closing(open_domain(self._job.domain, source))

    def _runner(self) -> HarnessRunner:
        if self._cluster:
            return ClusterRunner(self._cluster, self._job.budget, self.hidden, self._job.unconfined)
        return LocalRunner(self.sandbox, self._job.budget, self.hidden)

    def _workers(self) -> int:
        if self._job.workers:
            return self._job.workers
        if self._cluster:
            return max(self._cluster.threads, FEWEST_WORKERS)
        fit = psutil.virtual_memory().available // self._job.budget.limits.memory_bytes
        return max(FEWEST_WORKERS, min(fit, MOST_WORKERS))
