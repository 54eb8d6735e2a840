"""The files that a change touches, in the order in which to read them, and their lines."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

from jumar.console.diffs.patch import FilePatch, Line, parse
from jumar.text import one_line
from jumar.workspace.trees import Change, TreeEntry, Trees

CONTEXT_READ = 5_000  # unchanged lines around each change, so that a person can unfold them

_LOCK = re.compile(
    r".+\.lockb?|(package-lock|npm-shrinkwrap|packages\.lock)\.json|pnpm-lock\.yaml|pylock[\w.]*\.toml"
    r"|go(\.work)?\.sum|gradle\.lockfile|Package\.resolved"
)
_MINIFIED = re.compile(r".+\.(min\.(js|css)|(js|css)\.map)")


@dataclass(frozen=True)
class File:
    path: str
    added: int
    removed: int
    remark: str = ""  # what its lines do not show, as that it is deleted or binary
    moved_from: str = ""
    content: str = ""  # a digest of its two versions

    @cached_property
    def key(self) -> str:
        """A name for URLs and anchors. A path may hold a secret, or bytes that a URL cannot."""
        return _digest(self.path)

    @cached_property
    def generated(self) -> str:
        """What kind of file it is, if its name says that a tool wrote it."""
        name = self.path.rpartition("/")[2]
        return "lock file" if _LOCK.fullmatch(name) else "minified" if _MINIFIED.fullmatch(name) else ""

    @property
    def changed(self) -> int:
        return self.added + self.removed

    @property
    def order(self) -> tuple[bool, str, str]:
        """A key that sorts by folder, with what a tool wrote last."""
        folder, _, name = self.path.rpartition("/")
        return bool(self.generated), folder, name

    @classmethod
    def of(cls, patch: FilePatch) -> "File":
        signs = [line.sign for line in patch.lines]
        return cls(patch.path, signs.count("+"), signs.count("-"), ", ".join(patch.headers))


@lru_cache(maxsize=16)  # trees never change, and a page asks again for each file that it loads
def files_between(trees: Trees, before: str, after: str) -> Sequence[File]:
    records = iter(trees.git.records("diff-tree", "-r", "-z", "-M", "--raw", "--numstat", before, after))
    changes: dict[str, Change] = {}
    files = []
    for record in records:
        if record.startswith(":"):  # all of these come before the counts
            old_mode, new_mode, old, new, status = record[1:].split()
            *_, path = islice(records, 2 if status.startswith("R") else 1)
            changes[path] = Change(path, _entry(old_mode, old), _entry(new_mode, new))
        else:
            added, removed, path = record.split("\t", 2)
            moved_from, path = ("", path) if path else islice(records, 2)
            files.append(_file(changes[path], moved_from, added, removed))
    return sorted(files, key=lambda file: file.order)


def read_lines(trees: Trees, before: str, after: str, files: Sequence[File]) -> dict[str, list[Line]]:
    """Return the lines of each file, by path."""

    def patches(option: str, *paths: str) -> Iterator[FilePatch]:
        options = ["-p", "--no-ext-diff", f"--unified={CONTEXT_READ}", option]
        yield from parse(os.fsdecode(trees.git.run("diff-tree", *options, before, after, "--", *paths)))

    lines: dict[str, list[Line]] = {file.path: [] for file in files}
    in_place = {file.path for file in files if file.changed and not file.moved_from}
    for patch in patches("--no-renames", *in_place) if in_place else ():
        if patch.path in in_place:
            lines[patch.path] += patch.lines  # a file that becomes a link has two patches
    for file in (file for file in files if file.changed and file.moved_from):
        own = (each for each in patches("-M", file.moved_from, file.path) if each.path == file.path)
        lines[file.path] = [line for patch in own for line in patch.lines]
    return lines


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]


def _entry(mode: str, name: str) -> TreeEntry | None:
    return TreeEntry(mode, name) if int(mode) else None


def _file(change: Change, moved_from: str, added: str, removed: str) -> File:
    is_binary = added == "-"
    remarks = [
        "new" if change.old is None else "",
        f"moved from {one_line(moved_from)}" if moved_from else "",
        change.remark,
        "binary" if is_binary else "",
    ]
    counts = (0, 0) if is_binary else (int(added), int(removed))
    return File(change.path, *counts, ", ".join(filter(None, remarks)), moved_from, _digest(change))
