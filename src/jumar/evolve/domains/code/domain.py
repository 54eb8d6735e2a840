"""HumanEval and LiveCodeBench."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from pydantic import Json

from jumar.evolve.domains.base import Fields, FileDomain, Text, Timeout, fingerprint, parse_options, rationed
from jumar.evolve.domains.code.cases import CodeTest, arguments, examples, read_cases, same_output
from jumar.evolve.domains.protocol import Grade, Observation, Proxy, ProxyStatus, Source, Task
from jumar.evolve.domains.solutions import SolutionRun, attempt, trials
from jumar.guest import Limits, Tools
from jumar.guest.protocol import MIB, require_text
from jumar.records.reader import Record
from jumar.records.tasks import TaskKind
from jumar.text import clip

SHOWN = 2000


class CodeOptions(Fields):
    timeout: Timeout = 10


class HumanEval(Fields):
    task_id: str = ""
    prompt: Text
    entry_point: Text


class HumanEvalKey(Fields):
    test: Text
    canonical_solution: str | None = None


class LiveCodeBenchMetadata(Fields):
    func_name: str | None = None


class LiveCodeBench(Fields):
    question_id: str = ""
    question_content: Text
    starter_code: str | None = None
    metadata: LiveCodeBenchMetadata | Json[LiveCodeBenchMetadata] = LiveCodeBenchMetadata()


@dataclass(frozen=True)
class Checked:
    case: CodeTest
    got: str
    error: str | None
    passed: bool

    def shown(self) -> dict[str, Any]:
        texts = {"input": self.case.input, "expected": self.case.output, "got": self.got}
        return {name: clip(text, SHOWN) for name, text in texts.items()} | {
            "error": self.error,
            "passed": self.passed,
        }

    def explain(self) -> str:
        got = self.error or f"it gave {clip(self.got, 200)!r}"
        return f"For {clip(self.case.input, 200)!r}, {clip(self.case.output, 200)!r} was expected, and {got}."


Key = HumanEvalKey | Record  # LiveCodeBench's private tests are large, so they stay packed until needed


class CodeDomain(FileDomain[Key]):
    name = "code"
    records = TaskKind(["prompt", "question_content"], keep_spaces=True)
    gold_fields = ("canonical_solution", "private_test_cases", "question_content", "entry_point")
    answer_kind = "piece of Python"

    def __init__(self, source: Source) -> None:
        self.options = parse_options(CodeOptions, source)
        super().__init__(source)

    def _task(self, record: Record) -> Task:
        if "question_content" in record.values:
            contest = record.parse(LiveCodeBench)
            name, question, starter = (
                contest.question_id,
                contest.question_content,
                contest.starter_code or "",
            )
            entry, public = contest.metadata.func_name or "", _cases(record, "public_test_cases")
            kind = "method" if entry else "stdin"
        else:
            problem = record.parse(HumanEval)
            name, question, starter = problem.task_id, problem.prompt, problem.prompt
            entry, public, kind = (
                problem.entry_point,
                examples(problem.prompt, problem.entry_point),
                "function",
            )
        tests = [{"input": case.input, "output": case.output} for case in public]
        fields = {
            "question": question,
            "kind": kind,
            "starter": starter,
            "entry": entry,
            "public_tests": tests,
        }
        return Task(name, question, fields)

    def _attempt(self, kind: str, **given: object) -> SolutionRun:
        limits = Limits(seconds=self.options.timeout, output_bytes=64 * MIB, processes=0)
        return attempt(self._guest("trials", trials, limits), kind, **given)

    def _check(self, task: Task, code: str, case: CodeTest) -> Checked:
        if task.fields["kind"] == "stdin":
            trial = self._attempt("program", code=code, stdin=case.input)
            got = str(trial.value or "")
            passed = same_output(got, case.output)
        elif task.fields["kind"] == "method":
            trial = self._attempt("method", code=code, entry=task.fields["entry"], arguments=arguments(case))
            got, passed = json.dumps(trial.value), trial.value == json.loads(case.output)
        else:
            call = {"call": case.input, "wanted": case.output}
            trial = self._attempt("expression", starter=task.fields["starter"], code=code, **call)
            got, passed = trial.value or ("", False)
        return Checked(case, "" if trial.error else got, trial.error, passed and not trial.error)

    def _public(self, task: Task, code: str) -> Iterator[Checked]:
        """Up to the first that raises or hangs, since the rest would most likely do the same."""
        for test in task.fields["public_tests"]:
            yield (checked := self._check(task, code, CodeTest(**test)))
            if checked.error:
                return

    def tools(self, task: Task) -> AbstractContextManager[Tools]:
        def run(code: str, stdin: str = "") -> dict[str, object]:
            require_text(code=code, stdin=stdin)
            trial = self._attempt("program", code=code, stdin=stdin)
            return {"output": clip(f"{trial.value or ''}{trial.printed}", 10 * SHOWN), "error": trial.error}

        def test(code: str) -> list[dict[str, Any]]:
            require_text(code=code)
            return [checked.shown() for checked in self._public(task, code)]

        return nullcontext(rationed({"run": run, "test": test}, self.options.timeout))

    def _observe(self, task: Task, answer: str) -> Observation:
        results = list(self._public(task, answer))
        if results:
            error = results[-1].error
        elif task.fields["kind"] == "function":
            error = self._check(task, answer, CodeTest(input=task.fields["entry"], output="0")).error
        else:
            unchecked = [
                Proxy(name, ProxyStatus.UNCHECKED, "There is no input.") for name in ("runs", "public-tests")
            ]
            return Observation(unchecked, fingerprint=fingerprint(answer))
        proxies = [
            Proxy("runs", ProxyStatus.FAILED if error else ProxyStatus.PASSED, error or ""),
            _verdict(results),
        ]
        effect = "\n".join(
            f"{clip(r.case.input, 100)!r} gives {clip(r.got, 100)!r}" for r in results if not r.error
        )
        behaviour = [result.got.split() for result in results] or answer
        return Observation(proxies, effect, None if error else fingerprint(behaviour))

    def _key(self, record: Record) -> Key | None:
        if "question_content" in record.values:
            return record if record.values.get("private_test_cases") else None
        return record.parse(HumanEvalKey) if record.values.get("test") else None

    def _reference(self, key: Key) -> str | None:
        return key.canonical_solution if isinstance(key, HumanEvalKey) else None

    def _grade(self, task: Task, answer: str, key: Key) -> Grade:
        if isinstance(key, HumanEvalKey):
            problem = {"starter": task.fields["starter"], "entry": task.fields["entry"], "test": key.test}
            error = self._attempt("checked", code=answer, **problem).error
            return Grade(error is None, error or "")
        cases = [*_cases(key, "public_test_cases"), *_cases(key, "private_test_cases")]
        for case in cases:
            if not (checked := self._check(task, answer, case)).passed:
                return Grade(False, checked.explain())
        return Grade(True) if cases else Grade(None, "The task has no tests.")


def _verdict(results: list[Checked]) -> Proxy:
    if not results:
        return Proxy("public-tests", ProxyStatus.UNCHECKED, "The task gives no examples that can be run.")
    failed = next((result for result in results if not result.passed), None)
    return Proxy(
        "public-tests",
        ProxyStatus.FAILED if failed else ProxyStatus.PASSED,
        failed.explain() if failed else "",
    )


def _cases(record: Record, field: str) -> list[CodeTest]:
    try:
        return read_cases(record.values.get(field) or [])
    except (ValueError, RecursionError) as error:
        raise record.error(f"{field}: {error}") from None
