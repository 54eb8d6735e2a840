"""Read and write git objects. Loose ones are handled here, which is far quicker than starting git."""

import hashlib
import os
import re
import stat
import zlib
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from jumar.folders import write_atomically
from jumar.workspace.git import Git, GitFailed

FILE, EXECUTABLE, LINK, SUBMODULE, FOLDER = "100644", "100755", "120000", "160000", "040000"
_CACHE_OBJECTS, _CACHE_BYTES = 2_000, 2 << 20
_SMALL_BYTES = 1 << 18


class TreeEntry(NamedTuple):
    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        return self.mode in (FILE, EXECUTABLE)


Listing = Mapping[str, TreeEntry]  # one folder; the name of a folder in it ends in a slash, as git sorts it
_Row = tuple[bytes, bytes, bytes]  # mode, name and id, as a tree object has them


class Objects:
    def __init__(self, folder: Path, git: Git, object_format: str) -> None:
        self._folder, self._git, self._format = folder, git, object_format
        self._row = re.compile(rb"(\d+) ([^\0]+)\0(.{%d})" % hashlib.new(object_format).digest_size, re.S)
        self._recent: Mapping[str, bytes] = {}  # replaced and never changed, as threads share it

    def write(self, kind: str, content: bytes) -> str:
        whole = f"{kind} {len(content)}\0".encode() + content
        name = hashlib.new(self._format, whole).hexdigest()
        if not (path := self._path(name)).exists():
            write_atomically(path, zlib.compress(whole, 1), durable=False)
        return name

    def write_listing(self, listing: Listing) -> str:
        rows = (
            os.fsencode(f"{listing[name].mode.lstrip('0')} {name.removesuffix('/')}\0")
            + bytes.fromhex(listing[name].id)
            for name in sorted(listing, key=os.fsencode)
        )
        name = self.write("tree", content := b"".join(rows))
        self._remember({name: content})
        return name

    def loose(self, name: str) -> bytes:
        """Return a loose object's compressed bytes."""
        return self._path(name).read_bytes()

    def loose_tree(self, tree: str, most: int) -> dict[str, bytes] | None:
        """Return `loose` of a tree and all in it, by name, if they are few, small and loose."""
        found, pending = dict[str, bytes](), [TreeEntry(FOLDER, tree)]
        while pending and len(found) + len(pending) <= most:
            mode, name = pending.pop()
            try:
                if self._path(name).stat().st_size > _SMALL_BYTES:
                    return None
                found[name] = self.loose(name)
            except OSError:
                return None
            pending += self.listing(name).values() if mode == FOLDER else ()
        return None if pending else found

    def contents(self, names: Collection[str]) -> dict[str, bytes]:
        """Return the contents of the objects that exist, starting git at most once."""
        found = {name: content for name in names if (content := self._read_local(name)) is not None}
        packed = [name for name in names if name not in found]
        return found | self._unpack(packed) if packed else found

    def listing(self, tree: str) -> dict[str, TreeEntry]:
        return _decoded(self._rows([tree])[tree])

    def differences(self, pairs: Sequence[tuple[str | None, str | None]]) -> list[tuple[Listing, Listing]]:
        """Return, for each pair of trees, the entries that only the first has and only the second has."""
        rows = self._rows({tree for pair in pairs for tree in pair if tree})
        sides = ([rows[tree] if tree else set() for tree in pair] for pair in pairs)
        return [(_decoded(old - new), _decoded(new - old)) for old, new in sides]

    def _rows(self, trees: Collection[str]) -> dict[str, set[_Row]]:
        contents = self.contents(trees)
        if missing := [tree for tree in trees if tree not in contents]:
            raise GitFailed("git-failed", f"The tree {missing[0]} is not among Jumar's objects.")
        return {tree: set(self._row.findall(content)) for tree, content in contents.items()}

    def _read_local(self, name: str) -> bytes | None:
        if (content := self._recent.get(name)) is not None:
            return content
        try:
            return zlib.decompress(self.loose(name)).partition(b"\0")[2]
        except (OSError, zlib.error):
            return None

    def _unpack(self, names: Sequence[str]) -> dict[str, bytes]:
        found = self._git.objects(names)
        self._remember(found)
        return found

    def _remember(self, contents: Mapping[str, bytes]) -> None:
        """Cache recent objects, since each new tree is soon compared with its parent and with the start."""
        for cached in ({**self._recent, **contents}, contents):
            if len(cached) <= _CACHE_OBJECTS and sum(map(len, cached.values())) <= _CACHE_BYTES:
                self._recent = cached
                return

    def _path(self, name: str) -> Path:
        return self._folder / f"{name[:2]}/{name[2:]}"


def _decoded(rows: set[_Row]) -> dict[str, TreeEntry]:
    entries = ((os.fsdecode(name), TreeEntry(_mode(mode), identity.hex())) for mode, name, identity in rows)
    return {name + "/" * (entry.mode == FOLDER): entry for name, entry in entries}


@lru_cache
def _mode(written: bytes) -> str:
    """Normalise a mode as git does. Old trees have modes such as 100664."""
    mode = int(written, 8)
    if stat.S_ISREG(mode):
        return EXECUTABLE if mode & stat.S_IXUSR else FILE
    return FOLDER if stat.S_ISDIR(mode) else LINK if stat.S_ISLNK(mode) else SUBMODULE
