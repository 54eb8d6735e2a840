"""A trace is all that one harness did on one task, with every secret concealed."""

import hashlib
import json
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from jumar.errors import Abstention
from jumar.evolve.answers import JsonText, answer_text, answer_value
from jumar.evolve.domains import Observation, Proxy
from jumar.evolve.events import Evaluated
from jumar.folders import write_atomically
from jumar.guest import Fault, GuestResult
from jumar.store import Journal
from jumar.text import CONCEALED, clip, conceal, map_text, reveal, some

LONGEST_TEXT = 6000  # of anything but the answer, which is never cut
LONGEST_ANSWER = 1 << 20
MOST_ARGUMENTS = 10


class TraceStep(BaseModel):
    """One call to a tool, as text."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    tool: str
    args: list[str]
    kwargs: dict[str, str]
    value: str | None
    error: str | None
    seconds: float


class Trace(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    version: Literal[1] = 1
    task: str
    answer: str | None  # None where the harness lost the task
    fault: Fault | None
    error: str
    output: str
    steps: list[TraceStep]
    seconds: float
    waited: float
    proxies: list[Proxy] = []
    effect: str = ""
    fingerprint: str | None = None
    answer_digest: str = ""  # of the exact answer; stored only if something in it is concealed
    is_json: bool = False  # the answer is the JSON of a value that is not a string; stored only if so

    @property
    def exact_answer(self) -> str | None:
        """The answer with its secrets, for grading and tools. Raises `Abstention` if one has changed."""
        if not self.answer:
            return self.answer
        exact = self.answer
        if self.answer_digest:
            exact = answer_text(map_text(json.loads(exact), reveal)) if self.is_json else reveal(exact)
        if self.answer_digest and _digest(exact) != self.answer_digest:
            names = some([f"${name}" for name in dict.fromkeys(CONCEALED.findall(self.answer)) if name])
            problem = (
                f"An answer to task {self.task} contains the value of {names}, which Jumar does not store."
            )
            raise Abstention("secret-changed", f"{problem} Set it as it was when the run began, and resume.")
        return JsonText(exact) if self.is_json else exact

    @property
    def value(self) -> Any:
        """The answer as the harness returned it, or None if it lost the task."""
        return answer_value(self.exact_answer)

    @property
    def solver_steps(self) -> list[TraceStep]:
        return [step for step in self.steps if step.tool == "llm" and step.error is None]

    def with_observation(self, observation: Observation) -> "Trace":
        found = {"effect": clip(observation.effect, LONGEST_TEXT), "fingerprint": observation.fingerprint}
        return self.model_copy(update={"proxies": list(observation.proxies), **found})


def trace_of(task: str, result: GuestResult, hide: Callable[[str], str] = conceal) -> Trace:
    """Return a result as a trace. `hide` conceals each text before it is clipped."""

    def text(value: object) -> str:
        value = map_text(value, hide)
        return clip(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), LONGEST_TEXT)

    answer, fault, error = answer_text(result.value) if result.ok else None, result.fault, result.error
    if answer and len(answer) > LONGEST_ANSWER:
        answer, fault, error = None, Fault.OUTPUT, f"Its answer is over {LONGEST_ANSWER:,} characters long."
    steps = [
        TraceStep(
            tool=text(call.tool),
            args=[text(value) for value in call.args[:MOST_ARGUMENTS]],
            kwargs={text(name): text(value) for name, value in islice(call.kwargs.items(), MOST_ARGUMENTS)},
            value=text(call.value) if call.error is None else None,
            error=call.error and text(call.error),
            seconds=round(call.seconds, 4),
        )
        for call in result.calls
    ]
    concealed = answer and answer_text(map_text(result.value, hide))
    return Trace(
        task=task,
        answer=concealed,
        answer_digest="" if concealed == answer else _digest(answer or ""),
        is_json=isinstance(answer, JsonText),
        fault=fault,
        error=text(error),
        output=text(result.output),
        steps=steps,
        seconds=round(result.seconds, 4),
        waited=round(result.waited, 4),
    )


def traces_file(folder: str, name: str) -> str:
    return f"{folder}/traces/{name}.jsonl"


def write_traces(journal: Journal, folder: str, name: str, traces: Sequence[Trace]) -> None:
    rare = ("answer_digest", "is_json")
    rows = (trace.model_dump(exclude={name for name in rare if not vars(trace)[name]}) for trace in traces)
    file, content = traces_file(folder, name), "".join(f"{json.dumps(row)}\n" for row in rows).encode()
    write_atomically(journal.folder / file, content)
    faults, digest = sum(trace.fault is not None for trace in traces), hashlib.sha256(content).hexdigest()
    journal.record(Evaluated(file=file, sha256=digest, candidate=name, tasks=len(traces), faults=faults))


def read_traces(journal: Journal, folder: str, name: str) -> list[Trace]:
    """Return the recorded traces, if there are any. Raise `Abstention` if their file has changed."""
    if (evaluated := journal.last(Evaluated, subject=traces_file(folder, name))) is None:
        return []
    path = journal.folder / evaluated.file
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != evaluated.sha256:
        raise Abstention("traces-changed", f"{path} was changed or removed. Put it back, or start a new run.")
    return [Trace.model_validate(json.loads(line)) for line in content.splitlines()]


def _digest(answer: str) -> str:
    return hashlib.sha256(ascii(answer).encode()).hexdigest()[:8]
