"""Build the command line and environment of one agent call from the agent's definition."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from jumar.agents.answers import CallFiles
from jumar.agents.catalogue import expand
from jumar.agents.protocol import Request
from jumar.config import AgentDefinition, arguments
from jumar.sandbox import Launch
from jumar.workspace.execution import ExecutionEnvironment

LONGEST_ARGUMENT = 100_000  # bytes; Linux takes 128 KiB
MAX_FOCUS_FILES, LARGEST_FOCUS_FILE = 12, 100_000

_PLACEHOLDER = re.compile(r"(?<!\$)\{(prompt|prompt_file|action_file|report_file|scratch|focus)\}")


def agent_launch(
    definition: AgentDefinition,
    request: Request,
    environment: ExecutionEnvironment,
    prompt: str,
    *,
    fill: bool,
) -> Launch:
    """Write the prompt file, and return the agent's launch. `fill` fills in the placeholders."""
    call_files = CallFiles(environment.scratch)
    variables = call_files.write_prompt(request, prompt)
    values = _values(call_files, request, environment.files, prompt) if fill else {}
    more = [*(definition.confined if environment.sandbox.confines else definition.unconfined)]
    more += [definition.model_flag, definition.model] if definition.model else []
    more = _fill([*more, *definition.args], values)
    if isinstance(definition.run, str):
        argv = arguments(f"{definition.run.rstrip()} {shlex.join(more)}" if more else definition.run)
    else:
        argv = [*_fill(definition.run or [], values), *more]
    return environment.launch(
        argv,
        env={name: " ".join(_fill([value], values)) for name, value in definition.env.items()} | variables,
        pass_env=definition.pass_env,
        writable=[_writable_path(path) for path in definition.writable],
    )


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


def _writable_path(name: str) -> Path:
    path = expand(name)
    if name.endswith("/"):  # in the sandbox the agent could not make it
        with suppress(OSError):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def _values(call_files: CallFiles, request: Request, files: Path, prompt: str) -> dict[str, list[str]]:
    argument = prompt.encode(errors="replace").replace(b"\0", b"")
    prompt_file = str(call_files.prompt_file)
    pointer = f"Your task is in the file {prompt_file}. Read all of it, a part at a time, and do it."
    focus = dict.fromkeys([*(request.editable or []), *request.focus])
    small = [path for path in focus if _is_small_file(files / path)]
    return {
        "prompt": [argument.decode() if len(argument) <= LONGEST_ARGUMENT else pointer],
        "prompt_file": [prompt_file],
        "action_file": [str(call_files.action_file)],
        "report_file": [str(call_files.report_file)],
        "scratch": [str(call_files.folder)],
        "focus": small[:MAX_FOCUS_FILES],
    }


def _is_small_file(path: Path) -> bool:
    return os.path.isfile(path) and path.stat().st_size <= LARGEST_FOCUS_FILE  # noqa: PTH113 (never raises)


def _fill(words: Sequence[str], values: Mapping[str, Sequence[str]]) -> list[str]:
    """Fill in the placeholders. A word with `{focus}` is repeated for each file."""
    filled = []
    for word in words:
        forms = [""]
        for number, part in enumerate(_PLACEHOLDER.split(word) if values else [word]):
            forms = [form + value for form in forms for value in (values[part] if number % 2 else [part])]
        filled += forms
    return filled
