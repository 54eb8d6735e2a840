"""Run snaps without their launchers, which need privileges that no sandboxed process can gain."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

_CLASSIC = re.compile(rb"^confinement:\W*classic", re.MULTILINE)


@lru_cache(maxsize=8)
def ahead_of_launchers(search_path: str) -> str:
    """Return PATH with the programs of classic snaps ahead of their launchers.

    A classic snap, as most toolchains are, is not confined by its launcher, and so can do without it.
    """
    folders = search_path.split(os.pathsep)
    return os.pathsep.join(each for folder in folders for each in [*_own_folders(Path(folder)), folder])


def is_launcher(program: str) -> bool:
    return Path(program).name != "snap" and Path(os.path.realpath(program)).name == "snap"


def _own_folders(folder: Path) -> list[str]:
    """Return the folders of the programs that `folder` has launchers for, if it is snapd's."""
    return sorted(set(map(str, _classic_folders(folder)))) if folder.match("snap/bin") else []


def _classic_folders(launchers: Path) -> Iterator[Path]:
    for launcher in launchers.glob("*"):
        with suppress(OSError):
            # A launcher is named SNAP or SNAP.APP, and links to snapd's `snap`. An alias links to one.
            target = launcher.readlink()
            snap = (launcher if target.name == "snap" else target).name.partition(".")[0]
            root = launchers.parent / snap / "current"
            if _CLASSIC.search((root / "meta/snap.yaml").read_bytes()):
                folders = (root / "bin", root / "usr/bin")
                yield from (folder for folder in folders if (folder / launcher.name).is_file())
