"""What a command's words, and its last output, say about its runner."""

import re
import shlex
from contextlib import suppress
from pathlib import Path, PurePosixPath

from jumar.admission.results import CheckResult
from jumar.admission.runners.invocation import read_report
from jumar.config import Command, shell_line

_WRAPPERS = r"(?:(?:\w+=\S*|env|exec|time|npx|(?:uv|poetry|pdm|pipenv) run|(?:pnpm|npm) exec)(?: --?\S+)* )*"
_PYTHON = r"(?:python[\d.]*|coverage run)(?: -[BbOuq]+| -[WX] ?\S+| --\S+)*"
_RUNNERS = {
    "pytest": rf"(?:{_PYTHON} -m )?py\.?test",
    "unittest": rf"{_PYTHON} -m unittest",
    "django": rf"(?:{_PYTHON} )?(?:manage\.py|django-admin|-m django) test",
    "node": r"node(?: --\S+)* --test",
    "jest": "jest",
    "vitest": "vitest",
    "go": "go test",
    "cargo": r"cargo(?: \+\S+)? test",
}
_CALLS_RUNNER = re.compile(rb"^[^#\n]*\b(unittest|pytest)\.main\(", re.MULTILINE)
_RUNS_NO_TEST = {"-h", "--help", "--version", "--co", "--collect-only", "--listTests", "--no-run", "-list"}
_PYTHON_RUNNERS = "pytest|django|tox|nox|coverage"
_MISSING = re.compile(
    rf"^\S+: No module named '?(?P<module>{_PYTHON_RUNNERS})'?$"
    r"|^ImportError: Couldn't import (?P<django>Django)\."
    r"|^(?:\S*sh|\S+\.sh|make(?:\[\d+\])?|\S*env): (?:(?:line )?\d+: )?(?:exec: )?['\u2018]?"
    r"(?P<program>[^\s:'\u2019]+)['\u2019]?: (?:(?:[Cc]ommand )?not found|No such file or directory)$"
    r"|^error: Failed to spawn: `(?P<spawned>[^`]+)`"
    r"|^error: no such (?:sub)?command: `(?P<subcommand>[^`]+)`",
    re.MULTILINE,
)
_STATUS_127 = re.compile(r"Error 127$|(?:exit code|exit status|code) 127\b", re.MULTILINE)


def named_runner(command: Command, directory: Path) -> str | None:
    """The runner that the command plainly starts, here and not in a container or on another machine."""
    for words in _simple_commands(shell_line(command)):
        if _RUNS_NO_TEST.intersection(words):
            continue
        line = " ".join(_short(word) for word in words)
        for runner, pattern in _RUNNERS.items():
            if re.match(rf"{_WRAPPERS}{pattern}(?: |$)", line):
                return runner
        if re.fullmatch(rf"{_WRAPPERS}{_PYTHON} \S*test\S*\.py", line):
            with suppress(OSError, ValueError):
                if called := _CALLS_RUNNER.search(read_report(directory / words[-1])):
                    return called[1].decode()
    return None


def _short(word: str) -> str:
    """A program without its folder. Go and cargo keep it: called by path, they pass by their shims."""
    name = PurePosixPath(word).name
    return word.replace(" ", "_") if "=" in word or name in ("go", "cargo") else name


def _simple_commands(line: str) -> list[list[str]]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars="();|&\n")
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word.strip("();|&\n"):
                commands[-1].append(word)
            else:
                commands.append([])
    except ValueError:  # an open quote, which the shell reports
        return []
    return commands


def missing_program(result: CheckResult) -> str | None:
    """The program whose absence kept a failed check from running any test, if its output names one."""
    if result.exit_code == 0 or result.timed_out or result.tests or result.broken:
        return None
    for found in _MISSING.finditer(result.output):
        # Scripts try optional programs and go on. Only a status of 127 says that one stopped them.
        if found.lastgroup != "program" or result.exit_code == 127 or _STATUS_127.search(result.output):
            return found[found.lastgroup or 0]
    return None
