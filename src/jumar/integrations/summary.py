"""Draws a report in Markdown. Whatever came from the repository stands as code, so it stays text."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from jumar.errors import Halt, JumarError
from jumar.runs.blocks import Block, Diff, Facts, Line, Observations, Output, Table, Text, plain
from jumar.runs.report import Report
from jumar.templates import render
from jumar.text import clip, fenced, printable, redact
from jumar.verdict import Reason

# GitHub drops a summary of over 1 MiB.
_MOST_ITEMS = 20
_MOST_SECTIONS = 30
_LONGEST_ITEM = 500
_LONGEST_FINDING = 4_000
_LONGEST_BLOCK = 60_000


def summary_of(report: Report[Any], mode: str) -> str:
    assert report.result
    sections = [section for each in (*report.summary(), *report.explanation()) for section in _sections(each)]
    return _page(report.run.state, report.result.reason, mode, sections[:_MOST_SECTIONS], report.run.id)


def summary_of_error(error: JumarError, mode: str) -> str:
    return _page(
        error.verdict.value if isinstance(error, Halt) else "could not start", error.reason, mode, []
    )


def span(text: str) -> str:
    line = " ".join(clip(printable(redact(text)), _LONGEST_ITEM).split())
    ticks = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{ticks} {line} {ticks}"


def block(text: str, language: str = "text", limit: int = _LONGEST_BLOCK) -> str:
    return fenced(clip(printable(redact(text)), limit), language)


def _sections(shown: Block) -> Iterator[tuple[str, str]]:
    """Yield headings and their Markdown. Labels are Jumar's own words; titles may be a test's name."""
    match shown:
        case Facts():
            yield from ((label, _bullets(lines)) for label, lines in shown.rows)
        case Table():
            rows = [shown.headings, *shown.rows]
            yield span(shown.title), _bullets([" | ".join(map(plain, row)) for row in rows])
        case Output():
            yield span(shown.title), block(shown.text)
        case Diff():
            yield span(shown.title), block(shown.patch, "diff")
        case Line():
            yield shown.label, _bullets(["".join(map(plain, shown.spans))])
        case Observations():
            yield from _observed(shown.first(_MOST_ITEMS, _MOST_ITEMS))


def _observed(seen: Observations) -> Iterator[tuple[str, str]]:
    """Yield the effects and the findings. A call stands in a code block, which keeps its spaces."""
    if seen.effects:
        rows = ["   ".join(seen.columns(effect)) for effect in seen.effects]
        yield seen.EFFECTS_TITLE, block("\n".join([*rows, seen.more_effects]))
    if seen.findings:
        parts = [
            f"**{seen.status(each).text}** {span(f'{each.path}:{each.line}')} {span(each.code)}\n\n"
            + block("\n".join(filter(None, [each.example, each.message])), limit=_LONGEST_FINDING)
            for each in seen.findings
        ]
        yield seen.FINDINGS_TITLE, "\n\n".join(filter(None, [*parts, seen.more_findings]))


def _bullets(lines: Sequence[Text]) -> str:
    rest = [f"and {len(lines) - _MOST_ITEMS:,} more"] if len(lines) > _MOST_ITEMS else []
    return "\n".join(f"- {span(plain(line))}" for line in [*lines[:_MOST_ITEMS], *rest])


def _page(state: str, reason: Reason, mode: str, sections: list[tuple[str, str]], run: str = "") -> str:
    headline = block(f"{reason.message} [{reason.code}]")
    return render(
        "integrations/summary.md", state=state, headline=headline, mode=mode, sections=sections, run=run
    )
