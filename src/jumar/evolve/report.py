"""The reports of an evolution and of a score."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel

from jumar.errors import ManualTurn
from jumar.evolve.domains import Grade, Mark
from jumar.evolve.events import (
    START,
    BatchMeasured,
    BatchOpened,
    Committed,
    EvolveBegan,
    HarnessProposed,
    Leak,
    Reviewed,
)
from jumar.evolve.harness.traces import Trace
from jumar.evolve.history import METHOD, Batch, Evolution
from jumar.evolve.plan import Estimate
from jumar.evolve.scoring.scores import ARMS, DIFFERENCES, Scores, amount, arms_of, direction, out_of, scores
from jumar.guest import Fault
from jumar.runs import blocks
from jumar.runs.blocks import Block, Chart, Facts, Graph, Line, Paging, Series, Span, Table, Text, Tone
from jumar.runs.report import Button, Details, Report
from jumar.stats import Interval
from jumar.store import Event
from jumar.text import count, some
from jumar.usage import Usage, cost

_LONGEST_REASON = 160
_MOST_FAULTS = 5
_MOST_TASKS = 500
_BATCHES_PER_PAGE = 10
_UNCONFINED = "gold and the network were not hidden"
_LABEL_USES = {
    "labels_used_for_learning": "the search learned from the tasks' labels",
    "labels_used_for_rollback": "held-out labels decided rollbacks",
}
_DIRECTIONS = {1: "a gain", -1: "a loss", 0: "within chance"}
_PLOTTED: dict[str, tuple[str, blocks.SeriesStyle]] = {
    "baseline": ("baseline", "baseline"),
    "prequential": ("before adapting", "second"),
    "committed": ("after adapting", "main"),
}
# The outcome of a proposal or of a commit: its words, and their tone.
_OUTCOMES: dict[str, tuple[str, Tone]] = {
    "child": ("{parent} > {name}", ""),
    "unchanged": ("no change", "quiet"),
    "refused": ("{name} is refused", "warning"),
    "failed": ("no usable answer", "warning"),
    "chosen": ("chose {name}", "good"),
    "kept": ("kept {name}", ""),
    "unopposed": ("not needed, so {name} stays", "quiet"),
    "judge-failed": ("failed, so {name} stays", "warning"),
}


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
    labels_used_for_learning: bool = False
    unseen: int = 0  # the tasks that harnesses were selected on, which no proposer saw
    calls_per_task: dict[str, float | None] = {}  # to the solver, by the `harness` and by the `baseline`
    scores: Scores | None = None
    ungraded: int = 0  # tasks that the scores leave out, for want of usable gold


class GradedTask(BaseModel):
    id: str
    correct: bool | None  # whether it is wholly right; None without usable gold
    grade: Mark | None = None  # not in the first release
    detail: str = ""
    fault: Fault | None = None
    error: str = ""

    @classmethod
    def of(cls, trace: Trace, grade: Grade) -> "GradedTask":
        mark, detail = grade.correct, grade.detail
        right = None if mark is None else mark is True
        return cls(
            id=trace.task, correct=right, grade=mark, detail=detail, fault=trace.fault, error=trace.error
        )

    @property
    def shown(self) -> Span:
        if isinstance(self.grade, float):
            return Span(f"{self.grade:.3g}", "warning")
        if self.correct is None:
            return Span("ungraded", "quiet")
        return Span("right", "good") if self.correct else Span("wrong", "bad")


class Rival(BaseModel):
    """The second harness of `evolve score`."""

    correct: int | float
    total: int
    share: Interval
    calls_per_task: float
    traces: Path
    tasks: list[GradedTask]


class ScoreDetails(Details):
    """`evolve proxies` sets only `total`, `proxies` and `sandbox`."""

    correct: int | float = 0  # the sum of the grades
    total: int = 0
    ungraded: int = 0
    share: Interval | None = None
    traces: Path | None = None
    predictions: Path | None = None
    tasks: list[GradedTask] = []
    calls_per_task: float | None = None
    against: Rival | None = None
    difference: dict[str, int | float] = {}  # the first harness less `against`, paired by task
    proxies: dict[str, dict[str, int]] = {}
    sandbox: str = ""


class ScoreReport(Report[ScoreDetails]):
    details_type = ScoreDetails

    def summary(self) -> Iterator[Block]:
        details, rival = self.details, self.details.against
        if details.proxies:
            rows = [[name, *map(str, found.values())] for name, found in details.proxies.items()]
            yield Table(["proxy", "passed", "failed", "unchecked"], rows)
        errors = ((task.fault, task.error.rpartition("\n")[2]) for task in details.tasks if task.fault)
        commonest = Counter(errors).most_common(_MOST_FAULTS)
        yield Facts(
            [
                ("Share", _share(vars(details.share)) if details.share else ""),
                ("Against", _share(vars(rival.share)) if rival else ""),
                ("Difference", _paired(details.difference) if rival else ""),
                ("Its cost", _calls(details.calls_per_task, rival.calls_per_task if rival else None)),
                ("Ungraded", f"{details.ungraded:,} without usable gold" if details.ungraded else ""),
                ("Lost", [f"{count(n, 'task')} ({fault}): {_line(why)}" for (fault, why), n in commonest]),
                ("Traces", [str(details.traces or ""), str(rival.traces) if rival else ""]),
                ("Predictions", str(details.predictions or "")),
                ("Sandbox", _UNCONFINED if details.sandbox == "process" else ""),
                ("Run", self.run.id),
            ]
        )

    def history(self, paging: Paging) -> Iterator[Block]:
        rival = self.details.against
        columns = [self.details.tasks, *([rival.tasks] if rival else [])]
        page = paging.of(list(zip(*columns, strict=True)), _MOST_TASKS)
        rows: list[list[Text]] = [
            [own[0].id, *(task.shown for task in own), _line(own[0].error or own[0].detail)]
            for own in page.items
        ]
        if rows:
            headings = ["Task", *["Grade", "Against"][: len(columns)], "Detail"]
            yield Table(headings, rows, "Tasks", prose=len(headings) - 1, page=page)


class EvolveReport(Report[EvolveDetails]):
    details_type = EvolveDetails

    @cached_property
    def past(self) -> Evolution:
        return Evolution(self.journal, with_marks=not self._is_agents_turn)

    @property
    def _is_agents_turn(self) -> bool:
        """Whether the reader is the manual agent, which may see no score."""
        return bool(self.result and self.result.reason.code == ManualTurn.CODE)

    @cached_property
    def scores(self) -> Scores | None:
        """The scores of the line in force, with those of the run's latest finished control."""
        runs = self.context.store.runs
        for run in runs.newest(-1, method=METHOD):
            if run.started.plan.get("control_of") == self.run.id and run.finished:
                return scores(self.past.scored, Evolution(runs.journal(run.id)).scored)
        return scores(self.past.scored)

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
                problem = f"{leaked} with the text or gold of a task in the stream. They inflate the score."
                return Line.of("warning", problem, "warning")
            case BatchOpened():
                opened = f"Batch {event.batch}: {count(len(event.tasks), 'task')}, from {event.incumbent}"
                return Line.of("", opened, "strong")
            case HarnessProposed():
                words, tone = _OUTCOMES[event.outcome]
                what = words.format(parent=event.parent, name=event.candidate or "its harness")
                what += f", after {count(event.trials, 'trial')}" if event.trials else ""
                what = f"{event.role}: {what}. {_line(event.reason)}"
                return Line.of(f"round {event.round}", what.rstrip(), tone)
            case Committed():
                words, tone = _OUTCOMES[event.outcome]
                words += f" after {count(len(event.probes), 'probe')}" if event.probes else ""
                what = f"{words.format(name=event.candidate)}. {_line(event.reason)}"
                return Line.of("judge", what.rstrip(), tone)
            case Reviewed(ruling="rolled-back"):
                return Line.of("policy", f"rolled back to {event.harness}. {event.why}", "warning")
            case Reviewed() if event.metrics.score is not None:
                tone = "" if event.ruling == "promoted" else "warning"
                return Line.of("policy", f"{event.harness} {event.ruling}. {event.why}", tone)
            case BatchMeasured(marks=marks):
                right = (f"{n} {out_of(own)}" for n, own in marks.items())
                return Line.of("gold", f"after the commit: {', '.join(right)}", "quiet")
        return super().describe(event)

    def summary(self) -> Iterator[Block]:
        details = self.details
        yield self._outlook(details.scores)
        if details.scores:
            yield _score_table(details.scores, "Scores")
        yield Facts(
            [
                ("Harness", str(details.harness or "")),
                ("Your files", self._to_apply()),
                ("Folder", str(details.folder or "")),
                ("Labels", [use for key, use in _LABEL_USES.items() if getattr(details, key)]),
                ("Sandbox", _UNCONFINED if details.sandbox == "process" else ""),
                ("Run", self.run.id),
            ]
        )

    def _to_apply(self) -> str:
        if not self.past.began.origin or self.past.harness == START:
            return ""
        partial = "" if self.run.finished else " --partial"
        return f"`jumar diff {self.run.id}` shows the change; `jumar apply {self.run.id}{partial}` writes it"

    def _outlook(self, scores: Scores | None) -> Facts:
        """Return what to expect on new tasks, what it costs, and the in-batch gain, which is no forecast."""
        if self._is_agents_turn:
            return Facts([("Scores", "not shown while it is your turn")])
        past, found, name = self.past, scores or {}, self.past.harness
        baseline = None if name == START else past.calls_per_task(START)
        fitted = found.get("gain") if name != START else None
        in_batch = "on the tasks that it was adapted to, which is no forecast"
        return Facts(
            [
                ("New tasks", self._expectation(found)),
                ("Its cost", _calls(past.calls_per_task(name), baseline)),
                ("In-batch", f"{100 * fitted['estimate']:+.0f} points {in_batch}" if fitted else ""),
            ]
        )

    def _expectation(self, found: Scores) -> Iterator[str]:
        name, measured = self.past.harness, [batch for batch in self.past.scored if batch.measured]
        advice = "Use `jumar evolve score --against` on other tasks with gold."
        if name == START:
            yield f"{_share(found['baseline'])} right, with the starting harness" if found else ""
        elif "prequential_gain" not in found or all(batch.opened.incumbent == START for batch in measured):
            yield f"not measured for {name}. {advice}"
        else:
            gain, before = found["prequential_gain"], found["baseline"]["estimate"]
            yield f"{_share(found['prequential'])} right over the run, against {before:.0%} for {START}"
            yield f"{_DIRECTIONS[direction(gain)]}: {_paired(gain)}"
            met = arms_of(*(batch for batch in measured if batch.opened.incumbent == name))
            if ours := met.get("prequential"):
                yield f"{name} itself: {out_of(ours.values())}, against {out_of(met['baseline'].values())}"
            else:
                yield f"{name} itself has met no new batch. {advice}"

    def overview(self) -> Iterator[Block]:
        """Yield the whole run as `evolve show` prints it."""
        past, scored = self.past, {batch.number for batch in self.past.scored}
        for batch in past.batches:
            comparison = batch.committed.comparison if batch.committed else None
            events = [batch.opened, *batch.proposals, batch.committed]
            yield from (line for event in events if event and (line := self.describe(event)))
            yield from (
                Line.of("remarks", _line(text), "quiet")
                for text in (comparison.remarks if comparison else ())
            )
            after = [batch.reviewed, batch.measured if batch.number in scored else None]
            after = [] if self._is_agents_turn else after
            yield from (line for event in after if event and (line := self.describe(event)))
            if back := past.restarts.get(batch.number + 1):
                yield Line.of("", f"{back.by} rolled back to {back.harness}.")
        yield self._outlook(self.scores)
        if self.scores:
            yield _score_table(self.scores, "Scores")
        yield Facts(
            [
                ("In force", " > ".join(past.lineage(past.harness))),
                ("Versions", ", ".join(past.versions)),
                ("Harness", str(past.harness_file)),
                ("Run", f"{past.run}, {self.run.state}"),
            ]
        )

    def overview_json(self) -> dict[str, object]:
        past, state, batches = self.past, self.run.state, [batch.as_json() for batch in self.past.batches]
        harness = {"harness": past.harness_file, "candidate": past.harness, "versions": past.versions}
        return {"run": past.run, "state": state, **harness, "scores": self.scores, "batches": batches}

    def history(self, paging: Paging) -> Iterator[Block | Chart | Graph]:
        page = paging.of(self.past.batches, _BATCHES_PER_PAGE)
        yield Facts([("In force", self._harness(self.past.harness))])
        if page.items:
            yield self._lineage(page.items)
            yield from self._batches(page)
        if self.scores and self.scores != self.details.scores:
            yield _score_table(self.scores, "Scores so far")

    def pages(self) -> Iterator[str]:
        yield from (f"/runs/{self.run.id}/batches/{batch.number}" for batch in self.past.batches)
        yield from (self._harness(name).link for name in self.past.lineage(self.past.harness))

    def buttons(self) -> Iterator[Button]:
        if not self.run.running and (others := [v for v in self.past.versions if v != self.past.harness]):
            yield Button("rollback", "Roll back to", field="harness", options=others[::-1])

    def _harness(self, name: str) -> Span:
        return Span(name, link=f"/runs/{self.run.id}/harnesses/{name}")

    def _lineage(self, batches: Sequence[Batch]) -> Graph:
        """Place harnesses by round and branch. Those from earlier batches are at the left."""
        past, rounds = self.past, self.past.plan.rounds
        places = {batches[0].opened.incumbent: (0, (past.plan.branches - 1) / 2)}
        edges, states = [], dict[str, blocks.NodeState]()
        for index, batch in enumerate(batches):
            places.setdefault(batch.opened.incumbent, (0, 0))
            for made in batch.proposals:
                if made.candidate and made.candidate not in places:
                    places[made.candidate] = index * rounds + made.round, made.branch - 1
                    edges += [(made.parent, made.candidate)] if made.parent in places else []
                    states[made.candidate] = "" if made.outcome == "child" else "refused"
        states |= dict.fromkeys(past.lineage(past.harness), "ancestor")
        states[past.harness] = "present"
        nodes = {n: blocks.GraphNode(*places[n], self._harness(n).link, states.get(n, "")) for n in places}
        groups = {f"batch {batch.number}": index * rounds + 1 for index, batch in enumerate(batches)}
        caption = "the line of the harness in force. A dashed one was refused."
        return Graph("Lineage", caption, nodes, edges, groups)

    def _batches(self, page: blocks.Page[Batch]) -> Iterator[Chart | Table]:
        scored, costs = {batch.number for batch in self.past.scored}, _costs(self.past.batches)
        arms = [arms_of(batch) if batch.number in scored else {} for batch in page.items]
        plotted = _PLOTTED if any(arms) else {}
        series = [
            Series(label, style, [fmean(own[name].values()) if own.get(name) else None for own in arms])
            for name, (label, style) in plotted.items()
        ]
        if series:
            yield Chart("Correct, by batch", "batch", [b.number for b in page.items], series, 1, "100%")
        rows: list[list[Text]] = []
        for batch, own in zip(page.items, arms, strict=True):
            link = Span(f"Batch {batch.number}", link=f"/runs/{self.run.id}/batches/{batch.number}")
            right = [out_of(own[n].values()) if own.get(n) else "" for n in plotted]
            reason = _line(batch.committed.reason) if batch.committed else ""
            rows.append([link, *self._review(batch.reviewed), *right, reason, costs.get(batch.number, "")])
        headings = ["Batch", "Harness", "Policy", *(label.capitalize() for label, _ in plotted.values())]
        yield Table([*headings, "The judge", "Cost"], rows, prose=len(headings), page=page)

    def _review(self, review: Reviewed | None) -> list[Text]:
        if review is None:
            return ["", ""]
        tone: Tone = "good" if review.ruling == "promoted" else "warning"
        return [self._harness(review.harness), Span(review.ruling, tone)]


