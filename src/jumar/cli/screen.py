"""Draws a report's blocks in the terminal. Outside text steers neither rich nor the terminal."""

import json
import os
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

import click
import rich.table
import rich.text
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from jumar.runs.blocks import Block, Diff, Facts, Line, Observations, Output, Span, Table, Text, Tone
from jumar.store import Event, Note, Result, RunResumed, RunStarted, Watcher
from jumar.text import one_line, printable
from jumar.usage import cost

if TYPE_CHECKING:
    from jumar.project import Project
    from jumar.runs.report import Report

STATE_TONES: dict[str, Tone] = {
    "admitted": "good",
    "rejected": "bad",
    "escalated": "warning",
    "abstained": "odd",
}
_STYLES = {
    "good": Style.parse("green"),
    "bad": Style.parse("red"),
    "warning": Style.parse("yellow"),
    "odd": Style.parse("magenta"),
    "quiet": Style.parse("dim"),
    "strong": Style.parse("bold"),
}
_DIFF_TONES: dict[str, Tone] = {"+": "good", "-": "bad", "@": "quiet"}
_LOG_WIDTH = 200
_MOST_EFFECTS = 5
_MOST_FINDINGS = 6
_COLUMN_GAP = "   "


def say(*blocks: Block | Text, stderr: bool = False) -> None:
    """Print blocks and lines. Text is never wrapped, so that a path or a command can be copied."""
    _draw(_console(stderr), *blocks)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, default=str))


def headline(result: Result) -> Line:
    verdict = Span(f"{result.verdict.capitalize()}: ", STATE_TONES[result.verdict])
    return Line("", [verdict, result.reason.message, Span(f" [{result.reason.code}]", "quiet")])


def with_label(line: Line) -> list[Text]:
    """Return the line's spans, after its label in a column of its own."""
    return [f"  {line.label:<12}" if line.label else "", *line.spans]


def summary(report: "Report[Any]") -> Iterator[Block | Text]:
    """Yield the report's summary, then what every run has: its cost, its receipt and what to do next."""
    if result := report.result:
        for number, whole in enumerate(report.summary()):
            block = whole.first(_MOST_EFFECTS, _MOST_FINDINGS) if isinstance(whole, Observations) else whole
            yield from [block] if isinstance(block, Facts) else [*([] if number else [""]), block, ""]
        spent, receipt = cost(result.usage, result.seconds), str(result.receipt or "")
        yield Facts([("Cost", spent), ("Receipt", receipt), ("Next", report.next_steps())])


@contextmanager
def progress(describer: "Describer | None" = None) -> Iterator[Watcher]:
    """Give a watcher that prints a line for each event, and at a terminal a spinner with the latest note."""
    screen, describe = _console(stderr=True), describer or Describer()
    with screen.status("", speed=1 / 3, refresh_per_second=4) as spinner:

        def watch(news: Event | Note) -> None:
            if isinstance(news, Event):
                if line := describe(news):
                    _draw(screen, line)
            elif news.may_prompt:
                spinner.stop()
                _draw(screen, news.text)
            elif screen.is_terminal and (note := " ".join(news.text.split())):
                spinner.update(_rich([Span(note[: screen.width - 4], "quiet")]))

        yield watch


class Describer:
    """Turns a run's events into lines, in the words of the method that its first event names."""

    method = ""

    def __call__(self, event: Event) -> Line | None:
        from jumar.runs.registry import method_named

        if isinstance(event, RunStarted | RunResumed):
            self.method = event.method
        return method_named(self.method).report.describe(event)


def finish(
    project: "Project", result: Result, as_json: bool, *after: Block | Text, **more: object
) -> NoReturn:
    """Print a run's result, and exit with its verdict. `after` follows the summary; `more` joins the JSON."""
    if as_json:
        print_json(result.as_json() | more)
        say(headline(result), stderr=True)
    else:
        say("", headline(result), *summary(project.report(result.run)), *after)
    raise click.exceptions.Exit(result.verdict.exit_code)


def at_terminal() -> bool:
    """Return whether a person can be asked."""
    return sys.stdin.isatty() and sys.stdout.isatty()


def choice_lines(meanings: Mapping[str, str]) -> list[Line]:
    return [Line("", [Span(f"  {name:<16}", "strong"), meaning]) for name, meaning in meanings.items()]


def ask_choice(choices: Sequence[str]) -> str:
    """Ask until the person types one of the choices, or letters that begin only one."""
    while True:
        typed = click.prompt("Your choice").strip().lower()
        if len(matches := [choice for choice in choices if choice.startswith(typed)]) == 1:
            return matches[0]
        say(Span(f"Type one of {', '.join(choices)}, or its first letters.", "bad"))


