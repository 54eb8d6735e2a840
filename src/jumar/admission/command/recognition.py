"""Tells from a command's words which runner it starts, and from its output which program it lacks."""

import re
import shlex
from pathlib import Path, PurePosixPath

from jumar.admission.results import CheckResult
from jumar.config import Command, shell_line
from jumar.runners import RUNNERS, any_of

_WRAPPERS = r"(?:(?:\w+=\S*|env|exec|time|npx|(?:uv|poetry|pdm|pipenv) run|(?:pnpm|npm) exec)(?: --?\S+)* )*"
_NOT_FOUND = (
    r"(?:\S*sh|\S+\.sh|make(?:\[\d+\])?|\S*env): (?:(?:line )?\d+: )?(?:exec: )?['\u2018]?"
    r"(?P<program>[^\s:'\u2019]+)['\u2019]?: (?:(?:[Cc]ommand )?not found|No such file or directory)$"
)
_STATUS_127 = re.compile(r"Error 127$|(?:exit code|exit status|code) 127\b", re.MULTILINE)


def named_runner(command: Command, directory: Path) -> str | None:
    """Return the runner that the command plainly starts, here and not in a container or on another host."""
    for words in _simple_commands(shell_line(command)):
        if not words or {"-h", "--help", "--version"}.intersection(words):
            continue
        line = re.sub(f"^{_WRAPPERS}", "", " ".join(map(_without_folder, words)))
        for runner in RUNNERS:
            named = runner.command and re.match(f"(?:{runner.command})(?: |$)", line)
            if named and set(words).isdisjoint(runner.no_test_options):
                return runner.name
            if started := runner.started_by(line, directory / words[-1]):
                return started
    return None


def _without_folder(word: str) -> str:
    """Return a program's name. One that only a shim can probe keeps its path, which bypasses the shim."""
    name = PurePosixPath(word).name
    return word.replace(" ", "_") if "=" in word or any(f"{name}.sh" in r.probes for r in RUNNERS) else name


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


def missing_packages(result: CheckResult) -> list[str]:
    """Return the packages that a failed check could not import."""
    text = "\n".join([result.output, *(result.report.failures.values() if result.report else ())])
    missing = any_of(*(runner.missing_package for runner in RUNNERS))
    return sorted({found[found.lastindex or 0] for found in missing.finditer(text)})


def missing_program(result: CheckResult) -> str | None:
    """Return the program whose absence kept a failed check from running any test, if its output names one."""
    if result.exit_code == 0 or result.timed_out or result.tests or result.broken:
        return None
    missing = any_of(_NOT_FOUND, *(runner.missing_program for runner in RUNNERS))
    for found in re.finditer(f"(?m)^(?:{missing.pattern})", result.output):
        # Scripts try optional programs and go on. Only a status of 127 says that one stopped them.
        if found.lastgroup != "program" or result.exit_code == 127 or _STATUS_127.search(result.output):
            return found[found.lastindex or 0]
    return None
