"""Find a slot's new files quickly, by listing only the folders whose change time has moved."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jumar.folders import remove

# A folder that is listed within one tick of a change may change again unseen.
_SECOND = 1_000_000_000  # nanoseconds
_COARSE_TICK, _FINE_TICK = 2 * _SECOND, _SECOND // 20  # without and with fractions of a second


class _Listing(NamedTuple):
    stamp: tuple[int, int] | None  # None where it is too recent to be relied on
    files: set[str]
    folders: set[str]
    special: set[str]  # what git neither stores nor cleans: pipes, sockets and `.git`


class Inventory:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._listings: dict[str, _Listing] = {}

    def take(self) -> None:
        """Record the files that are there now, and remove the special ones."""
        known, self._listings, pending = self._listings, {}, [""]
        while pending:
            folder = pending.pop()
            listing = self._listings[folder] = self._list(folder, known.get(folder))
            self._remove_special(folder, listing)
            pending += (f"{folder}{name}/" for name in listing.folders)

    def new_paths(self) -> Iterator[str]:
        """Yield the files and folders that have appeared since `take`, and remove the special ones."""
        pending = [""]
        while pending:
            folder = pending.pop()
            before = self._listings[folder]
            with suppress(PermissionError):
                now = self._list(folder, before)
                if now is not before:
                    names = now.files - before.files | now.folders - before.folders
                    yield from (folder + name for name in names)
                pending += (f"{folder}{name}/" for name in now.folders & before.folders)
                self._remove_special(folder, now)  # or git could not remove the folder in the next move

    def _remove_special(self, folder: str, listing: _Listing) -> None:
        while listing.special:
            remove(self._root / folder / listing.special.pop())

    def _list(self, folder: str, known: _Listing | None) -> _Listing:
        path = f"{self._root}/{folder}"
        found = os.lstat(path)
        changed_at = found.st_ctime_ns
        stamp = found.st_ino, changed_at  # a rename further up may bring a folder that is just as old
        if known and known.stamp == stamp:
            return known
        settled = time.time_ns() - changed_at > (_FINE_TICK if changed_at % _SECOND else _COARSE_TICK)
        listing = _Listing(stamp if settled else None, set(), set(), set())
        with os.scandir(path) as entries:
            for entry in entries:
                if entry.name == ".git":
                    listing.special.update([entry.name] if folder else [])  # the root's is the slot's own
                elif entry.is_dir(follow_symlinks=False):
                    listing.folders.add(entry.name)
                elif entry.is_symlink() or entry.is_file():
                    listing.files.add(entry.name)
                else:
                    listing.special.add(entry.name)
        return listing
