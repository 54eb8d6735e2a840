"""Listens to the result object of unittest's outermost suite, whichever runner made it. Django's is one."""

from __future__ import annotations

import functools
import os
import re
import sys
import traceback
from typing import Any, Iterator

from . import recorder
from .session import EventLog, claiming

OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}
_START = os.getcwd()  # a script's path is relative before Python 3.9, and tests change directory
_running: list[object] = []


def adapt(unittest: Any) -> None:
    if not hasattr(unittest, "BaseTestSuite"):  # a file of the project's has taken the name
        return
    # Claimed before the tests are imported, so that an exit on the way shows.
    unittest.TestProgram.__init__ = claiming("unittest", unittest.TestProgram.__init__)
    unittest.TestLoader.loadTestsFromName = _noting_load_errors(unittest.TestLoader.loadTestsFromName)
    call = unittest.BaseTestSuite.__call__

    def call_with_listener(suite: Any, result: Any, *args: Any, **options: Any) -> Any:
        log = EventLog.current
        if not log or log.runner == "pytest" or _running:
            return call(suite, result, *args, **options)
        _running.append(suite)
        if recorder:
            _keep_wanted(suite)
        listener = Listener(log, suite, result)
        try:
            returned = call(suite, result, *args, **options)
        finally:
            _running.pop()
            listener.detach()
        log.end()
        return returned

    unittest.BaseTestSuite.__call__ = claiming("unittest", call_with_listener)


def _noting_load_errors(load: Any) -> Any:
    """Record any error in loading a named module. unittest catches only ImportError."""

    @functools.wraps(load)
    def noting(*args: Any, **options: Any) -> Any:
        try:
            return load(*args, **options)
        except Exception:
            log = EventLog.current
            if log and log.runner != "pytest" and not _running:
                _unloaded(log, traceback.format_exc())
                log.end()
            raise

    return noting


class Listener:
    def __init__(self, log: EventLog, suite: Any, result: Any) -> None:
        self.log, self.result = log, result
        self.groups: dict[str, list[tuple[str, str]]] = {}  # the tests of each class and module
        for test in _tests(suite):
            if type(test).__module__ != "unittest.loader":
                kind, place = type(test), _place(test)
                log.emit("expect", *place)
                for group in (kind.__module__, f"{kind.__module__}.{kind.__qualname__}"):
                    self.groups.setdefault(group, []).append(place)
        for holder in (result, suite):
            if hasattr(holder, "failfast"):
                holder.failfast = bool(recorder and recorder.plan["bail"])
        heard = (*OUTCOMES, "addSubTest", *(("startTest", "stopTest") if recorder else ()))
        self.methods = [method for method in heard if hasattr(result, method)]
        for method in self.methods:
            setattr(result, method, functools.partial(self.intercept, method, getattr(result, method)))

    def detach(self) -> None:
        for method in self.methods:
            vars(self.result).pop(method, None)

    def intercept(self, method: str, real: Any, test: Any, *args: Any, **options: Any) -> Any:
        error = next((each for each in (*args, *options.values()) if isinstance(each, tuple)), None)
        if method == "startTest":
            recorder.begin(*_place(test))
        elif method == "stopTest":
            recorder.end()
        elif method != "addSubTest":
            is_subtest = type(test).__name__ == "_SubTest"
            self.record(getattr(test, "test_case", test) if is_subtest else test, OUTCOMES[method], error)
        elif error:
            self.record(test, "failed", error, f"{args[0]}\n")
        return real(test, *args, **options)

    def record(self, test: Any, outcome: str, error: Any, heading: str = "") -> None:
        text = heading + _explain(error) if error and outcome == "failed" else ""
        kind = type(test).__name__
        if kind == "_ErrorHolder":  # "setUpClass (module.Class)": it applies to all their tests
            for place in self.groups.get(test.id().partition("(")[2][:-1], [("", test.id())]):
                self.log.emit("part", *place, outcome, text)
        elif kind == "_FailedTest":
            _unloaded(self.log, str(error[1]))
        else:
            self.log.emit("part", *_place(test), outcome, text)


def _tests(suite: Any) -> Iterator[Any]:
    for test in suite:
        if isinstance(test, sys.modules["unittest"].BaseTestSuite):
            yield from _tests(test)
        elif hasattr(test, "id"):
            yield test


def _keep_wanted(suite: Any) -> None:
    """Drop the tests that the recorder's plan does not name, but not what stands for an unloaded module."""
    kept = []
    for test in suite:
        if isinstance(test, sys.modules["unittest"].BaseTestSuite):
            _keep_wanted(test)
        elif type(test).__module__ != "unittest.loader" and not recorder.wants(*_place(test)):
            continue
        kept.append(test)
    suite._tests = kept


def _place(test: Any) -> tuple[str, str]:
    kind, name = type(test), test.id()
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if hasattr(test, "_dt_test"):
        file = test._dt_test.filename
    elif kind.__module__.startswith("unittest."):
        file = None
    prefix = f"{kind.__module__}.{kind.__qualname__}."
    if file and name.startswith(prefix):
        name = f"{kind.__qualname__}::{name[len(prefix) :]}"
    return os.path.join(_START, file) if file else "", name


def _unloaded(log: EventLog, message: str) -> None:
    """Record as broken the first file or package in a traceback, which is the test's own."""
    found = re.search(r'^  File "(.+)", line \d+(?:, in <module>)?$', message, re.MULTILINE)
    path = re.sub(r"(?<=/)__init__\.py$", "", os.path.join(_START, found[1] if found else ""))
    names = (name for _, _, names in os.walk(path) for name in names)
    # Discovery imports every package, and one without tests could never be seen to mend.
    if not path.endswith("/") or any("test" in name and name.endswith(".py") for name in names):
        log.emit("broken", path, "", message)
    if re.search(r"^SystemExit(: (0|None))?$", message, re.MULTILINE):
        log.emit("problem", "an import ended the process before the tests could run")


def _explain(error: Any) -> str:
    frames = [frame for frame in traceback.extract_tb(error[2]) if "/unittest/" not in frame.filename]
    return "".join([*traceback.format_list(frames), *traceback.format_exception_only(error[0], error[1])])
