"""Puts scores into words, in the same way for a terminal and a page."""

from collections.abc import Mapping

from jumar.stats import shown_p
from jumar.text import count

DIRECTIONS = {1: "a gain", -1: "a loss", 0: "within chance"}
NOT_MEASURED = "Use `jumar evolve score --against` on other tasks with gold."
_LONGEST_REASON = 160


def calls_a_task(ours: float | None, theirs: float | None) -> str:
    if ours is None:
        return ""
    against = "" if theirs is None else f", against {theirs:g}"
    return f"{ours:g} solver call{'' if ours == 1 else 's'} a task{against}"


def without_repeats(repeats: int) -> str:
    return f"without {count(repeats, 'task')} that an earlier batch had too" if repeats else ""


def points(found: Mapping[str, float], unit: str = "") -> str:
    estimate, low, high = (f"{100 * found[part]:+.0f}" for part in ("estimate", "low", "high"))
    return f"{estimate}{unit} ({low} to {high})"


def wins_and_losses(found: Mapping[str, float]) -> str:
    if "p" not in found:  # stored by the first release
        return ""
    split = f"better on {count(int(found['wins']), 'task')} and worse on {found['losses']:,}"
    return f"{split} (p = {shown_p(found['p'])})"


def paired(found: Mapping[str, float]) -> str:
    return ", ".join(filter(None, [points(found, " points"), wins_and_losses(found)]))


def percent(found: Mapping[str, float]) -> str:
    return f"{found['estimate']:.0%} ({found['low']:.0%} to {found['high']:.0%})"


def abridged(text: str) -> str:
    line, half = " ".join(text.split()), _LONGEST_REASON // 2
    return line if len(line) <= _LONGEST_REASON else f"{line[:half]} … {line[-half:]}"
