"""Draws a report in Markdown. Whatever came from the repository stands as code, so it stays text."""

import re
from collections.abc import Iterator, Sequence

from jumar.runs.blocks import Block, Diff, Facts, Line, Observations, Output, Table, Text, plain
from jumar.templates import render
from jumar.text import clip, fenced, printable, redact, some
from jumar.verdict import Reason

_LONGEST_PAGE = 250_000  # characters: GitHub drops a summary of over 1 MiB
_MOST_ITEMS = 20
_MOST_ROWS = 100
_LONGEST_ITEM = 500
_LONGEST_FINDING = 4_000
_LONGEST_BLOCK = 60_000


def page(
    state: str,
    reason: Reason,
    blocks: Sequence[Block],
    run: str = "",
    *,
    remark: str = "",
    limit: int = _LONGEST_PAGE,
) -> str:
    """Return a verdict and its blocks as a page. A section that would pass `limit` characters is left out."""
    kept, left_out = [], []
    for heading, body in (section for each in blocks for section in _sections(each)):
        if (size := len(heading) + len(body)) <= limit:
            kept.append((heading, body))
            limit -= size
        else:
            left_out.append(heading)
    return render(
        "runs/markdown.md",
        state=state,
        headline=block(f"{reason.message} [{reason.code}]", limit=_LONGEST_FINDING),
        remark=remark,
        sections=kept,
        left_out=some(left_out),
        run=run,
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
            yield span(shown.title), block("\n".join(_aligned(shown)))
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


def _aligned(table: Table) -> Iterator[str]:
    """Yield the table's rows in columns. They go in a code block, where no cell can end another."""
    rows = [table.headings, *table.rows[:_MOST_ROWS]]
    cells = [[clip(redact(plain(cell)), _LONGEST_ITEM).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    yield from ("   ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    if len(table.rows) > _MOST_ROWS:
        yield f"and {len(table.rows) - _MOST_ROWS:,} more"
