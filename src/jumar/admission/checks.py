"""What every check offers, and the check that runs a command."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Protocol

from jumar.admission.command import launch_of, run_tests
from jumar.admission.results import CheckResult
from jumar.config import CheckSettings, Command, shell_line
from jumar.errors import Abstention
from jumar.folders import cache_folder
from jumar.store.locks import locked
from jumar.text import clip
from jumar.workspace.execution import ExecutionEnvironment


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
        with self._service(environment):
            result = run_tests(settings, command, environment, watch=watch)
            if not result.passed:  # a service that went down midway looks like failures
                self._prepare(environment, settings.ready)
        return result

    @contextmanager
    def _service(self, environment: ExecutionEnvironment) -> Iterator[None]:
        with ExitStack() as held:
            if self.settings.lock:
                name = hashlib.sha256(self.settings.lock.encode()).hexdigest()[:16]
                held.enter_context(locked(cache_folder() / "locks" / name))
            self._prepare(environment, self.settings.ready)
            self._prepare(environment, self.settings.reset)
            yield

    def _prepare(self, environment: ExecutionEnvironment, command: Command | None) -> None:
        if command is None:
            return
        settings = self.settings
        done = environment.sandbox.run(launch_of(settings, command, environment), timeout=settings.timeout)
        if done.exit_code != 0 or done.timed_out:
            cause = clip(environment.sanitize("It timed out." if done.timed_out else done.output), 500)
            message = (
                f"Check {settings.name} cannot run, because `{shell_line(command)}` failed. {cause.strip()}"
            )
            raise Abstention("service-not-ready", environment.sanitize(message))
