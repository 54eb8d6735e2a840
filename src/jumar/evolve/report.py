"""What there is to say about an evolution, and about a score."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel

from jumar.evolve.events import (
    BatchMeasured,
    BatchOpened,
    Committed,
    EvolveBegan,
    HarnessProposed,
    Leak,
    Reviewed,
)
from jumar.evolve.history import Batch, Evolution
from jumar.evolve.plan import Estimate
from jumar.evolve.scores import ARMS, DIFFERENCES, batch_arms, scores_with_control
from jumar.guest import Fault
from jumar.runs.blocks import (
    Block,
    Chart,
    Facts,
    Graph,
    GraphNode,
    Line,
    NodeState,
    Page,
    Paging,
    Series,
    SeriesStyle,
    Span,
    Table,
    Text,
    Tone,
)
from jumar.runs.report import Action, Details, Report
from jumar.stats import Interval
from jumar.store.ledger import Event
from jumar.text import count, some
from jumar.usage import Usage, cost

ScoreFigures = dict[str, dict[str, int | float]]  # by arm or difference, as `Scores.as_json` gives them

_LONGEST_REASON = 160
_MOST_FAULTS = 5
_MOST_TASKS = 500
_BATCHES_PER_PAGE = 10
_UNCONFINED = "gold and the network were not hidden"


class EvolveDetails(Details):
    harness: Path | None = None  # the file of the harness in force
    folder: Path | None = None
    method: str = ""
    candidate: str = ""  # its id
    lineage: list[str] = []
    domain: str = ""
    solver: str | None = None
    batches: int = 0
    sandbox: str = ""
    unconfined: bool = False
    labels_used_for_rollback: bool = False
    scores: ScoreFigures | None = None


class GradedTask(BaseModel):
    id: str
    correct: bool | None  # None without usable gold
    detail: str = ""
    fault: Fault | None = None
    error: str = ""


class ScoreDetails(Details):
    """`evolve proxies` sets only `total`, `proxies` and `sandbox`."""

    correct: int = 0
    total: int = 0
    ungraded: int = 0
    share: Interval | None = None
    traces: Path | None = None
    predictions: Path | None = None
    tasks: list[GradedTask] = []
    proxies: dict[str, dict[str, int]] = {}
    sandbox: str = ""


class ScoreReport(Report[ScoreDetails]):
    details_type = ScoreDetails

    def summary(self) -> Iterator[Block]:
        details = self.details
        if details.proxies:
            rows = [[name, *map(str, found.values())] for name, found in details.proxies.items()]
            yield Table(["proxy", "passed", "failed", "unchecked"], rows)
        faults = Counter((task.fault, task.error.rpartition("\n")[2]) for task in details.tasks if task.fault)
        commonest = faults.most_common(_MOST_FAULTS)
        yield Facts(
            [
                ("Share", _share(vars(details.share)) if details.share else ""),
                ("Ungraded", f"{details.ungraded:,} without usable gold" if details.ungraded else ""),
                (
                    "Lost",
                    [f"{count(n, 'task')} ({fault}): {_line(error)}" for (fault, error), n in commonest],
                ),
                ("Traces", str(details.traces or "")),
                ("Predictions", str(details.predictions or "")),
                ("Sandbox", _UNCONFINED if details.sandbox == "process" else ""),
                ("Run", self.run.id),
            ]
        )

    def history(self, paging: Paging) -> Iterator[Block]:
        page = paging.of(self.details.tasks, _MOST_TASKS)
        marks = {True: Span("right", "good"), False: Span("wrong", "bad"), None: Span("ungraded", "quiet")}
        rows: list[list[Text]] = [[t.id, marks[t.correct], _line(t.error or t.detail)] for t in page.items]
        if rows:
            yield Table(["Task", "Grade", "Detail"], rows, "Tasks", prose=2, page=page)


class EvolveReport(Report[EvolveDetails]):
    details_type = EvolveDetails

    @cached_property
    def past(self) -> Evolution:
        return Evolution(self.journal)

    @cached_property
    def scores(self) -> ScoreFigures | None:
        """The scores of every batch so far, with those of the run's control."""
        measured = scores_with_control(self.context.store, self.past)
        return measured.as_json() if measured else None

    @staticmethod
    def events() -> list[type[Event]]:
        return [EvolveBegan, BatchOpened, HarnessProposed, Committed, Reviewed, Leak, BatchMeasured]

    @classmethod
    def describe(cls, event: Event) -> Line | None:
        match event:
            case EvolveBegan(estimate=Estimate() as found):
                return Line.of("", describe_estimate(found))
            case Leak(tasks=tasks):
                leaked = f"{count(len(tasks), 'held-out task')} ({some(tasks)})"
                problem = f"{leaked} with the gold of a task in the stream. They inflate the held-out score."
                return Line.of("warning", problem, "warning")
            case BatchOpened():
                opened = f"Batch {event.batch}: {count(len(event.tasks), 'task')}, from {event.incumbent}"
                return Line.of("", opened, "strong")
            case HarnessProposed():
                return _proposal_line(event)
            case Committed():
                return _commit_line(event)
            case Reviewed(ruling=ruling) if ruling == "rolled-back" or event.standing.score is not None:
                what = (
                    f"rolled back to {event.harness}"
                    if ruling == "rolled-back"
                    else f"{event.harness} {ruling}"
                )
                return Line.of("policy", f"{what}. {event.why}", "" if ruling == "promoted" else "warning")
            case BatchMeasured(marks=marks):
                right = (
                    f"{name} {own.count(True)}/{len(own) - own.count(None)}" for name, own in marks.items()
                )
                return Line.of("gold", f"after the commit: {', '.join(right)}", "quiet")
        return super().describe(event)

    def summary(self) -> Iterator[Block]:
        details = self.details
        if details.scores:
            yield _score_table(details.scores)
        yield Facts(
            [
                ("Harness", str(details.harness or "")),
                ("Folder", str(details.folder or "")),
                ("Labels", "held-out labels decided rollbacks" if details.labels_used_for_rollback else ""),
                ("Sandbox", _UNCONFINED if details.sandbox == "process" else ""),
                ("Run", self.run.id),
            ]
        )

    def overview(self) -> Iterator[Block]:
        """Yield the whole run as `evolve show` prints it."""
        past = self.past
        for batch in past.batches:
            events = [batch.opened, *batch.proposals, batch.committed, batch.reviewed, batch.measured]
            yield from (line for event in events if event and (line := self.describe(event)))
        yield from (Line.of("", f"{each.by} rolled back to {each.harness}.") for each in past.rollbacks)
        if self.scores:
            yield _score_table(self.scores)
        yield Facts(
            [
                ("In force", " > ".join(past.lineage(past.harness))),
                ("Versions", ", ".join(past.versions)),
                ("Harness", str(past.harness_file)),
                ("Run", f"{past.run}, {self.run.state}"),
            ]
        )

    def history(self, paging: Paging) -> Iterator[Block | Chart | Graph]:
        page = paging.of(self.past.batches, _BATCHES_PER_PAGE)
        yield Facts([("In force", self._harness(self.past.harness))])
        if page.items:
            yield self._lineage(page.items)
            yield from self._batches(page)
        if self.scores and self.scores != self.details.scores:
            yield _score_table(self.scores, "Scores of all batches")

    def pages(self) -> Iterator[str]:
        yield from (f"/runs/{self.run.id}/batches/{batch.number}" for batch in self.past.batches)
        yield from (self._harness(name).link for name in self.past.lineage(self.past.harness))

    def actions(self) -> Iterator[Action]:
        if self.run.finished and (others := [v for v in self.past.versions if v != self.past.harness]):
            yield Action("rollback", "Roll back to", field="harness", options=others[::-1])

    def _harness(self, name: str) -> Span:
        return Span(name, link=f"/runs/{self.run.id}/harnesses/{name}")

    def _lineage(self, batches: Sequence[Batch]) -> Graph:
        """Place harnesses by round and branch. Those from earlier batches stand at the left."""
        past, rounds = self.past, self.past.plan.rounds
        places = {batches[0].opened.incumbent: (0, (past.plan.branches - 1) / 2)}
        edges, states = [], dict[str, NodeState]()
        for index, batch in enumerate(batches):
            places.setdefault(batch.opened.incumbent, (0, 0))
            for made in batch.proposals:
                if made.candidate and made.candidate not in places:
                    places[made.candidate] = index * rounds + made.round, made.branch - 1
                    edges += [(made.parent, made.candidate)] if made.parent in places else []
                    states[made.candidate] = "" if made.outcome == "child" else "refused"
        states |= dict.fromkeys(past.lineage(past.harness), "ancestor")
        states[past.harness] = "present"
        nodes = {n: GraphNode(*at, self._harness(n).link, states.get(n, "")) for n, at in places.items()}
        groups = {f"batch {batch.number}": index * rounds + 1 for index, batch in enumerate(batches)}
        return Graph(
            "Lineage", "the line of the harness in force. A dashed one was refused.", nodes, edges, groups
        )

    def _batches(self, page: Page[Batch]) -> Iterator[Chart | Table]:
        arms, costs = [batch_arms(batch) for batch in page.items], _costs(self.past.batches)
        plotted = _PLOTTED if any(arms) else {}
        if plotted:
            series = [
                Series(label, style, [fmean(own[name].values()) if own.get(name) else None for own in arms])
                for name, (label, style) in plotted.items()
            ]
            yield Chart(
                "Correct, by batch", "batch", [batch.number for batch in page.items], series, 1, "100%"
            )
        rows: list[list[Text]] = []
        for batch, own in zip(page.items, arms, strict=True):
            review = batch.reviewed
            rows.append(
                [
                    Span(f"Batch {batch.number}", link=f"/runs/{self.run.id}/batches/{batch.number}"),
                    self._harness(review.harness) if review else "",
                    Span(review.ruling, "good" if review.ruling == "promoted" else "warning")
                    if review
                    else "",
                    *(f"{sum(own[n].values())}/{len(own[n])}" if own.get(n) else "" for n in plotted),
                    _line(batch.committed.reason) if batch.committed else "",
                    costs.get(batch.number, ""),
                ]
            )
        headings = ["Batch", "Harness", "Policy", *(label.capitalize() for label, _ in plotted.values())]
        yield Table([*headings, "The judge", "Cost"], rows, prose=len(headings), page=page)


