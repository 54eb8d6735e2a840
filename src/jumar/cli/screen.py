"""What commands print. Outside text goes in as `plain`, so it steers neither rich nor the terminal."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

import click
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from jumar.store.ledger import Event
from jumar.store.runs import Note, Result, Watcher
from jumar.text import printable

STYLES = {"admitted": "green", "rejected": "red", "escalated": "yellow", "abstained": "magenta"}
_LOG_WIDTH = 200
Describer = Callable[[Event], Text | None]


def plain(text: object, style: str = "") -> Text:
    return Text(printable(str(text)), style=style)


def console(*, stderr: bool = False) -> Console:
    """With no terminal to measure, as in a log, rich would fold tables at 80 columns."""
    width = None if "COLUMNS" in os.environ or any(map(os.isatty, (0, 1, 2))) else _LOG_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def say(*lines: RenderableType, stderr: bool = False) -> None:
    """Print lines of text whole, so that a path or a command can be copied."""
    screen = console(stderr=stderr)
    for line in lines:
        screen.print(plain(line) if isinstance(line, str) else line, soft_wrap=isinstance(line, str | Text))


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, default=str))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    grid = Table(box=None, pad_edge=False, header_style="dim")
    for heading in headings:
        grid.add_column(heading, overflow="fold")
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    return grid


def row(label: str, text: str | Text, style: str = "") -> Text:
    """One line of a run's progress."""
    return Text.assemble(f"  {label:<12}", text if isinstance(text, Text) else plain(text, style))


def facts(rows: Iterable[tuple[str, str | Text | Sequence[str]]]) -> Text:
    """Labelled lines. A label with nothing to say is left out."""
    lines = []
    for label, value in rows:
        values = [value] if isinstance(value, str | Text) else value
        for number, line in enumerate(filter(None, values)):
            shown = line if isinstance(line, Text) else plain(line)
            lines.append(Text.assemble((f"  {'' if number else label:<12}", "dim"), shown))
    return Text("\n").join(lines)


def coloured_diff(patch: str) -> Text:
    styles = {"+": "green", "-": "red", "@": "cyan"}
    return Text("\n").join(plain(line, styles.get(line[:1], "")) for line in patch.rstrip("\n").split("\n"))


def headline(result: Result) -> Text:
    verdict = (f"{result.verdict.capitalize()}: ", f"bold {STYLES[result.verdict]}")
    return Text.assemble(verdict, plain(result.reason.message), (f" [{result.reason.code}]", "dim"))


@contextmanager
def progress(describe: Describer) -> Iterator[Watcher]:
    """Live progress on standard error: a line per event, and at a terminal a spinner with the latest note."""
    screen = console(stderr=True)
    with screen.status("") as spinner:

        def watch(news: Event | Note) -> None:
            if isinstance(news, Note):
                if screen.is_terminal and (note := " ".join(news.text.split())):
                    spinner.update(plain(note[: screen.width - 4], "dim"))
            elif line := describe(news):
                screen.print(line, soft_wrap=True)

        yield watch


def finish(result: Result, as_json: bool, summary: Callable[[Result], Iterable[RenderableType]]) -> NoReturn:
    """Print a run's result, and exit with its verdict."""
    if as_json:
        print_json(result.as_json())
        say(headline(result), stderr=True)
    else:
        say("", headline(result), *summary(result))
    raise click.exceptions.Exit(result.verdict.exit_code)
