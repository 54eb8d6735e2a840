"""A harness's shell in a workspace: the same tools while it evolves, on a worker, and as an agent."""

import os
import shlex
from collections.abc import Callable, Sequence

from jumar.config import CheckSettings, arguments, shell_line
from jumar.errors import Abstention
from jumar.evolve.domains.base import limited_tools
from jumar.guest import ToolError, Tools
from jumar.sandbox import Completed
from jumar.text import excerpt, last_line
from jumar.workspace.execution import ExecutionEnvironment

MAX_SHOWN = 20_000
MAX_COMMAND = 100_000  # bytes
LENIENCIES = ((), ("--recount", "-C1"))  # like SWE-bench, forgive wrong line counts and some wrong context
SECONDS_FOR_GIT = 300

_PLAIN_GIT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
# Dependencies from the clone must stay out of a patch, even where an old tree does not ignore them.
_IGNORE_DEPENDENCIES = "{ echo; git ls-files --others --directory | sed 's|^|/|'; } >>.git/info/exclude"


class BadPatch(Exception):
    """A patch does not apply."""


def patch_bytes(patch: str) -> bytes:
    return (patch if patch.endswith("\n") else f"{patch}\n").encode()


class Shell:
    """Runs commands in one workspace, with no network. Its patches are to the tree `base`."""

    def __init__(
        self, environment: ExecutionEnvironment, checks: Sequence[CheckSettings], timeout: float
    ) -> None:
        self.environment, self.timeout = environment, timeout
        self._checks = [check for check in checks if not check.withheld]
        try:
            self.base = self._git(f"{_IGNORE_DEPENDENCIES}; git write-tree").split()[-1]
        except ToolError as error:
            raise Abstention("git-failed", f"Git does not work in the harness's workspace: {error}") from None

    def run(self, command: str) -> dict[str, object]:
        return self._shown(self._complete(["sh", "-c", command], self.timeout))

    def check(self) -> list[dict[str, object]]:
        """Run each visible check, or its quick form, on the files as they are."""
        results = []
        for check in self._checks:
            command = check.quick or check.run
            done = self._complete(arguments(command), min(check.timeout, self.timeout), check)
            results.append({"name": check.name, "command": shell_line(command), **self._shown(done)})
        return results

    def diff(self) -> str:
        return self._git(f"git add -N . 2>/dev/null; git diff --binary --no-ext-diff --no-color {self.base}")

    def put(self, patch: str) -> None:
        """Make the files equal `base` with the patch, whatever the commands left. Raise `BadPatch`."""
        tries = (
            shlex.join(["git", "apply", "--cached", "--whitespace=nowarn", *more]) for more in LENIENCIES
        )
        apply = " || ".join(f'{command} "$TMPDIR/answer"' for command in tries)
        script = (
            f'cat >"$TMPDIR/answer" && tree=$(export GIT_INDEX_FILE="$TMPDIR/answer-index"; '
            f"git read-tree {self.base} && {{ {apply}; }} >&2 && git write-tree) "
            '&& git add -A && git read-tree --reset -u "$tree"'
        )
        try:
            self._git(script, patch_bytes(patch))
        except ToolError as error:
            raise BadPatch(last_line(str(error))) from None

    def _git(self, script: str, stdin: bytes = b"") -> str:
        done = self._complete(["sh", "-c", script], SECONDS_FOR_GIT, stdin=stdin)
        if done.exit_code:
            raise ToolError(excerpt(self.environment.sanitize(done.output), 500))
        return done.output

    def _complete(
        self, argv: Sequence[str], timeout: float, check: CheckSettings | None = None, stdin: bytes = b""
    ) -> Completed:
        directory, env = (check.directory, check.env) if check else (".", _PLAIN_GIT)
        if not (self.environment.files / directory).is_dir():
            return Completed(1, f"There is no folder {directory}.", 0)
        launch = self.environment.launch(argv, directory=directory, env=env, network=False)
        return self.environment.sandbox.run(launch, timeout=timeout, stdin=stdin)

    def _shown(self, done: Completed) -> dict[str, object]:
        output = excerpt(self.environment.sanitize(done.output), MAX_SHOWN)
        return {"exit_code": done.exit_code, "output": output, "timed_out": done.timed_out}


def shell_tools(opened: Callable[[], Shell], timeout: float) -> Tools:
    """Return the domain's tools. `opened` is called at each use of one."""

    def shell(command: str) -> dict[str, object]:
        if "\0" in command or len(command.encode()) > MAX_COMMAND:
            raise ToolError(f"a command may hold {MAX_COMMAND:,} bytes at most, and no NUL")
        return opened().run(command)

    def check() -> list[dict[str, object]]:
        return opened().check()

    def diff() -> str:
        return opened().diff()

    return limited_tools({"shell": shell, "check": check}, timeout) | {"diff": diff}
