"""`inbox` and `decide`: what needs a person."""

import json
from collections.abc import Iterator
from typing import Any

import click
from rich.console import RenderableType
from rich.text import Text

from jumar.cli.decisions import choices, heading
from jumar.cli.options import by_option, json_option, open_project, parsed_json
from jumar.cli.screen import coloured_diff, facts, print_json, say
from jumar.store.inbox import Decision


@click.command()
@click.argument("decision", metavar="[ID]", required=False)
@json_option
def inbox(decision: str | None, as_json: bool) -> None:
    """List what waits for your decision, or show one in full."""
    project = open_project()
    pending = project.inbox()
    if decision:
        found = project.store.inbox.find(decision)
        print_json(found.as_json()) if as_json else say(*in_full(found))
    elif as_json:
        print_json([each.as_json() for each in pending])
    elif len(pending) == 1:
        say(*in_full(pending[0]))
    elif pending:
        say(*map(heading, pending), "", "`jumar inbox ID` shows one in full.")
    else:
        say("Nothing waits for you.")


@click.command()
@click.argument("decision", metavar="ID")
@click.argument("choice")
@click.option("--text", default="", help="The answer, the general rule, or your reason.")
@click.option("--expected", metavar="JSON", help="A counterexample's corrected output.")
@by_option
@json_option
def decide(
    decision: str, choice: str, text: str, expected: str | None, by: str | None, as_json: bool
) -> None:
    """Make a decision. `jumar inbox` shows each one's choices."""
    corrected = parsed_json("--expected", expected)
    made = open_project().decide(decision, choice, text=text, expected=corrected, by=by)
    if as_json:
        print_json({"id": made.id, "run": made.run, **(made.closed.model_dump() if made.closed else {})})
    else:
        sketch = made.raised.details.get("sketch")
        onward = f"sketch advance {sketch}" if sketch else f"resume {made.run}"
        say(f"Decided {made.id}: {choice}. Go on with `jumar {onward}`.")


def in_full(decision: Decision) -> list[RenderableType]:
    if "sketch" in decision.raised.details:
        from jumar.cli.sketch.deciding import laid_out

        return [*laid_out(decision), *choices(decision)]
    return [*_laid_out(decision), *choices(decision)]


def _laid_out(decision: Decision) -> Iterator[Text]:
    details = dict(decision.raised.details)
    patch = details.pop("diff", "")
    yield heading(decision)
    yield facts((name.replace("_", " ").capitalize(), _lines(value)) for name, value in details.items())
    if patch:
        yield Text("\n").append(coloured_diff(patch))


def _lines(value: Any) -> list[str]:
    if isinstance(value, list):
        return [line for each in value for line in _lines(each)]
    return [] if value is None else value.splitlines() if isinstance(value, str) else [json.dumps(value)]
