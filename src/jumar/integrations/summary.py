"""Draws a report in Markdown. Whatever came from the repository stands as code, so it stays text."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from jumar.errors import Halt, JumarError
from jumar.runs.blocks import Block, Diff, Facts, Line, Output, Table, Text, plain
from jumar.runs.report import Report
from jumar.templates import render
from jumar.text import clip, fenced, printable, redact
from jumar.verdict import Reason

# GitHub drops a summary of over 1 MiB.
_MOST_ITEMS = 20
_MOST_SECTIONS = 30
_LONGEST_ITEM = 500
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


def block(text: str, language: str = "text") -> str:
    return fenced(clip(printable(redact(text)), _LONGEST_BLOCK), language)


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


def _bullets(lines: Sequence[Text]) -> str:
    rest = [f"and {len(lines) - _MOST_ITEMS:,} more"] if len(lines) > _MOST_ITEMS else []
    return "\n".join(f"- {span(plain(line))}" for line in [*lines[:_MOST_ITEMS], *rest])


def _page(state: str, reason: Reason, mode: str, sections: list[tuple[str, str]], run: str = "") -> str:
    headline = block(f"{reason.message} [{reason.code}]")
    return render(
        "integrations/summary.md", state=state, headline=headline, mode=mode, sections=sections, run=run
    )
