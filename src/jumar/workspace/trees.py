"""Store trees in Jumar's own git repository, where no change to the user's can remove them."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from jumar.folders import write_atomically
from jumar.store import locked
from jumar.workspace.git import Git
from jumar.workspace.objects import EXECUTABLE, FILE, FOLDER, LINK, SUBMODULE, Objects, TreeEntry

__all__ = ["EXECUTABLE", "FILE", "FOLDER", "LINK", "SUBMODULE", "Change", "Edits", "TreeEntry", "Trees"]

_FILE_TYPES = {FILE: "a file", EXECUTABLE: "an executable file", LINK: "a link", SUBMODULE: "a submodule"}


class Change(NamedTuple):
    path: str
    old: TreeEntry | None
    new: TreeEntry | None

    @property
    def remark(self) -> str:
        """What a count of lines does not show of the change, if anything."""
        if self.new is None:
            return "deleted"
        old, new = self.old.mode if self.old else FILE, self.new.mode
        if old == new:
            return ""
        if self.old is None:
            return _FILE_TYPES[new]
        if {old, new} == {FILE, EXECUTABLE}:
            return "now executable" if new == EXECUTABLE else "no longer executable"
        return f"was {_FILE_TYPES[old]} and is now {_FILE_TYPES[new]}"


Edits = Mapping[str, bytes | TreeEntry | None]


class Trees:
    """A store of trees, named by their git hashes. Paths are relative, with `/`. Threads may share it."""

    def __init__(self, folder: Path, object_format: str = "sha1") -> None:
        self.folder = folder
        self.objects = folder / "objects"
        self.use_lock = folder.with_suffix(".use")
        self.object_format = object_format
        self.git = Git(folder, {"GIT_DIR": str(folder)})
        self.raw = Objects(self.objects, self.git, object_format)
        # A tree never changes, so these caches never go stale.
        self.files = lru_cache(maxsize=3)(self._files)
        self._difference = lru_cache(maxsize=64)(self._compare)
        if not folder.exists():
            self._create()

    @property
    def empty(self) -> str:
        return self.raw.write_listing({})

    def in_use(self) -> AbstractContextManager[None]:
        """Hold the lock that stops `jumar gc`, which would remove trees that no run has kept yet."""
        return locked(self.use_lock, shared=True)

    def has(self, tree: str) -> bool:
        return self.git.attempt("cat-file", "-e", tree).returncode == 0

    def changes(self, old: str, new: str) -> list[Change]:
        """Return the files that differ. A rename is a removal and an addition."""
        return [change for change in self._difference(old, new) if not change.path.endswith("/")]

    def objects_added(self, old: str, new: str) -> list[str]:
        """Return the objects that `new` needs beyond those of `old`."""
        return [new, *(c.new.id for c in self._difference(old, new) if c.new and c.new.mode != SUBMODULE)]

    def read(self, tree: str, path: str) -> bytes | None:
        """Return a file's content or a link's target, or None if the path is neither."""
        found = self.git.attempt("cat-file", "blob", f"{tree}:{path}")
        return found.stdout if found.returncode == 0 else None

    def blob(self, entry: TreeEntry) -> bytes:
        return self.git.run("cat-file", "blob", entry.id)

    def blobs(self, entries: Sequence[TreeEntry]) -> list[bytes]:
        """Return many blobs, starting git at most once."""
        contents = self.raw.contents({entry.id for entry in entries})
        return [contents.get(entry.id, b"") for entry in entries]  # a submodule's commit is not here

    def matching(self, tree: str, patterns: Sequence[str]) -> list[str]:
        """Return the paths that `.gitignore`-style patterns match."""
        paths = self.files(tree) if patterns else []
        return list(map(str, GitIgnoreSpec.from_lines(patterns).match_files(paths)))

    def containing(self, tree: str, texts: Sequence[str]) -> list[str]:
        """Return the paths of the text files that hold a line of any of `texts`, in any case."""
        if not texts:
            return []
        found = self.git.attempt(
            "grep", "-lzIiF", "-f-", tree, stdin="\n".join(texts).encode(errors="replace")
        )
        return [os.fsdecode(name).partition(":")[2] for name in found.stdout.split(b"\0") if name]

    def edit(self, tree: str, edits: Edits) -> str:
        """Return `tree` with each path given new content, set to an entry, or removed by None."""
        return (self._edited(tree, edits) or self.empty) if edits else tree

    def diff(self, old: str, new: str, paths: Sequence[str] = (), *, binary: bool = False) -> str:
        """Return a patch. With `binary` it is exact: encode it with `os.fsencode` for `git apply`."""
        options = ["-p", "--no-ext-diff", "--no-renames", *["--binary"] * binary]
        patch = self.git.run("diff-tree", *options, old, new, "--", *paths)
        return os.fsdecode(patch) if binary else patch.decode(errors="replace")

    def line_counts(self, old: str, new: str) -> dict[str, tuple[int, int]]:
        """Return the lines added and removed, by path. A binary file has none."""
        rows = self.git.records("diff-tree", "-r", "-z", "--numstat", "--no-renames", old, new)
        fields = (row.split("\t", 2) for row in rows)
        return {path: (0, 0) if added == "-" else (int(added), int(gone)) for added, gone, path in fields}

    def keep(self, run: str, tree: str) -> str:
        """Guard a tree from `jumar gc` for as long as the run is kept."""
        reference = self.folder / "refs" / "runs" / run / tree
        if not reference.exists():
            write_atomically(reference, f"{tree}\n")  # unlike update-ref, this leaves no lock after a kill
        return tree

    def _files(self, tree: str) -> Mapping[str, TreeEntry]:
        rows = (record.split("\t", 1) for record in self.git.records("ls-tree", "-z", "-r", tree))
        return {path: TreeEntry(*header.split()[::2]) for header, path in rows}  # mode, type and id

    def _compare(self, old: str, new: str) -> Sequence[Change]:
        """Return the changes, folders included with a trailing slash. Git starts at most once per depth."""
        changes: list[Change] = []
        folders = [Change("", TreeEntry(FOLDER, old), TreeEntry(FOLDER, new))] if old != new else []
        while folders:
            pairs = [(was.id if was else None, now.id if now else None) for _, was, now in folders]
            found = []
            for folder, (before, after) in zip(folders, self.raw.differences(pairs), strict=True):
                names = {name for name, _ in before.items() ^ after.items()}
                found += [Change(folder.path + name, before.get(name), after.get(name)) for name in names]
            changes += found
            folders = [change for change in found if change.path.endswith("/")]
        return sorted(changes, key=lambda change: os.fsencode(change.path))

    def _edited(self, tree: str | None, edits: Edits) -> str | None:
        listing = self.raw.listing(tree) if tree else {}
        below: defaultdict[str, dict[str, bytes | TreeEntry | None]] = defaultdict(dict)
        for path, edit in edits.items():
            name, _, rest = path.partition("/")
            if rest:
                below[name][rest] = edit
            elif edit is None:
                listing.pop(name, None)
            else:
                entry = edit if isinstance(edit, TreeEntry) else self._stored(edit, listing.get(name))
                _put(listing, name, entry)
        for name, inner in below.items():
            folder = listing.pop(f"{name}/", None)
            if edited := self._edited(folder.id if folder else None, inner):
                _put(listing, name, TreeEntry(FOLDER, edited))
        return self.raw.write_listing(listing) if listing else None

    def _stored(self, content: bytes, replaced: TreeEntry | None) -> TreeEntry:
        mode = replaced.mode if replaced and replaced.is_file else FILE
        return TreeEntry(mode, self.raw.write("blob", content))

    def _create(self) -> None:
        with locked(self.folder.with_suffix(".lock")):
            if self.folder.exists():
                return
            with tempfile.TemporaryDirectory(dir=self.folder.parent) as draft:
                Git(Path(draft)).run("init", "--bare", "--template=", f"--object-format={self.object_format}")
                Path(draft).rename(self.folder)


def _put(listing: dict[str, TreeEntry], name: str, entry: TreeEntry) -> None:
    """Add an entry, replacing any file or folder of that name."""
    listing.pop(name, None)
    listing.pop(f"{name}/", None)
    listing[name + "/" * (entry.mode == FOLDER)] = entry