_PLOTTED: dict[str, tuple[str, SeriesStyle]] = {
    "baseline": ("baseline", "baseline"),
    "prequential": ("before adapting", "second"),
    "committed": ("after adapting", "main"),
}


def describe_estimate(found: Estimate) -> str:
    return (
        f"{count(found.tasks, 'task')} in {count(found.batches, 'batch', 'batches')}. At most "
        f"{count(found.agent_calls, 'agent call')}, and {found.solver_calls:,} solver calls if each harness "
        f"asks once a task ({found.most_solver_calls:,} if each spends its whole budget)."
    )


def _score_table(scores: ScoreFigures, title: str = "") -> Table:
    shown = [name for name in ARMS if name in scores]
    if scores["chosen"] == scores["committed"]:
        shown.remove("chosen")
    rows = [[n, f"{scores[n]['correct']}/{scores[n]['total']}", _share(scores[n]), ARMS[n]] for n in shown]
    for name, (ours, theirs) in DIFFERENCES.items():
        if found := scores.get(name):
            points = [f"{100 * found[part]:+.0f}" for part in ("estimate", "low", "high")]
            rows.append([name, "", "{} ({} to {})".format(*points), f"{ours} less {theirs}"])
    return Table(["", "right", "with 95% interval", ""], rows, title, prose=3)


