"""Runs the checks on a tree, outside any agent's reach, and records the evidence."""

import hashlib
import uuid
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from jumar.admission.command import launch_of, run_tests
from jumar.admission.evidence import Evidence
from jumar.admission.outside import noticing_outside_work
from jumar.admission.results import CheckResult
from jumar.admission.withheld import Withheld
from jumar.config import CheckSettings, Command, shell_line
from jumar.errors import Abstention
from jumar.folders import cache_folder
from jumar.store import Journal, locked
from jumar.text import clip, concealer
from jumar.workspace.execution import ExecutionEnvironment
from jumar.workspace.workspaces import Workspaces
from jumar.workspace.worktree import TooLarge


class Check(Protocol):
    @property
    def settings(self) -> CheckSettings:
        """Return its definition, which the suite hash covers."""

    def run(
        self, environment: ExecutionEnvironment, *, tree: str, quick: bool, watch: Callable[[str], None]
    ) -> CheckResult:
        """Run it on the environment's tree. Raise `Abstention` for a fault that is not the tree's."""


@dataclass(frozen=True)
class CommandCheck:
    settings: CheckSettings

    def run(
        self, environment: ExecutionEnvironment, *, tree: str, quick: bool, watch: Callable[[str], None]
    ) -> CheckResult:
        settings = self.settings
        if not (environment.files / settings.directory).is_dir():  # the tree's doing, not the machine's
            return CheckResult(name=settings.name, exit_code=1, output=f"No folder {settings.directory}.")
        command = settings.quick if quick and settings.quick else settings.run
        if environment.disposable:  # it can reach no service
            return run_tests(settings, command, environment, watch=watch)
        lock = settings.lock and hashlib.sha256(settings.lock.encode()).hexdigest()[:16]
        with locked(cache_folder() / "locks" / lock) if lock else nullcontext():
            self._prepare(environment, settings.ready)
            self._prepare(environment, settings.reset)
            result = run_tests(settings, command, environment, watch=watch)
            if not result.passed:  # a service that went down midway looks like failures
                self._prepare(environment, settings.ready)
        return result

    def _prepare(self, environment: ExecutionEnvironment, command: Command | None) -> None:
        if command is None:
            return
        settings = self.settings
        done = environment.sandbox.run(launch_of(settings, command, environment), timeout=settings.timeout)
        if done.exit_code != 0 or done.timed_out:
            cause = clip(environment.sanitize("It timed out." if done.timed_out else done.output), 500)
            message = f"Check {settings.name} cannot run, because `{shell_line(command)}` failed."
            raise Abstention("service-not-ready", environment.sanitize(f"{message} {cause.strip()}"))


@dataclass(frozen=True)
class CheckRunner:
    workspaces: Workspaces
    journal: Journal
    checks: Sequence[Check]
    withheld: Withheld
    start: str

    def purpose(self, name: str) -> str:
        """Return the purpose of slots for `name`. One that held a file never serves a run withholding it."""
        patterns = "\n".join(self.withheld.patterns)
        return f"{name}.{hashlib.sha256(patterns.encode()).hexdigest()[:8]}" if patterns else name

    def execute(
        self, tree: str, suite_hash: Callable[[Sequence[CheckResult]], str], *, full: bool, certifying: bool
    ) -> Evidence:
        """Run the checks and record the evidence. With `full`, run withheld ones too, and no quick ones."""
        visible = [check for check in self.checks if not check.settings.withheld]
        withheld = [check for check in self.checks if check.settings.withheld and full]
        purpose = self.purpose("certify" if certifying else "check")
        run = partial(self._run, quick=not full, is_start=tree == self.start, certifying=certifying)
        results, rewritten = run(visible, self.withheld.removed_from(tree), purpose)
        hidden_results, hidden_rewritten = run(withheld, tree, "withheld")
        evidence = Evidence(
            tree=self.workspaces.trees.keep(self.journal.run, tree),
            suite=suite_hash([*results, *hidden_results]),
            execution=uuid.uuid4().hex,
            sandbox=self.workspaces.sandbox.name,
            certifying=certifying,
            results=[*results, *hidden_results],
            withheld=[check.settings.name for check in withheld],
            rewritten=[*rewritten, *(["files under a withheld check"] if hidden_rewritten else [])],
        )
        self.journal.record(evidence.concealed(concealer(self.workspaces.environments.secrets)))
        return evidence

    def _run(
        self,
        checks: Sequence[Check],
        tree: str,
        purpose: str,
        *,
        quick: bool,
        is_start: bool,
        certifying: bool,
    ) -> tuple[list[CheckResult], list[str]]:
        """Return the results, and the files that the checks rewrote."""
        if not checks:
            return [], []
        results = []
        with self.workspaces.slot(tree, purpose, forget=False) as slot:
            with self.workspaces.environment(slot) as environment:
                # The checkout's dependencies may well be newer than those of the base.
                if (error := environment.dependency_error) and (not is_start or error.code == "setup-failed"):
                    raise Abstention(error.code, error.message)
                for check in checks:
                    self.journal.note(environment.sanitize(f"Running check {check.settings.name}"))
                    noticing = noticing_outside_work(check.settings, tree, self.workspaces, self.journal)
                    with (
                        noticing if is_start or certifying else nullcontext()
                    ):  # it is too slow for each revision
                        result = check.run(environment, tree=tree, quick=quick, watch=self.journal.note)
                    results.append(result)
            try:
                left = slot.capture(new_files=False)
            except TooLarge:
                return results, ["a file, to a size past the limit"]
        return results, [change.path for change in self.workspaces.trees.changes(tree, left)]
