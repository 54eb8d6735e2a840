"""Runs a projection on cases. Each gets two results: compare (the fields) and replay (the predicate)."""

import json
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from jumar import guest
from jumar.errors import Abstention, UsageError
from jumar.guest.llm import plain_llm_tool
from jumar.models.protocol import Completion, Model, Query
from jumar.records.outputs import RAISES, returned, stated, value_of
from jumar.sandbox import Sandbox
from jumar.sketch.cases.case import Case, digest, shown
from jumar.sketch.gate.environment import ProjectEnvironment
from jumar.sketch.spec.archive import parse_record
from jumar.sketch.spec.definition import Sketch, import_folder
from jumar.text import clip, excerpt, printable, redact, redacted
from jumar.usage import Usage

MAX_ERROR = 4_000
MIN_BATCH, BATCH_SIZE = 32, 256  # a hang costs a batch too, so a few cases go one by one


@dataclass(frozen=True)
class CaseOutcome:
    """What one projection did with one case."""

    case: Case
    output: dict[str, Any] | None = None  # its fields; an exception is an output only if it was expected
    error: str = ""  # why there is no output
    differences: Sequence[str] = ()
    replay: bool | None = None  # None where the sketch has no predicate
    objection: str = ""  # why the predicate refused the output
    replies: Mapping[str, str] = field(default_factory=dict)  # the files that record its model calls
    seconds: float = 0.0

    @property
    def compare(self) -> bool:
        return self.output is not None and self.case.expected is not None and not self.differences

    @property
    def passed(self) -> bool:
        return self.compare and self.replay is not False

    @property
    def observed(self) -> Any:
        """The output as the ledger and the archive state it, or None if there is none."""
        return stated(self.output)

    @property
    def problems(self) -> list[str]:
        replay = f"replay: {self.objection}" if self.objection else ""
        return [redact(problem) for problem in (self.error, *self.differences, replay) if problem]

    def as_json(self) -> dict[str, Any]:
        observed = self.output and value_of(self.output)
        return {
            "id": self.case.id,
            "passed": self.passed,
            "replay": self.replay,
            "compare": self.compare,
            "input": self.case.input,
            "expected": value_of(self.case.checked) if self.case.expected else None,
            "observed": observed if self.passed else redacted(observed),
            "problems": self.problems,
        }


def failed_ids(outcomes: Iterable[CaseOutcome]) -> list[str]:
    return [outcome.case.id for outcome in outcomes if not outcome.passed]


class Recording(BaseModel):
    version: int = 1
    model: str
    system: str = ""
    prompt: str
    reply: str


@dataclass
class Replies:
    """Answers a projection's prompts from recorded replies where it can, so that CI needs no model."""

    sketch: Sketch
    model: Model | None
    used: dict[str, str] = field(default_factory=dict)  # the file that records each reply given, by path

    def complete(self, query: Query) -> Completion:
        """Return the recorded reply, or else the model's. Raise `Abstention` if there is neither."""
        name = digest(query.prompt, query.system, query.temperature, query.sample)
        path = f"{self.sketch.folder}/replies/{name}.json"
        if path in self.sketch.files:
            recording = parse_record(Recording, self.sketch.contents([path])[path], path)
        else:
            recording = self._ask(query)
        self.used[path] = json.dumps(recording.model_dump(), indent=2) + "\n"
        return Completion(recording.reply, Usage())

    def _ask(self, query: Query) -> Recording:
        if self.model is None:
            raise Abstention(
                "no-recorded-reply",
                f"The projection of {self.sketch.name} sends a prompt that has no recorded reply: "
                f"{clip(query.prompt, 200)!r}. Name a model as [runtime] in jumar.toml. "
                "In a terminal, `--runtime` names one too, and "
                f"`jumar sketch gate {self.sketch.name} --record` keeps its replies.",
            )
        reply = self.model.complete(query).text
        return Recording(model=self.model.name, system=query.system, prompt=query.prompt, reply=reply)


def with_replies(sketch: Sketch, outcomes: Sequence[CaseOutcome]) -> Sketch:
    """Return the sketch with the model's replies recorded for the enforced cases among the outcomes.

    If the outcomes are of every enforced case, all other replies are removed.
    """
    enforced, recorded = sketch.enforced, sketch.inside("replies")
    asking = (outcome for outcome in outcomes if outcome.replies and enforced.holds(outcome.case))
    used = {path: text.encode() for outcome in asking for path, text in outcome.replies.items()}
    stale = dict.fromkeys(path for path in recorded if path not in used)
    if stale and {case.claim for case in enforced.values()} - {outcome.case.claim for outcome in outcomes}:
        stale = {}
    return sketch.edited(stale | {path: used[path] for path in used if path not in sketch.files})


def _explained(result: guest.GuestResult) -> str:
    """Return why there is no output. Code that crashed has said why, if at all, in what it printed."""
    crashed = result.fault in (guest.Fault.EXIT, guest.Fault.GARBAGE) or result.error.endswith("answered.")
    printed = printable(result.output).strip() if crashed else ""
    return excerpt(f"{result.error} It printed:\n{printed}" if printed else result.error, MAX_ERROR)


