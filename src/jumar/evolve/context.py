"""Opens all that a job needs, and finds bad input before anything is recorded or paid for."""

import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from jumar.cluster import open_cluster
from jumar.errors import UsageError
from jumar.evolve.domains import Source, open_domain
from jumar.evolve.events import EvolveBegan, RivalNamed
from jumar.evolve.harness.evaluation import Evaluator
from jumar.evolve.harness.files import Surroundings
from jumar.evolve.harness.runners import cluster_runner, local_runner, require_confinement
from jumar.evolve.harness.source import read_harness
from jumar.evolve.plan import Estimate, EvolvePlan, ScoringJob, digest_of
from jumar.evolve.search.unseen import split
from jumar.guest import Harness, open_guest
from jumar.jobs import DeadlineExceeded
from jumar.runs.context import Context
from jumar.runs.lifecycle import ActiveRun
from jumar.store import Event

FEWEST_WORKERS, MOST_WORKERS = 4, 8

_PASSWORD = re.compile(r"://[^/@\s]*:[^/@\s]+@|\bpassword=", re.IGNORECASE)


class EvolveContext(ExitStack):
    """Use it in a `with` block. `domains` holds the job's tasks, then those of each other file given."""

    def __init__(self, base: Context, job: ScoringJob, *others: Path | None) -> None:
        super().__init__()
        self._job, self.sandbox = job, base.sandbox
        for name in (name for name, value in job.options.items() if _PASSWORD.search(value)):
            problem = f"The option {name} holds a password, which the ledger would keep."
            raise UsageError("bad-option", f"{problem} Put it in a variable, and give {name}=env:VARIABLE.")
        base.model(job.solver)  # its settings are checked; nothing is contacted
        private = [base.store.folder, *(path.resolve() for path in base.hidden)]
        files = [(job.tasks, job.limit), *((path, None) for path in others)]
        if any(others):  # so that the tools of one file's tasks cannot read another file
            private += [path.resolve() for path, _ in files if path]
        sources = [
            Source(path, self.sandbox, limit, job.options, private, project=base.root)
            for path, limit in files
            if path
        ]
        self._files = " or ".join(str(source.path) for source in sources)
        with ExitStack() as stack:
            self.domains = [stack.enter_context(closing(open_domain(job.domain, each))) for each in sources]
            self.hidden = [path for domain in self.domains for path in domain.hidden] + private
            require_confinement(self.sandbox, job.unconfined)
            self._cluster = stack.enter_context(open_cluster(job.scheduler)) if job.scheduler else None
            self.push(stack.pop_all())

    def starting_source(self, name: str = "") -> Harness:
        """Return the job's harness, or the named one. Raise `UsageError` if it does not load."""
        name, starters = name or self._job.harness, self.domains[0].starters
        if name in starters:
            return Harness(starters[name])
        try:
            source = read_harness(Path(name))
        except OSError as error:
            advice = f"Give {', '.join(starters)} or a Python file."
            problem = f"Cannot read the harness {name}: {error.strerror}. {advice}"
            raise UsageError("bad-harness", problem) from None
        with open_guest(self.sandbox, source, self._job.budget.limits, hidden=self.hidden) as guest:
            if not (loaded := guest.check()).ok:
                problem = f"{name} should define `solve(task, tools)`, and does not load."
                raise UsageError("bad-harness", f"{problem}\n{loaded.error}")
        return source

    def estimate(self, plan: EvolvePlan) -> Estimate:
        """Raise `UsageError` if the plan's unseen tasks cannot be kept apart."""
        if plan.unseen and plan.held_out and plan.unseen.samefile(plan.held_out):
            problem = (
                "--unseen and --held-out are one file, so the held-out score would be of chosen answers."
            )
            raise UsageError("bad-unseen", f"{problem} Give each its own tasks.")
        parts = split(plan, self.domains[0].tasks, self.domains[-1].tasks if plan.unseen else ())
        held_out = len(self.domains[1].tasks) if plan.held_out else 0
        return replace(plan.estimate(len(parts.stream), held_out, len(parts.unseen)), repeated=parts.repeated)

    def opening_events(
        self, run: ActiveRun[Any], source: Harness | None = None, estimate: Estimate | None = None
    ) -> list[Event]:
        """Return what a new run records with its start. For a resumed one, check its tasks."""
        digest = digest_of([task for domain in self.domains for task in domain.tasks])
        if not run.resumed:
            source = source or self.starting_source()
            rest = Surroundings.of(source)
            began = EvolveBegan(
                source=source.source, surroundings=rest, tasks_digest=digest, estimate=estimate
            )
            rivals = [self.starting_source(self._job.against)] if self._job.against else []
            return [began, *(RivalNamed(source=r.source, surroundings=Surroundings.of(r)) for r in rivals)]
        if run.journal.read(EvolveBegan)[0].tasks_digest != digest:
            problem = f"The tasks in {self._files} are not those that run {run.journal.run} began with."
            raise UsageError("tasks-changed", f"{problem} Put them back, or start a new run.")
        return []

    @contextmanager
    def evaluators(self, run: ActiveRun[Any]) -> Iterator[list[Evaluator]]:
        """Yield an evaluator for each domain. Raise `Abstention` if the cap on time stops one."""
        job, journal, budget = self._job, run.journal, run.budget
        # With the shared cache turned off a run still has its own: a resume and a fair comparison need one.
        cache = None if job.solver.cache else journal.folder / "replies.sqlite"
        solver = run.context.model(job.solver.model_copy(update={"cache": True}), cache)
        if self._cluster:
            runner = partial(cluster_runner, self._cluster, journal, job, self.hidden)
            capacity = self._cluster.threads
        else:
            runner = partial(local_runner, self.sandbox, job, self.hidden)
            capacity = min(psutil.virtual_memory().available // job.budget.limits.memory_bytes, MOST_WORKERS)
        workers = job.workers or max(capacity, FEWEST_WORKERS)
        try:
            yield [Evaluator(domain, solver, runner, journal, budget, workers) for domain in self.domains]
        except (DeadlineExceeded, KeyboardInterrupt):  # the sandboxes that a deadline stops raise the second
            if budget.deadline and time.monotonic() >= budget.deadline:
                with suppress(KeyboardInterrupt):  # the domain's idle sandboxes were stopped too
                    self.close()
                budget.require_room()
            raise
