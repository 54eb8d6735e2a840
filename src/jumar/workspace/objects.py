"""Git's objects. A loose one is read and written here, since starting git costs far more than that."""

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


class Entry(NamedTuple):
    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        return self.mode in (FILE, EXECUTABLE)


Listing = Mapping[str, Entry]  # one folder; the name of a folder in it ends in a slash, as git sorts it


class Objects:
    def __init__(self, folder: Path, git: Git, object_format: str) -> None:
        self._folder, self._git, self._format = folder, git, object_format
        self._row = re.compile(
            rb"(\d+) ([^\0]+)\0(.{%d})" % hashlib.new(object_format).digest_size, re.DOTALL
        )
        self._loose_listing = lru_cache(maxsize=256)(self._read_loose_listing)
        self._packed_listings = lru_cache(maxsize=16)(self._read_packed_listings)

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
        return self.write("tree", b"".join(rows))

    def loose(self, name: str) -> bytes:
        """The object as it lies on disk."""
        return self._path(name).read_bytes()

    def contents(self, names: Sequence[str]) -> list[bytes | None]:
        """Any objects, with one start of git."""
        if not names:
            return []
        stream = self._git.run("cat-file", "--batch", stdin="".join(f"{name}\n" for name in names).encode())
        found, position = [], 0
        for _ in names:
            start = stream.index(b"\n", position) + 1
            size = stream[position:start].split()[-1]  # or the word "missing"
            found.append(stream[start : start + int(size)] if size.isdigit() else None)
            position = start + int(size) + 1 if size.isdigit() else start
        return found

    def listings(self, trees: Collection[str]) -> dict[str, Listing]:
        """With one start of git at most."""
        found, packed = {}, []
        for tree in trees:
            try:
                found[tree] = self._loose_listing(tree)
            except (OSError, zlib.error, ValueError):
                packed.append(tree)
        return found | self._packed_listings(tuple(sorted(packed))) if packed else found

    def _read_loose_listing(self, tree: str) -> Listing:
        header, _, content = zlib.decompress(self.loose(tree)).partition(b"\0")
        if not header.startswith(b"tree "):
            raise ValueError(f"{tree} is no tree")
        return self._parse(content)

    def _read_packed_listings(self, trees: Sequence[str]) -> dict[str, Listing]:
        found = {}
        for tree, content in zip(trees, self.contents([f"{tree}^{{tree}}" for tree in trees]), strict=True):
            if content is None:
                raise GitFailed("git-failed", f"The tree {tree} is not among Jumar's objects.")
            found[tree] = self._parse(content)
        return found

    def _parse(self, content: bytes) -> Listing:
        rows = ((_mode(mode), os.fsdecode(name), raw.hex()) for mode, name, raw in self._row.findall(content))
        return {name + "/" * (mode == FOLDER): Entry(mode, identity) for mode, name, identity in rows}

    def _path(self, name: str) -> Path:
        return self._folder / f"{name[:2]}/{name[2:]}"


@lru_cache
def _mode(written: bytes) -> str:
    """Old trees have modes such as 100664, which git reads as one of its five."""
    mode = int(written, 8)
    if stat.S_ISREG(mode):
        return EXECUTABLE if mode & stat.S_IXUSR else FILE
    return FOLDER if stat.S_ISDIR(mode) else LINK if stat.S_ISLNK(mode) else SUBMODULE
