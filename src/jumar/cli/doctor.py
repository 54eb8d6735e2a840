"""`doctor`: what works on this machine, and how to mend what does not."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import click

from jumar.cli.options import json_option
from jumar.cli.screen import plain, print_json, say, table
from jumar.errors import JumarError


@dataclass(frozen=True)
class Finding:
    area: str
    name: str
    works: bool
    detail: str


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Say which sandboxes, agents and models work here."""
    findings = [*_basics(), *_sandboxes()]
    if as_json:
        print_json([asdict(finding) for finding in findings])
        return
    marks = {True: plain("yes", "green"), False: plain("no", "yellow")}
    say(table(["", "", "WORKS", ""], ([f.area, f.name, marks[f.works], f.detail] for f in findings)))


def _basics() -> Iterator[Finding]:
    from jumar.workspace.git import Git

    try:
        yield Finding("tool", "git", True, Git(Path.cwd()).line("version"))
    except JumarError as error:
        yield Finding("tool", "git", False, str(error))


def _sandboxes() -> Iterator[Finding]:
    from jumar.sandbox import sandbox_problems

    for name, problem in sandbox_problems().items():
        yield Finding("sandbox", name, problem is None, problem or "")