@dataclass(frozen=True)
class SketchGate:
    """A projection and its replay predicate, each loaded in a sandbox."""

    sketch: Sketch
    projection: guest.Guest | None
    predicate: guest.Guest | None
    runtime: Model | None

    def load_error(self) -> str:
        """Return why the projection cannot be run at all, or an empty string."""
        if self.projection is None:
            return f"There is no projection yet: {', '.join(self.sketch.settings.projection)}."
        return _explained(self.projection.check())

    def run(self, cases: Iterable[Case]) -> Iterator[CaseOutcome]:
        """Yield each case's outcome in order. No case is read before its outcome is asked for."""
        if self.projection is None:
            return (CaseOutcome(case, error=self.load_error()) for case in cases)
        return self._run(self.projection, cases)

    def run_all(self, cases: Iterable[Case]) -> Iterator[CaseOutcome]:
        """Yield the same outcomes as `run`, sooner, by reading ahead."""
        unread = iter(cases)
        while batch := list(islice(unread, BATCH_SIZE)):
            inputs = [case.input for case in batch]
            results = self.projection.run_batch(inputs) if self.projection and len(batch) > MIN_BATCH else []
            yield from (self._outcome(case, result, {}) for case, result in zip(batch, results, strict=False))
            yield from self.run(batch[len(results) :])

    def _run(self, projection: guest.Guest, cases: Iterable[Case]) -> Iterator[CaseOutcome]:
        tools: dict[str, guest.Tool] = {}
        begun: deque[tuple[Case, Replies]] = deque()

        def inputs() -> Iterator[dict[str, Any]]:
            for case in cases:
                begun.append((case, Replies(self.sketch, self.runtime)))
                tools["llm"] = plain_llm_tool(begun[-1][1].complete)
                yield case.input

        for result in projection.map(inputs(), tools):
            case, replies = begun.popleft()
            yield self._outcome(case, result, replies.used)

    def _outcome(self, case: Case, result: guest.GuestResult, replies: Mapping[str, str]) -> CaseOutcome:
        checked, seconds = case.checked, result.seconds
        if result.ok:
            output = returned(result.value)
            differences = [*self.sketch.comparison.differences(checked, output).values()]
            replay, objection = self._replay(case, result.value)
            return CaseOutcome(case, output, "", differences, replay, objection, replies, seconds)
        if RAISES in checked and result.raised and result.raised.matches(checked[RAISES]):
            replay = True if self.predicate else None  # there is no output for it to refuse
            return CaseOutcome(case, checked, replay=replay, replies=replies, seconds=seconds)
        return CaseOutcome(case, error=_explained(result), seconds=seconds)

    def _replay(self, case: Case, output: Any) -> tuple[bool | None, str]:
        """Return whether the predicate returned `True`, and its objection if not. Without one, None."""
        if self.predicate is None:
            return None, ""
        result = self.predicate.run({"input": case.input, "output": output})
        if result.fault is guest.Fault.LOAD:
            raise Abstention("predicate-broken", f"The replay predicate does not load. {result.error}")
        if result.value is True:
            return True, ""
        objection = result.error or (result.value if isinstance(result.value, str) else "")
        return False, clip(objection or f"the predicate gave {shown(result.value)}", MAX_ERROR)


@dataclass(frozen=True)
class ProjectionRunner:
    """The sandbox, environment and model with which projections run."""

    sandbox: Sandbox
    hidden: Sequence[Path]
    environment: ProjectEnvironment
    runtime: Model | None = None

    @contextmanager
    def gate(self, sketch: Sketch) -> Iterator[SketchGate]:
        """Open the sketch's gate. Its sandboxes end with the context."""
        settings = sketch.settings
        with ExitStack() as stack:

            def start(code: guest.Code) -> guest.Guest:
                limits = guest.Limits(seconds=settings.timeout)
                return stack.enter_context(guest.open_guest(self.sandbox, code, limits, hidden=self.hidden))

            projection = None
            if sketch.projection:
                projection = start(stack.enter_context(self.environment.projection(sketch)))
            predicate = start(self._predicate(sketch, settings.replay)) if settings.replay else None
            yield SketchGate(sketch, projection, predicate, self.runtime)

    def run(self, sketch: Sketch, cases: Iterable[Case]) -> list[CaseOutcome]:
        with self.gate(sketch) as gate:
            return list(gate.run_all(cases))

    def one(self, sketch: Sketch, case: Case) -> CaseOutcome:
        return self.run(sketch, [case])[0]

    def on_archive(self, sketch: Sketch) -> tuple[str, list[CaseOutcome]]:
        """Return why the projection does not load, or else its outcomes on the active counterexamples."""
        with self.gate(sketch) as gate:
            error = gate.load_error()
            return error, [] if error else list(gate.run_all(sketch.archive.active.values()))

    def _predicate(self, sketch: Sketch, function: str) -> guest.Code:
        """Return the predicate's code, with the anchors alone: any other file could shadow its imports."""
        own = [path for path in sketch.files if sketch.settings.is_predicate(path)]
        if not own:
            raise UsageError("bad-config", f"{sketch.settings_path}: no file defines the replay {function}.")
        files = sketch.contents([*sketch.anchors, *own])
        folders = sorted(filter(None, (import_folder(function, path) for path in files)), key=len)
        return guest.Function(files, function, self.environment.python(sketch), [*folders[:1], "."])