def _console(stderr: bool) -> Console:
    # With no terminal to measure, as in a log, rich would fold tables at 80 columns.
    width = None if "COLUMNS" in os.environ or any(map(os.isatty, (0, 1, 2))) else _LOG_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def _draw(screen: Console, *blocks: Block | Text) -> None:
    """Print the blocks. Lines need no layout, so they skip rich's, which is slow for thousands of them."""
    segments, width = list[Segment](), screen.width
    for block in blocks:
        if isinstance(block, Table):
            screen.print(Segments(segments), soft_wrap=True)
            segments = []
            _draw_table(screen, block)
            continue
        for line in _lines(block, width):
            for part in line:
                text, tone = (part.text, part.tone) if isinstance(part, Span) else (part, "")
                segments.append(Segment(printable(text).expandtabs(), _STYLES.get(tone)))
            segments.append(Segment.line())
    screen.print(Segments(segments), soft_wrap=True)


def _draw_table(screen: Console, table: Table) -> None:
    if table.title:
        _draw(screen, Span(table.title, "strong"))
    grid = rich.table.Table(box=None, pad_edge=False, header_style="dim")
    for heading in table.headings:
        grid.add_column(_rich([heading]), overflow="fold")
    for row in table.rows:
        grid.add_row(*(_rich([cell]) for cell in row))
    screen.print(grid)


def _lines(block: Line | Facts | Diff | Output | Observations | Text, width: int) -> Iterator[Sequence[Text]]:
    match block:
        case Line():
            yield list(map(_marking_further_lines, with_label(block)))
        case Facts():
            for label, lines in block.rows:
                for number, line in enumerate(lines):
                    yield [Span(f"  {'' if number else label:<11} ", "quiet"), line]
        case Diff():
            yield from (
                [Span(line, _DIFF_TONES.get(line[:1], ""))] for line in block.patch.rstrip("\n").split("\n")
            )
        case Output():
            yield from [[Span(block.title, "strong")]] if block.title else []
            yield [Span(block.text.rstrip(), "quiet")]
        case Observations():
            yield from _effect_lines(block, width) if block.effects else ()
            yield from [[""]] if block.effects and block.findings else ()
            yield from _finding_lines(block, width) if block.findings else ()
        case _:
            yield [block]


def _marking_further_lines(text: Text) -> Span:
    """Return the text with a mark before each line but its first, so that none passes for Jumar's own."""
    span = text if isinstance(text, Span) else Span(text)
    return Span(span.text.replace("\n", "\n  | "), span.tone)


def _effect_lines(seen: Observations, width: int) -> Iterator[Sequence[Text]]:
    """Yield the effects in columns if they fit, and else each part on a line of its own, never folded."""
    rows = list(map(seen.columns, seen.effects))
    calls, changes, tests = (max(map(len, column)) for column in zip(*rows, strict=True))
    yield [Span(seen.EFFECTS_TITLE, "strong")]
    for call, change, test in rows:
        if len(f"  {_COLUMN_GAP * 2}") + calls + changes + tests <= width:
            yield [f"  {call:<{calls}}{_COLUMN_GAP}{change:<{changes}}{_COLUMN_GAP}", Span(test, "quiet")]
        elif len(outcome := f"      {change}{_COLUMN_GAP}") + len(test) <= width:
            yield [f"  {call}\n{outcome}", Span(test, "quiet")]
        else:
            yield [f"  {call}\n      {change}\n", Span(f"      {test}", "quiet")]
    yield from [[Span(f"  {seen.more_effects}", "quiet")]] if seen.more_effects else ()


def _finding_lines(seen: Observations, width: int) -> Iterator[Sequence[Text]]:
    """Yield each finding beside its status. Only its message is wrapped, so that its call can be copied."""
    margin = max(len(seen.status(finding).text) for finding in seen.findings) + 4
    yield [Span(seen.FINDINGS_TITLE, "strong")]
    for finding in seen.findings:
        status, room = seen.status(finding), max(width - margin, 20)
        lines: list[Text] = [
            *(Span(line, "strong") for line in (finding.example or "").splitlines()),
            *textwrap.wrap(finding.message, room, break_long_words=False, break_on_hyphens=False),
            Span(f"{one_line(finding.path)}:{finding.line}  [{finding.code}]", "quiet"),
        ]
        yield [Span(f"  {status.text}".ljust(margin), status.tone), lines[0]]
        yield from ([" " * margin, line] for line in lines[1:])
    yield from [[Span(f"  {seen.more_findings}", "quiet")]] if seen.more_findings else ()


def _rich(parts: Iterable[Text]) -> rich.text.Text:
    spans = (part if isinstance(part, Span) else Span(part) for part in parts)
    return rich.text.Text.assemble(*((printable(span.text), _STYLES.get(span.tone, "")) for span in spans))
