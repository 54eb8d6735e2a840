"""What one start of one runner reported, and how to read its files, none of which can be trusted."""

import os
import posixpath
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO

MAX_REPORT_BYTES = 128 << 20
MAX_STREAM_BYTES = 8 << 30
_LONGEST_LINE = 1 << 20


class TestOutcome(StrEnum):
    __test__ = False  # tells pytest that this is no test class

    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"  # xfail and todo as well
    FLAKY = "flaky"  # both passed and failed on one tree


PASSED, FAILED, SKIPPED, FLAKY = TestOutcome
SEVERITY = (PASSED, SKIPPED, FAILED)


@dataclass
class RecordedTest:
    id: str
    outcome: TestOutcome | None = None  # None while the test is only expected
    text: str = ""


@dataclass
class Invocation:
    runner: str
    cases: dict[object, RecordedTest] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)  # a prefix of ids: why it could not be loaded
    problem: str = ""  # why the results are incomplete

    def record(self, test: str, outcome: TestOutcome | None, text: str = "", *, key: object = None) -> None:
        """Add a test. Results with the same `key` are parts of one test, which takes the worst outcome."""
        case = self.cases.setdefault(object() if key is None else key, RecordedTest(test))
        if outcome and (not case.outcome or SEVERITY.index(outcome) > SEVERITY.index(case.outcome)):
            case.outcome = outcome
        if outcome is FAILED and text:
            case.text += f"\n{text}" if case.text else text

    def mark_incomplete(self) -> None:
        self.problem = self.problem or f"{self.runner} stopped before it had run every test"

    def check_status(self, folder: Path, *, has_results: bool) -> None:
        """Mark it incomplete if a shell probe saw no end, or saw a failure that no result accounts for."""
        status = folder / "status"
        if not status.exists() or (read_lines(status)[0] != "0" and not has_results):
            self.mark_incomplete()


@dataclass(frozen=True)
class Paths:
    """Turns the paths that a runner gives into paths from the repository's root."""

    root: Path  # as the runner sees it
    files: Path  # as Jumar reaches it

    def relative(self, path: str) -> str:
        path = posixpath.normpath(path)
        for root in (self.root, self.files):
            if path.startswith(f"{root}/"):
                return path.removeprefix(f"{root}/")
        pure = PurePosixPath(path)
        for root in (self.root, self.root.resolve(), self.files.resolve()):
            if pure.is_relative_to(root):
                return str(pure.relative_to(root))
        return path

    def prefix(self, folder: str) -> str:
        """Return what begins the id of every test in `folder`."""
        relative = self.relative(folder)
        return "" if relative == "." else f"{relative}/"


@contextmanager
def _opened(path: Path, limit: int) -> Iterator[tuple[BinaryIO, int]]:
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("it is not a regular file")
        if status.st_size > limit:
            raise ValueError(f"it is larger than the limit of {limit >> 20:,} MiB")
        yield file, status.st_size


def read_report(path: Path) -> bytes:
    """Return a file that a check wrote. Raise OSError or ValueError for a link, a pipe or a huge file."""
    with _opened(path, MAX_REPORT_BYTES) as (file, size):
        return file.read(size)


def stream_lines(path: Path) -> Iterator[bytes]:
    """Act as `read_lines` on a file that may be far larger. A very long line comes in pieces."""
    with _opened(path, MAX_STREAM_BYTES) as (file, _):
        yield from iter(partial(file.readline, _LONGEST_LINE), b"")


def read_lines(path: Path) -> list[str]:
    return read_report(path).decode(errors="replace").split("\n")
