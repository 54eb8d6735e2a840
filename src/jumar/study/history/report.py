"""The report of a study of history: a row for each commit, the cause of each stop, and the counts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Self

from pydantic import BaseModel

from jumar.runs.blocks import Block, Drawing, Facts, Line, Paging, Span, Table, Text, Tone
from jumar.runs.report import Details, Report
from jumar.store import Event
from jumar.study.history.events import CommitReplayed, CommitVerdict
from jumar.text import count
from jumar.verdict import Verdict

_LONGEST_SUBJECT = 72
_LONGEST_CAUSE = 400
TONES: dict[Verdict, Tone] = {
    Verdict.ADMITTED: "good",
    Verdict.ESCALATED: "warning",
    Verdict.REJECTED: "bad",
    Verdict.ABSTAINED: "odd",
}


class Totals(BaseModel):
    """The number of commits with each verdict, and of the agent's calls."""

    admitted: int = 0
    escalated: int = 0
    rejected: int = 0
    abstained: int = 0
    calls: int = 0
    wasted_calls: int = 0


class HistoryDetails(Details):
    """A study that was halted has the commits that it got to."""

    study: str = ""
    commits: list[CommitVerdict] = []
    totals: Totals = Totals()

    @classmethod
    def of(cls, commits: Sequence[CommitVerdict]) -> Self:
        totals = Totals(
            **{verdict.value: sum(each.verdict is verdict for each in commits) for verdict in Verdict},
            calls=sum(each.calls for each in commits),
            wasted_calls=sum(each.wasted_calls for each in commits),
        )
        return cls(study="history", commits=list(commits), totals=totals)


class HistoryReport(Report[HistoryDetails]):
    details_type = HistoryDetails

    @staticmethod
    def events() -> list[type[Event]]:
        return [CommitReplayed]

    @classmethod
    def describe(cls, event: Event) -> Line | None:
        if isinstance(event, CommitReplayed):
            result = event.result
            verdict = Span(f" {result.verdict:<10} ", TONES[result.verdict])
            return Line(f"{event.number}/{event.of}", [result.commit[:7], verdict, _subject(result)])
        return super().describe(event)

    def summary(self) -> Iterator[Block]:
        if commits := self.details.commits:
            yield from commit_tables(commits)
            yield tally(self.details)

    def page(self, paging: Paging) -> Iterator[Block | Drawing]:
        from jumar.study.pages.history import page

        return page(self, paging)

    def next_steps(self) -> Iterator[str]:
        yield from super().next_steps()
        stops = (each for each in self.details.commits if each.run and each.verdict is not Verdict.ADMITTED)
        if stop := next(stops, None):
            yield f"jumar log --output {stop.run}    (the run of {stop.commit[:7]})"


def commit_tables(commits: Sequence[CommitVerdict]) -> Iterator[Table]:
    yield Table(["commit", "kind", "verdict", "reason", "subject"], list(map(_row, commits)), prose=4)
    if causes := [[_name(each), cause] for each in commits for cause in _causes(each)]:
        yield Table(["commit", "why it was not admitted, and its findings"], causes, prose=1)


def tally(details: HistoryDetails) -> Facts:
    commits, totals = details.commits, details.totals
    judged = len(commits) - totals.abstained
    admitted = f"{totals.admitted} of {judged} judged ({totals.admitted / judged:.0%})" if judged else ""
    return Facts(
        [
            ("Admitted", admitted),
            ("Would ask", _by_reason(commits, Verdict.ESCALATED)),
            ("Rejected", _by_reason(commits, Verdict.REJECTED)),
            ("Not judged", _by_reason(commits, Verdict.ABSTAINED)),
            ("Agent", f"{count(totals.calls, 'call')}, {totals.wasted_calls} wasted"),
        ]
    )


def _name(result: CommitVerdict) -> Text:
    return Span(result.commit[:7], link=f"/runs/{result.run}") if result.run else result.commit[:7]


def _shortened(text: str, limit: int) -> str:
    line = text.partition("\n")[0]
    return line if len(line) <= limit else f"{line[: limit - 3]}..."


def _subject(result: CommitVerdict) -> str:
    return _shortened(result.subject, _LONGEST_SUBJECT)


def _row(result: CommitVerdict) -> list[Text]:
    verdict = Span(result.verdict, TONES[result.verdict])
    return [_name(result), result.kind or "-", verdict, result.reason.code, _subject(result)]


def _causes(result: CommitVerdict) -> Iterator[Text]:
    """Yield why the commit was not admitted, and its findings."""
    if result.verdict is not Verdict.ADMITTED:
        yield _shortened(result.reason.message, _LONGEST_CAUSE)
    for finding in result.findings:
        line = f"{finding.path}:{finding.line}: {finding.message} [{finding.code}]"
        yield Span(line, "" if finding.holds else "quiet")


def _by_reason(commits: Sequence[CommitVerdict], verdict: Verdict) -> str:
    codes = Counter(each.reason.code for each in commits if each.verdict is verdict)
    listed = ", ".join(f"{number} {code}" for code, number in codes.most_common())
    return f"{codes.total()} ({listed})" if codes else ""
