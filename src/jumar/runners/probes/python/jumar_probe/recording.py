"""Follows the plan in JUMAR_PLAN, as findings/recording.py describes. Rewritten code calls a `Recorder`."""

from __future__ import annotations

import ast
import builtins
import copy
import functools
import inspect
import io
import os
import signal
import sys
import threading
from collections import Counter
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from json import dumps, loads
from os import getpid  # bound now, since tests replace `os` with fakes
from typing import Any, Callable, Iterator

from . import load, varying
from .calls import Observation, Signature, containers_in
from .rewriting import rewrite
from .values import MAX_ITEMS, encode, is_lazy

MANY_CALLS, FEW_CALLS = 1_000, 3  # once a function has had many, only a few more are recorded in each test

_SPAWNING = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork"}


class TestTimedOut(BaseException):
    """No `except Exception` in the code under test catches it."""


class Recorder:
    def __init__(self, plan: dict[str, Any]) -> None:
        self.plan, self.test = plan, ""
        self.root = os.path.realpath(plan["root"])
        self.paths = {os.path.join(self.root, path): path for path in plan["files"]}
        self.families = None if plan["tests"] is None else {_family(test) for test in plan["tests"]}
        self.seeds: dict[tuple[str, str, int], list[int]] = {}
        for number, seed in enumerate(plan["seeds"]):
            self.seeds.setdefault((seed["test"], seed["function"], seed["order"]), []).append(number)
        self.signatures: dict[str, Signature] = {}
        self.running: dict[Any, Call] = {}  # by frame
        self.counts: Counter[tuple[str, str]] = Counter()
        self.noted: set[tuple[object, ...]] = set()
        self.busy = False  # Jumar's own code is reading a file, or forking
        self.forked = False  # for the plan's mutants
        self.process = getpid()
        self.file = io.FileIO(os.path.join(plan["records"], f"python-{self.process}"), "a")

    # For the runners' probes

    def identify(self, file: str, name: str) -> str:
        return "::".join(filter(None, [file and os.path.relpath(os.path.realpath(file), self.root), name]))

    def wants(self, file: str, name: str) -> bool:
        return self.families is None or _family(self.identify(file, name)) in self.families

    def begin(self, file: str, name: str) -> None:
        if self.plan["mutants"] and not self.forked:
            self.forked = True
            load("swapping").try_mutants(self)
        self.test = self.identify(file, name)
        self._alarm(self.plan["test_seconds"])

    def end(self) -> None:
        self.test = ""
        self._alarm(0)

    def watch(self, module: ast.Module, filename: str) -> None:
        """Rewrite the module, if it is one of the plan's."""
        if path := self.paths.get(os.path.realpath(filename)):
            rewrite(module, path, self.plan["files"][path])

    # For rewritten code

    def loaded(self, module: str) -> None:
        self._note("entered", module)

    def hit(self, path: str, line: int) -> None:
        self._note("hit", (path, line))

    def register(self, key: str, is_method: bool) -> Callable[[Any], Any]:
        def decorator(function: Any) -> Any:
            self.signatures[key] = Signature(function, key.rpartition("@")[0], is_method)
            return function

        return decorator

    def inherit(self, owner: str, name: str) -> Callable[[Any], Any]:
        """Return a decorator that makes a class record a method which it only inherits."""

        def decorator(cls: Any) -> Any:
            method = inspect.getattr_static(cls, name, None)
            if inspect.isfunction(method) and not inspect.iscoroutinefunction(method):
                setattr(cls, name, self._forwarding(method, f"{owner}.{name}@0"))
            return cls

        return decorator

    def enter(self, key: str, values: tuple[Any, ...]) -> Call:
        signature, frame = self.signatures[key], sys._getframe(1)
        call = Call(self, signature, frame)
        self._note("entered", signature.identity)
        most = self.plan["calls"] if signature.recorded < MANY_CALLS else FEW_CALLS
        if self.counts[self.test, signature.identity] < most and getpid() == self.process:
            with suppress(RecursionError):
                self._observe(call, values)
        self.running[frame] = call
        return call

    def returned(self, value: Any) -> Any:
        call = self.running[sys._getframe(1)]
        return call.returned(value) if call.observation else value

    def yielded(self, value: Any) -> Any:
        call = self.running[sys._getframe(1)]
        if call.observation and call.items is not None and len(call.items) < MAX_ITEMS:
            call.items.append(encode(value))
        return value

    def delegated(self, iterable: Any) -> Any:
        self.running[sys._getframe(1)].items = None
        return iterable

    def write(self, record: dict[str, Any]) -> None:
        with suppress(OSError, ValueError):  # a test may have closed every file
            self.file.write(f"{dumps(record)}\n".encode())

    def _observe(self, call: Call, values: tuple[Any, ...]) -> None:
        signature = call.signature
        for outer in self._calls_around(call.frame):
            if outer.signature.last_name == signature.last_name:
                return
            call.inner = True
        call.test, call.order = self.test, self.counts[self.test, signature.identity]
        self.counts[self.test, signature.identity] += 1
        signature.recorded += 1
        live = signature.live_input(values)
        if not self.seeds:
            call.observe(live, self.plan["revert"].get(signature.identity, ""))
        for number in self.seeds.get((call.test, signature.identity, call.order), ()):
            self.busy = True
            for variant, outcome in enumerate(
                varying.outcomes(signature, call.frame, live, self.plan["seeds"][number])
            ):
                if outcome:
                    self.write({"seed": number, "variant": variant, "outcome": outcome})
            self.busy = False

    def _calls_around(self, frame: Any) -> Iterator[Call]:
        while frame := frame.f_back:
            if frame in self.running:
                yield self.running[frame]

    def _forwarding(self, method: Any, key: str) -> Any:
        self.register(key, True)(method)
        self.signatures[key].is_lazy = False  # this call ends when the generator is made
        parameters, code = inspect.signature(method, follow_wrapped=False), method.__code__

        @functools.wraps(method)
        def forward(*args: Any, **options: Any) -> Any:
            bound = parameters.bind(*args, **options)
            bound.apply_defaults()
            with self.enter(key, tuple(bound.arguments[n] for n in code.co_varnames[: len(bound.arguments)])):
                return self.returned(method(*args, **options))

        return forward

    def _note(self, kind: str, what: object) -> None:
        """Write a record once for each test. A child that varies a call writes none."""
        if (self.test, kind, what) not in self.noted and not self.busy:
            self.noted.add((self.test, kind, what))
            self.write({"test": self.test, kind: what})

    def _audit(self, event: str, details: tuple[Any, ...]) -> None:
        if event in _SPAWNING or (event == "exec" and self._is_unrecorded(details[0])):
            self._note("spawned", True)
        is_opened = event == "open" and isinstance(details[0], (str, os.PathLike))
        if is_opened and (path := self.paths.get(os.path.abspath(details[0]))):
            self._note("read", path)

    def _is_unrecorded(self, code: Any) -> bool:
        """Return whether it is a planned file that was compiled from its text, as `runpy.run_path` does."""
        is_planned = getattr(code, "co_filename", "") in self.paths
        return is_planned and "__jumar__" not in code.co_names and bool(set(code.co_names) - {"__doc__"})

    def _alarm(self, seconds: float | None) -> None:
        def time_up(number: int, frame: Any) -> None:
            raise TestTimedOut

        if self.plan["test_seconds"] and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGALRM, time_up)
            signal.setitimer(signal.ITIMER_REAL, seconds or 0)


