"""A trace: all that one harness did on one task."""

import hashlib
import json
from collections.abc import Sequence
from itertools import islice
from typing import Literal

from pydantic import BaseModel, ConfigDict

from jumar.errors import Abstention
from jumar.evolve.domains import Observation, Proxy
from jumar.evolve.events import Evaluated
from jumar.folders import write_atomically
from jumar.guest import Fault, GuestResult, ToolCall
from jumar.store.runs import Journal
from jumar.text import clip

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

    @property
    def solver_steps(self) -> list[TraceStep]:
        return [step for step in self.steps if step.tool == "llm" and step.error is None]

    def seen(self, observation: Observation) -> "Trace":
        found = {"effect": clip(observation.effect, LONGEST_TEXT), "fingerprint": observation.fingerprint}
        return self.model_copy(update={"proxies": list(observation.proxies), **found})


def trace_of(task: str, result: GuestResult) -> Trace:
    answer, fault, error = result.value, result.fault, result.error
    if result.ok and not isinstance(answer, str):
        answer, fault, error = None, Fault.BAD_VALUE, "Its answer is not a string."
    elif result.ok and len(answer) > LONGEST_ANSWER:
        answer, fault, error = None, Fault.OUTPUT, f"Its answer is over {LONGEST_ANSWER:,} characters long."
    return Trace(
        task=task,
        answer=answer,
        fault=fault,
        error=error,
        output=_text(result.output),
        steps=[_step(call) for call in result.calls],
        seconds=round(result.seconds, 4),
        waited=round(result.waited, 4),
    )


def write_traces(journal: Journal, file: str, candidate: str, traces: Sequence[Trace]) -> None:
    content = "".join(f"{json.dumps(trace.model_dump())}\n" for trace in traces).encode()
    write_atomically(journal.folder / file, content)
    faults = sum(trace.fault is not None for trace in traces)
    digest = hashlib.sha256(content).hexdigest()
    journal.record(Evaluated(file=file, sha256=digest, candidate=candidate, tasks=len(traces), faults=faults))


def read_traces(journal: Journal, file: str) -> list[Trace] | None:
    """None where the ledger has no such evaluation."""
    if (evaluated := journal.last(Evaluated, subject=file)) is None:
        return None
    path = journal.folder / file
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != evaluated.sha256:
        raise Abstention("traces-changed", f"{path} was changed or removed. Put it back, or start a new run.")
    return [Trace.model_validate(json.loads(line)) for line in content.splitlines()]


def _step(call: ToolCall) -> TraceStep:
    return TraceStep(
        tool=_text(call.tool),
        args=[_text(value) for value in call.args[:MOST_ARGUMENTS]],
        kwargs={_text(name): _text(value) for name, value in islice(call.kwargs.items(), MOST_ARGUMENTS)},
        value=_text(call.value) if call.error is None else None,
        error=call.error and _text(call.error),
        seconds=round(call.seconds, 4),
    )


def _text(value: object) -> str:
    return clip(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), LONGEST_TEXT)
