"""HumanEval and LiveCodeBench."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from pydantic import Json

from jumar.evolve.domains import Grade, Observation, Proxy, ProxyStatus, Source, Task
from jumar.evolve.domains.base import Fields, FileDomain, TaskGold, Text, Timeout, fingerprint
from jumar.evolve.domains.code.cases import CodeTest, examples, read_cases
from jumar.evolve.domains.code.toolbox import CodeTestResult, CodeToolbox
from jumar.evolve.domains.portable import Recipe, portable
from jumar.guest import Tools
from jumar.records.reader import Record
from jumar.records.tasks import TaskKind
from jumar.text import excerpt


class CodeOptions(Fields):
    timeout: Timeout = 10


class HumanEval(Fields):
    task_id: str = ""
    prompt: Text
    entry_point: Text


class HumanEvalGold(Fields):
    test: Text
    canonical_solution: str | None = None


class LiveCodeBenchMetadata(Fields):
    func_name: str | None = None


class LiveCodeBench(Fields):
    question_id: str = ""
    question_content: Text
    starter_code: str | None = None
    metadata: LiveCodeBenchMetadata | Json[LiveCodeBenchMetadata] = LiveCodeBenchMetadata()


class CodeDomain(FileDomain):
    name = "code"
    records = TaskKind(["prompt", "question_content"], keep_spaces=True)
    gold_fields = ("canonical_solution", "private_test_cases", "question_content", "entry_point")
    answer_kind = "piece of Python"

    def __init__(self, source: Source) -> None:
        self.options = CodeOptions.from_options(source)
        super().__init__(source)
        self._toolbox = CodeToolbox(self.options.timeout, source.sandbox, [*self.hidden, *source.hidden])
        self._resources.callback(self._toolbox.close)

    def _task(self, record: Record) -> Task:
        if "question_content" in record.values:
            contest = record.parse(LiveCodeBench)
            name, question = contest.question_id, contest.question_content
            starter, entry = contest.starter_code or "", contest.metadata.func_name or ""
            kind, public = "method" if entry else "stdin", _cases(record, "public_test_cases")
        else:
            problem = record.parse(HumanEval)
            name, question = problem.task_id, problem.prompt
            starter, entry = problem.prompt, problem.entry_point
            kind, public = "function", examples(starter, entry)
        tests = [{"input": case.input, "output": case.output} for case in public]
        fields = {"question": question, "kind": kind, "starter": starter, "entry": entry}
        return Task(name, question, fields | {"public_tests": tests})

    @contextmanager
    def tools(self, task: Task) -> Iterator[Tools]:
        with self._toolbox.tools(task.fields) as tools:
            yield portable(tools, Recipe(CodeToolbox, self.options.timeout, task.fields))

    def _observe(self, task: Task, answer: str) -> Observation:
        results = list(self._toolbox.public(task.fields, answer))
        if results:
            error = results[-1].error
        elif task.fields["kind"] == "function":
            error = self._toolbox.check(
                task.fields, answer, CodeTest(input=task.fields["entry"], output="0")
            ).error
        else:
            unchecked = partial(Proxy, finding=ProxyStatus.UNCHECKED, detail="There is no input.")
            return Observation([unchecked("runs"), unchecked("public-tests")], "", fingerprint(answer))
        proxies = [Proxy("runs", ProxyStatus.of(not error), error or ""), _public_tests(results)]
        effect = "\n".join(
            f"{excerpt(r.case.input, 100)!r} gives {excerpt(r.got, 100)!r}" for r in results if not r.error
        )
        behaviour = [result.got.split() for result in results] or answer
        return Observation(proxies, effect, None if error else fingerprint(behaviour))

    def _gold(self, task: Task, record: Record) -> TaskGold | None:
        if "question_content" in record.values:  # its large private tests stay packed until they are needed
            has_tests = record.values.get("private_test_cases")
            return TaskGold(partial(self._grade_contest, task, record)) if has_tests else None
        if not record.values.get("test"):
            return None
        gold = record.parse(HumanEvalGold)
        return TaskGold(partial(self._grade_function, task, gold.test), gold.canonical_solution)

    def _grade_function(self, task: Task, test: str, answer: str) -> Grade:
        starter, entry = task.fields["starter"], task.fields["entry"]
        error = self._toolbox.run("checked", starter=starter, code=answer, entry=entry, test=test).error
        return Grade(error is None, error or "")

    def _grade_contest(self, task: Task, record: Record, answer: str) -> Grade:
        cases = [*_cases(record, "public_test_cases"), *_cases(record, "private_test_cases")]
        for case in cases:
            if not (checked := self._toolbox.check(task.fields, answer, case)).passed:
                return Grade(False, checked.explain())
        return Grade(True) if cases else Grade(None, "The task has no tests.")


def _public_tests(results: list[CodeTestResult]) -> Proxy:
    if not results:
        return Proxy("public-tests", ProxyStatus.UNCHECKED, "The task gives no examples that can be run.")
    failed = next((result for result in results if not result.passed), None)
    return Proxy("public-tests", ProxyStatus.of(not failed), failed.explain() if failed else "")


def _cases(record: Record, field: str) -> list[CodeTest]:
    try:
        return read_cases(record.values.get(field) or [])
    except (ValueError, RecursionError) as error:
        raise record.error(f"{field}: {error}") from None
