"""Finds the files from which an agent could read a task file's gold."""

import os
import re
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from jumar.records.reader import open_text
from jumar.records.tables import DELIMITERS, MAX_TITLE_ROWS
from jumar.records.values import folded
from jumar.workspace.git import Git

SAMPLE = 1 << 18  # characters of each file
MOST_LEVELS, MOST_ENTRIES, MOST_QUOTES = 3, 5000, 20

_TABLES = {".csv", ".tsv", ".tab", ".psv", ".jsonl", ".ndjson"}
_PACKED = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".feather", ".arrow"}
_DATA = {*_TABLES, *_PACKED, ".json", ".gz", ".sql", ".yaml", ".yml", ".zip", ".bak"}
_NOTES = {".txt", ".log", ".md", ".xml", ".html", ".ipynb"}
_NOT_SEARCHED = (".git", "pyvenv.cfg", "conda-meta")  # another repository, or an environment
_WORDS = re.compile(
    r"[A-Za-z0-9][A-Za-z0-9 ]{14,58}[A-Za-z0-9]|[^\x00-\x7f]{8,30}"
)  # no format escapes these


def places_of_gold(
    path: Path, markers: Sequence[str], texts: Sequence[str] = (), project: Path | None = None
) -> list[Path]:
    """Return the task file, its git history, and files near it that may hold gold, in every worktree.

    `markers` are the keys that hold gold. Given the tasks' `texts`, the search takes in every table beside
    the file, the folders below it, and a `project` around it. No folder is hidden whole, since it may be
    the user's home.
    """
    files = {path.absolute(), path.resolve()}
    places, folders = set(files), {file.parent for file in files}
    # Git says nothing of a repository that another user owns, or of one around another.
    places |= {found for file in files for above in file.parents if (found := above / ".git").exists()}
    for git in map(Git, list(folders)):
        if history := git.optional_line("rev-parse", "--git-common-dir"):
            places.add(git.cwd / history)
            folders |= _in_every_worktree(git)
    signs = _Signs(markers, texts)
    beside = {other for folder in folders for other in folder.glob("*") if os.path.isfile(other)}  # noqa: PTH113
    places |= {other for other in beside if any(_is_suspect(other, file) for file in files)}
    near = set(beside)
    if texts:
        # Labels may be under any heading, and be joined to the tasks by an id alone.
        places |= {other for other in beside if _suffix(other) in {*_TABLES, ".pkl"}}
        roots = folders | {above for file in files for above in file.parents if above == project}
        near |= {other for root in roots for other in _files_below(root)}
    places |= {other for other in near - places if signs.are_in(other, beside=other in beside)}
    return sorted({place.resolve() for place in places})


def _in_every_worktree(git: Git) -> set[Path]:
    """Return the folder of each worktree that corresponds to the one in which `git` runs."""
    below = git.line("rev-parse", "--show-prefix")
    rows = git.line("worktree", "list", "--porcelain").split("\n")
    return {Path(row.removeprefix("worktree "), below) for row in rows if row.startswith("worktree ")}


def _is_suspect(other: Path, file: Path) -> bool:
    """Say whether a file beside the task file is hidden for its name alone."""
    if other.name.lstrip(".#").startswith(file.name) and (file.suffix or other.name == file.name):
        return True  # an editor's or a merge's copy, such as dev.json~ or .dev.json.swp
    is_alike = "gold" in other.name.lower() or other.name.partition(".")[0] == file.name.partition(".")[0]
    return is_alike and other.suffix.lower() in _DATA


def _files_below(root: Path) -> Iterator[Path]:
    """Yield the files in a folder and in those below it, the nearest first, up to the limits."""
    waiting, left = deque([(root, 0)]), MOST_ENTRIES
    while waiting and left:
        folder, level = waiting.popleft()
        with suppress(OSError), os.scandir(folder) as listing:
            if level and any(os.path.lexists(folder / name) for name in _NOT_SEARCHED):
                continue
            for entry in islice(listing, left):
                left -= 1
                if entry.is_file():
                    yield Path(entry)
                elif level < MOST_LEVELS and entry.is_dir(follow_symlinks=False) and _is_searched(entry.name):
                    waiting.append((Path(entry), level + 1))


def _is_searched(folder: str) -> bool:
    return not folder.startswith(".") and folder not in ("node_modules", "site-packages")


def _suffix(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix


class _Signs:
    """What shows that a file holds the same tasks, or gold: the tasks' words, or the name of gold's field."""

    def __init__(self, markers: Sequence[str], texts: Sequence[str]) -> None:
        self._headings = {*map(folded, markers)}
        names = (
            "|".join(r"[\s_-]?".join(map(re.escape, re.split(r"[\s_-]", name))) for name in markers) or "(?!)"
        )
        self._key = re.compile(rf'"(?:{names})"|^[ -]*(?:{names}):', re.IGNORECASE | re.MULTILINE)
        spread = [*texts[: MOST_QUOTES // 2], *texts[:: max(2 * len(texts) // MOST_QUOTES, 1)]]
        self._quotes = {max(_WORDS.findall(text), key=len, default="") for text in spread} - {""}

    def are_in(self, file: Path, *, beside: bool) -> bool:
        if (suffix := _suffix(file)) in _PACKED:
            return True  # there is no quick way to look inside
        if suffix in _DATA | _NOTES or file.suffix.lower() == ".gz":
            with suppress(OSError, EOFError, zlib.error), open_text(file) as text:
                sample = text.read(SAMPLE).replace("\0", "")  # so that UTF-16 is searched too
                if (suffix in _TABLES or (beside and suffix not in _NOTES)) and self._key.search(sample):
                    return True
                return any(quote in sample for quote in self._quotes) or self._has_heading(sample, suffix)
        return False

    def _has_heading(self, sample: str, suffix: str) -> bool:
        lines = sample.split("\n", MAX_TITLE_ROWS)[:MAX_TITLE_ROWS] if suffix in {*_TABLES, ".txt"} else []
        cells = (cell for line in lines for cell in re.split(f"[{DELIMITERS}]", line))
        return any(folded(cell).strip('"') in self._headings for cell in cells)
