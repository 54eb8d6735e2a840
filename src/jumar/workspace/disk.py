"""Tell a command that failed on a full disk from one that failed by itself."""

import os
from collections.abc import Iterable
from pathlib import Path

from jumar.errors import disk_full

FULL_BYTES = 64 << 10
NEARLY_FULL_BYTES = 256 << 20  # a command that ran out of room has often removed what it wrote
FEWEST_FILES = 16

_NO_SPACE = ("No space left on device", "no space left on device", "ENOSPC", "disk is full")


def require_space(folders: Iterable[Path], output: str) -> None:
    """Raise `Abstention` if a folder's disk is full, or is nearly full and `output` says that it ran out.

    The output alone is not believed, since a test may pretend that the disk is full.
    """
    least = NEARLY_FULL_BYTES if any(words in output for words in _NO_SPACE) else FULL_BYTES
    for folder in filter(os.path.isdir, folders):
        disk = os.statvfs(folder)
        # A file system that has no fixed size, or no fixed number of files, reports that none is free.
        if disk.f_blocks and (free := disk.f_bavail * disk.f_frsize) < least:
            raise disk_full(f"{free >> 20:,} MiB are free at {folder}")
        if disk.f_files and disk.f_favail < FEWEST_FILES:
            raise disk_full(f"{folder} has no inodes left for new files")
