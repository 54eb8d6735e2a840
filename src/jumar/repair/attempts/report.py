"""What there is to say about a run with several attempts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from jumar.admission.evidence import Evidence
from jumar.agents.calls import AgentCalled
from jumar.findings.finding import Findings
from jumar.repair.applied import Declined
from jumar.repair.attempts.attempt import attempts_of
from jumar.repair.attempts.events import (
    AttemptEnded,
    AttemptProgress,
    AttemptSummary,
    Compared,
    Difference,
    RuledOut,
)
from jumar.repair.events import Step, tree_reached
from jumar.repair.report import RepairDetails, RepairReport
from jumar.runs.blocks import Block, Facts, Line, Span, Table, Text, Tone
from jumar.runs.review import Attempt, Review
from jumar.store import Decision, Event, Result, Run, RunStarted
from jumar.text import count
from jumar.usage import cost
from jumar.verdict import Verdict

_LONGEST_NAME = 30


class AttemptsDetails(RepairDetails):
    attempts: list[AttemptSummary] = []
    taken_from: str | None = None  # the attempt's own run, whose tree and evidence these are


class AttemptsReport(RepairReport):
    details_type = AttemptsDetails
    details: AttemptsDetails

    @staticmethod
    def events() -> list[type[Event]]:
        return [Evidence, AttemptEnded, RuledOut, Compared, Findings, Declined]

    @classmethod
    def describe(cls, event: Event) -> Line | None:
        match event:
            case AttemptProgress(event=RunStarted() | Result()):
                return None
            case AttemptProgress(event=Step(revision=0)):  # all have the same start
                return RepairReport.describe(event.event) if event.attempt == 1 else None
            case AttemptProgress():
                line = RepairReport.describe(event.event)
                spans = [Span(f"{line.label:<12}", "quiet"), *line.spans] if line else []
                return line and replace(line, label=f"attempt {event.attempt}", spans=spans)
            case AttemptEnded():
                verdict = Span(f"{event.verdict:<12}", _tone(event.verdict))
                return Line(f"attempt {event.attempt}", [verdict, event.reason.message.partition("\n")[0]])
            case RuledOut():
                return Line.of("challenger", event.message, "warning")
            case Findings():  # the chosen attempt's, which has had its line
                return None
            case Compared() if len(event.attempts) > 1:
                return _compared_line(event)
        return super().describe(event)

    @staticmethod
    def decision(decision: Decision) -> Iterator[Block]:
        yield _differences([*map(Difference.model_validate, decision.raised.details["differences"])])

    def summary(self) -> Iterator[Block]:
        if self.details.attempts:
            yield _attempts(self.details.attempts)
        if decision := self._disagreement:
            yield from self.decision(decision)
        else:
            yield from super().summary()

    def review(self) -> Review:
        compared = self.journal.last(Compared)
        differences = compared.differences if compared else []
        parts = attempts_of(self.context, self.run.id)
        review = replace(
            super().review(),
            attempts=[self._attempt(number, part, differences) for number, part in parts.items()],
            inputs=_names(differences),
            compared=_comparison(compared) if compared else "",
        )
        if self.details.taken_from and not self._disagreement:
            return review
        return replace(review, tree=None, lead=(), facts=Facts([("Not checked", self.details.not_checked)]))

    def _attempt(self, number: int, part: Run, differences: Sequence[Difference]) -> Attempt:
        own = RepairReport(self.context, part)
        tree = tree_reached(part, own.journal)
        summary = next((each for each in self.details.attempts if each.attempt == number), None)
        ended, call = summary or part.result, own.journal.last(AgentCalled)
        facts = Facts(
            [
                ("Agent", short_name(summary.agent if summary else call.agent if call else "")),
                ("Outcome", ended.reason.message if ended else ""),
                ("Evidence", own.evidence()),
                ("Cost", cost(ended.usage, ended.seconds) if ended else ""),
            ]
        )
        answers = [next((a.answer for a in each.answers if a.attempt == number), "") for each in differences]
        state = Span(part.state, _tone(part.result.verdict) if part.result else "odd")
        chosen = bool(summary and summary.chosen)
        return Attempt(number, part.id, tree, state, facts, own.marks(tree), answers, chosen)

    def next_steps(self) -> Iterator[str]:
        if decision := self._disagreement:
            yield f"jumar diff {self.run.id} --attempt N"
            yield f"jumar accept {self.run.id} --attempt N"
            yield f'jumar revise "WHAT IS RIGHT" --run {decision.run}'
            return
        own_log = f"jumar log {self.run.id}", f"jumar log {self.details.taken_from or self.run.id}"
        yield from (step.replace(*own_log) for step in super().next_steps())

    @property
    def _disagreement(self) -> Decision | None:
        decision = self.waiting
        return decision if decision and decision.raised.kind == "disagreement" else None


def short_name(agent: str) -> str:
    name = " ".join(agent.split())
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def _tone(verdict: Verdict) -> Tone:
    return "good" if verdict is Verdict.ADMITTED else "bad" if verdict is Verdict.REJECTED else "warning"


def _link(run: str) -> Text:
    return Span(run, link=f"/runs/{run}")


def _compared_line(compared: Compared) -> Line:
    found = count(len(compared.differences), "difference") if compared.differences else "no difference"
    calls = f" on {count(compared.calls, 'call')}" if compared.calls else ""
    text = f"{len(compared.attempts)} attempts{calls}: {found} ({compared.seconds:.1f} s)"
    return Line.of("compared", text, "warning" if compared.differences else "quiet")


def _comparison(compared: Compared) -> str:
    if len(compared.attempts) < 2:
        return "Only one attempt could be chosen, so no answers were compared."
    calls = f"{count(compared.calls, 'call')} and on " if compared.calls else ""
    found = "" if compared.differences else " They showed no difference."
    return f"The admitted attempts were compared on {calls}each other's tests.{found}"


def _attempts(attempts: Sequence[AttemptSummary]) -> Table:
    rows: list[list[Text]] = [
        [
            Span(f"{each.attempt}, chosen", "strong") if each.chosen else str(each.attempt),
            short_name(each.agent),
            Span(f"{each.verdict} [{each.reason.code}]", _tone(each.verdict)),
            str(each.findings),
            cost(each.usage, each.seconds),
            _link(each.run),
        ]
        for each in attempts
    ]
    return Table(["Attempt", "Agent", "Verdict", "Findings", "Cost", "Run"], rows)


def _names(differences: Sequence[Difference]) -> list[str]:
    """Name each call or test. Where several attempts wrote a test of one name, say whose it is."""
    times = Counter(each.call for each in differences)
    return [
        f"{each.call} (attempt {each.test_of}'s)" if each.test_of and times[each.call] > 1 else each.call
        for each in differences
    ]


def _differences(differences: Sequence[Difference]) -> Table:
    headings = ["Call or test", *(f"Attempt {each.attempt}" for each in differences[0].answers)]
    named = zip(_names(differences), differences, strict=True)
    rows = [[name, *(answer.answer for answer in each.answers)] for name, each in named]
    return Table(headings, rows, "Where the attempts disagree")
