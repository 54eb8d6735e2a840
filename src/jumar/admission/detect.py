"""Guesses a repository's checks from its files. It runs nothing."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jumar.config import CheckSettings
from jumar.runners import RUNNERS
from jumar.runners.tree import DetectedCheck, ProjectTree, ReadFile, upwards

_TEST_SETTINGS = (".env.test", ".env.testing")  # `.env` may hold a secret, so the user must list that one
_REMOTE_OR_ENDLESS = re.compile(r"\b(docker|podman|ssh|entr|ptw)\b|--watch|-watch\b")


@dataclass(frozen=True)
class Detected:
    checks: list[CheckSettings]  # empty where nothing was found
    copy: list[str]  # ignored files that the tests need, for `[environment] copy`


def detect(root: Path, files: Sequence[str], read: ReadFile) -> Detected:
    """Return the checks of the checkout at `root`, whose tree holds `files`: one for each project in it.

    A Makefile's `test` target says how its authors run the tests, so it is preferred to a runner.
    """
    tree = ProjectTree(root, files, read)
    proposed = [check for runner in RUNNERS for check in runner.detect(tree)]
    found = _uncovered(check for check in proposed if not check.guessed)
    found = _uncovered([*_make_targets(tree, {".", *(check.directory for check in found)}), *found])
    found = sorted(found or proposed[:1], key=lambda check: check.directory)
    checks = [
        CheckSettings(name=name, run=check.run, directory=check.directory, env=check.env)
        for name, check in zip(_names(found), found, strict=True)
    ]
    names = [*_TEST_SETTINGS, *(name for runner in RUNNERS for name in runner.needed_ignored_files)]
    paths = {posixpath.normpath(f"{check.directory}/{name}") for check in found for name in names}
    return Detected(checks, sorted(path for path in paths - tree.tracked if (root / path).is_file()))


def _uncovered(checks: Iterable[DetectedCheck]) -> list[DetectedCheck]:
    """Drop each check whose tests are run by an earlier one in its folder, or by one above it."""
    kept: list[DetectedCheck] = []
    for check in sorted(checks, key=lambda check: (check.directory != ".", check.directory)):
        alike = (other for other in kept if other.toolchain in ("make", check.toolchain))
        above = list(upwards(check.directory))
        if not any(other.directory in (above if other.recursive else [check.directory]) for other in alike):
            kept.append(check)
    return kept


def _make_targets(tree: ProjectTree, folders: Iterable[str]) -> Iterator[DetectedCheck]:
    for folder in folders:
        makefile = tree.read(folder, "GNUmakefile", "makefile", "Makefile")
        for target in ("test", "tests", "check"):
            rule = re.search(rf"(?m)^(?:[\w.-]+ +)*{target}(?: +[\w.-]+)* *:(?!:?=).*(?:\n\t.*)*", makefile)
            if rule and "test" in rule[0] and not _REMOTE_OR_ENDLESS.search(rule[0]):
                yield DetectedCheck("make", folder, f"make {target}", recursive=True)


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
