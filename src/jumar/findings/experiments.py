"""Runs the tests on trees that are made for one question. No result of these is evidence for a verdict."""

import json
import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

from jumar.admission.checks import CommandCheck
from jumar.admission.command.merge import stable_ids
from jumar.admission.evidence import TestKey
from jumar.admission.gate import Gate
from jumar.admission.results import CheckResult
from jumar.errors import Abstention
from jumar.findings.instrumenting import instrumented
from jumar.findings.recording import RecorderPlan, Recording
from jumar.jobs import run_ahead
from jumar.runners.invocation import FAILED, PASSED
from jumar.text import map_text, redactor
from jumar.workspace.environment import inherited
from jumar.workspace.execution import ExecutionEnvironment

T = TypeVar("T")
R = TypeVar("R")

WORKERS = min(max((os.cpu_count() or 1) // 2, 2), 4)  # a test runner may use several cores itself
LEAST_SECONDS = 0.3  # with less left, no run is started


class OutOfTime(Exception):
    """The search's budget is spent."""


@dataclass
class Trial:
    """One run of some checks on one tree."""

    results: dict[str, CheckResult] = field(default_factory=dict)
    recordings: dict[str, Recording] = field(default_factory=dict)  # by check
    faults: list[Abstention] = field(default_factory=list)  # of the machine; each left a check failed

    @property
    def passed(self) -> set[TestKey]:
        """The tests that passed, and the checks that passed without naming any."""
        named = {TestKey(name, test) for name, each in self.results.items() for test in each.having(PASSED)}
        return named | {
            TestKey(name) for name, each in self.results.items() if each.passed and not each.report
        }

    @property
    def failed(self) -> set[TestKey]:
        return {TestKey(name, test) for name, each in self.results.items() for test in each.having(FAILED)}

    @property
    def timed_out(self) -> bool:
        return any(each.timed_out for each in self.results.values())

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self.results.values())

    def failure(self, test: TestKey) -> str:
        """Return what the test printed as it failed, or else why its file could not be loaded."""
        if not (result := self.results.get(test.check)):
            return ""
        failures = result.report.failures if result.report else {}
        unloaded = (failures.get(module, "") for module in result.broken if test.test.startswith(module))
        return failures.get(test.test) or next(unloaded, "") or result.output


class Experiments:
    """Runs the visible checks within a budget. Threads may share it."""

    def __init__(self, gate: Gate, seconds: float, *, unconfined: bool) -> None:
        self.workspaces, self.seconds = gate.workspaces, seconds
        self.can_confine = unconfined or gate.workspaces.sandbox.confines
        self._purpose = gate.check_runner.purpose("findings")
        commands = (check for check in gate.check_runner.checks if isinstance(check, CommandCheck))
        self.checks = {check.settings.name: check for check in commands if not check.settings.withheld}
        self.cut_short = False  # whether a run that records was stopped before its end
        self._deadline = time.monotonic() + 0.95 * seconds  # the rest is for the last run to be cleared away

    @cached_property
    def sees_secrets(self) -> bool:
        """Whether a check is given a secret, through `pass_env` or a copied `.env`."""
        factory = self.workspaces.environments
        passed = [name for each in self.checks.values() for name in each.settings.pass_env]
        given = inherited.secrets(inherited.listed([*factory.settings.pass_env, *passed]))
        return bool(given or factory.secrets - inherited.secrets(os.environ))

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def each(self, job: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield the result of a confined `job` for each item, running as many at once as is safe."""
        workers = WORKERS if self.workspaces.sandbox.confines else 1  # or they could share a port or a file
        return run_ahead(job, items, workers)

    def run(
        self,
        tree: str,
        tests: Collection[TestKey],
        plan: RecorderPlan | None = None,
        *,
        confined: bool,
        timeout: float | None = None,
        attempt: int = 0,
    ) -> Trial:
        """Run `tests`, among which a key with no test stands for its whole check.

        A `confined` run has no network, and its writes are thrown away. Any other runs as a check does.
        Each `attempt` has its own order of Python's sets. Raise `OutOfTime` if no time is left to start.
        """
        if self.seconds_left < LEAST_SECONDS:
            raise OutOfTime
        names = [name for name in self.checks if any(key.check == name for key in tests)]
        plan = plan or RecorderPlan()
        tree, trial = instrumented(self.workspaces.trees, tree, plan.files), Trial()
        with (
            self.workspaces.slot(tree, self._purpose, forget=False) as slot,
            self.workspaces.environment(slot) as opened,
        ):
            environment = replace(opened, disposable=confined)
            for name in names:
                chosen = sorted(key.test for key in tests if key.check == name)
                own = plan.model_copy(update={"tests": chosen if chosen[0] else None})
                seconds = max(min(timeout or self.seconds, self.seconds_left), LEAST_SECONDS)
                self._run_check(self.checks[name], environment, own, seconds, attempt, trial)
                if own.bail and not trial.passed.issuperset(key for key in tests if key.check == name):
                    break
        return trial

    def _run_check(
        self,
        check: CommandCheck,
        environment: ExecutionEnvironment,
        plan: RecorderPlan,
        seconds: float,
        attempt: int,
        trial: Trial,
    ) -> None:
        name = check.settings.name
        folder = environment.scratch / f"recording-{len(trial.results)}"
        (records := folder / "records").mkdir(parents=True)
        located = plan.model_copy(update={"root": str(environment.root), "records": str(records)})
        (folder / "plan.json").write_text(json.dumps(located.model_dump()))  # a value may be no valid UTF-8
        env = {"PYTHONHASHSEED": str(attempt)} | check.settings.env | {"JUMAR_PLAN": f"{folder}/plan.json"}
        limited = {"env": env, "timeout": min(seconds, check.settings.timeout)}
        try:
            trial.results[name] = replace(check, settings=check.settings.model_copy(update=limited)).run(
                environment, tree="", quick=False, watch=lambda line: None
            )
        except Abstention as fault:  # the verdict rests on other runs, so this one is only left out
            trial.results[name] = CheckResult(name=name, exit_code=1, output=str(fault))
            trial.faults.append(fault)
        self.cut_short |= bool(plan.files) and trial.results[name].timed_out
        trial.recordings[name] = self._read(records, environment)

    def _read(self, records: Path, environment: ExecutionEnvironment) -> Recording:
        """Return the records, with no secret and no path that differs from one run to the next."""
        secrets = self.workspaces.environments.secrets
        redact = redactor(secrets)
        places: Sequence[tuple[Path, str]] = ((environment.scratch, "$TMPDIR"), (environment.root, "."))

        @cache
        def clean(text: str) -> str:
            for folder, name in places if "/" in text else ():
                text = text.replace(str(folder), name)
            return redact(text)

        test_id = cache(lambda test: test and stable_ids([test], environment.normalize)[0])
        # Few lines need cleaning, and to look at each of their strings takes longer than the tests did.
        unclean = {*secrets, *(str(folder) for folder, _ in places)}
        forms = {json.dumps(text, ensure_ascii=each)[1:-1] for text in unclean for each in (True, False)}

        def parse(line: str) -> Any:
            record = json.loads(line)
            cleaned = map_text(record, clean) if any(form in line for form in forms) else record
            if isinstance(record, dict) and isinstance(test := record.get("test"), str):
                cleaned |= {"test": test_id(test), "runner_id": test}
            return cleaned

        return Recording.read(records, parse)