def _costs(batches: Sequence[Batch]) -> dict[int, str]:
    """Return each batch's own cost, from the running totals."""
    costs, usage, seconds = {}, Usage(), 0.0
    for closed in (batch.closed for batch in batches if batch.closed):
        total = closed.solver + closed.agent
        costs[closed.batch] = cost(total - usage, closed.seconds - seconds)
        usage, seconds = total, closed.seconds
    return costs


def _share(found: dict[str, float]) -> str:
    return f"{found['estimate']:.0%} ({found['low']:.0%} to {found['high']:.0%})"


def _proposal_line(event: HarnessProposed) -> Line:
    outcomes: dict[str, tuple[str, Tone]] = {
        "child": (f"{event.parent} > {event.candidate}", ""),
        "unchanged": ("no change", "quiet"),
        "refused": (f"{event.candidate or 'its harness'} is refused", "warning"),
        "failed": ("no usable answer", "warning"),
    }
    what, tone = outcomes[event.outcome]
    return Line.of(f"round {event.round}", f"{event.role}: {what}. {_line(event.reason)}".rstrip(), tone)


def _commit_line(event: Committed) -> Line:
    outcomes: dict[str, tuple[str, Tone]] = {
        "chosen": (f"chose {event.candidate}", "good"),
        "kept": (f"kept {event.candidate}", ""),
        "unopposed": (f"not needed, so {event.candidate} stays", "quiet"),
        "judge-failed": (f"failed, so {event.candidate} stays", "warning"),
    }
    what, tone = outcomes[event.outcome]
    probes = f" after {count(len(event.probes), 'probe')}" if event.probes else ""
    return Line.of("judge", f"{what}{probes}. {_line(event.reason)}".rstrip(), tone)


def _line(text: str) -> str:
    line, half = " ".join(text.split()), _LONGEST_REASON // 2
    return line if len(line) <= _LONGEST_REASON else f"{line[:half]} … {line[-half:]}"
