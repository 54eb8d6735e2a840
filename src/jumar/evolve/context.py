"""Opens all that a job needs, and finds bad input before anything is recorded or paid for."""

import re
import time
from collections.abc import Iterator, Mapping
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
from jumar.evolve.harness.source import advice_on, left_out, may_hold, patterns_of, python_for, read_harness
from jumar.evolve.plan import Estimate, EvolvePlan, ScoringJob, digest_of
from jumar.evolve.search.preflight import require_evolvable
from jumar.evolve.search.unseen import content_of, split
from jumar.guest import Harness, open_guest
from jumar.guest.reuse import ReusedSandboxes
from jumar.jobs import DeadlineExceeded
from jumar.runs.context import Context
from jumar.runs.lifecycle import ActiveRun
from jumar.store import Event
from jumar.text import some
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
        self._certainly_hidden = [*private, Path(job.domain), *(source.path for source in sources)]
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
        try:
            source = Harness(starters[name]) if name in starters else self._read(Path(name))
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
                advice = f"{advice_on(loaded.error, source)} {self._withheld_notice(name, source)}".rstrip()
                raise UsageError("bad-harness", f"{problem}\n{loaded.error}{advice}")
        return source

    def _suspects(self, folder: Path) -> dict[str, Path]:
        """Return the folder's files that are hidden only because they may hold gold, by their paths in it."""
        folder, certain = folder.resolve(), {path.resolve() for path in self._certainly_hidden}
        inside = (
            path for path in map(Path.resolve, self.hidden) if folder in path.parents and path.is_file()
        )
        named = {path.relative_to(folder).as_posix(): path for path in inside if path not in certain}
        return {name: path for name, path in sorted(named.items()) if may_hold(name)}

    def _read(self, path: Path) -> Harness:
        suspects, included = self._suspects(path), patterns_of("--include", self._job.include)
        taken = {file for name, file in suspects.items() if included.match_file(name)}
        return read_harness(path, {each.resolve() for each in self.hidden} - taken, suspects.values())

    def _withheld_notice(self, name: str, source: Harness) -> str:
        """Return a sentence on the files that a folder lacks because they may hold gold, if there are any."""
        suspects = self._suspects(Path(name)) if source.is_folder else {}
        if not (absent := [path for path in suspects if path not in source.files]):
            return ""
        advice = "If the harness needs one, and it has no gold, give --include PATH."
        return f"Left out of {name}, since they may hold gold: {some(absent, 8)}. {advice}"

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
        digest = digest_of(tasks := [task for domain in self.domains for task in domain.tasks])
        if not run.resumed:
            origin = None if source else self._origin()
            source, rival = source or self.starting_source(), self._job.against
            began = EvolveBegan(
                source=source.source,
                surroundings=Surroundings.of(source),
                origin=origin,
                left_out=left_out(origin, source) if origin and source.is_folder else [],
                tasks_digest=digest,
                contents=sorted(set(map(content_of, tasks))) if estimate else [],
                estimate=estimate,
            )
            harnesses, events = {self._job.harness: source}, list[Event]([began])
            if rival:
                other = harnesses[rival] = self.starting_source(rival)
                events.append(RivalNamed(source=other.source, surroundings=Surroundings.of(other)))
            return events + [Notice(message=message) for message in self.notices(harnesses)]
        if run.journal.read(EvolveBegan)[0].tasks_digest != digest:
            problem = f"The tasks in {self._files} are not those that run {run.journal.run} began with."
            raise UsageError("tasks-changed", f"{problem} Put them back, or start a new run.")
        return []

    def notices(self, harnesses: Mapping[str, Harness]) -> list[str]:
        """Return what the user should know of the tasks, and of these harnesses, before a run."""
        found = [notice for domain in self.domains for notice in getattr(domain, "notices", ())]
        withheld = (self._withheld_notice(name, harness) for name, harness in harnesses.items())
        return [*found, *filter(None, withheld)]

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
