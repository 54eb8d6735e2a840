"""Guesses a repository's checks from its files. It runs nothing."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jumar.admission.detect import node, python
from jumar.admission.detect.tree import DetectedCheck, ProjectTree, ReadFile, contains
from jumar.config import CheckSettings

# Ignored files that tests need and that hold no secret. `.env` may hold one: the user must list it.
_BESIDE_A_MANIFEST = (".env.test", ".env.testing", "Cargo.lock")
_ELSEWHERE_OR_ENDLESS = re.compile(r"\b(docker|podman|ssh|entr|ptw)\b|--watch|-watch\b")


@dataclass(frozen=True)
class Detected:
    checks: list[CheckSettings]  # empty where nothing was found
    copy: list[str]  # for `[environment] copy`


def detect(root: Path, files: Sequence[str], read: ReadFile | None = None) -> Detected:
    """The checks of the checkout at `root`, whose tree holds `files`: one for each part of a monorepo."""
    tree = ProjectTree(root, files, read)
    parts = [*python.parts(tree), *node.parts(tree), *_go(tree), *_cargo(tree)]
    parts = _prefer_make(tree, parts) or python.untested(tree)
    parts.sort(key=lambda part: part.directory)
    checks = [
        CheckSettings(name=name, run=part.run, directory=part.directory, env=part.env)
        for name, part in zip(_names(parts), parts, strict=True)
    ]
    return Detected(checks, _ignored_but_needed(tree, parts))


def _go(tree: ProjectTree) -> list[DetectedCheck]:
    modules = tree.folders_with("go.mod")
    tested = tree.group([file for file in tree.files if file.endswith("_test.go")], modules)
    return [
        DetectedCheck("go", module, "go test ./...")
        for module in modules
        if module in tested or module == "."
    ]


def _cargo(tree: ProjectTree) -> list[DetectedCheck]:
    crates = tree.folders_with("Cargo.toml")
    workspaces = [
        crate for crate in crates if re.search(r"^\[workspace[].]", tree.read(crate, "Cargo.toml"), re.M)
    ]
    return [
        DetectedCheck("cargo", crate, "cargo test --workspace" if crate in workspaces else "cargo test")
        for crate in crates
        if not any(contains(workspace, crate) and workspace != crate for workspace in workspaces)
        and posixpath.basename(crate) != "fuzz"
    ]


def _prefer_make(tree: ProjectTree, parts: list[DetectedCheck]) -> list[DetectedCheck]:
    """A `test` target is the project's own word on how to test all that is below it."""
    made: list[DetectedCheck] = []
    for folder in sorted({".", *(part.directory for part in parts)}, key=lambda name: (name != ".", name)):
        target = _test_target(tree, folder)
        if target and not any(contains(part.directory, folder) for part in made):
            made.append(DetectedCheck("make", folder, f"make {target}"))
    return made + [part for part in parts if not any(contains(m.directory, part.directory) for m in made)]


def _test_target(tree: ProjectTree, folder: str) -> str | None:
    makefile = tree.read(folder, "GNUmakefile", "makefile", "Makefile")
    for target in ("test", "tests", "check"):
        rule = re.search(rf"^(?:[\w.-]+ +)*{target}(?: +[\w.-]+)* *:(?!:?=).*(?:\n\t.*)*", makefile, re.M)
        if rule and not _ELSEWHERE_OR_ENDLESS.search(rule[0]) and (target != "check" or "test" in rule[0]):
            return target
    return None


def _names(parts: list[DetectedCheck]) -> list[str]:
    if len(parts) == 1:
        return ["tests"]
    sharing = Counter(part.directory for part in parts)
    names = [
        part.kind
        if part.directory == "."
        else part.directory + f" ({part.kind})" * (sharing[part.directory] > 1)
        for part in parts
    ]
    return [
        f"{name}/" if names.count(name) > 1 and part.directory != "." else name
        for name, part in zip(names, parts, strict=True)
    ]


def _ignored_but_needed(tree: ProjectTree, parts: list[DetectedCheck]) -> list[str]:
    paths = {posixpath.normpath(f"{part.directory}/{name}") for part in parts for name in _BESIDE_A_MANIFEST}
    return sorted(path for path in paths if path not in tree.tracked and (tree.root / path).is_file())
