"""A local clone, whose trees are checked out one at a time, with no commit later than a task's own."""

import os
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from jumar.admission.command import run_tests
from jumar.admission.results import CheckResult
from jumar.config import CheckSettings
from jumar.guest import ToolError
from jumar.sandbox import Completed
from jumar.text import excerpt
from jumar.workspace.execution import ExecutionEnvironment
from jumar.workspace.workspaces import Workspaces

MAX_SHOWN = 20_000
_PLAIN_GIT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
# Dependencies from the clone must stay out of a patch, even where an old tree does not ignore them.
_IGNORE_DEPENDENCIES = "{ echo; git ls-files --others --directory | sed 's|^|/|'; } >>.git/info/exclude"


class BadPatch(Exception):
    """A patch does not apply."""


@dataclass(frozen=True)
class Shell:
    """A harness's shell in one checked-out tree, with no network."""

    environment: ExecutionEnvironment
    base: str
    timeout: float

    def run(self, command: str) -> dict[str, object]:
        done = self.complete(command)
        output = excerpt(self.environment.sanitize(done.output), MAX_SHOWN)
        return {"exit_code": done.exit_code, "output": output, "timed_out": done.timed_out}

    def diff(self) -> str:
        done = self.complete(
            f"git add -N . 2>/dev/null; git diff --binary --no-ext-diff --no-color {self.base}"
        )
        if done.exit_code:
            raise ToolError(excerpt(self.environment.sanitize(done.output), 500))
        return done.output

    def complete(self, command: str) -> Completed:
        launch = self.environment.launch(["sh", "-c", command], env=_PLAIN_GIT, network=False)
        return self.environment.sandbox.run(launch, timeout=self.timeout)


class Clone:
    """A clone as it was at one commit."""

    def __init__(self, workspaces: Workspaces, commit: str) -> None:
        self._workspaces, self.trees = workspaces, workspaces.trees
        self._history = workspaces.history_until(commit)
        self.base = self._history.tree

    @contextmanager
    def shell(self, timeout: float) -> Iterator[Shell]:
        with (
            self._workspaces.slot(self.base, "harness", history=self._history) as slot,
            self._workspaces.environment(slot, for_agent=True) as environment,
        ):
            shell = Shell(environment, self.base, timeout)
            shell.complete(_IGNORE_DEPENDENCIES)
            yield shell

    def patched(self, tree: str, patch: str) -> str:
        """Return the patched tree. Like SWE-bench, forgive wrong line counts and some wrong context."""
        content = (patch if patch.endswith("\n") else f"{patch}\n").encode()
        with tempfile.TemporaryDirectory() as folder:
            git = self.trees.git.using(GIT_INDEX_FILE=f"{folder}/index")
            git.run("read-tree", tree)
            for leniency in ((), ("--recount", "-C1")):
                applied = git.attempt("apply", "--cached", "--whitespace=nowarn", *leniency, stdin=content)
                if applied.returncode == 0:
                    return git.line("write-tree")
        raise BadPatch(excerpt(applied.stderr.decode(errors="replace").strip(), 500))

    def test(
        self, tree: str, command: str, files: Sequence[str], modules: Sequence[str], timeout: float
    ) -> CheckResult:
        line = command.replace("{files}", shlex.join(files)).replace("{modules}", shlex.join(modules))
        check = CheckSettings(name="tests", run=line, timeout=timeout, network=False)
        with (
            self._workspaces.slot(tree, "grading", history=self._history) as slot,
            self._workspaces.environment(slot) as environment,
        ):
            return run_tests(check, line, environment)
