"""Run an agent that is a program: a built-in CLI, one from `jumar.toml`, or `--agent-command`."""

import os
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from jumar.agents.access import launch_as, make_folders
from jumar.agents.answers import CallFiles, parse_action
from jumar.agents.logins import describe_logins, find_logins, keyring_problem
from jumar.agents.protocol import Reply, Request
from jumar.agents.reading import FatalAgentError, OutputReader
from jumar.config import AgentDefinition, OutputRules, arguments, shell_line
from jumar.errors import Abstention
from jumar.models.cli_errors import Cause, abstention, cause_of
from jumar.sandbox import Completed, Launch
from jumar.text import last_line
from jumar.workspace.execution import ExecutionEnvironment

_CANNOT_START = (126, 127)
LONGEST_ARGUMENT = 100_000  # bytes; Linux takes 128 KiB
MAX_FOCUS_FILES, LARGEST_FOCUS_FILE = 12, 100_000
_PLACEHOLDER = re.compile(r"(?<!\$)\{(prompt|prompt_file|action_file|report_file|scratch|focus|writable)\}")


@dataclass(frozen=True)
class ProgramAgent(ABC):
    """The base of the agents that start a program, as its definition says."""

    name: str
    definition: AgentDefinition
    timeout: float
    named: bool = True  # a bare command gets the prompt and its arguments exactly as they are

    @abstractmethod
    def call(self, request: Request, environment: ExecutionEnvironment) -> Reply: ...

    def _launch(self, request: Request, environment: ExecutionEnvironment, prompt: str) -> Launch:
        """Write the prompt file, and return the program's launch."""
        definition, call_files = self.definition, CallFiles(environment.scratch)
        variables = call_files.write_prompt(request, prompt)
        values = _values(call_files, request, environment, prompt) if self.named else {}
        more = [*(definition.confined if environment.sandbox.confines else definition.unconfined)]
        more += [definition.model_flag, definition.model] if definition.model else []
        more = _fill([*more, *definition.args], values)
        if isinstance(definition.run, str):
            argv = arguments(f"{definition.run.rstrip()} {shlex.join(more)}" if more else definition.run)
        else:
            argv = [*_fill(definition.run or [], values), *more]
        env = {name: " ".join(_fill([value], values)) for name, value in definition.env.items()} | variables
        make_folders(definition)
        return launch_as(definition, argv, environment, env)

    def _reader(
        self, rules: OutputRules, request: Request, environment: ExecutionEnvironment
    ) -> OutputReader:
        return OutputReader(rules, lambda line: request.progress(environment.sanitize(line)), request.charge)

    def _login(self, launch: Launch, request: Request) -> str:
        """Show and return a phrase that says which login the launch uses, or "" if that is not known."""
        logins = find_logins(self.definition.logins, launch.env)
        if not (logins and self.definition.first_login_wins):
            return ""
        phrase = describe_logins(self.definition, logins)
        request.progress(f"{self.name} {phrase}")
        return phrase

    def _abstention(self, errors: list[str], environment: ExecutionEnvironment, login: str) -> Abstention:
        fix = f"{self.definition.how_to_log_in} A key in any other variable must be listed in `pass_env`."
        if environment.sandbox.confines and not find_logins(self.definition.logins):
            fix = keyring_problem(self.definition) or fix
        error = abstention(self.name, list(map(environment.sanitize, errors)), fix.strip())
        return Abstention(error.reason.code, f"{error} It {login}.") if login else error


