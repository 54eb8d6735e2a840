"""The page of a study that compares arms: its progress, its comparisons, its plots and its units."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jumar.runs import blocks
from jumar.runs.blocks import (
    Bar,
    Bars,
    Block,
    Chart,
    Drawing,
    Group,
    Headline,
    Line,
    Paging,
    Series,
    Span,
    Tone,
)
from jumar.runs.pace import pace
from jumar.stats import CONFIDENCE, shown_p
from jumar.study.events import ArmEnded, Planned, UnitMeasured
from jumar.study.figures.estimates import ArmComparison, Figure
from jumar.study.pages.units import figures_so_far, unit_table
from jumar.study.plan import Kind, StudyPlan
from jumar.study.report import StudyDetails, StudyReport, compared, figure_tables, forecast, in_words
from jumar.text import count, some


class _Question(NamedTuple):
    text: str
    measures: Sequence[str]  # that answer it


_QUESTIONS: dict[Kind, _Question] = {
    "revisions": _Question("Does the guard keep code right when the agent keeps revising?", ["correct"]),
    "evidence": _Question(
        "Does what the agent is told change what it breaks or repairs?", ["destroyed", "repaired"]
    ),
    "verifiers": _Question("How many wrong programs does each verifier accept?", ["wrong_accepted"]),
    "sketch": _Question("Does the sketch method do better than its controls?", ["withheld_passes", "calls"]),
}
_LESS_IS_BETTER = ("destroyed", "wrong_accepted", "calls")
_STYLES: dict[str, blocks.SeriesStyle] = {"unguarded": "second", "guarded": "main", "strict": "third"}


def page(report: StudyReport, paging: Paging) -> Iterator[Block | Drawing]:
    plan, units = StudyPlan.model_validate(report.run.started.plan), report.journal.read(UnitMeasured)
    question, figures = _QUESTIONS[plan.kind], report.details.figures
    if report.run.finished:
        yield from _comparisons(question, report.details)
    else:
        yield _meter(report, units)
        if figures := figures_so_far(plan, units) if units else []:
            yield Line.of("", "These are the figures so far. Intervals and comparisons come at the end.")
    plots = {name: _plot(name, own) for name, own in _by_measure(figures).items()}
    yield from (plots.pop(name) for name in question.measures if name in plots)
    yield report.facts()
    if plots:
        yield Group("The other measures", list(plots.values()), folded=True)
    if figures and figures[0].revision:
        yield Group("Every figure, as tables", list(figure_tables(figures)), folded=True)
    if (shown := paging.of(units)).items:
        yield unit_table(plan.kind, shown)


def _meter(report: StudyReport, units: Sequence[UnitMeasured]) -> blocks.Meter:
    if (planned := report.journal.last(Planned)) is None:
        return blocks.Meter("Getting ready" if report.run.running else "Stopped before the first unit", 0)
    share, rate = len(units) / planned.units, forecast(units[-1]) if units else ""
    ended = [each.arm for each in reversed(report.journal.read(ArmEnded))]
    notes = [
        f"Arms done: {some(ended, 4)}." if ended else "",
        *pace(report, share),
        f"In all, at this rate: {rate}." if rate else "",
    ]
    return blocks.Meter(f"{len(units):,} of {count(planned.units, 'unit')} measured", share, notes)


def _comparisons(question: _Question, details: StudyDetails) -> Iterator[Block | Drawing]:
    found, final = details.comparisons, {(each.group, each.measure): each for each in details.figures}
    if not found:
        notes = ["A comparison takes at least two tasks, or two orders, that every arm was measured on."]
        yield blocks.Headlines(question.text, [Headline("Comparison", "Too few to compare", notes)])
        return
    headlines = [_headline(each, final) for each in found if each.measure == found[0].measure]
    yield blocks.Headlines(question.text, headlines)
    measures = list(dict.fromkeys(each.measure for each in found))
    for measure in measures:
        is_share, own = details.is_share(measure), [each for each in found if each.measure == measure]
        scale, least = (100, 10) if is_share else (1, 1)
        rows = [
            Bar(
                e.group,
                scale * e.difference,
                (scale * e.low, scale * e.high),
                compared(e, is_share),
                _tone(e),
            )
            for e in own
        ]
        headings = [f"{_name(measure)}, less {own[0].against}", "Difference", "p", "p (Holm)"]
        caption = "Lines and brackets are 95% intervals. Holm corrects p for the number of comparisons."
        yield Bars("", headings, rows, (-least, least), "{:+g}", caption=caption * (measure == measures[-1]))


def _headline(found: ArmComparison, final: dict[tuple[str, str], Figure]) -> Headline:
    ours, theirs = (final[group, found.measure] for group in (found.group, found.against))
    form = "{:.0%}" if ours.is_share else "{:,.1f}"
    gap = f"{100 * found.difference:+.0f} points" if ours.is_share else f"{found.difference:+,.1f}"
    verdict = {"good": "Better, beyond chance", "bad": "Worse, beyond chance", "": "Within chance"}[
        _tone(found)
    ]
    when = f" after revision {ours.revision}" if ours.revision else ""
    notes = [
        f"{_name(found.measure)}{when}: {form.format(ours.estimate)}, against {form.format(theirs.estimate)}",
        f"{verdict}: p (Holm) = {shown_p(found.p_holm)}",
    ]
    return Headline(f"{found.group}, against {found.against}", Span(gap, _tone(found)), notes)


def _tone(found: ArmComparison) -> Tone:
    if found.p_holm >= round(1 - CONFIDENCE, 9):
        return ""
    return "good" if (found.difference < 0) == (found.measure in _LESS_IS_BETTER) else "bad"


def _by_measure(figures: Sequence[Figure]) -> dict[str, list[Figure]]:
    """Return the figures of each measure for which there was anything to count."""
    measures = dict.fromkeys(each.measure for each in figures if each.estimate is not None)
    return {name: [each for each in figures if each.measure == name] for name in measures}


def _plot(measure: str, figures: Sequence[Figure]) -> Chart | Bars:
    """Return curves where the measure has revisions, and else a point for each group."""
    if not figures[0].revision:
        rows = [
            Bar(f.group, f.estimate, _interval(f), [in_words(f)]) for f in figures if f.estimate is not None
        ]
        tick = "{:.0%}" if figures[0].is_share else "{:,g}"
        return Bars(_name(measure), ["", "Share" if figures[0].is_share else "Mean"], rows, tick=tick)
    arms = {arm: [each for each in figures if each.group == arm] for arm in _STYLES}
    series = [
        Series(arm, _STYLES[arm], [each.estimate for each in own], intervals=list(map(_interval, own)))
        for arm, own in arms.items()
    ]
    revisions = sorted({each.revision or 0 for each in figures})
    return Chart(f"{_name(measure)}, by revision", "revision", revisions, series, 1, "100%")


def _interval(figure: Figure) -> tuple[float, float] | None:
    return None if figure.low is None or figure.high is None else (figure.low, figure.high)


def _name(measure: str) -> str:
    return measure.replace("_", " ").capitalize()
