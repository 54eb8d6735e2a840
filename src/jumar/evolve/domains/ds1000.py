"""DS-1000's data science problems, run in the user's own interpreter."""

import re
import shutil
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache, partial
from pathlib import Path

from jumar.errors import Abstention
from jumar.evolve.domains import Grade, Observation, Proxy, ProxyStatus, Source, Task
from jumar.evolve.domains.base import Fields, FileDomain, TaskGold, Text, Timeout, fingerprint, limited_tools
from jumar.evolve.domains.solutions import SolutionRun, run_solution, solution_runner
from jumar.guest import Limits, Tools
from jumar.guest.protocol import MIB
from jumar.records.reader import Record
from jumar.records.tasks import TaskKind
from jumar.text import excerpt, redact

# Importing numpy.testing may start a process, which would cost a new sandbox if a solution did it.
_ALWAYS = ["numpy", "numpy.testing", "pandas"]
_PRELOAD = {
    "Matplotlib": ["matplotlib.pyplot", "matplotlib.backends.backend_agg", "seaborn"],
    "Scipy": ["scipy.stats"],
    "Sklearn": ["sklearn.datasets", "sklearn.linear_model", "sklearn.pipeline"],
    "Pytorch": ["torch"],
    "Tensorflow": ["tensorflow"],
}
_VARIABLE = re.compile(r"^(\w+) = \.\.\. # put solution", re.MULTILINE)
_CALL = re.compile(r"^\s+# (\w+) = (\w+)\(.*\)\s+### BEGIN SOLUTION", re.MULTILINE)
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


class Ds1000Options(Fields):
    python: str = "python3"
    timeout: Timeout = 120


class Ds1000Metadata(Fields):
    problem_id: str = ""
    library: str = ""


class Problem(Fields):
    prompt: Text
    metadata: Ds1000Metadata = Ds1000Metadata()


class Ds1000Gold(Fields):
    code_context: Text
    reference_code: str | None = None


class Ds1000Domain(FileDomain):
    name = "ds1000"
    records = TaskKind(["prompt"])
    gold_fields = ("reference_code", "code_context")
    answer_kind = "piece of Python"
    context_field = "setup"

    def __init__(self, source: Source) -> None:
        self.options = Ds1000Options.from_options(source)
        self._python = Path(shutil.which(self.options.python) or self.options.python).absolute()
        self._cached_run = lru_cache(maxsize=4096)(self._run)
        super().__init__(source)
        library = self.tasks[0].fields["library"]
        if error := self._run(library, "snippet", code="import numpy", shown="").error:
            advice = "Name the Python that has DS-1000's libraries with --option python=PATH."
            raise Abstention("python-unusable", f"{self._python} cannot import numpy: {error}. {advice}")

    def _task(self, record: Record) -> Task:
        problem = record.parse(Problem)
        question, metadata = problem.prompt, problem.metadata
        fields = {"question": question, "library": metadata.library, "setup": _setup(question)}
        return Task(metadata.problem_id, question, fields)

    def _run(self, library: str, kind: str, **given: object) -> SolutionRun:
        preload = [*_ALWAYS, *_PRELOAD.get(library, ())]
        limits = Limits(seconds=self.options.timeout, memory_bytes=4096 * MIB)
        guest = self._guest(preload[-1], lambda: solution_runner(self._python, preload), limits)
        return run_solution(guest, kind, **given)

    def _try(self, task: Task, code: str) -> tuple[ProxyStatus, str]:
        """Run an answer after the question's own set-up. Return the status, and the result or the error."""
        library, setup, question = task.fields["library"], task.fields["setup"], task.statement
        setup = f"import numpy as np\n{setup}"  # the hidden tests do, even where the question does not
        ending, shown = "", ""
        if call := _CALL.search(question):
            ending, shown = f"\nresult = {call[2]}()", "result"
        elif variable := _VARIABLE.search(question):
            shown = variable[1]
        idle = f"{setup}\n    pass{ending}" if "### BEGIN SOLUTION" in setup else setup
        if error := self._cached_run(library, "snippet", code=idle, shown="").error:
            return ProxyStatus.UNCHECKED, f"The question's own set-up does not run: {error}"
        ran = self._run(library, "snippet", code=f"{setup}\n{code}{ending}", shown=shown)
        return ProxyStatus.of(not ran.error), ran.error or _ADDRESS.sub("", redact(str(ran.value))[:2000])

    def tools(self, task: Task) -> AbstractContextManager[Tools]:
        def run(code: str) -> dict[str, object]:
            ran = self._run(task.fields["library"], "snippet", code=code, shown="")
            return {"output": excerpt(ran.printed, 20_000), "error": ran.error}

        def test(code: str) -> dict[str, str]:
            status, detail = self._try(task, code)
            return {"finding": status.value, "detail": detail}

        return nullcontext(limited_tools({"run": run, "test": test}, self.options.timeout))

    def _observe(self, task: Task, answer: str) -> Observation:
        status, detail = self._try(task, answer)
        if status is ProxyStatus.PASSED:
            return Observation([Proxy("runs", status)], detail, fingerprint(detail or answer))
        behaviour = None if status is ProxyStatus.FAILED else fingerprint(answer)
        return Observation([Proxy("runs", status, detail)], "", behaviour)

    def _gold(self, task: Task, record: Record) -> TaskGold | None:
        gold = record.parse(Ds1000Gold) if record.values.get("code_context") else None
        return TaskGold(partial(self._grade, task, gold), gold.reference_code) if gold else None

    def _grade(self, task: Task, gold: Ds1000Gold, answer: str) -> Grade:
        def failure(code: str) -> str | None:
            library = task.fields["library"]
            return self._cached_run(library, "in_context", context=gold.code_context, code=code).error

        if gold.reference_code and (error := failure(gold.reference_code)):
            return Grade(None, f"The reference answer fails with these libraries: {error}")
        error = failure(answer)
        return Grade(error is None, error or "")


def _setup(prompt: str) -> str:
    """Return the code before the answer: the last block that is not empty, or all of a plotting task."""
    blocks = (block.partition("</code>")[0].strip("\n") for block in reversed(prompt.split("<code>")[1:]))
    return next(filter(str.strip, blocks), prompt)