class CommandAgent(ProgramAgent):
    def call(self, request: Request, environment: ExecutionEnvironment) -> Reply:
        definition, call_files = self.definition, CallFiles(environment.scratch)
        prompt = request.prompt
        if self.named:
            prompt = call_files.full_prompt(request, "reply" if definition.output.answer else "file")
        launch = self._launch(request, environment, prompt)
        login = self._login(launch, request)
        began = call_files.prompt_file.stat().st_ctime_ns
        prompt_in_argv = self.named and "{prompt" in shell_line(definition.run or "")
        stdin = b"" if prompt_in_argv else call_files.prompt_file.read_bytes()
        reader = self._reader(definition.output, request, environment)
        try:
            with removing_temp_files(definition.temp_files, environment.files):
                done = environment.sandbox.run(launch, timeout=self.timeout, stdin=stdin, watch=reader.watch)
        except FatalAgentError:
            raise self._abstention(reader.errors, environment, login) from None
        if report := call_files.report():
            reader.read(report)
        output, changed = environment.sanitize(done.output), partial(changed_since, environment.files, began)
        not_started = done.exit_code in _CANNOT_START and not done.timed_out and not reader.worked
        # A shell line may do its work, and only then fail to find a program.
        if not_started and (self.named or not (call_files.answer() or changed())):
            problem = f"The agent command cannot run: {last_line(output)[:300] or self.name}"
            raise Abstention("missing-program", f"{problem}. {definition.how_to_install}".strip())
        answer = None if done.timed_out else call_files.answer() or parse_action(reader.answer)
        fault = partial(self._abstention, environment=environment, login=login)
        if not answer and reader.errors and ends_the_run(reader, changed):
            raise fault(reader.errors)
        never_began = definition.output.progress and not reader.worked
        if not answer and never_began and done.exit_code and not done.timed_out:
            raise fault([f"it exited with {done.exit_code}: {output.strip()[-300:]}"])
        failure = "" if answer else self._failure(replace(done, output=output), reader, environment)
        # A program without rules for its errors is believed only where that cannot cost any work.
        unread = failure and not definition.output.error and not done.timed_out
        if unread and cause_of(last_line(output)) is Cause.QUOTA and not changed():
            raise fault([last_line(output)])
        if reader.denied and (answer is None or answer.action == "patch") and not changed():
            denied = environment.sanitize(reader.denied)[:300]
            problem = f"{self.name} changed nothing, because it was denied: {denied}."
            raise Abstention("write-denied", f"{problem} Allow that in its own settings, then resume.")
        return Reply(answer, reader.usage, output, failure, login)

    def _failure(self, done: Completed, reader: OutputReader, environment: ExecutionEnvironment) -> str:
        """Return how the program crashed or hung, if it did."""
        if done.timed_out:
            return f"The agent was stopped at its limit of {self.timeout:g} s."
        if reader.errors:
            return f"The agent stopped with an error: {environment.sanitize(reader.errors[-1])[:300]}"
        return (
            f"The agent exited with {done.exit_code}. {last_line(done.output)[:300]}"
            if done.exit_code
            else ""
        )


def ends_the_run(reader: OutputReader, changed: Callable[[], bool]) -> bool:
    """Return whether the errors with which a call ended are faults that another revision cannot mend."""
    causes = set(map(cause_of, reader.errors)) - {Cause.OTHER, Cause.OVERFLOW}
    return not reader.worked or bool(causes - {Cause.OUTAGE}) or (bool(causes) and not changed())


@contextmanager
def removing_temp_files(patterns: Sequence[str], files: Path) -> Iterator[None]:
    """On exit, remove the files that match and were not there before."""

    def matches() -> set[Path]:
        found = {path for pattern in patterns for path in files.glob(pattern)}
        return {path for path in found if path.parent.resolve() == path.parent}  # never by way of a link

    before = matches()
    try:
        yield
    finally:  # after a spent quota, the next try would take them for the tree's own
        for path in matches() - before:
            if path.is_symlink() or not path.is_dir():  # a folder of that name may be real work
                path.unlink()


def changed_since(files: Path, moment: int) -> bool:
    """Return whether any file changed after `moment`, a value of `st_ctime_ns`."""
    for folder, folders, names in os.walk(files):
        folders[:] = [name for name in folders if name not in (".git", "__pycache__", ".pytest_cache")]
        with suppress(OSError):
            if any(Path(folder, name).lstat().st_ctime_ns > moment for name in [".", *names]):
                return True
    return False


def _values(
    call_files: CallFiles, request: Request, environment: ExecutionEnvironment, prompt: str
) -> dict[str, list[str]]:
    argument = prompt.encode(errors="replace").replace(b"\0", b"")
    prompt_file = str(call_files.prompt_file)
    pointer = f"Your task is in the file {prompt_file}. Read all of it, a part at a time, and do it."
    focus = dict.fromkeys([*(request.editable or []), *request.focus])
    small = [path for path in focus if _is_small_file(environment.files / path)]
    writable = set(environment.launch([]).access.writable) - {environment.files, environment.scratch}
    return {
        "prompt": [argument.decode() if len(argument) <= LONGEST_ARGUMENT else pointer],
        "prompt_file": [prompt_file],
        "action_file": [str(call_files.action_file)],
        "report_file": [str(call_files.report_file)],
        "scratch": [str(call_files.folder)],
        "focus": small[:MAX_FOCUS_FILES],
        "writable": sorted(str(path) for path in writable if path.is_dir()),
    }


def _is_small_file(path: Path) -> bool:
    return os.path.isfile(path) and path.stat().st_size <= LARGEST_FOCUS_FILE  # noqa: PTH113 (never raises)


def _fill(words: Sequence[str], values: Mapping[str, Sequence[str]]) -> list[str]:
    """Fill in the placeholders. A word with `{focus}` or `{writable}` is repeated for each path."""
    filled = []
    for word in words:
        forms = [""]
        for number, part in enumerate(_PLACEHOLDER.split(word) if values else [word]):
            forms = [form + value for form in forms for value in (values[part] if number % 2 else [part])]
        filled += forms
    return filled
