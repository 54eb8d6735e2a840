"""Runs a model-written solution. This file runs in a guest, on any Python from 3.8."""
# ruff: noqa: PTH123

from __future__ import annotations

import ast
import atexit
import builtins
import contextlib
import importlib
import os
import sys
import threading
import traceback
from typing import Any

SOLUTION = "<solution>"
LONGEST_TEXT = 100_000  # the host cuts it shorter, once it has redacted it
# Contest sites have these in scope, and LiveCodeBench's starter code relies on it.
IN_SCOPE = "string re collections heapq bisect copy math random itertools functools operator typing"


def _contest_scope() -> dict[str, Any]:
    scope: dict[str, Any] = {}
    for name in IN_SCOPE.split():
        exec(f"from {name} import *", scope)
    modules = {name: importlib.import_module(name) for name in (*IN_SCOPE.split(), "sys", "json")}
    return {**scope, **modules, "pow": builtins.pow}


_CONTEST = _contest_scope()


def _define(code: str, scope: dict[str, Any], name: str = "solution") -> dict[str, Any]:
    """Run the code as a module and return its names. Dataclasses and pickle need a real module."""
    module = sys.modules[name] = type(sys)(name)
    vars(module).update(scope, __name__=name)
    exec(compile(code, SOLUTION, "exec", dont_inherit=True), vars(module))
    return vars(module)


def _run(source: str, scope: dict[str, Any]) -> None:
    exec(compile(source, "<test>", "exec", dont_inherit=True), scope)


def program(code: str, stdin: str) -> str:
    """Run a script on `stdin` and return its output. The streams are files, since some read descriptor 0."""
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


def method(code: str, entry: str, arguments: list[object]) -> object:
    """Call `Solution().ENTRY`, or the function of that name, as LiveCodeBench does."""
    sys.setrecursionlimit(50_000)
    scope = _define(code, _CONTEST)
    return (getattr(scope["Solution"](), entry) if "Solution" in scope else scope[entry])(*arguments)


def _completed(starter: str, code: str) -> dict[str, Any]:
    """Return the names that an answer defines, be it the rest of the starter's function or a whole module."""
    first = next((line for line in code.splitlines() if line.strip() and not line.startswith("#")), "")
    if first[:1].isspace():
        return _define(f"{starter}\n{code}", {})
    return _define(code, _define(starter, {}))


def expression(starter: str, code: str, call: str, wanted: str) -> object:
    """Return a call's value as text, and whether it equals the literal `wanted`."""
    value = eval(call, _completed(starter, code))
    return [repr(value), bool(value == ast.literal_eval(wanted))]


def checked(starter: str, code: str, entry: str, test: str) -> None:
    """Run HumanEval's `check`. The test gets the starter's helpers, even if the answer redefines them."""
    function = _completed(starter, code)[entry]

    def candidate(*args: object, **kwargs: object) -> object:
        value = function(*args, **kwargs)
        assert (value == object()) is not True, "it returns something that equals anything"
        return value

    scope: dict[str, Any] = {}
    _run(f"{starter}\n{test}", scope)
    scope[entry] = candidate
    scope["check"](candidate)


def snippet(code: str, shown: str) -> str:
    """Run a script, and return the type and value of its variable `shown`."""
    scope = _define(code, {}, "__main__")
    return f"{type(scope[shown]).__name__}: {scope[shown]!r}"[:LONGEST_TEXT] if shown else ""


def in_context(context: str, code: str) -> None:
    """Run DS-1000's `test_execution`, and `test_string` where it is defined."""
    scope: dict[str, Any] = {}
    _run(context, scope)
    scope["test_execution"](code)
    if "test_string" in scope:
        scope["test_string"](code)


def run(kind: str, **arguments: object) -> dict[str, object]:
    """Call the function `kind`. Return its "value", or an "error" and its "place" in the solution."""
    os.chdir(os.environ["TMPDIR"])
    try:
        return {"value": globals()[kind](**arguments)}
    except MemoryError:
        raise
    except BaseException as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == SOLUTION]
        message = f"{type(error).__name__}: {error}"[:LONGEST_TEXT].encode(errors="replace").decode()
        return {"error": message, "place": f" (line {lines[-1]})" if lines else ""}
