"""Guesses a repository's checks from its files. It runs nothing."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jumar.admission.installers import setup_command
from jumar.config import CheckSettings, Config
from jumar.runners import RUNNERS, python
from jumar.runners.tree import DetectedCheck, ProjectTree, ReadFile, upwards
from jumar.workspace.checkout import Checkout

_TEST_SETTINGS = (".env.test", ".env.testing")  # `.env` may hold a secret, so the user must list that one
_REMOTE_OR_ENDLESS = re.compile(r"\b(docker|podman|ssh|entr|ptw)\b|--watch|-watch\b")
_INSTALLS_OR_LINTS = re.compile(
    r"\b((pip3?|poetry|pdm|pipenv|npm|pnpm|yarn) (install|ci)|uv sync|pip-sync|tox|nox"
    r"|lint|ruff|flake8|pylint|black|isort|mypy|pyright|pre-commit|eslint|prettier)\b(?![/.])"
    r"|\buv run .*--python\b"  # which installs that Python, and the packages for it
)


@dataclass(frozen=True)
class Detected:
    checks: list[CheckSettings]  # empty where nothing was found
    copy: list[str]  # ignored files that the tests need, for `[environment] copy`


def detect(root: Path, files: Sequence[str], read: ReadFile) -> Detected:
    """Return the checks of the checkout at `root`, whose tree holds `files`: one for each project in it.

    A Makefile's `test` target says how its authors run the tests, so it is preferred to a runner,
    unless it also installs or lints.
    """
    tree = ProjectTree(root, files, read)
    proposed = [check for runner in RUNNERS for check in runner.detect(tree)]
    found = _uncovered(check for check in proposed if not check.guessed)
    found = _uncovered([*_make_targets(tree, found), *found])
    found = sorted(found or proposed[:1], key=lambda check: check.directory)
    checks = [
        CheckSettings(name=name, run=check.run, directory=check.directory, env=check.env)
        for name, check in zip(_names(found), found, strict=True)
    ]
    names = [*_TEST_SETTINGS, *(name for runner in RUNNERS for name in runner.needed_ignored_files)]
    paths = {posixpath.normpath(f"{check.directory}/{name}") for check in found for name in names}
    return Detected(checks, sorted(path for path in paths - tree.tracked if (root / path).is_file()))


def with_setup(config: Config, checkout: Checkout) -> Config:
    """Return the config with a command that installs its checks' dependencies, unless it has one."""
    tree, trees = checkout.snapshot(), checkout.trees
    project = ProjectTree(checkout.root, list(trees.files(tree)), lambda path: trees.read(tree, path))
    setup = setup_command(project, config.checks)
    if config.environment.setup or not setup:
        return config
    environment = config.environment.model_copy(update={"setup": setup, "setup_when": "needed"})
    return config.model_copy(update={"environment": environment})


def _uncovered(checks: Iterable[DetectedCheck]) -> list[DetectedCheck]:
    """Drop each check whose tests are run by an earlier one in its folder, or by one above it."""
    kept: list[DetectedCheck] = []
    for check in sorted(checks, key=lambda check: (check.directory != ".", check.directory)):
        alike = (other for other in kept if other.toolchain in ("make", check.toolchain))
        above = list(upwards(check.directory))
        if not any(other.directory in (above if other.recursive else [check.directory]) for other in alike):
            kept.append(check)
    return kept


def _make_targets(tree: ProjectTree, detected: Sequence[DetectedCheck]) -> Iterator[DetectedCheck]:
    """Yield each Makefile's test target, or only its test command if it also installs or lints."""
    with_runner = {check.directory for check in detected}
    for folder in {".", *with_runner}:
        makefile = tree.read(folder, "GNUmakefile", "makefile", "Makefile")
        for target in ("test", "tests", "check"):
            rule = _rule(makefile, target)
            if "test" not in rule or _REMOTE_OR_ENDLESS.search(rule):
                continue
            heading, *recipe = rule.replace("\\\n", " ").splitlines()
            first = (_rule(makefile, name) for name in heading.partition(":")[2].partition("#")[0].split())
            if folder in with_runner and _INSTALLS_OR_LINTS.search(
                re.sub("#.*", "", "\n".join([rule, *first]))
            ):
                checks = [python.check_from_line(tree, folder, line.lstrip("\t@")) for line in recipe]
                if len(commands := list(filter(None, checks))) == 1:
                    yield commands[0]
            else:
                yield DetectedCheck("make", folder, f"make {target}", recursive=True)
            break


def _rule(makefile: str, target: str) -> str:
    """Return the text of the target's rule, which is empty if there is none."""
    heading = rf"^(?:[\w.-]+ +)*{re.escape(target)}(?: +[\w.-]+)* *:(?!:?=).*"
    return found[0] if (found := re.search(rf"(?m){heading}(?:\n\t.*)*", makefile)) else ""


def _names(checks: list[DetectedCheck]) -> list[str]:
    """Return a distinct name for each check: its folder, its toolchain, or both."""
    if len(checks) == 1:
        return ["tests"]
    sharing = Counter(check.directory for check in checks)
    names = [
        c.toolchain if c.directory == "." else c.directory + f" ({c.toolchain})" * (sharing[c.directory] > 1)
        for c in checks
    ]
    return [
        f"{name}/" if names.count(name) > 1 and check.directory != "." else name
        for name, check in zip(names, checks, strict=True)
    ]
