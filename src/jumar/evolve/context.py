"""Opens all that a job needs, and finds bad input before anything is recorded or paid for."""

import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import psutil

from jumar.cluster import open_cluster
from jumar.errors import UsageError
from jumar.evolve.audit import LARGEST_HARNESS, Unfit, source_of
from jumar.evolve.domains import Domain, Source, open_domain
from jumar.evolve.evaluation import Evaluator
from jumar.evolve.events import EvolveBegan
from jumar.evolve.plan import Estimate, EvolvePlan, ScoringJob, digest_of, estimate
from jumar.evolve.runners import ClusterRunner, HarnessRunner, LocalRunner, require_confinement
from jumar.guest import Harness, open_guest
from jumar.jobs import DeadlineExceeded
from jumar.runs.context import Context
from jumar.runs.lifecycle import ActiveRun
from jumar.store.ledger import Event

FEWEST_WORKERS, MOST_WORKERS = 4, 8

_PASSWORD = re.compile(r"://[^/@\s]*:[^/@\s]+@|\bpassword=", re.IGNORECASE)


class EvolveContext(ExitStack):
    def __init__(self, base: Context, job: ScoringJob, held_out: Path | None = None) -> None:
        super().__init__()
        self._base, self._job, self._held_out = base, job, held_out
        self.sandbox = base.sandbox
        self._private = [base.store.folder, *(path.resolve() for path in base.hidden)]

    def __enter__(self) -> Self:
        job = self._job
        for name, value in job.options.items():
            if _PASSWORD.search(value):
                problem = f"The option {name} holds a password, which the ledger would keep."
                raise UsageError(
                    "bad-option", f"{problem} Put it in a variable, and give {name}=env:VARIABLE."
                )
        self._base.model(job.solver)  # its settings are checked; nothing is contacted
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

    def estimate(self, plan: EvolvePlan) -> Estimate:
        return estimate(plan, len(self.domain.tasks), len(self.held_out.tasks) if self.held_out else 0)

    def opening_events(
        self, run: ActiveRun[Any], source: str | None = None, estimate: Estimate | None = None
    ) -> list[Event]:
        """Return what a new run records with its start. For a resumed one, check its tasks."""
        if not run.resumed:
            source = source or self.starting_source()
            return [EvolveBegan(source=source, tasks_digest=self._digest(), estimate=estimate)]
        if run.journal.read(EvolveBegan)[0].tasks_digest != self._digest():
            problem = f"The tasks in {self._job.tasks} are not those that run {run.journal.run} began with."
            raise UsageError("tasks-changed", f"{problem} Put them back, or start a new run.")
        return []

    @contextmanager
    def evaluators(self, run: ActiveRun[Any]) -> Iterator[tuple[Evaluator, Evaluator | None]]:
        """Give an evaluator for the tasks, and one for the held-out tasks where there are any."""
        # With the shared cache turned off a run still has its own: a resume and a fair comparison need one.
        cache = None if self._job.solver.cache else run.journal.folder / "replies.sqlite"
        solver = self._base.model(self._job.solver.model_copy(update={"cache": True}), cache)
        rest = solver, self._runner(), run.journal, run.budget, self._workers()
        try:
            yield Evaluator(self.domain, *rest), Evaluator(self.held_out, *rest) if self.held_out else None
        except (DeadlineExceeded, KeyboardInterrupt):  # the sandboxes that a deadline stops raise the second
            if run.budget.deadline and time.monotonic() >= run.budget.deadline:
                with suppress(KeyboardInterrupt):  # the domain's idle sandboxes were stopped too
                    self.close()
                run.budget.require_room()
            raise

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
