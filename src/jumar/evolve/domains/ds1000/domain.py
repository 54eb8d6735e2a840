"""DS-1000, run in the user's own interpreter."""

import re
import shutil
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from pathlib import Path

from jumar.errors import Abstention
from jumar.evolve.domains.base import Fields, FileDomain, Text, Timeout, fingerprint, parse_options, rationed
from jumar.evolve.domains.protocol import Grade, Observation, Proxy, ProxyStatus, Source, Task
from jumar.evolve.domains.solutions import SolutionRun, attempt, trials
from jumar.guest import Limits, Tools
from jumar.guest.protocol import MIB, require_text
from jumar.records.reader import Record
from jumar.records.tasks import TaskKind
from jumar.text import clip

# Importing numpy.testing may start a process, which in a case would cost a new sandbox.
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


class Ds1000Domain(FileDomain[Ds1000Gold]):
    name = "ds1000"
    records = TaskKind(["prompt"])
    gold_fields = ("reference_code", "code_context")
    answer_kind = "piece of Python"

    def __init__(self, source: Source) -> None:
        self.options = parse_options(Ds1000Options, source)
        self._python = Path(shutil.which(self.options.python) or self.options.python).absolute()
        self._known = lru_cache(maxsize=4096)(self._attempt)
        super().__init__(source)
        if error := self._attempt(
            self.tasks[0].fields["library"], "snippet", code="import numpy", shown=""
        ).error:
            advice = "Name the Python that has DS-1000's libraries with --option python=PATH."
            raise Abstention("python-unusable", f"{self._python} cannot import numpy: {error}. {advice}")

    def _task(self, record: Record) -> Task:
        problem = record.parse(Problem)
        fields = {
            "question": problem.prompt,
            "library": problem.metadata.library,
            "setup": _setup(problem.prompt),
        }
        return Task(problem.metadata.problem_id, problem.prompt, fields)

    def _attempt(self, library: str, kind: str, **given: object) -> SolutionRun:
        preload = [*_ALWAYS, *_PRELOAD.get(library, ())]
        limits = Limits(seconds=self.options.timeout, memory_bytes=4096 * MIB)
        return attempt(self._guest(preload[-1], lambda: trials(self._python, preload), limits), kind, **given)

    def _try(self, task: Task, code: str) -> tuple[ProxyStatus, str]:
        """Run an answer after the question's own set-up, where that can be run."""
        library, setup, question = task.fields["library"], task.fields["setup"], task.statement
        setup = f"import numpy as np\n{setup}"  # the hidden tests do, even where the question does not
        ending, shown = "", ""
        if call := _CALL.search(question):
            ending, shown = f"\nresult = {call[2]}()", "result"
        elif variable := _VARIABLE.search(question):
            shown = variable[1]
        idle = f"{setup}\n    pass{ending}" if "### BEGIN SOLUTION" in setup else setup
        if error := self._known(library, "snippet", code=idle, shown="").error:
            return ProxyStatus.UNCHECKED, f"The question's own set-up does not run: {error}"
        trial = self._attempt(library, "snippet", code=f"{setup}\n{code}{ending}", shown=shown)
        return (
            (ProxyStatus.FAILED, trial.error)
            if trial.error
            else (ProxyStatus.PASSED, _ADDRESS.sub("", str(trial.value)))
        )

    def tools(self, task: Task) -> AbstractContextManager[Tools]:
        def run(code: str) -> dict[str, object]:
            require_text(code=code)
            trial = self._attempt(task.fields["library"], "snippet", code=code, shown="")
            return {"output": clip(trial.printed, 20_000), "error": trial.error}

        def test(code: str) -> dict[str, str]:
            require_text(code=code)
            finding, detail = self._try(task, code)
            return {"finding": finding.value, "detail": detail}

        return nullcontext(rationed({"run": run, "test": test}, self.options.timeout))

    def _context(self, task: Task) -> str:
        return str(task.fields["setup"])

    def _observe(self, task: Task, answer: str) -> Observation:
        finding, detail = self._try(task, answer)
        if finding is ProxyStatus.PASSED:
            return Observation([Proxy("runs", finding)], detail, fingerprint(detail or answer))
        return Observation(
            [Proxy("runs", finding, detail)],
            "",
            None if finding is ProxyStatus.FAILED else fingerprint(answer),
        )

    def _key(self, record: Record) -> Ds1000Gold | None:
        return record.parse(Ds1000Gold) if record.values.get("code_context") else None

    def _reference(self, key: Ds1000Gold) -> str | None:
        return key.reference_code

    def _grade(self, task: Task, answer: str, key: Ds1000Gold) -> Grade:
        def failure(code: str) -> str | None:
            return self._known(
                task.fields["library"], "in_context", context=key.code_context, code=code
            ).error

        if key.reference_code and (error := failure(key.reference_code)):
            return Grade(None, f"The reference answer fails with these libraries: {error}")
        error = failure(answer)
        return Grade(error is None, error or "")


def _setup(prompt: str) -> str:
    """The code that comes before the answer: the last block that is not empty, or all of a plotting task."""
    blocks = (block.partition("</code>")[0].strip("\n") for block in reversed(prompt.split("<code>")[1:]))
    return next(filter(str.strip, blocks), prompt)
