"""A harness as files: in the ledger, in a run's folder, in an agent's workspace and as a diff."""

import difflib
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from jumar.evolve.harness.source import HARNESS_FILE
from jumar.folders import remove, write_atomically
from jumar.guest import Harness

HARNESS_FOLDER = "harness"
Changes = dict[str, str | None]  # new text by path; None where the file is removed


class Surroundings(BaseModel):
    """All of a harness but its source, as JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    version: int = 1
    is_folder: bool = False
    texts: dict[str, str] = {}
    binaries: dict[str, str] = {}  # in base64
    python: Path | None = None

    @classmethod
    def of(cls, harness: Harness) -> Self:
        others = harness.others.items()
        return cls(
            is_folder=harness.is_folder,
            texts={path: text for path, text in others if isinstance(text, str)},
            binaries={path: b64encode(data).decode() for path, data in others if isinstance(data, bytes)},
            python=harness.python,
        )

    def around(self, source: str) -> Harness:
        binaries = {path: b64decode(data) for path, data in self.binaries.items()}
        return Harness(source, {**self.texts, **binaries}, self.is_folder, self.python)


def texts_of(harness: Harness) -> dict[str, str]:
    """Return the files that are text. No other file ever changes."""
    return {path: text for path, text in harness.files.items() if isinstance(text, str)}


def bytes_of(harness: Harness) -> dict[str, bytes]:
    return {path: data.encode() if isinstance(data, str) else data for path, data in harness.files.items()}


def changes_between(old: Harness, new: Harness) -> Changes:
    before, after = texts_of(old), texts_of(new)
    return {path: after.get(path) for path in sorted(before | after) if before.get(path) != after.get(path)}


def changed(harness: Harness, changes: Mapping[str, str | None]) -> Harness:
    files = {path: data for path, data in {**harness.files, **changes}.items() if data is not None}
    return replace(harness, source=str(files.pop(HARNESS_FILE)), others=files)


def diff(old: Harness, new: Harness, names: tuple[str, str]) -> str:
    """Return a unified diff for people to read. `names` are the two harnesses' ids."""
    before, lines = texts_of(old), list[str]()
    for path, text in changes_between(old, new).items():
        labels = [f"{name}/{path}" if old.is_folder else f"{name}.py" for name in names]
        sides = before.get(path, "").splitlines(), (text or "").splitlines()
        lines += difflib.unified_diff(*sides, labels[0], labels[1], lineterm="")
    return "\n".join(lines)


def listing(harness: Harness) -> str:
    """Return the source or, for a folder, each text file under its name."""
    if not harness.is_folder:
        return harness.source
    return "\n".join(f"# ==> {path} <==\n{text}" for path, text in texts_of(harness).items())


def candidate_files(name: str, candidates: Mapping[str, Harness]) -> dict[str, str]:
    """Return the files that show a candidate. Of a folder, the first is whole and each other is a diff."""
    harness, first = candidates[name], next(iter(candidates))
    files = {f"candidates/{name}.py": harness.source}
    if harness.is_folder and name == first:
        files |= {f"candidates/{name}/{path}": text for path, text in texts_of(harness).items()}
    elif harness.is_folder:
        files[f"candidates/{name}.diff"] = diff(candidates[first], harness, (first, name)) + "\n"
    return files


def place_in(folder: Path, harness: Harness) -> Path:
    return folder / (HARNESS_FOLDER if harness.is_folder else HARNESS_FILE)


def write_harness(folder: Path, harness: Harness) -> None:
    """Write a harness to its place in one of Jumar's own folders, over any earlier one."""
    place = place_in(folder, harness)
    if harness.is_folder:
        remove(place)
    for path, content in bytes_of(harness).items():
        write_atomically(place / path if harness.is_folder else place, content)
