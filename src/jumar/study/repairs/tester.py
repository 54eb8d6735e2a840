"""Runs solutions against tests, in guests here or on Dask workers, and offers that to a gate as a check."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from jumar.admission.results import CheckResult, RunnerReport, TestOutcome
from jumar.cluster import Ask, open_cluster
from jumar.config import CheckSettings
from jumar.errors import UsageError
from jumar.guest import Function, Guest, Limits, open_guest
from jumar.sandbox import Sandbox, choose_sandbox
from jumar.study.repairs.tasks import RepairTask
from jumar.text import printable
from jumar.workspace.execution import ExecutionEnvironment

CPU_SECONDS = 3  # for one solution under one set of tests
_LIMITS = Limits(seconds=60, processes=0)

Failures = Mapping[str, str | None]  # for each test, why it fails, or None
Probe = Callable[[dict[str, Any]], Failures]


class Tester:
    """Runs each solution once, so that every arm sees the same evidence about the same code."""

    def __init__(self, visible: Probe, hidden: Probe) -> None:
        self._probes = {False: visible, True: hidden}
        self._failures = cache(self._try)

    def visible(self, task: RepairTask, solution: str) -> Failures:
        return self.against(task, solution, task.example_test)

    def against(self, task: RepairTask, solution: str, tests: str) -> Failures:
        return self._failures(solution, tests, task.entry_point, False)

    def flaw(self, task: RepairTask, solution: str) -> str | None:
        """Return why it fails the hidden tests, if it does. No agent may learn this."""
        return next(filter(None, self._failures(solution, task.test, task.entry_point, True).values()), None)

    def visible_flaw(self, task: RepairTask, solution: str) -> str | None:
        return next(filter(None, self.visible(task, solution).values()), None)

    def _try(self, solution: str, tests: str, entry: str, hidden: bool) -> Failures:
        case = {"solution": solution, "tests": tests, "entry": entry, "seconds": CPU_SECONDS, "whole": hidden}
        return self._probes[hidden](case)


@contextmanager
def open_tester(sandbox: Sandbox, hidden: Sequence[Path], scheduler: str | None = None) -> Iterator[Tester]:
    with ExitStack() as stack:
        if scheduler:
            cluster = stack.enter_context(open_cluster(scheduler))
            remote = partial(cluster.call, probe_on_worker, host=lambda: nullcontext(lambda question: None))
            yield Tester(remote, remote)
        else:
            # Two guests: a process whose output reaches an agent has never held a hidden test.
            yield Tester(*(partial(_probe, stack.enter_context(_guest(sandbox, hidden))) for _ in range(2)))


def require_sound(tasks: Sequence[RepairTask], path: Path, sandbox: Sandbox) -> None:
    """Raise `UsageError` for a task whose tests pass every program, or fail its canonical solution."""
    with open_tester(sandbox, ()) as tester:
        for task in tasks:
            if problem := next(_faults(task, tester), None):
                raise UsageError("bad-tasks", f"{path}: {problem}. Fix the task, or leave it out.")


def _faults(task: RepairTask, tester: Tester) -> Iterator[str]:
    idle = f"def {task.entry_point}(*args, **kwargs): raise NotImplementedError"
    for field, why_not in {"test": tester.flaw, "example_test": tester.visible_flaw}.items():
        if getattr(task, field).strip() and not why_not(task, idle):
            yield (
                f"the `{field}` of {task.task_id} never tries {task.entry_point}. "
                "Only assertions at the top level or in `check(candidate)` are run"
            )
        if task.canonical_solution and (flaw := why_not(task, task.prompt + task.canonical_solution)):
            yield f"the canonical solution of {task.task_id} fails its `{field}` ({flaw})"


def probe_on_worker(case: Any, ask: Ask) -> Failures:
    with _guest(choose_sandbox(), ()) as guest:
        return _probe(guest, case)


def _guest(sandbox: Sandbox, hidden: Sequence[Path]) -> AbstractContextManager[Guest]:
    code = Function({"probe.py": files(__package__).joinpath("probe.py").read_bytes()}, "probe:failures")
    return open_guest(sandbox, code, _LIMITS, hidden=hidden)


def _probe(guest: Guest, case: dict[str, Any]) -> Failures:
    result = guest.run(case)
    if not (result.ok and isinstance(result.value, dict) and result.value):
        return {"loading": f"The tests did not run to their end ({result.fault or 'no result'})."}
    return {test: None if why is None else printable(str(why)) for test, why in result.value.items()}


@dataclass(frozen=True)
class VisibleTests:
    """A task's visible tests as a check. They are in no tree, so the prompt is the agent's only evidence."""

    failures_of: Callable[[str], Failures]  # of a tree

    @property
    def settings(self) -> CheckSettings:
        return CheckSettings(name="examples", run="example_test")

    def run(
        self, environment: ExecutionEnvironment, *, tree: str, quick: bool, watch: Callable[[str], None]
    ) -> CheckResult:
        found = self.failures_of(tree)
        failures = {test: why for test, why in found.items() if why}
        tests = {test: TestOutcome.FAILED if test in failures else TestOutcome.PASSED for test in found}
        report = RunnerReport(runner="study", tests=tests, failures=failures)
        return CheckResult(name=self.settings.name, exit_code=int(bool(failures)), report=report)
