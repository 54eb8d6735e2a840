"""Runs a solution against tests. This file is copied into a guest; Jumar's process never calls it."""

import ast
import random
import re
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

LONGEST_VALUE = 200

Names = dict[str, Any]


class OutOfTime(BaseException):
    """The time is up. No `except Exception` in a solution can catch this."""


def failures(solution: str, tests: str, entry: str, seconds: float, whole: bool) -> dict[str, str | None]:
    """Return why each test fails, or None for it. Unless the tests run `whole`, each assertion is one."""
    random.seed(0)
    signal.signal(signal.SIGPROF, _give_up)
    signal.setitimer(signal.ITIMER_PROF, seconds, 0.1)  # CPU time, so that a busy machine fails nobody
    names: Names = {"__name__": "solution"}
    if problem := _attempt(lambda: exec(compile(solution, "solution.py", "exec"), names)):
        return {"loading": f"solution.py cannot be loaded: {problem}"}
    if entry not in names:
        return {"loading": f"solution.py does not define {entry}"}
    module = ast.parse(tests).body
    if whole:
        return {"loading": None, "tests": _attempt(lambda: _run_whole(module, entry, names))}
    found: dict[str, str | None] = {"loading": None}
    for statement in _unrolled(module, entry):
        problem = _attempt(partial(_run, [statement], names))
        if problem or any(isinstance(node, ast.Assert) for node in ast.walk(statement)):
            found[f"line {statement.lineno}"] = problem and _explained(statement, problem, names)
    return found


def _give_up(*signalled: object) -> None:
    raise OutOfTime("it does not finish")


def _attempt(action: Callable[[], object]) -> str | None:
    try:
        action()
    except BaseException as error:
        return f"{type(error).__name__}: {error}"[:LONGEST_VALUE].removesuffix(": ")
    return None


def _run(statements: list[ast.stmt], names: Names) -> None:
    exec(compile(ast.Module(statements, []), "tests", "exec"), names)


def _calls_check(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and ast.unparse(statement).startswith("check(")


def _is_check(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.FunctionDef) and statement.name == "check"


def _run_whole(module: list[ast.stmt], entry: str, names: Names) -> None:
    candidate = names[entry]
    _run(module, names)
    if any(map(_is_check, module)) and not any(map(_calls_check, module)):
        names["check"](candidate)


def _unrolled(module: list[ast.stmt], entry: str) -> list[ast.stmt]:
    """Return the statements in running order, with the body of `check` in place of its call."""
    outer = [statement for statement in module if not (_is_check(statement) or _calls_check(statement))]
    for statement in module:
        if isinstance(statement, ast.FunctionDef) and _is_check(statement):
            bound = "".join(f"{parameter.arg} = {entry}" for parameter in statement.args.args[:1])
            outer += [*ast.parse(bound).body, *statement.body]
    return outer


def _explained(statement: ast.stmt, problem: str, names: Names) -> str:
    if not isinstance(statement, ast.Assert):
        return f"{ast.unparse(statement)}\n{problem}"
    test = statement.test
    if isinstance(test, ast.Compare) and problem.startswith("AssertionError"):
        with suppress(BaseException):
            value = re.sub(r" at 0x\w+", "", repr(eval(ast.unparse(test.left), names)))
            problem = f"AssertionError: the left side is {value[:LONGEST_VALUE]}"
    return f"assert {ast.unparse(test)}\n{problem}"
