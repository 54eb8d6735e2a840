"""Guesses a repository's checks from its files. It runs nothing."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jumar.admission.detect import node, python
from jumar.admission.detect.layout import Layout, Part, Reader, contains
from jumar.config import CheckSettings

# Ignored files that tests need and that hold no secret. `.env` may hold one: the user must list it.
_BESIDE_A_MANIFEST = (".env.test", ".env.testing", "Cargo.lock")
_ELSEWHERE_OR_ENDLESS = re.compile(r"\b(docker|podman|ssh|entr|ptw)\b|--watch|-watch\b")


@dataclass(frozen=True)
class Detected:
    checks: list[CheckSettings]  # empty where nothing was found
    copy: list[str]  # for `[environment] copy`


def detect(root: Path, files: Sequence[str], read: Reader | None = None) -> Detected:
    """The checks of the checkout at `root`, whose tree holds `files`: one for each part of a monorepo."""
    layout = Layout(root, files, read)
    parts = [*python.parts(layout), *node.parts(layout), *_go(layout), *_cargo(layout)]
    parts = _prefer_make(layout, parts) or python.untested(layout)
    parts.sort(key=lambda part: part.directory)
    checks = [
        CheckSettings(name=name, run=part.run, directory=part.directory, env=part.env)
        for name, part in zip(_names(parts), parts, strict=True)
    ]
    return Detected(checks, _ignored_but_needed(layout, parts))


def _go(layout: Layout) -> list[Part]:
    modules = layout.folders_with("go.mod")
    tested = layout.group([file for file in layout.files if file.endswith("_test.go")], modules)
    return [Part("go", module, "go test ./...") for module in modules if module in tested or module == "."]


def _cargo(layout: Layout) -> list[Part]:
    crates = layout.folders_with("Cargo.toml")
    workspaces = [
        crate for crate in crates if re.search(r"^\[workspace[].]", layout.read(crate, "Cargo.toml"), re.M)
    ]
    return [
        Part("cargo", crate, "cargo test --workspace" if crate in workspaces else "cargo test")
        for crate in crates
        if not any(contains(workspace, crate) and workspace != crate for workspace in workspaces)
        and posixpath.basename(crate) != "fuzz"
    ]


def _prefer_make(layout: Layout, parts: list[Part]) -> list[Part]:
    """A `test` target is the project's own word on how to test all that is below it."""
    made: list[Part] = []
    for folder in sorted({".", *(part.directory for part in parts)}, key=lambda name: (name != ".", name)):
        target = _test_target(layout, folder)
        if target and not any(contains(part.directory, folder) for part in made):
            made.append(Part("make", folder, f"make {target}"))
    return made + [part for part in parts if not any(contains(m.directory, part.directory) for m in made)]


def _test_target(layout: Layout, folder: str) -> str | None:
    makefile = layout.read(folder, "GNUmakefile", "makefile", "Makefile")
    for target in ("test", "tests", "check"):
        rule = re.search(rf"^(?:[\w.-]+ +)*{target}(?: +[\w.-]+)* *:(?!:?=).*(?:\n\t.*)*", makefile, re.M)
        if rule and not _ELSEWHERE_OR_ENDLESS.search(rule[0]) and (target != "check" or "test" in rule[0]):
            return target
    return None


def _names(parts: list[Part]) -> list[str]:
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


def _ignored_but_needed(layout: Layout, parts: list[Part]) -> list[str]:
    paths = {posixpath.normpath(f"{part.directory}/{name}") for part in parts for name in _BESIDE_A_MANIFEST}
    return sorted(path for path in paths if path not in layout.tracked and (layout.root / path).is_file())
