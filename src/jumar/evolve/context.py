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
from jumar.evolve.harness.source import advice_on, python_for, read_harness
from jumar.evolve.plan import Estimate, EvolvePlan, ScoringJob, digest_of
from jumar.evolve.search.preflight import require_evolvable
from jumar.evolve.search.unseen import split
from jumar.guest import Harness, open_guest
from jumar.guest.reuse import ReusedSandboxes
from jumar.jobs import DeadlineExceeded
from jumar.runs.context import Context
from jumar.runs.lifecycle import ActiveRun
from jumar.store import Event
from jumar.workspace.notices import Notice

FEWEST_WORKERS, MOST_WORKERS = 4, 8

_PASSWORD = re.compile(r"://[^/@\s]*:[^/@\s]+@|\bpassword=", re.IGNORECASE)


class EvolveContext(ExitStack):
    """Use it in a `with` block. `domains` holds the job's tasks, then those of each other file given."""

    def __init__(self, base: Context, job: ScoringJob, *others: Path | None) -> None:
        super().__init__()
        self._job, self._base, self.sandbox = job, base, base.sandbox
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
        sources[0] = replace(sources[0], is_main=True)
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
        # The domain may import a module of the user's program, such as its list of classes.
        kept_back = {path.resolve() for path in (Path(self._job.domain), *self._base.hidden)}
        shared = [path for path in self.hidden if path.suffix == ".py" and path.resolve() not in kept_back]
        try:
            source = (
                Harness(starters[name]) if name in starters else read_harness(Path(name), self.hidden, shared)
            )
        except OSError as error:
            advice = f"Give {', '.join(starters)}, a Python file, or a folder that holds harness.py."
            problem = f"Cannot read the harness {name}: {error.strerror}. {advice}"
            raise UsageError("bad-harness", problem) from None
        python = self._job.python or (python_for(Path(name), self._base.root) if source.is_folder else None)
        source = replace(source, python=python)
        if isinstance(self._job, EvolvePlan):
            require_evolvable(name, source, self._job.edit, [t for each in self.domains for t in each.tasks])
        if name in starters and not python:
            return source
        with open_guest(self.sandbox, source, self._job.budget.limits, hidden=self.hidden) as guest:
            if not (loaded := guest.check()).ok:
                problem = f"{name} should define `solve(task, tools)`, and does not load."
                raise UsageError("bad-harness", f"{problem}\n{loaded.error}{advice_on(loaded.error, source)}")
        return source

    def estimate(self, plan: EvolvePlan) -> Estimate:
        """Raise `UsageError` if the plan's unseen tasks cannot be kept apart."""
        if plan.unseen and plan.held_out and plan.unseen.samefile(plan.held_out):
            problem = (
                "--unseen and --held-out are one file, so the held-out score would be of chosen answers."
            )
            raise UsageError("bad-unseen", f"{problem} Give each its own tasks.")
        main = self.domains[0]
        parts = split(plan, main.tasks, self.domains[-1].tasks if plan.unseen else (), main)
        held_out = len(self.domains[1].tasks) if plan.held_out else 0
        return replace(plan.estimate(len(parts.stream), held_out, len(parts.unseen)), repeated=parts.repeated)

    def opening_events(
        self, run: ActiveRun[Any], source: Harness | None = None, estimate: Estimate | None = None
    ) -> list[Event]:
        """Return what a new run records with its start. For a resumed one, check its tasks."""
        digest = digest_of([task for domain in self.domains for task in domain.tasks])
        if not run.resumed:
            origin = None if source else self._origin()
            notices = [Notice(message=n) for domain in self.domains for n in getattr(domain, "notices", ())]
            source = source or self.starting_source()
            rest = Surroundings.of(source)
            began = EvolveBegan(
                source=source.source, surroundings=rest, origin=origin, tasks_digest=digest, estimate=estimate
            )
            rivals = [self.starting_source(self._job.against)] if self._job.against else []
            named = [RivalNamed(source=r.source, surroundings=Surroundings.of(r)) for r in rivals]
            return [began, *named, *notices]
        if run.journal.read(EvolveBegan)[0].tasks_digest != digest:
            problem = f"The tasks in {self._files} are not those that run {run.journal.run} began with."
            raise UsageError("tasks-changed", f"{problem} Put them back, or start a new run.")
        return []

    def _origin(self) -> Path | None:
        """Return where the user keeps the job's harness. A starter or a run's own copy has no such place."""
        path = Path(self._job.harness).resolve()
        is_jumars = self._job.harness in self.domains[0].starters or self._base.store.folder in path.parents
        return None if is_jumars else path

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
            sandboxes = ReusedSandboxes(self.sandbox, job.budget.limits, self.hidden)
            runner = partial(local_runner, self.enter_context(closing(sandboxes)))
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
