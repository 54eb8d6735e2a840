"""Trees in Jumar's own git objects, which nothing done to the user's repository can take away."""

import hashlib
import os
import shutil
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from jumar.folders import write_atomically
from jumar.store.locks import locked
from jumar.workspace.git import Git

FILE, EXECUTABLE, LINK, SUBMODULE, FOLDER = "100644", "100755", "120000", "160000", "040000"


class Entry(NamedTuple):
    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        return self.mode in (FILE, EXECUTABLE)


class Change(NamedTuple):
    path: str
    old: Entry | None
    new: Entry | None


Edits = Mapping[str, bytes | Entry | None]


class Trees:
    """A tree is named by its git hash. Paths run from its root, with `/`. Safe for many threads."""

    def __init__(self, folder: Path, object_format: str = "sha1") -> None:
        self.folder = folder
        self.objects = folder / "objects"
        self.use_lock = folder.with_suffix(".use")
        self.object_format = object_format
        self.git = Git(folder, {"GIT_DIR": str(folder)})
        # A tree never changes, so what was read from one holds for ever.
        self.files = lru_cache(maxsize=3)(self._files)
        self._difference = lru_cache(maxsize=64)(self._compare)
        if not folder.exists():
            self._create()

    @property
    def empty(self) -> str:
        return self._written("tree", b"")

    def in_use(self) -> AbstractContextManager[None]:
        """Keeps `jumar gc` away from trees that no run has kept yet."""
        return locked(self.use_lock, shared=True)

    def has(self, tree: str) -> bool:
        return self.git.attempt("cat-file", "-e", tree).returncode == 0

    def changes(self, old: str, new: str) -> list[Change]:
        """The files that differ. A rename is a removal and an addition."""
        return [c for c in self._difference(old, new) if FOLDER not in (e.mode for e in (c.old, c.new) if e)]

    def objects_added(self, old: str, new: str) -> list[str]:
        """What it takes to have `new` where `old` is already."""
        return [new, *(c.new.id for c in self._difference(old, new) if c.new and c.new.mode != SUBMODULE)]

    def read(self, tree: str, path: str) -> bytes | None:
        """The content of a file, or a link's target. None where there is neither."""
        found = self.git.attempt("cat-file", "blob", f"{tree}:{path}")
        return found.stdout if found.returncode == 0 else None

    def blob(self, entry: Entry) -> bytes:
        return self.git.run("cat-file", "blob", entry.id)

    def blobs(self, entries: Sequence[Entry]) -> list[bytes]:
        """As `blob`, for many at the cost of one."""
        if not entries:
            return []
        stream = self.git.run("cat-file", "--batch", stdin="".join(f"{e.id}\n" for e in entries).encode())
        contents, position = [], 0
        for _ in entries:
            start = stream.index(b"\n", position) + 1
            size = stream[position:start].split()[-1]
            end = start + int(size) if size.isdigit() else start - 1  # a submodule's commit is "missing"
            contents.append(stream[start:end])
            position = end + 1
        return contents

    def matching(self, tree: str, patterns: Sequence[str]) -> list[str]:
        """The paths that `.gitignore`-style patterns match."""
        return (
            list(map(str, GitIgnoreSpec.from_lines(patterns).match_files(self.files(tree))))
            if patterns
            else []
        )

    def edit(self, tree: str, edits: Edits) -> str:
        """`tree` with each path given new content, set to an entry, or removed."""
        return (self._edited(tree, edits) or self.empty) if edits else tree

    def diff(self, old: str, new: str, paths: Sequence[str] = (), *, binary: bool = False) -> str:
        """A patch. With `binary`, and encoded by `os.fsencode`, it is exact, for `git apply`."""
        options = ["--binary"] if binary else []
        patch = self.git.run(
            "diff-tree", "-p", "--no-ext-diff", "--no-renames", *options, old, new, "--", *paths
        )
        return os.fsdecode(patch) if binary else patch.decode(errors="replace")

    def line_counts(self, old: str, new: str) -> dict[str, tuple[int, int]]:
        """Lines added and removed, by path. A binary file has none."""
        rows = self.git.records("diff-tree", "-r", "-z", "--numstat", "--no-renames", old, new)
        fields = (row.split("\t", 2) for row in rows)
        return {path: (0, 0) if added == "-" else (int(added), int(gone)) for added, gone, path in fields}

    def keep(self, run: str, tree: str) -> str:
        """Guard a tree from `jumar gc` for as long as the run is kept."""
        reference = self.folder / "refs" / "runs" / run / tree
        if not reference.exists():
            write_atomically(reference, f"{tree}\n")  # unlike update-ref, this leaves no lock after a kill
        return tree

    def _files(self, tree: str) -> Mapping[str, Entry]:
        return self._listing(tree, "-r")

    def _listing(self, tree: str, *options: str) -> dict[str, Entry]:
        listing = {}
        for record in self.git.records("ls-tree", "-z", *options, tree):
            header, path = record.split("\t", 1)
            mode, _, identity = header.split()
            listing[path] = Entry(mode, identity)
        return listing

    def _compare(self, old: str, new: str) -> Sequence[Change]:
        if old == new:
            return []
        records = self.git.records(
            "diff-tree", "-t", "-z", "--no-renames", "--ignore-submodules=none", old, new
        )
        changes = []
        for header, path in zip(records[::2], records[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, status = header[1:].split()
            before = None if status == "A" else Entry(old_mode, old_id)
            changes.append(Change(path, before, None if status == "D" else Entry(new_mode, new_id)))
        return changes

    def _edited(self, tree: str | None, edits: Edits) -> str | None:
        listing = self._listing(tree) if tree and tree != self.empty else {}
        below: defaultdict[str, dict[str, bytes | Entry | None]] = defaultdict(dict)
        for path, edit in edits.items():
            name, _, rest = path.partition("/")
            if rest:
                below[name][rest] = edit
            elif edit is not None:
                listing[name] = edit if isinstance(edit, Entry) else self._stored(edit, listing.get(name))
            elif name in listing and listing[name].mode != FOLDER:
                del listing[name]
        for name, inner in below.items():
            folder = listing[name].id if name in listing and listing[name].mode == FOLDER else None
            if edited := self._edited(folder, inner):
                listing[name] = Entry(FOLDER, edited)
            elif folder:
                del listing[name]
        return self._written("tree", _tree_object(listing)) if listing else None

    def _stored(self, content: bytes, replaced: Entry | None) -> Entry:
        mode = replaced.mode if replaced and replaced.is_file else FILE
        return Entry(mode, self._written("blob", content))

    def _written(self, kind: str, content: bytes) -> str:
        """Store a loose object as git does, which would take a process for each."""
        whole = f"{kind} {len(content)}\0".encode() + content
        name = hashlib.new(self.object_format, whole).hexdigest()
        if not (path := self.objects / name[:2] / name[2:]).exists():
            write_atomically(path, zlib.compress(whole, 1), durable=False)
        return name

    def _create(self) -> None:
        with locked(self.folder.with_suffix(".lock")):
            if self.folder.exists():
                return
            draft = Path(tempfile.mkdtemp(dir=self.folder.parent))
            try:
                Git(draft).run("init", "--bare", "--template=", f"--object-format={self.object_format}")
                draft.rename(self.folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)


def _tree_object(listing: Mapping[str, Entry]) -> bytes:
    """Git sorts a folder as if its name ended in a slash."""
    names = sorted(listing, key=lambda name: os.fsencode(name + "/" * (listing[name].mode == FOLDER)))
    return b"".join(
        os.fsencode(f"{listing[name].mode.lstrip('0')} {name}\0") + bytes.fromhex(listing[name].id)
        for name in names
    )
