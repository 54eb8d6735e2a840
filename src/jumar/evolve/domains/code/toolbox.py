"""Runs a solution on a problem's tests, for a harness and for the domain."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jumar.evolve.domains.base import limited_tools
from jumar.evolve.domains.code.cases import CodeTest, arguments, same_output
from jumar.evolve.domains.portable import Fetch
from jumar.evolve.domains.solutions import Solutions
from jumar.guest import Limits, Tools
from jumar.guest.protocol import MIB
from jumar.sandbox import Sandbox
from jumar.text import excerpt

MAX_SHOWN = 2000


@dataclass(frozen=True)
class CodeTestResult:
    case: CodeTest
    got: str
    error: str | None
    passed: bool

    def shown(self) -> dict[str, Any]:
        texts = {"input": self.case.input, "expected": self.case.output, "got": self.got}
        shown = {name: excerpt(text, MAX_SHOWN) for name, text in texts.items()}
        return {**shown, "error": self.error, "passed": self.passed}

    def explain(self) -> str:
        given, wanted, got = (excerpt(text, 200) for text in (self.case.input, self.case.output, self.got))
        return f"For {given!r}, {wanted!r} was expected, and {self.error or f'it gave {got!r}'}."


class CodeToolbox:
    """A `Toolbox` whose settings are the time for one test, and whose tasks are a task's fields."""

    def __init__(self, settings: float, sandbox: Sandbox, hidden: Sequence[Path]) -> None:
        self._timeout = settings
        solutions = Solutions(sandbox, hidden, Limits(seconds=settings, output_bytes=64 * MIB, processes=0))
        self.run, self._solutions = solutions.run, solutions

    def close(self) -> None:
        self._solutions.close()

    def check(self, task: Mapping[str, Any], code: str, case: CodeTest) -> CodeTestResult:
        if task["kind"] == "stdin":
            ran = self.run("program", code=code, stdin=case.input)
            got = str(ran.value or "")
            passed = same_output(got, case.output)
        elif task["kind"] == "method":
            ran = self.run("method", code=code, entry=task["entry"], arguments=arguments(case))
            got, passed = json.dumps(ran.value), ran.value == json.loads(case.output)
        else:
            call = {"call": case.input, "wanted": case.output}
            ran = self.run("expression", starter=task["starter"], code=code, **call)
            got, passed = ran.value or ("", False)
        return CodeTestResult(case, "" if ran.error else got, ran.error, passed and not ran.error)

    def public(self, task: Mapping[str, Any], code: str) -> Iterator[CodeTestResult]:
        """Yield the results of the public tests, up to the first that raises or hangs."""
        for test in task["public_tests"]:
            yield (checked := self.check(task, code, CodeTest(**test)))
            if checked.error:
                return

    def tools(self, task: Mapping[str, Any], fetch: Fetch | None = None) -> AbstractContextManager[Tools]:
        def run(code: str, stdin: str = "") -> dict[str, object]:
            ran = self.run("program", code=code, stdin=stdin)
            return {"output": excerpt(f"{ran.value or ''}{ran.printed}", 10 * MAX_SHOWN), "error": ran.error}

        def test(code: str) -> list[dict[str, Any]]:
            return [checked.shown() for checked in self.public(task, code)]

        return nullcontext(limited_tools({"run": run, "test": test}, self._timeout))
