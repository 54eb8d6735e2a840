"""`inbox` and `decide`: what needs a person."""

import json
from collections.abc import Iterator
from typing import Any

import click
from rich.console import RenderableType
from rich.text import Text

from jumar.cli.options import json_option, open_project
from jumar.cli.screen import coloured_diff, facts, plain, print_json, say
from jumar.errors import UsageError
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
        say(*map(_heading, pending), "", "`jumar inbox ID` shows one in full.")
    else:
        say("Nothing waits for you.")


@click.command()
@click.argument("decision", metavar="ID")
@click.argument("choice")
@click.option("--text", default="", help="The answer, the general rule, or your reason.")
@click.option("--expected", metavar="JSON", help="A counterexample's corrected output.")
@click.option("--by", metavar="NAME", help="Who decides (git's user.name).")
@json_option
def decide(
    decision: str, choice: str, text: str, expected: str | None, by: str | None, as_json: bool
) -> None:
    """Make a decision. `jumar inbox` shows each one's choices."""
    made = open_project().decide(decision, choice, text=text, expected=_parsed(expected), by=by)
    if as_json:
        print_json({"id": made.id, "run": made.run, **(made.closed.model_dump() if made.closed else {})})
    else:
        sketch = made.raised.details.get("sketch")
        onward = f"sketch advance {sketch}" if sketch else f"resume {made.run}"
        say(f"Decided {made.id}: {choice}. Go on with `jumar {onward}`.")


def in_full(decision: Decision) -> Iterator[RenderableType]:
    details = dict(decision.raised.details)
    if "sketch" in details:
        from jumar.cli.sketch import deciding

        yield from deciding.in_full(decision)
        return
    patch = details.pop("diff", "")
    yield _heading(decision)
    yield facts((name.replace("_", " ").capitalize(), _lines(value)) for name, value in details.items())
    if patch:
        yield Text("\n").append(coloured_diff(patch))
    if answer := decision.answer:
        yield plain(f"\nDecided by {answer.by}: {answer.choice}. {answer.text}")
    else:
        text = ' --text "..."' if decision.raised.kind == "question" else ""
        yield plain(f"\njumar decide {decision.id} {' | '.join(decision.choices)}{text}", "bold")


def _heading(decision: Decision) -> Text:
    return Text.assemble(
        (f"{decision.id}  {decision.raised.kind}  ", "bold yellow"), plain(decision.raised.summary)
    )


def _lines(value: Any) -> list[str]:
    if isinstance(value, list):
        return [line for each in value for line in _lines(each)]
    return [] if value is None else value.splitlines() if isinstance(value, str) else [json.dumps(value)]


def _parsed(expected: str | None) -> Any:
    try:
        return None if expected is None else json.loads(expected)
    except (ValueError, RecursionError) as error:
        raise UsageError("bad-usage", f"--expected is not JSON: {error}") from error