class Call:
    """The context in which a recorded function's body runs. Without an `observation`, it writes nothing."""

    observation: Observation | None = None
    test, order, inner, revert = "", 0, False, ""
    result: Any = None
    items: list[Any] | None = None  # what it has yielded, while that is known

    def __init__(self, recorder: Recorder, signature: Signature, frame: Any) -> None:
        self.recorder, self.signature, self.frame = recorder, signature, frame

    def observe(self, live: dict[str, Any], revert: str) -> None:
        self.observation, self.revert = Observation(live), revert
        self.items = []
        arguments = (*live["args"], *live["named"].values()) if revert == "arguments" else ()
        self.saved = [(each, each.copy()) for each in containers_in(arguments)]

    def returned(self, value: Any) -> Any:
        self.result = encode(value)
        with suppress(Exception):
            if self.revert == "arguments":  # the result may be an argument, and must keep its new content
                return copy.deepcopy(value) if type(value) in (list, set, dict, tuple) else value
            if self.revert == "lazy":
                return value if is_lazy(value) else (each for each in value)
            if self.revert:
                return getattr(builtins, self.revert)(value)
        return value

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        del self.recorder.running[self.frame]
        if self.observation:
            with suppress(RecursionError):
                self._write(self.observation, error)
            for container, content in self.saved:
                container.clear()
                (container.extend if type(container) is list else container.update)(content)
            if self.revert == f"raised {type(error).__name__}":
                raise Exception("another exception, which a test that states this one would notice") from None

    def _write(self, observation: Observation, error: BaseException | None) -> None:
        if isinstance(error, TestTimedOut):
            outcome: dict[str, Any] = {"timeout": True}
        elif error is not None and not isinstance(error, GeneratorExit):
            outcome = {**observation.raised(error), **({"lazy": True} if self.signature.is_lazy else {})}
        elif self.signature.is_lazy:
            seen = {} if error is not None or self.items is None else {"items": self.items}
            outcome = observation.returned({"$type": "generator", "$lazy": True, **seen})
        else:
            outcome = observation.returned(self.result)
        place = {"test": self.test, "function": self.signature.identity, "order": self.order}
        self.recorder.write({**place, "input": observation.input, "outcome": outcome, "inner": self.inner})


def _family(test: str) -> str:
    """Return a test's id without its parameters, which may differ from one run to the next."""
    return test.partition("[")[0].partition(" #")[0]


def install(plan_file: str) -> Recorder:
    """Start recording in this process."""
    with io.FileIO(plan_file) as file:
        recorder = Recorder(loads(file.read()))
    if not recorder.paths:
        return recorder
    builtins.__jumar__ = recorder  # type: ignore[attr-defined]
    sys.addaudithook(recorder._audit)
    get_code = SourceFileLoader.get_code

    def get_rewritten_code(loader: Any, name: str) -> Any:
        if os.path.realpath(loader.path) not in recorder.paths:
            return get_code(loader, name)
        busy, recorder.busy = recorder.busy, True
        try:
            module = ast.parse(loader.get_data(loader.path), loader.path)
        finally:
            recorder.busy = busy
        recorder.watch(module, loader.path)
        return compile(module, loader.path, "exec", dont_inherit=True)

    SourceFileLoader.get_code = get_rewritten_code  # type: ignore[method-assign,assignment]
    return recorder
