"""Track a folder of files with an index that belongs to Jumar."""

import hashlib
import os
import re
import stat
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from jumar.errors import UsageError
from jumar.workspace.git import Git, nul_separated
from jumar.workspace.trees import EXECUTABLE, FILE, Change, TreeEntry, Trees

MAX_FILE_BYTES = 256 << 20
MAX_ADDED_BYTES = 2 << 30
MAX_ADDED_FILES = 200_000

# Tools leave these behind. Unless git tracks them they are in no tree, even where nothing ignores them.
TEMP_FILES = (
    *("__pycache__", "*.pyc", "*.egg-info", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
    *(".coverage", ".tox", ".nox", ".venv", "node_modules", ".DS_Store", ".aider*", ".jumar"),
    "*.jumar-draft",
)
_EXCLUDES = [f"--exclude={pattern}" for pattern in TEMP_FILES]
_TOOL_FOLDER_MARKERS = ("/pyvenv.cfg", "/CACHEDIR.TAG")


class TooLarge(UsageError):
    """New files exceed a size limit. None of them was stored."""


@dataclass(frozen=True)
class Worktree:
    root: Path
    index: Path
    trees: Trees
    configured_by: Git  # the repository whose filters, line endings and excludes apply

    @cached_property
    def git(self) -> Git:
        return self.configured_by.using(
            self.root,
            GIT_WORK_TREE=self.root,
            GIT_INDEX_FILE=self.index,
            GIT_INDEX_VERSION="4",  # a third smaller, and each change writes all of it
            GIT_OBJECT_DIRECTORY=self.trees.objects,
        )

    def unlock_index(self) -> None:
        """Remove a lock that a dead process left. The caller must be the index's only user."""
        self.index.with_name(f"{self.index.name}.lock").unlink(missing_ok=True)

    def touched(self) -> dict[str, bool]:
        """Map each tracked file that may have changed to whether it still exists."""
        records = self.git.records("diff-files", "-z", "--name-status", "--ignore-submodules=all")
        return {
            path: status != "D" and _is_storable(self.root / path)
            for status, path in zip(records[::2], records[1::2], strict=True)
        }

    def added(self, below: Sequence[str] = ()) -> list[str]:
        """Return the untracked files that belong in a tree."""
        return self.untracked(below, "--exclude-standard")[0]

    def untracked(self, below: Sequence[str], *options: str) -> tuple[list[str], list[str]]:
        """Return the untracked files that no tool left behind, and separately the nested repositories."""
        paths = self.git.records("ls-files", "-z", "--others", *options, *_EXCLUDES, "--", *below)
        return files_and_repositories(self.root, paths)

    def set_entries(self, entries: Mapping[str, TreeEntry | None]) -> None:
        if entries:
            removed = TreeEntry("0", self._no_id)
            rows = (f"{' '.join(entry or removed)}\t{path}" for path, entry in entries.items())
            self.git.run("update-index", "-z", "--index-info", stdin=nul_separated(rows))

    def apply(self, changes: Iterable[Change]) -> None:
        """Change plain files, in the index and on disk. Git takes their content from its objects."""
        patch = "".join(_patch(change, self._no_id) for change in changes)
        self.git.run("apply", "--index", stdin=patch.encode())

    def restore(self, paths: Sequence[str]) -> None:
        """Rewrite these files from the index."""
        for path in paths:
            (self.root / path).unlink()  # or git would skip it
        if paths:
            self.git.run("checkout-index", "--index", "-z", "--stdin", stdin=nul_separated(paths))

    def verbatim(self, path: str) -> TreeEntry | None:
        """Return the entry for a plain file's exact mode and bytes, or None if it is not readable."""
        with suppress(OSError):
            if stat.S_ISREG((found := (self.root / path).lstat()).st_mode):
                digest = hashlib.new(self.trees.object_format, f"blob {found.st_size}\0".encode())
                with (self.root / path).open("rb") as file:
                    hashlib.file_digest(file, lambda: digest)
                return TreeEntry(EXECUTABLE if found.st_mode & stat.S_IXUSR else FILE, digest.hexdigest())
        return None

    def store_verbatim(self, paths: Collection[str]) -> dict[str, TreeEntry] | None:
        """Store plain files without reading the index. Return None if git would convert any of them."""
        entries = {path: entry for path in paths if (entry := self.verbatim(path))}
        if len(entries) < len(paths):
            return None
        stored = self.git.attempt("hash-object", "-w", "--", *entries).stdout.decode().split()
        return entries if stored == [entry.id for entry in entries.values()] else None

    def add(self, paths: Iterable[str]) -> None:
        """Put these files into the index as they are on disk."""
        if listed := nul_separated(paths):
            self.git.run("update-index", "-z", "--add", "--remove", "--replace", "--stdin", stdin=listed)

    def entries(self, paths: Collection[str]) -> dict[str, TreeEntry | None]:
        return dict.fromkeys(paths) | read_index(self.git, *paths)[0]

    def tree(self) -> str:
        """Store the index as a tree, and return its hash."""
        return self.git.line("write-tree")

    def require_within_limits(self, paths: Iterable[str]) -> None:
        """Raise `TooLarge` if the files are too large or too many to store."""
        total = 0
        for number, path in enumerate(paths, 1):
            try:
                size = (self.root / path).lstat().st_size
            except OSError:
                continue
            total += size
            if size > MAX_FILE_BYTES:
                problem = f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB for a new file"
            elif total > MAX_ADDED_BYTES or number > MAX_ADDED_FILES:
                problem = f"New files such as {path} are over the limit of 2 GiB or {MAX_ADDED_FILES:,} files"
            else:
                continue
            raise TooLarge("too-large", f"{problem}. Remove it, or list it in .gitignore.")

    @property
    def _no_id(self) -> str:
        return "0" * (40 if self.trees.object_format == "sha1" else 64)


def files_and_repositories(root: Path, paths: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split untracked paths into files and nested repositories, and leave out the folders of tools."""
    tools = tuple(path[: path.rindex("/") + 1] for path in paths if path.endswith(_TOOL_FOLDER_MARKERS))
    paths = [path for path in paths if not path.startswith(tools)]
    # Git ends a repository's path in a slash. It misses a worktree whose `.git` names a sandbox's path.
    folders = {path[: slash.end()] for path in paths for slash in re.finditer("/", path)}
    nested = {folder for folder in folders if _is_storable(root / folder / ".git")}
    repositories = tuple(sorted(nested | {path for path in paths if path.endswith("/")}))
    return [path for path in paths if not path.startswith(repositories)], list(repositories)


def _is_storable(path: Path) -> bool:
    return os.path.islink(path) or os.path.isfile(path)  # noqa: PTH113, PTH114 (these never raise)


def read_index(git: Git, *paths: str) -> tuple[dict[str, TreeEntry], list[str]]:
    """Return an index's entries, and the paths among them that a sparse checkout may have left out."""
    entries, sparse = {}, []
    for record in git.records("ls-files", "-z", "--stage", "-t", "--", *paths):
        header, path = record.split("\t", 1)
        tag, mode, identity, _ = header.split()
        entries[path] = TreeEntry(mode, identity)
        if tag == "S":
            sparse.append(path)
    return entries, sparse


def _patch(change: Change, no_id: str) -> str:
    """Return the change as `git diff --full-index` writes it for a binary file."""
    path = "".join(f"\\{byte:03o}" for byte in os.fsencode(change.path))
    old, new = change.old, change.new
    modes = f"{'old' if new else 'deleted file'} mode {old.mode}\n" if old else ""
    modes += f"{'new' if old else 'new file'} mode {new.mode}\n" if new else ""
    ids = f"{old.id if old else no_id}..{new.id if new else no_id}"
    return f'diff --git "a/{path}" "b/{path}"\n{modes}index {ids}\nBinary files a and b differ\n'
