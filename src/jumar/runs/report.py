"""What there is to say about a run. The terminal, the console, the HTML report and CI all draw a `Report`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from jumar.runs.blocks import Block, Diff, Drawing, Facts, Line, Paging, Span
from jumar.runs.context import Context
from jumar.runs.review import Marks, Review
from jumar.store import Decided, Decision, Event, Raised, Run, RunStarted
from jumar.text import redact, reveal
from jumar.verdict import Verdict
from jumar.workspace.notices import Notice

if TYPE_CHECKING:
    from jumar.admission.evidence import Evidence


class Details(BaseModel):
    """A method's own part of a result. Only the fields that it sets are stored and printed as JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    decision: str | None = None  # the id of the decision that the run waits for, or ended on


D = TypeVar("D", bound=Details)


@dataclass(frozen=True)
class Button:
    """A button on the run's page. `Method.act` gets its name as the form's action."""

    name: str
    label: str
    primary: bool = False
    key: str = ""
    field: str = ""  # the name of a choice among `options`, sent with the action
    options: Sequence[str] = ()


class Report(Generic[D]):
    """One run, as the ledger has it now. A method overrides the parts in which it has something to say."""

    details_type: type[Details] = Details

    def __init__(self, context: Context, run: Run) -> None:
        self.context, self.run, self.result = context, run, run.result
        self.journal = context.store.runs.journal(run.id)
        self.details: D = self.details_type.model_validate(run.result.details if run.result else {})  # type: ignore[assignment]

    @staticmethod
    def events() -> list[type[Event]]:
        """Return the method's own kinds of event that `describe` knows."""
        return []

    @classmethod
    def describe(cls, event: Event) -> Line | None:
        """Return the event as a line of live progress or of `jumar log`, or None to leave it out."""
        match event:
            case RunStarted():
                return Line.of("", event.goal.strip().partition("\n")[0], "strong")
            case Raised():
                return Line.of("asks", f"{event.kind} {event.id}", "warning")
            case Decided():
                return Line.of("decided", f"{event.choice}, by {event.by}")
            case Notice():
                return Line.of("note", event.message, "warning")
        return None

    def summary(self) -> Iterator[Block]:
        """Yield what the run came to. It is asked for only once the run has a result."""
        yield from ()

    def explanation(self) -> Iterator[Block]:
        """Yield why the run was not admitted, for a reader who cannot look at the ledger, as in CI."""
        yield from ()

    def history(self, paging: Paging) -> Iterator["Block | Drawing | Evidence"]:
        """Yield how the run has gone so far, for its page."""
        yield from ()

    def page(self, paging: Paging) -> Iterator["Block | Drawing | Evidence"]:
        """Yield all that the run's page shows below its verdict."""
        yield from self.summary() if self.result else ()
        yield from self.history(paging)

    def review(self) -> Review | None:
        """Return the run's patch, if it makes one. Its page then shows that, and below it the history."""
        return None

    def marks(self, tree: str) -> Marks:
        """Return what the run found in one of its trees."""
        return Marks()

    def pages(self) -> Iterator[str]:
        """Yield the console's paths of the further pages that the HTML report includes."""
        yield from ()

    def links(self) -> Iterator[Span]:
        """Yield links to what the run and its decisions are about."""
        yield from ()

    def buttons(self) -> Iterator[Button]:
        yield from ()

    @property
    def resume_command(self) -> str:
        return f"jumar resume {self.run.id}"

    def next_steps(self) -> Iterator[str]:
        """Yield what the user may want to do now, most often as commands."""
        if self.run.state == Verdict.ESCALATED and self.details.decision:
            yield f"jumar inbox {self.details.decision}"
        if not self.run.finished:
            yield self.resume_command

    @staticmethod
    def decision(decision: Decision) -> Iterator[Block]:
        """Yield all that a person needs in order to make one of the run's decisions."""
        return detail_blocks(decision.raised.details)


def detail_blocks(details: Mapping[str, Any]) -> Iterator[Block]:
    """Yield a decision's details as facts, and then its diff."""
    facts = {name.replace("_", " ").capitalize(): value for name, value in details.items() if name != "diff"}
    yield Facts((label, _lines(value)) for label, value in facts.items())
    if patch := details.get("diff"):
        yield Diff(patch)


def diff_between(context: Context, old: str, new: str, paths: Sequence[str] = ()) -> str:
    """Return the redacted patch from one tree to another, or a sentence if either is gone."""
    trees = context.trees
    kept = trees.has(old) and trees.has(new)
    return redact(trees.diff(old, new, list(map(reveal, paths)))) if kept else "`jumar gc` has removed this."


def _lines(value: Any) -> list[str]:
    if isinstance(value, list):
        return [each if isinstance(each, str) else json.dumps(each) for each in value]
    return [] if value is None else value.splitlines() if isinstance(value, str) else [json.dumps(value)]
