"""Finds what appeared in a slot without walking all of it: a folder's change time moves when its names do."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jumar.folders import remove

# A folder that is listed within one tick of a change may change again unseen.
_SECOND_NS = 1_000_000_000
_COARSE_TICK_NS, _FINE_TICK_NS = 2 * _SECOND_NS, _SECOND_NS // 20  # without and with fractions of a second


class _Listing(NamedTuple):
    stamp: tuple[int, int] | None  # None where it is too recent to be relied on
    files: set[str]
    folders: set[str]
    oddities: set[str]  # what git neither stores nor cleans: pipes, sockets and `.git`


class Inventory:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._listings: dict[str, _Listing] = {}

    def take(self) -> None:
        """Note what is there now, and remove the oddities."""
        known, self._listings, waiting = self._listings, {}, [""]
        while waiting:
            folder = waiting.pop()
            listing = self._listings[folder] = self._list(folder, known.get(folder))
            while listing.oddities:
                remove(self._root / folder / listing.oddities.pop())
            waiting += (f"{folder}{name}/" for name in listing.folders)

    def newcomers(self) -> Iterator[str]:
        """The files and folders that have appeared since `take`."""
        waiting = [""]
        while waiting:
            folder = waiting.pop()
            before = self._listings[folder]
            with suppress(PermissionError):
                now = self._list(folder, before)
                if now is not before:
                    yield from (
                        folder + name for name in now.files - before.files | now.folders - before.folders
                    )
                waiting += (f"{folder}{name}/" for name in now.folders & before.folders)

    def _list(self, folder: str, known: _Listing | None) -> _Listing:
        path = f"{self._root}/{folder}"
        found = os.lstat(path)
        changed_at = found.st_ctime_ns
        stamp = found.st_ino, changed_at  # a rename further up may bring a folder that is just as old
        if known and known.stamp == stamp:
            return known
        settled = time.time_ns() - changed_at > (
            _FINE_TICK_NS if changed_at % _SECOND_NS else _COARSE_TICK_NS
        )
        listing = _Listing(stamp if settled else None, set(), set(), set())
        with os.scandir(path) as entries:
            for entry in entries:
                if entry.name == ".git":
                    listing.oddities.update([entry.name] if folder else [])  # the root's is the slot's own
                elif entry.is_dir(follow_symlinks=False):
                    listing.folders.add(entry.name)
                else:
                    (listing.files if entry.is_symlink() or entry.is_file() else listing.oddities).add(
                        entry.name
                    )
        return listing
