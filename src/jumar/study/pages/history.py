"""The page of a study of history: how often the team's own commits would have been admitted, and why not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from jumar.runs.blocks import Bar, Bars, Block, Drawing, Headline, Headlines, Meter, Paging, Span, Tone
from jumar.runs.pace import pace
from jumar.stats import share
from jumar.study.history.events import CommitReplayed, CommitVerdict
from jumar.study.history.report import TONES, HistoryDetails, HistoryReport, commit_tables
from jumar.text import count
from jumar.verdict import Verdict

_OUTCOMES = {Verdict.ADMITTED: "Admitted", Verdict.ESCALATED: "Would ask", Verdict.REJECTED: "Rejected"}


def page(report: HistoryReport, paging: Paging) -> Iterator[Block | Drawing]:
    commits = [event.result for event in report.journal.read(CommitReplayed)]
    if not report.run.finished:
        planned = report.run.started.plan["commits"]
        done, at = len(commits) / len(planned), planned[len(commits) :][:1] if report.run.running else []
        title = f"{len(commits):,} of {count(len(planned), 'commit')} replayed"
        yield Meter(title, done, [*(f"Now: commit {each[:7]}." for each in at), *pace(report, done)])
    if not commits:
        return
    judged = [each for each in commits if each.verdict is not Verdict.ABSTAINED]
    title = "How often would Jumar have stopped these commits?"
    yield Headlines(title if report.run.finished else f"So far: {title}", list(_headlines(commits)))
    if judged:
        yield _by_outcome(judged)
        yield _by_kind(judged)
    shown = paging.of(commits)
    listing, *causes = commit_tables(shown.items)
    yield replace(listing, title="Commits, newest first", page=shown)
    yield from (replace(table, title="Causes") for table in causes)


def _headlines(commits: Sequence[CommitVerdict]) -> Iterator[Headline]:
    totals = HistoryDetails.of(commits).totals
    judged = len(commits) - totals.abstained
    for verdict, label in _OUTCOMES.items() if judged else ():
        found = sum(each.verdict is verdict for each in commits)
        value = Span(f"{found / judged:.0%}", TONES[verdict] if found else "")
        yield Headline(label, value, [f"{found:,} of {judged:,} judged"])
    if codes := Counter(each.reason.code for each in commits if each.verdict is Verdict.ABSTAINED):
        reasons = ", ".join(f"{number} {code}" for code, number in codes.most_common())
        yield Headline("Not judged", f"{totals.abstained:,}", [reasons])
    yield Headline("Calls of the agent", f"{totals.calls:,}", [f"{totals.wasted_calls:,} wasted"])


def _by_outcome(judged: Sequence[CommitVerdict]) -> Bars:
    outcomes = Counter((each.verdict, each.reason.code) for each in judged)
    ordered = sorted(outcomes.most_common(), key=lambda item: list(_OUTCOMES).index(item[0][0]))
    rows = [_bar(f"{_OUTCOMES[how]}: {code}", n, len(judged), TONES[how]) for (how, code), n in ordered]
    caption = "Lines and brackets are 95% intervals."
    return Bars("Verdicts, by reason", ["Verdict", "Of the judged commits"], rows, caption=caption)


def _by_kind(judged: Sequence[CommitVerdict]) -> Bars:
    admitted = Counter(each.kind for each in judged if each.verdict is Verdict.ADMITTED)
    kinds = Counter(each.kind for each in judged).most_common()
    rows = [_bar(kind or "no kind", admitted[kind], total) for kind, total in kinds]
    return Bars("Admitted, by kind of commit", ["Kind", "Admitted"], rows)


def _bar(label: str, found: int, of: int, tone: Tone = "") -> Bar:
    own = share(found, of)
    words = f"{own.estimate:.0%} [{100 * own.low:.0f}, {100 * own.high:.0f}] of {of:,}"
    return Bar(label, own.estimate, (own.low, own.high), [words], tone)
