"""The report of a study: its progress and cost as it goes, and its tables at the end."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from pydantic import BaseModel

from jumar.runs.blocks import Block, Drawing, Facts, Line, Paging, Span, Table
from jumar.runs.report import Details, Report
from jumar.stats import shown_p
from jumar.store import Event
from jumar.study.events import ArmEnded, Planned, UnitMeasured
from jumar.study.figures.estimates import ArmComparison, Figure
from jumar.text import count, some


class SketchRow(BaseModel):
    """What the four arms came to under one reveal order."""

    seed: int
    counterexamples: list[str]
    arms: dict[str, dict[str, int | None]]
    method_stopped: str | None = None


class StudyDetails(Details):
    """A study that was halted has no figures, and none of the fields of its kind."""

    study: str = ""  # its kind
    agent: str | None = None
    seeds: int = 1
    digest: str = ""
    sandbox: str = ""
    confined: bool = True
    failed_calls: int = 0
    figures: list[Figure] = []
    comparisons: list[ArmComparison] = []
    # Studies on tasks:
    tasks: int = 0
    tasks_without_visible_tests: list[str] = []
    evidence: str = ""
    arms: dict[str, dict[str, list[float | None]]] = {}  # by arm and measure, a share for each revision
    programs: int = 0
    coverage: float = 0
    # A study of a sketch:
    visible: int = 0
    withheld: int = 0
    orders: list[SketchRow] = []

    def is_share(self, measure: str) -> bool:
        return any(each.is_share for each in self.figures if each.measure == measure)

    @property
    def design(self) -> str:
        """What a finished study was made on, in a line."""
        if self.orders:
            on = f"{self.visible} visible and {count(self.withheld, 'withheld case')}"
            on += f", {count(self.seeds, 'reveal order')}"
        elif self.programs:
            on = f"{count(self.programs, 'program')}, of which each verifier accepts {self.coverage:.0%}"
        elif self.tasks:
            on = f"{count(self.tasks, 'task')}, {count(self.seeds, 'seed')}"
            on += f", evidence {self.evidence}" if self.evidence else ""
        else:
            return ""
        return f"{self.study.capitalize()}: {on}."


class StudyReport(Report[StudyDetails]):
    details_type = StudyDetails

    @staticmethod
    def events() -> list[type[Event]]:
        return [Planned, ArmEnded, UnitMeasured]

    @classmethod
    def describe(cls, event: Event) -> Line | None:
        match event:
            case Planned(likely_calls=int(likely)):
                calls = f"{count(likely, 'call')} of the Developer if each rule takes one and needs no repair"
                return Line.of("plan", f"{count(event.units, 'reveal order')}, {calls}")
            case Planned():
                calls = f", at most {count(event.most_calls, 'call')}" if event.most_calls else ""
                return Line.of("plan", f"{count(event.units, 'unit')}{calls}")
            case ArmEnded():
                return Line.of("arm", f"{event.arm}: {count(event.calls, 'call')}", "quiet")
            case UnitMeasured():
                rate = forecast(event)
                return Line(
                    f"{event.done}/{event.units}",
                    [event.unit, Span(rate and f"  (at this rate {rate} in all)", "quiet")],
                )
        return super().describe(event)

    def summary(self) -> Iterator[Block]:
        details = self.details
        yield from figure_tables(details.figures)
        if details.comparisons:
            title = f"revision {last}" if (last := details.figures[-1].revision) else ""
            headings = [title, "", f"less {details.comparisons[0].against}", "p", "p (Holm)"]
            rows = [
                [each.measure.replace("_", " "), each.group, *compared(each, details.is_share(each.measure))]
                for each in details.comparisons
            ]
            yield Table(headings, rows)
        yield self.facts()

    def facts(self) -> Facts:
        details, agent = self.details, (self.details.agent or "").partition("\n")[0]
        return Facts(
            [
                ("Study", [details.design, "In brackets: 95% intervals." if details.figures else ""]),
                ("Agent", agent if len(agent) <= 80 else f"{agent[:79]}…"),
                ("Risks", _risks(details)),
            ]
        )

    def page(self, paging: Paging) -> Iterator[Block | Drawing]:
        from jumar.study.pages.arms import page

        return page(self, paging)

    @property
    def needs_new_study(self) -> bool:
        """Whether a resume cannot help. It would reuse an agent's failed calls, except a Developer's."""
        code = self.result.reason.code if self.result else ""
        return code in ("no-states", "agent-failed") and self.details.study != "sketch"

    def next_steps(self) -> Iterator[str]:
        if self.run.finished:
            yield f"jumar study report {self.run.id} --csv FILE --plot FILE"
        elif not self.needs_new_study:
            yield self.resume_command


def forecast(event: UnitMeasured) -> str:
    """Return what the whole study will cost at the rate so far."""
    scale, spent = event.units / (event.done + event.running / 2), event.spent  # on average, half done
    parts = [count(round(spent.calls * scale), "call")] if spent.calls else []
    parts += [count(round(spent.tokens * scale), "token")] if spent.tokens else []
    parts += [f"${spent.dollars * scale:.2f}"] if spent.dollars else []
    return ", ".join(parts)


def _risks(details: StudyDetails) -> Iterator[str]:
    if not details.confined:
        yield "No sandbox kept the agent from what is withheld."
    if blind := details.tasks_without_visible_tests:
        yield f"The guard is blind on {count(len(blind), 'task')} with no visible tests: {some(blind, 6)}."
    unusable = [each.group for each in details.figures if each.measure == "unusable" and each.estimate == 1]
    if unusable and details.programs:
        yield f"No reply of {some(unusable)} was usable, so its figures show only chance."
    if details.failed_calls:
        yield f"The agent failed or ran out of time in {count(details.failed_calls, 'call')}."
    if short := [f"{each.seed} ({each.method_stopped})" for each in details.orders if each.method_stopped]:
        yield f"The method, and so its controls, stopped short of the last case in order {some(short, 6)}."


def figure_tables(figures: Sequence[Figure]) -> Iterator[Table]:
    for revision in dict.fromkeys(each.revision for each in figures):
        own = [each for each in figures if each.revision == revision]
        yield from _tables_of(f"revision {revision}" if revision else "", own)


def _tables_of(title: str, figures: Sequence[Figure]) -> Iterator[Table]:
    """Yield a table for the groups that have the same measures. Its longer side runs down the page."""
    cells: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for each in figures:
        cells[each.group][each.measure.replace("_", " ")] = in_words(each)
    for measures, alike in groupby(cells, lambda group: list(cells[group])):
        grid = [[title, *measures], *([group, *cells[group].values()] for group in alike)]
        headings, *rows = grid if len(grid) > len(measures) else map(list, zip(*grid, strict=True))
        yield Table(headings, rows)


def in_words(figure: Figure) -> str:
    if figure.estimate is None:
        return "-"
    scale = 100 if figure.is_share else 1
    ends = [f"{end * scale:,.0f}" for end in (figure.low, figure.high) if end is not None]
    interval = f" [{', '.join(ends)}]" if ends else ""
    if figure.is_share:
        return f"{figure.estimate:.0%}{interval} of {figure.of}"
    return f"{figure.estimate:,.1f}{interval}"


def compared(each: ArmComparison, is_share: bool) -> list[str]:
    """Return the difference with its interval, and the two p-values."""
    gap, low, high = (value * (100 if is_share else 1) for value in (each.difference, each.low, each.high))
    difference = f"{gap:+.1f}{' points' if is_share else ''} [{low:+.1f}, {high:+.1f}]"
    return [difference, shown_p(each.p), shown_p(each.p_holm)]