def describe_estimate(found: Estimate) -> str:
    unseen = f", and {found.unseen:,} unseen" if found.unseen else ""
    unseen += f" (without {found.repeated:,} that the batches have too)" if found.repeated else ""
    return (
        f"{count(found.tasks, 'task')} in {count(found.batches, 'batch', 'batches')}{unseen}. At most "
        f"{count(found.agent_calls, 'agent call')}, and {found.solver_calls:,} solver calls if each harness "
        f"asks once a task ({found.most_solver_calls:,} if each spends its whole budget)."
    )


def _score_table(scores: Scores, title: str) -> Table:
    shown = [name for name in ARMS if name in scores]
    if scores["chosen"] == scores["committed"]:
        shown.remove("chosen")
    right = {name: f"{amount(scores[name]['correct'])}/{scores[name]['total']:,}" for name in shown}
    rows = [[name, right[name], _share(scores[name]), ARMS[name]] for name in shown]
    for name, (ours, theirs) in DIFFERENCES.items():
        if found := scores.get(name):
            note = "in-batch: " if ours != "prequential" else "on new tasks: "
            rows.append([name, "", _points(found), f"{note}{ours} less {theirs}"])
    return Table(["", "right", "with 95% interval", ""], rows, title, prose=3)


def _costs(batches: Sequence[Batch]) -> dict[int, str]:
    """Return each batch's own cost, from the running totals."""
    costs, usage, seconds = {}, Usage(), 0.0
    for closed in (batch.closed for batch in batches if batch.closed):
        total = closed.solver + closed.agent
        costs[closed.batch] = cost(total - usage, closed.seconds - seconds)
        usage, seconds = total, closed.seconds
    return costs


def _calls(ours: float | None, theirs: float | None) -> str:
    if ours is None:
        return ""
    against = "" if theirs is None else f", against {theirs:g}"
    return f"{ours:g} solver call{'' if ours == 1 else 's'} a task{against}"


def _points(found: dict[str, float], unit: str = "") -> str:
    estimate, low, high = (f"{100 * found[part]:+.0f}" for part in ("estimate", "low", "high"))
    return f"{estimate}{unit} ({low} to {high})"


def _paired(found: dict[str, float]) -> str:
    if "p" not in found:  # stored by the first release
        return _points(found, " points")
    split = f"better on {count(int(found['wins']), 'task')} and worse on {found['losses']:,}"
    return f"{_points(found, ' points')}, {split} (p = {found['p']:.2g})"


def _share(found: dict[str, float]) -> str:
    return f"{found['estimate']:.0%} ({found['low']:.0%} to {found['high']:.0%})"


def _line(text: str) -> str:
    line, half = " ".join(text.split()), _LONGEST_REASON // 2
    return line if len(line) <= _LONGEST_REASON else f"{line[:half]} … {line[-half:]}"
