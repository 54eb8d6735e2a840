"""The gate: runs a projection on cases, and reports replay and compare apart."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jumar import guest
from jumar.config import arguments
from jumar.errors import Abstention, UsageError
from jumar.guest.llm import llm_tool
from jumar.models.protocol import Model
from jumar.sandbox.protocol import Sandbox
from jumar.sketch.cases.case import Case, shown
from jumar.sketch.cases.compare import Difference
from jumar.sketch.gate.replies import Replies
from jumar.sketch.spec.definition import Sketch, import_folder
from jumar.text import clip

_LONGEST_ERROR = 4_000


@dataclass(frozen=True)
class CaseOutcome:
    """What one projection did with one case."""

    case: Case
    output: dict[str, Any] | None = None
    error: str = ""  # why there is no output
    differences: Sequence[Difference] = ()
    replay: bool | None = None  # None where the sketch has no predicate
    objection: str = ""  # the predicate's
    replies: Mapping[str, str] = field(default_factory=dict)  # the files that record its model calls
    seconds: float = 0.0

    @property
    def compare(self) -> bool:
        return self.output is not None and self.case.expected is not None and not self.differences

    @property
    def passed(self) -> bool:
        return self.compare and self.replay is not False

    @property
    def problems(self) -> list[str]:
        replay = f"replay: {self.objection}" if self.objection else ""
        return [problem for problem in (self.error, *map(str, self.differences), replay) if problem]

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.case.id,
            "passed": self.passed,
            "replay": self.replay,
            "compare": self.compare,
            "input": self.case.input,
            "expected": self.case.checked if self.case.expected else None,
            "observed": self.output,
            "problems": self.problems,
        }


@dataclass(frozen=True)
class SketchGate:
    sketch: Sketch
    projection: guest.Guest | None
    predicate: guest.Guest | None
    runtime: Model | None

    def load_error(self) -> str:
        """Why the projection cannot be run at all, if so."""
        if self.projection is None:
            return f"There is no projection yet: {', '.join(self.sketch.settings.projection)}."
        return clip(self.projection.check().error, _LONGEST_ERROR)

    def run(self, cases: Iterable[Case]) -> Iterator[CaseOutcome]:
        """Lazily and in order, so no case is revealed before it is asked for."""
        if self.projection is None:
            return (CaseOutcome(case, error=self.load_error()) for case in cases)
        return self._run(self.projection, cases)

    def one(self, case: Case) -> CaseOutcome:
        return next(self.run([case]))

    def _run(self, projection: guest.Guest, cases: Iterable[Case]) -> Iterator[CaseOutcome]:
        tools: dict[str, guest.Tool] = {}
        begun: deque[tuple[Case, Replies]] = deque()

        def inputs() -> Iterator[dict[str, Any]]:
            for case in cases:
                begun.append((case, Replies(self.sketch, self.runtime)))
                tools["llm"] = llm_tool(begun[-1][1].complete)
                yield case.input

        for result in projection.map(inputs(), tools):
            case, replies = begun.popleft()
            if result.ok and isinstance(result.value, dict):
                differences = self.sketch.comparison.differences(case.checked, result.value)
                replay, objection = self._replay(case, result.value)
                yield CaseOutcome(
                    case, result.value, "", differences, replay, objection, replies.used, result.seconds
                )
            else:
                error = result.error or f"The output should be a mapping, and is {shown(result.value)}."
                yield CaseOutcome(case, error=clip(error, _LONGEST_ERROR), seconds=result.seconds)

    def _replay(self, case: Case, output: dict[str, Any]) -> tuple[bool | None, str]:
        """Only `True` passes, so a predicate that forgets to return accepts nothing."""
        if self.predicate is None:
            return None, ""
        result = self.predicate.run({"input": case.input, "output": output})
        if result.fault is guest.Fault.LOAD:
            raise Abstention("predicate-broken", f"The replay predicate does not load. {result.error}")
        if result.value is True:
            return True, ""
        said = result.value if isinstance(result.value, str) else ""
        return False, clip(
            result.error or said or f"the predicate gave {shown(result.value)}", _LONGEST_ERROR
        )


@dataclass(frozen=True)
class ProjectionRunner:
    """Where projections run."""

    sandbox: Sandbox
    hidden: Sequence[Path] = ()
    python: Path | None = None
    runtime: Model | None = None

    @contextmanager
    def gate(self, sketch: Sketch) -> Iterator[SketchGate]:
        settings = sketch.settings
        with ExitStack() as stack:

            def start(code: guest.Code) -> guest.Guest:
                limits = guest.Limits(seconds=settings.timeout)
                return stack.enter_context(guest.open_guest(self.sandbox, code, limits, hidden=self.hidden))

            projection = start(self._projection(sketch)) if sketch.projection else None
            predicate = start(self._predicate(sketch, settings.replay)) if settings.replay else None
            yield SketchGate(sketch, projection, predicate, self.runtime)

    def run(self, sketch: Sketch, cases: Iterable[Case]) -> list[CaseOutcome]:
        with self.gate(sketch) as gate:
            return list(gate.run(cases))

    def _projection(self, sketch: Sketch) -> guest.Code:
        files, settings = sketch.contents([*sketch.anchors, *sketch.projection]), sketch.settings
        if settings.entry:
            return self._function(settings.entry, files)
        return guest.Program(files, arguments(settings.command or []))

    def _predicate(self, sketch: Sketch, function: str) -> guest.Code:
        """It never gets the projection's files, which could otherwise stand in for what it imports."""
        own = [path for path in sketch.files if sketch.settings.is_predicate(path)]
        if not own:
            raise UsageError("bad-config", f"{sketch.settings_path}: replay: no file holds {function}.")
        return self._function(function, sketch.contents([*sketch.anchors, *own]))

    def _function(self, entry: str, files: Mapping[str, bytes]) -> guest.Function:
        folders = sorted(filter(None, (import_folder(entry, path) for path in files)), key=len)
        return guest.Function(files, entry, self.python, [*folders[:1], "."])
