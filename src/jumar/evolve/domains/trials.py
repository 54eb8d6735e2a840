"""Runs a model-written solution. This file runs in a guest, on any Python from 3.8.

Each function returns {"value": ...}, or {"error": ...} with the line of the solution that failed.
"""
# ruff: noqa: PTH123

from __future__ import annotations

import ast
import atexit
import builtins
import contextlib
import functools
import importlib
import os
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

SOLUTION = "<solution>"
# Contest sites have these in scope, and LiveCodeBench's starter code relies on it.
IN_SCOPE = "string re collections heapq bisect copy math random itertools functools operator typing"


def _contest_scope() -> dict[str, Any]:
    scope: dict[str, Any] = {}
    for name in IN_SCOPE.split():
        exec(f"from {name} import *", scope)
    modules = {name: importlib.import_module(name) for name in (*IN_SCOPE.split(), "sys", "json")}
    return {**scope, **modules, "pow": builtins.pow}


_CONTEST = _contest_scope()


def _trial(function: Callable[..., object]) -> Callable[..., dict[str, object]]:
    @functools.wraps(function)
    def trial(**arguments: object) -> dict[str, object]:
        os.chdir(os.environ["TMPDIR"])
        try:
            return {"value": function(**arguments)}
        except MemoryError:
            raise
        except BaseException as error:
            lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == SOLUTION]
            said = f"{type(error).__name__}: {error}"[:1000] + (f" (line {lines[-1]})" if lines else "")
            return {"error": said.encode(errors="replace").decode()}

    return trial


def _define(code: str, scope: dict[str, Any], name: str = "solution") -> dict[str, Any]:
    """In a module of its own, where dataclasses and pickle look for a class's names."""
    module = sys.modules[name] = type(sys)(name)
    vars(module).update(scope, __name__=name)
    exec(compile(code, SOLUTION, "exec", dont_inherit=True), vars(module))
    return vars(module)


def _run(source: str, scope: dict[str, Any]) -> None:
    exec(compile(source, "<test>", "exec", dont_inherit=True), scope)


@_trial
def program(code: str, stdin: str) -> str:
    """The streams are real files, since fast solutions read descriptor 0."""
    with open(".in", "w", encoding="utf-8") as file:
        file.write(stdin)
    os.dup2(os.open(".in", os.O_RDONLY), 0)
    os.dup2(os.open(".out", os.O_WRONLY | os.O_CREAT), 1)
    sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", encoding="utf-8", closefd=False)  # noqa: SIM115
    sys.setrecursionlimit(50_000)
    try:
        _define(code, _CONTEST, "__main__")
    except SystemExit as end:
        if end.code:
            raise
    for thread in threading.enumerate():  # a thread is the usual way to a deeper stack
        if thread is not threading.current_thread() and not thread.daemon:
            thread.join()
    atexit._run_exitfuncs()
    with contextlib.suppress(ValueError):
        sys.stdout.flush()
    with open(".out", encoding="utf-8", errors="replace") as file:
        return file.read()


@_trial
def method(code: str, entry: str, arguments: list[object]) -> object:
    sys.setrecursionlimit(50_000)
    scope = _define(code, _CONTEST)
    return (getattr(scope["Solution"](), entry) if "Solution" in scope else scope[entry])(*arguments)


def _completed(starter: str, code: str) -> dict[str, Any]:
    """An answer is the rest of the function, or a whole module that may rely on the starter's helpers."""
    first = next((line for line in code.splitlines() if line.strip() and not line.startswith("#")), "")
    if first[:1].isspace():
        return _define(f"{starter}\n{code}", {})
    return _define(code, _define(starter, {}))


@_trial
def expression(starter: str, code: str, call: str, wanted: str) -> object:
    value = eval(call, _completed(starter, code))
    return [repr(value), bool(value == ast.literal_eval(wanted))]


@_trial
def checked(starter: str, code: str, entry: str, test: str) -> None:
    """HumanEval's way. The test gets the starter's helpers, whatever the answer has made of them."""
    function = _completed(starter, code)[entry]

    def candidate(*args: object, **kwargs: object) -> object:
        value = function(*args, **kwargs)
        assert (value == object()) is not True, "it returns something that equals anything"
        return value

    scope: dict[str, Any] = {}
    _run(f"{starter}\n{test}", scope)
    scope[entry] = candidate
    scope["check"](candidate)


@_trial
def snippet(code: str, shown: str) -> str:
    scope = _define(code, {}, "__main__")
    return f"{type(scope[shown]).__name__}: {scope[shown]!r}"[:2000] if shown else ""


@_trial
def in_context(context: str, code: str) -> None:
    """DS-1000's way."""
    scope: dict[str, Any] = {}
    _run(context, scope)
    scope["test_execution"](code)
    if "test_string" in scope:
        scope["test_string"](code)


def run(kind: str, **arguments: object) -> object:
    return globals()[kind](**arguments)
