"""One start of a runner, written as the lines that runners/events.py reads."""

from __future__ import annotations

import functools
import io
import itertools
import os
import sys
from contextlib import contextmanager, suppress
from json import dumps
from typing import Any, Iterator

ADDED = "JUMAR_ADDED_"
MAX_TEXT = 20_000


class EventLog:
    current: EventLog | None = None

    def __init__(self, results: str, runner: str) -> None:
        for number in itertools.count(1):
            with suppress(FileExistsError):
                os.mkdir(f"{results}/{number}")
                break
        self.path = f"{results}/{number}/events"
        # Bound now, since tests replace `open` and `os` with fakes.
        self.file = io.FileIO(self.path, "a")
        self.getpid = os.getpid
        self.process = self.getpid()
        self.runner = runner
        self.emit("start", runner)

    def emit(self, *event: str) -> None:
        if self.getpid() == self.process:  # a process that a test forks must not write
            half = MAX_TEXT // 2
            fields = [text if len(text) <= MAX_TEXT else text[:half] + text[-half:] for text in event]
            self.file.write(f"{dumps(fields)}\n".encode())

    def discard(self) -> None:
        """Delete the log, because the runner was not asked to run tests."""
        os.unlink(self.path)

    def end(self) -> None:
        if "unittest" in sys.modules and not unittest_can_fail():
            self.tampered("unittest")
        self.emit("end")

    def tampered(self, runner: str) -> None:
        self.emit("problem", f"a test that must fail did not: the code under test has altered {runner}")


@contextmanager
def claim(runner: str) -> Iterator[EventLog | None]:
    """Yield a log, or None if another runner started this one. Meanwhile, withdraw Jumar's variables."""
    results = os.environ.get("JUMAR_RESULTS")
    if not results or EventLog.current:
        yield None
        return
    EventLog.current = log = EventLog(results, runner)
    taken = _withdraw()
    try:
        yield log
    finally:
        EventLog.current = None
        os.environ.update(taken)
        log.file.close()


def claiming(runner: str, function: Any) -> Any:
    """Return `function`, made to run within `claim(runner)`."""

    @functools.wraps(function)
    def wrapper(*args: Any, **options: Any) -> Any:
        with claim(runner):
            return function(*args, **options)

    return wrapper


def _withdraw() -> dict[str, str]:
    taken = {}
    for name in list(os.environ):
        if name.startswith(ADDED) or name in ("JUMAR_RESULTS", "JUMAR_JUNIT", "JUMAR_TREE", "JUMAR_PLAN"):
            taken[name] = os.environ.pop(name)
    for name, added in [(name[len(ADDED) :], text) for name, text in taken.items() if name.startswith(ADDED)]:
        if added in os.environ.get(name, ""):
            separator = ":" if name.endswith("PATH") else " "
            taken[name] = value = os.environ.pop(name)
            rest = value.replace(added + separator, "").replace(separator + added, "").replace(added, "")
            if rest:
                os.environ[name] = rest
    return taken


def unittest_can_fail() -> bool:
    """Return whether wrong assertions still fail. If not, the code under test has altered unittest."""
    import unittest

    wrong: dict[str, tuple[object, ...]] = {
        "assertEqual": (1, 2),
        "assertNotEqual": (1, 1),
        "assertAlmostEqual": (1, 2),
        "assertTrue": (False,),
        "assertFalse": (True,),
        "assertIs": (1, None),
        "assertIn": (1, []),
        "assertRaises": (KeyError, int),
    }

    class Canary(unittest.TestCase):
        assertion = ""

        def test(self) -> None:
            getattr(self, self.assertion)(*wrong[self.assertion])

    result = unittest.TestResult()
    for Canary.assertion in wrong:
        Canary("test").run(result)
    return len(result.failures) + len(result.errors) == len(wrong)
