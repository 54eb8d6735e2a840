"""Reads the files that a check wrote, none of which can be trusted."""

import os
import stat
from pathlib import Path

MAX_REPORT_BYTES = 128 << 20


def read_report(path: Path) -> bytes:
    """Return a file that a check wrote. Raise OSError or ValueError for a link, a pipe or a huge file."""
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("it is not a regular file")
        if status.st_size > MAX_REPORT_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_REPORT_BYTES >> 20} MiB")
        return file.read(status.st_size)


def read_lines(path: Path) -> list[str]:
    return read_report(path).decode(errors="replace").split("\n")


def exit_status(folder: Path) -> str | None:
    """Return the runner's exit status as a shell probe recorded it, or None if the runner never ended."""
    return read_lines(folder / "status")[0] if (folder / "status").exists() else None
