"""One start of a runner, written as the lines that runners/events.py reads."""

from __future__ import annotations

import io
import itertools
import os
import sys
from contextlib import contextmanager, suppress
from json import dumps
from typing import Any, Iterator

from .canaries import unittest_can_fail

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
        if self.getpid() == self.process:  # a test's fork speaks for nobody
            half = MAX_TEXT // 2
            fields = [text if len(text) <= MAX_TEXT else text[:half] + text[-half:] for text in event]
            self.file.write(f"{dumps(fields)}\n".encode())

    def discard(self) -> None:
        """The runner was not asked to run tests."""
        os.unlink(self.path)

    def end(self) -> None:
        if "unittest" in sys.modules and not unittest_can_fail():
            self.tampered("unittest")
        self.emit("end")

    def tampered(self, runner: str) -> None:
        self.emit("problem", f"a test that must fail did not: the code under test has altered {runner}")


@contextmanager
def claim(runner: str) -> Iterator[EventLog | None]:
    """A session, unless this runner was started by another. Meanwhile the environment is the user's own."""
    results = os.environ.get("JUMAR_RESULTS")
    if not results or EventLog.current:
        yield None
        return
    EventLog.current = session = EventLog(results, runner)
    taken = _withdraw()
    try:
        yield session
    finally:
        EventLog.current = None
        os.environ.update(taken)
        session.file.close()


def _withdraw() -> dict[str, str]:
    taken = {}
    for name in list(os.environ):
        if name.startswith(ADDED) or name in ("JUMAR_RESULTS", "JUMAR_JUNIT", "JUMAR_TREE"):
            taken[name] = os.environ.pop(name)
    for name, added in [(name[len(ADDED) :], text) for name, text in taken.items() if name.startswith(ADDED)]:
        if added in os.environ.get(name, ""):
            separator = ":" if name.endswith("PATH") else " "
            taken[name] = os.environ.pop(name)
            rest = (
                taken[name].replace(added + separator, "").replace(separator + added, "").replace(added, "")
            )
            if rest:
                os.environ[name] = rest
    return taken


def pass_through(_: Any) -> None:
    """tox gives its commands an environment of its own making. Put the probe back into it."""
    import subprocess

    start = subprocess.Popen.__init__

    def start_with_probe(self: Any, *args: Any, **options: Any) -> None:
        if options.get("env") is not None and "JUMAR_RESULTS" in os.environ:
            env = options["env"] = dict(options["env"])
            names = ("JUMAR_RESULTS", f"{ADDED}PYTHONPATH")
            env.update({name: os.environ[name] for name in names})
            env["PYTHONPATH"] = ":".join(filter(None, [env[names[1]], env.get("PYTHONPATH")]))
        start(self, *args, **options)

    subprocess.Popen.__init__ = start_with_probe  # type: ignore[method-assign]
