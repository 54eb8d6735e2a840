"""Finds the files from which an agent could read a task file's gold."""

import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from jumar.records.reader import open_text
from jumar.workspace.git import Git

SAMPLE = 1 << 16
_DATA = {
    ".json",
    ".jsonl",
    ".gz",
    ".sql",
    ".csv",
    ".tsv",
    ".xlsx",
    ".yaml",
    ".yml",
    ".parquet",
    ".zip",
    ".bak",
}


def places_of_gold(path: Path, markers: Sequence[str]) -> list[Path]:
    """Return the task file, its git history, and files beside it that may hold gold, in every worktree.

    `markers` are the keys that hold gold. The folder itself is not hidden, since it may be the user's home.
    """
    files = {path.absolute(), path.resolve()}
    places, folders = set(files), {file.parent for file in files}
    # Git says nothing of a repository that another user owns, or of one around another.
    places |= {found for file in files for above in file.parents if (found := above / ".git").exists()}
    for git in map(Git, list(folders)):
        if history := git.optional_line("rev-parse", "--git-common-dir"):
            places.add(git.cwd / history)
            folders |= _in_every_worktree(git)
    beside = (other for folder in folders for other in folder.glob("*"))
    places |= {other for other in beside if any(_may_hold_gold(other, file, markers) for file in files)}
    return sorted({place.resolve() for place in places})


def _in_every_worktree(git: Git) -> set[Path]:
    """Return the folder of each worktree that corresponds to the one in which `git` runs."""
    below = git.line("rev-parse", "--show-prefix")
    rows = git.line("worktree", "list", "--porcelain").split("\n")
    return {Path(row.removeprefix("worktree "), below) for row in rows if row.startswith("worktree ")}


def _may_hold_gold(other: Path, file: Path, markers: Sequence[str]) -> bool:
    if not os.path.isfile(other):  # noqa: PTH113 (it never raises)
        return False
    if other.name.lstrip(".#").startswith(file.name) and (file.suffix or other.name == file.name):
        return True  # an editor's or a merge's copy, such as dev.json~ or .dev.json.swp
    if other.suffix.lower() not in _DATA:
        return False
    if "gold" in other.name.lower() or other.name.partition(".")[0] == file.name.partition(".")[0]:
        return True
    with suppress(OSError, EOFError, zlib.error), open_text(other) as text:
        sample = text.read(SAMPLE)
        return any(f'"{marker}"' in sample for marker in markers)
    return False
