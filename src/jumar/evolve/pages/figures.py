"""Scores as headlines and as plots."""

from collections.abc import Iterable, Mapping, Sequence

from jumar.evolve.domains import Mark
from jumar.evolve.scoring.scores import amount, direction
from jumar.evolve.scoring.wording import DIRECTIONS, percent, points, wins_and_losses
from jumar.runs.blocks import Bar, Bars, Headline, Span, Tone
from jumar.stats import shown_p

Score = Mapping[str, float]

_TONES: dict[int, Tone] = {1: "good", -1: "bad", 0: ""}


def measure_of(marks: Iterable[Mark | None]) -> str:
    """Return what a share of these marks is called."""
    return "Mean grade" if any(isinstance(mark, float) for mark in marks) else "Right"


def share_headline(label: str, found: Score, *notes: str) -> Headline:
    interval = f"95% interval: {found['low']:.0%} to {found['high']:.0%}"
    return Headline(label, f"{found['estimate']:.0%}", [*notes, Span(interval, "quiet")])


def gain_headline(label: str, found: Score) -> Headline:
    way = direction(found)
    notes = [": ".join(filter(None, [DIRECTIONS[way].capitalize(), wins_and_losses(found)]))]
    interval = Span(f"95% interval: {100 * found['low']:+.0f} to {100 * found['high']:+.0f}", "quiet")
    return Headline(label, Span(f"{100 * found['estimate']:+.0f} points", _TONES[way]), [*notes, interval])


def share_bars(title: str, measure: str, rows: Sequence[tuple[str, str, Score]]) -> Bars:
    """Return a plot of scores, each with its name and its meaning."""
    bars = [
        Bar(name, own["estimate"], (own["low"], own["high"]), [percent(own), _tally(own)], note=meaning)
        for name, meaning, own in rows
    ]
    return Bars(title, ["Score", measure, "Tasks"], bars, caption="Lines and brackets are 95% intervals.")


def gain_bars(title: str, rows: Sequence[tuple[str, str, Score]]) -> Bars:
    bars = [
        Bar(
            name,
            100 * own["estimate"],
            (100 * own["low"], 100 * own["high"]),
            [points(own), f"{own['wins']:,} / {own['losses']:,}", shown_p(own["p"])],
            _TONES[direction(own)] if name != "judge_regret" else "",
            meaning,
        )
        for name, meaning, own in rows
    ]
    caption = "Paired by task. A difference is beyond chance only if p is under 0.05 and its line misses 0."
    headings = ["Difference", "Points", "Better / worse", "p"]
    return Bars(title, headings, bars, (-10, 10), "{:+g}", caption=caption)


def _tally(score: Score) -> str:
    return f"{amount(score['correct'])}/{score['total']:,}"
