"""DS-1000's data science problems, run in the user's own interpreter."""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from jumar.errors import Abstention
from jumar.evolve.domains import Grade, Observation, Proxy, ProxyStatus, Source, Task
from jumar.evolve.domains.base import Fields, FileDomain, TaskGold, Text, Timeout, fingerprint, limited_tools
from jumar.evolve.domains.portable import Fetch, Recipe, portable
from jumar.evolve.domains.solutions import SolutionRun, Solutions
from jumar.guest import Limits, Tools
from jumar.guest.protocol import MIB
from jumar.records.reader import Record
from jumar.records.tasks import TaskKind
from jumar.sandbox import Sandbox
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


class Ds1000Toolbox:
    """A `Toolbox` whose settings are the domain's options, and whose tasks are a task's fields."""

    def __init__(self, settings: Mapping[str, Any], sandbox: Sandbox, hidden: Sequence[Path]) -> None:
        python, self._timeout = settings["python"], settings["timeout"]
        self._python = Path(shutil.which(python) or python).absolute()
        limits = Limits(seconds=self._timeout, memory_bytes=4096 * MIB)
        self._solutions = Solutions(sandbox, hidden, limits, self._python)
        self.cached_run = lru_cache(maxsize=4096)(self._run)

    def close(self) -> None:
        self._solutions.close()

    def require_numpy(self, library: str) -> None:
        if error := self.cached_run(library, "snippet", code="import numpy", shown="").error:
            advice = "Name the Python that has DS-1000's libraries with --option python=PATH."
            raise Abstention("python-unusable", f"{self._python} cannot import numpy: {error}. {advice}")

    def _run(self, library: str, kind: str, **given: object) -> SolutionRun:
        return self._solutions.run(kind, (*_ALWAYS, *_PRELOAD.get(library, ())), **given)

    def attempt(self, task: Mapping[str, Any], code: str) -> tuple[ProxyStatus, str]:
        """Run an answer after the question's own set-up. Return the status, and the result or the error."""
        library, setup, question = task["library"], task["setup"], task["question"]
        setup = f"import numpy as np\n{setup}"  # the hidden tests do, even where the question does not
        ending, shown = "", ""
        if call := _CALL.search(question):
            ending, shown = f"\nresult = {call[2]}()", "result"
        elif variable := _VARIABLE.search(question):
            shown = variable[1]
        idle = f"{setup}\n    pass{ending}" if "### BEGIN SOLUTION" in setup else setup
        if error := self.cached_run(library, "snippet", code=idle, shown="").error:
            return ProxyStatus.UNCHECKED, f"The question's own set-up does not run: {error}"
        ran = self._run(library, "snippet", code=f"{setup}\n{code}{ending}", shown=shown)
        return ProxyStatus.of(not ran.error), ran.error or _ADDRESS.sub("", redact(str(ran.value))[:2000])

    def tools(self, task: Mapping[str, Any], fetch: Fetch | None = None) -> AbstractContextManager[Tools]:
        self.require_numpy(task["library"])

        def run(code: str) -> dict[str, object]:
            ran = self._run(task["library"], "snippet", code=code, shown="")
            return {"output": excerpt(ran.printed, 20_000), "error": ran.error}

        def test(code: str) -> dict[str, str]:
            status, detail = self.attempt(task, code)
            return {"finding": status.value, "detail": detail}

        return nullcontext(limited_tools({"run": run, "test": test}, self._timeout))


class Ds1000Domain(FileDomain):
    name = "ds1000"
    records = TaskKind(["prompt"])
    gold_fields = ("reference_code", "code_context")
    answer_kind = "piece of Python"
    context_field = "setup"

    def __init__(self, source: Source) -> None:
        self.options = Ds1000Options.from_options(source)
        super().__init__(source)
        hidden = [*self.hidden, *source.hidden]
        self._toolbox = Ds1000Toolbox(self.options.model_dump(), source.sandbox, hidden)
        self._resources.callback(self._toolbox.close)
        self._toolbox.require_numpy(self.tasks[0].fields["library"])

    def _task(self, record: Record) -> Task:
        problem = record.parse(Problem)
        question, metadata = problem.prompt, problem.metadata
        fields = {"question": question, "library": metadata.library, "setup": _setup(question)}
        return Task(metadata.problem_id, question, fields)

    @contextmanager
    def tools(self, task: Task) -> Iterator[Tools]:
        with self._toolbox.tools(task.fields) as tools:
            yield portable(tools, Recipe(Ds1000Toolbox, self.options.model_dump(), task.fields))

    def _observe(self, task: Task, answer: str) -> Observation:
        status, detail = self._toolbox.attempt(task.fields, answer)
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
            return self._toolbox.cached_run(library, "in_context", context=gold.code_context, code=code).error

        if gold.reference_code and (error := failure(gold.reference_code)):
            return Grade(None, f"The reference answer fails with these libraries: {error}")
        error = failure(answer)
        return Grade(error is None, error or "")


def _setup(prompt: str) -> str:
    """Return the code before the answer: the last block that is not empty, or all of a plotting task."""
    blocks = (block.partition("</code>")[0].strip("\n") for block in reversed(prompt.split("<code>")[1:]))
    return next(filter(str.strip, blocks), prompt)
