"""Run a new config's checks once, and say what keeps each from working. Nothing is recorded."""

import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from jumar.admission.checks import CommandCheck
from jumar.admission.command.recognition import missing_packages, missing_program
from jumar.admission.results import CheckResult, TestOutcome
from jumar.config import Config, shell_line
from jumar.errors import Abstention
from jumar.text import clip, count, some
from jumar.workspace.environment.virtualenvs import active_virtualenv
from jumar.workspace.history import History
from jumar.workspace.workspaces import Workspaces

_INSTALLER = re.compile(r"(?<![\w./-])(uv|poetry|npm|pnpm|yarn)(?= )")
_BARE_PIP = re.compile(r"(?<!/)python3? -m pip")
_OUTPUT_LINES, _LONGEST_OUTPUT = 8, 1000


@dataclass(frozen=True)
class Trial:
    """The outcome of one check, or of the set-up command."""

    name: str
    works: bool
    detail: str
    missing: tuple[str, ...] = ()  # programs and packages that are not installed
    output: str = ""  # its last lines, where `detail` names no cause


def try_checks(config: Config, tree: str, workspaces: Workspaces) -> Iterator[Trial]:
    """Yield a trial of each check on `tree`, after one of the set-up command if that cannot work."""
    setup = shell_line(config.environment.setup or "")
    if absent := [name for name in dict.fromkeys(_INSTALLER.findall(setup)) if not shutil.which(name)]:
        yield _not_installed("setup", absent)
    elif _BARE_PIP.search(setup) and not active_virtualenv():
        yield Trial("setup", False, "It needs an active virtual environment, if a dependency changes.")
    checkout = workspaces.checkout
    history = History.of(checkout, head) if checkout and (head := checkout.head) else None
    with workspaces.slot(tree, "check", history=history) as slot, workspaces.environment(slot) as environment:
        if (error := environment.dependency_error) and not absent:
            cause, _, output = error.message.partition("\n")
            yield Trial("setup", False, cause, output=_ending(output))
        for check in config.checks:
            try:
                yield _trial(
                    CommandCheck(check).run(environment, tree=tree, quick=False, watch=lambda _: None)
                )
            except Abstention as fault:
                yield Trial(check.name, False, str(fault))


def _trial(result: CheckResult) -> Trial:
    passed, failed = result.having(TestOutcome.PASSED), result.having(TestOutcome.FAILED)
    if result.passed:
        tests = f"{count(len(passed), 'test')} passed" if result.report else "It passed, and named no tests"
        return Trial(result.name, True, f"{tests} ({result.seconds:.1f} s).")
    if missing := [program] if (program := missing_program(result)) else missing_packages(result):
        return _not_installed(result.name, missing)
    if result.timed_out:
        return Trial(result.name, False, "It ran out of time. Raise its `timeout`, or give it fewer tests.")
    if failed:
        return Trial(
            result.name, False, f"{len(passed):,} passed and {len(failed):,} failed: {some(failed)}."
        )
    cause = "It found no test to run." if result.ran_no_tests else f"It exited with {result.exit_code}."
    return Trial(result.name, False, cause, output=_ending(result.output))


def _not_installed(name: str, missing: list[str]) -> Trial:
    return Trial(name, False, f"Not installed: {some(missing, 10)}.", tuple(missing))


def _ending(output: str) -> str:
    return clip("\n".join(output.strip().splitlines()[-_OUTPUT_LINES:]), _LONGEST_OUTPUT)
