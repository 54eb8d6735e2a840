"""The parts that a report is made of. They hold plain text, which each front end escapes as it draws."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, Literal, TypeVar

from jumar.findings.finding import Effect, Finding
from jumar.text import count, one_line

T = TypeVar("T", covariant=True)
Tone = Literal["", "good", "bad", "warning", "odd", "quiet", "strong"]
SeriesStyle = Literal["main", "second", "third", "baseline"]
NodeState = Literal["", "present", "ancestor", "refused", "left"]

PAGE_SIZE = 50
_PLACES_FOR_UNTESTED = 2


@dataclass(frozen=True)
class Span:
    """Text in one tone. `link` is a path in the console."""

    text: str
    tone: Tone = ""
    link: str = ""
    private: bool = False  # an HTML report leaves it out


Text = str | Span


def plain(text: Text) -> str:
    return text.text if isinstance(text, Span) else text


def _unbroken(text: Text) -> Text:
    return replace(text, text=one_line(text.text)) if isinstance(text, Span) else one_line(text)


@dataclass(frozen=True)
class Line:
    """One line, such as of a run's progress, after a label if it has one."""

    label: str
    spans: Sequence[Text]

    @classmethod
    def of(cls, label: str, text: str, tone: Tone = "") -> "Line":
        return cls(label, [Span(text, tone)])


class Facts:
    """Labelled lines, each kept to one line. Empty ones are left out, and so is a label that has none."""

    def __init__(self, rows: Iterable[tuple[str, Text | Iterable[Text] | None]], title: str = "") -> None:
        listed = ((label, [value] if isinstance(value, str | Span) else value or []) for label, value in rows)
        shown = ((label, [_unbroken(line) for line in lines if line]) for label, lines in listed)
        self.rows = [(label, lines) for label, lines in shown if lines]
        self.title = title

    def __bool__(self) -> bool:
        return bool(self.rows)


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    number: int
    more: bool


@dataclass(frozen=True)
class Paging:
    """Which page of a long list to show. With `whole` there is one page, which has everything."""

    number: int = 1
    whole: bool = False

    def of(self, items: Sequence[T], size: int = PAGE_SIZE) -> Page[T]:
        if self.whole:
            return Page(items, 1, False)
        end = self.number * size
        return Page(items[end - size : end], self.number, end < len(items))

    def fetch(self, query: Callable[[int, int], Sequence[T]]) -> Page[T]:
        """Return the page of `query(limit, offset)`. One more row is read, to see if a next page exists."""
        rows = query(PAGE_SIZE + 1, (self.number - 1) * PAGE_SIZE)
        return Page(rows[:PAGE_SIZE], self.number, len(rows) > PAGE_SIZE)


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[Text]]
    title: str = ""
    prose: int | None = None  # the column with sentences, which takes the spare width
    page: Page[object] | None = None


@dataclass(frozen=True)
class Diff:
    patch: str
    title: str = ""


@dataclass(frozen=True)
class Output:
    """Text to show as it is, such as what a failing test printed."""

    text: str
    title: str = ""


@dataclass(frozen=True)
class Observations:
    """What a change was seen to do: the effects that its tests ask for, and the findings."""

    EFFECTS_TITLE = "What the change does"
    FINDINGS_TITLE = "Findings"

    effects: Sequence[Effect]
    findings: Sequence[Finding]
    approved: bool = False  # whether a person has approved the findings that hold
    more_effects: str = ""  # says how many were left out
    more_findings: str = ""

    def __bool__(self) -> bool:
        return bool(self.effects or self.findings)

    def first(self, effects: int, findings: int) -> "Observations":
        """Return at most so many of each, and how many more there are.

        The effects keep a place for a few calls that no test makes.
        """
        tested = [effect for effect in self.effects if effect.test]
        untested = [effect for effect in self.effects if not effect.test]
        tested = tested[: effects - min(len(untested), _PLACES_FOR_UNTESTED, effects // 2)]

        def more(rest: int, noun: str) -> str:
            return f"and {count(rest, f'more {noun}')}: `jumar log` lists all" if rest > 0 else ""

        return replace(
            self,
            effects=[*tested, *untested][:effects],
            findings=self.findings[:findings],
            more_effects=more(len(self.effects) - effects, "call"),
            more_findings=more(len(self.findings) - findings, "finding"),
        )

    def status(self, finding: Finding) -> Span:
        """Return the word that says whether the finding holds the change."""
        if not finding.holds:
            return Span("note", "warning")
        return Span("approved", "good") if self.approved else Span("HOLDS", "bad")

    @staticmethod
    def columns(effect: Effect) -> tuple[str, str, str]:
        """Return the call, how its outcome changed, and the test that asks for that."""
        why = f"as {one_line(effect.test)} asks" if effect.test else "no test makes this call"
        return effect.call, f"{effect.before or '(new)'} -> {effect.after}", why


@dataclass(frozen=True)
class Series:
    label: str
    style: SeriesStyle
    values: Sequence[float | None]
    steps: bool = False  # each value holds until the next, and has no marker
    kept: Sequence[bool] = ()  # for each marker, whether it stands out as kept
    intervals: Sequence[tuple[float, float] | None] = ()  # for each value


@dataclass(frozen=True)
class Chart:
    """Lines over numbered columns, from 0 to `top`. Only a page can draw it."""

    title: str
    column_name: str
    columns: Sequence[int]
    series: Sequence[Series]
    top: float
    top_label: str
    caption: str = ""


@dataclass(frozen=True)
class GraphNode:
    column: int
    row: float
    link: str
    state: NodeState = ""


@dataclass(frozen=True)
class Graph:
    """Named nodes on a grid, with edges from parent to child. Only a page can draw it."""

    title: str
    caption: str
    nodes: Mapping[str, GraphNode]
    edges: Sequence[tuple[str, str]]
    groups: Mapping[str, int] = field(default_factory=dict)  # label: the column at which it begins


@dataclass(frozen=True)
class Headline:
    """One figure that a reader should take away."""

    label: str
    value: Text
    notes: Sequence[Text] = ()


@dataclass(frozen=True)
class Headlines:
    title: str
    items: Sequence[Headline]


@dataclass(frozen=True)
class Bar:
    """A value with its interval, if it has one."""

    label: Text
    value: float
    interval: tuple[float, float] | None
    cells: Sequence[Text]  # the value in words, and what else the row says
    tone: Tone = ""
    note: str = ""  # on the label


@dataclass(frozen=True)
class Bars:
    """A table whose rows are also plotted, on an axis that takes in `span`."""

    title: str
    headings: Sequence[str]  # of the label and the cells
    rows: Sequence[Bar]
    span: tuple[float, float] = (0, 1)
    tick: str = "{:.0%}"  # formats a value on the axis
    mark: float = 0  # where a line is drawn to compare the rows with
    caption: str = ""


@dataclass(frozen=True)
class Meter:
    """How far an unfinished run is. It is at `step` of its present stage's `steps`."""

    title: str
    share: float
    notes: Sequence[str] = ()
    steps: Sequence[str] = ()
    step: int = 0


@dataclass(frozen=True)
class Group:
    """Blocks that belong together. A folded group shows only its title until it is opened."""

    title: str
    blocks: Sequence["Block | Drawing"]
    folded: bool = False


Block = Line | Facts | Table | Diff | Output | Observations
Drawing = Chart | Graph | Headlines | Bars | Meter | Group  # only a page can draw these
