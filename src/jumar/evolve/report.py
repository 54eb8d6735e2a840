"""The reports of an evolution and of a score."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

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
from jumar.evolve.history import METHOD, Evolution
from jumar.evolve.plan import Estimate
from jumar.evolve.scoring.scores import Scores, amount, described, direction, forecast, out_of, scores
from jumar.evolve.scoring.wording import (
    DIRECTIONS,
    NOT_MEASURED,
    abridged,
    calls_a_task,
    paired,
    percent,
    points,
    without_repeats,
)
from jumar.guest import Fault
from jumar.runs.blocks import (
    Block,
    Drawing,
    Facts,
    Line,
    Paging,
    Span,
    Table,
    Text,
    Tone,
)
from jumar.runs.report import Button, Details, Report
from jumar.stats import Interval
from jumar.store import Event
from jumar.text import count, some

_MOST_FAULTS = 5
_UNCONFINED = "gold and the network were not hidden"
_LABEL_USES = {
    "labels_used_for_learning": "the search learned from the tasks' labels",
    "labels_used_for_rollback": "held-out labels decided rollbacks",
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
        yield Facts(
            [
                ("Share", percent(vars(details.share)) if details.share else ""),
                ("Against", percent(vars(rival.share)) if rival else ""),
                ("Difference", paired(details.difference) if rival else ""),
                ("Its cost", calls_a_task(details.calls_per_task, rival.calls_per_task if rival else None)),
                *self.facts(),
                ("Run", self.run.id),
            ]
        )

    def facts(self) -> Iterator[tuple[str, Text | Sequence[Text]]]:
        details, rival = self.details, self.details.against
        errors = ((task.fault, task.error.rpartition("\n")[2]) for task in details.tasks if task.fault)
        commonest = Counter(errors).most_common(_MOST_FAULTS)
        lost = (f"{count(n, 'task')} ({fault}): {abridged(why)}" for (fault, why), n in commonest)
        yield "Ungraded", f"{details.ungraded:,} without usable gold" if details.ungraded else ""
        yield "Lost", [Span(line, private=True) for line in lost]
        yield "Traces", [str(details.traces or ""), str(rival.traces) if rival else ""]
        yield "Predictions", str(details.predictions or "")
        yield "Sandbox", _UNCONFINED if details.sandbox == "process" else ""

    def page(self, paging: Paging) -> Iterator[Block | Drawing]:
        from jumar.evolve.pages.score import page

        return page(self, paging)


class EvolveReport(Report[EvolveDetails]):
    details_type = EvolveDetails

    @cached_property
    def past(self) -> Evolution:
        return Evolution(self.journal, for_agent=self.is_agents_turn)

    @property
    def is_agents_turn(self) -> bool:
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
                problem = (
                    f"{leaked} with the text or gold of a task that the search has. They inflate the score."
                )
                return Line.of("warning", problem, "warning")
            case BatchOpened():
                opened = f"Batch {event.batch}: {count(len(event.tasks), 'task')}, from {event.incumbent}"
                return Line.of("", opened, "strong")
            case HarnessProposed():
                words, tone = _OUTCOMES[event.outcome]
                what = words.format(parent=event.parent, name=event.candidate or "its harness")
                what += f", after {count(event.trials, 'trial')}" if event.trials else ""
                what = f"{event.role}: {what}. {abridged(event.reason)}"
                return Line.of(f"round {event.round}", what.rstrip(), tone)
            case Committed():
                words, tone = _OUTCOMES[event.outcome]
                words += f" after {count(len(event.probes), 'probe')}" if event.probes else ""
                what = f"{words.format(name=event.candidate)}. {abridged(event.reason)}"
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
        yield Facts([*self.files(), *self.caveats(), ("Run", self.run.id)])

    def files(self) -> Iterator[tuple[str, Text | Sequence[Text]]]:
        details = self.details
        yield "Harness", str(details.harness or "")
        yield "Your files", self._to_apply() if self.result else ""
        yield "Folder", str(details.folder or "")

    def caveats(self) -> Iterator[tuple[str, Text | Sequence[Text]]]:
        details = self.details
        yield "Labels", [use for key, use in _LABEL_USES.items() if getattr(details, key)]
        yield "Sandbox", _UNCONFINED if details.sandbox == "process" else ""

    def _to_apply(self) -> str:
        if not self.past.began.origin or self.past.harness == START:
            return ""
        partial = "" if self.run.finished else " --partial"
        return f"`jumar diff {self.run.id}` shows the change; `jumar apply {self.run.id}{partial}` writes it"

    def _outlook(self, scores: Scores | None) -> Facts:
        """Return what to expect on new tasks, what it costs, and the in-batch gain, which is no forecast."""
        if self.is_agents_turn:
            return Facts([("Scores", "not shown while it is your turn")])
        past, found, name = self.past, scores or {}, self.past.harness
        baseline = None if name == START else past.calls_per_task(START)
        fitted = found.get("gain") if name != START else None
        crashed = ((each, past.crashed(each)) for each in dict.fromkeys([name, START]))
        in_batch = "on the tasks that it was adapted to, which is no forecast"
        return Facts(
            [
                ("New tasks", self._expectation(found)),
                ("Its cost", calls_a_task(past.calls_per_task(name), baseline)),
                ("Crashed", [f"{n} on {lost:,} of {count(of, 'task')}" for n, (lost, of) in crashed if lost]),
                ("In-batch", f"{100 * fitted['estimate']:+.0f} points {in_batch}" if fitted else ""),
            ]
        )

    def _expectation(self, found: Scores) -> Iterator[str]:
        if (name := self.past.harness) == START:
            yield f"{percent(found['baseline'])} right, with the starting harness" if found else ""
        elif new := forecast(self.past.scored, name):
            yield f"{percent(new.right)} right over the run, against {new.baseline:.0%} for {START}"
            yield f"{DIRECTIONS[direction(new.gain)]}: {paired(new.gain)}"
            unmet = f"{name} itself has met no new task. {NOT_MEASURED}"
            yield f"{name} itself: {', against '.join(new.itself)}" if new.itself else unmet
            yield from filter(None, [without_repeats(new.repeats)])
        else:
            yield f"not measured for {name}. {NOT_MEASURED}"

    def overview(self) -> Iterator[Block]:
        """Yield the whole run as `evolve show` prints it."""
        past, scored = self.past, {batch.number for batch in self.past.scored}
        for batch in past.batches:
            comparison = batch.comparison
            events = [batch.opened, *batch.proposals, batch.committed]
            yield from (line for event in events if event and (line := self.describe(event)))
            yield from (
                Line.of("remarks", abridged(text), "quiet")
                for text in (comparison.remarks if comparison else ())
            )
            after = [batch.reviewed, batch.measured if batch.number in scored else None]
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

    def page(self, paging: Paging) -> Iterator[Block | Drawing]:
        from jumar.evolve.pages.evolution import page

        return page(self, paging)

    def pages(self) -> Iterator[str]:
        yield from (f"/runs/{self.run.id}/batches/{batch.number}" for batch in self.past.batches)
        yield from (f"/runs/{self.run.id}/harnesses/{name}" for name in self.past.lineage(self.past.harness))

    def buttons(self) -> Iterator[Button]:
        """Offer the other good versions. Only the one before is preselected, never one that was left."""
        past, others = self.past, [name for name in self.past.versions[::-1] if name != self.past.harness]
        if others and not self.run.running:
            first = past.previous if past.previous not in past.rolled_back else None
            options = [first or "(choose)", *(name for name in others if name != first)]
            label = "Roll back to" if first else "Roll forward to"
            yield Button("rollback", label, field="harness", options=options)


def describe_estimate(found: Estimate) -> str:
    unseen = f", and {found.unseen:,} unseen" if found.unseen else ""
    unseen += f" (without {count(found.repeated, 'repeat')})" if found.repeated else ""
    return (
        f"{count(found.tasks, 'task')} in {count(found.batches, 'batch', 'batches')}{unseen}. At most "
        f"{count(found.agent_calls, 'agent call')}, and {found.solver_calls:,} solver calls if each harness "
        f"asks once a task ({found.most_solver_calls:,} if each spends its whole budget)."
    )


def _score_table(scores: Scores, title: str) -> Table:
    arms, differences = described(scores)
    right = {name: f"{amount(scores[name]['correct'])}/{scores[name]['total']:,}" for name in arms}
    rows = [[name, right[name], percent(scores[name]), meaning] for name, meaning in arms.items()]
    rows += [[name, "", points(scores[name]), meaning] for name, meaning in differences.items()]
    return Table(["", "right", "with 95% interval", ""], rows, title, prose=3)
