"""`stats`: what a repository's own runs add up to."""

from collections.abc import Iterator, Mapping
from typing import Any

import click

from jumar.cli.options import json_option, open_project
from jumar.cli.screen import print_json, say
from jumar.runs.blocks import Span, Table
from jumar.text import count

_LABELS = {
    "right_states_lost": "right states lost",
    "patches_held_back": "patches held back for losing something",
    "wrong_states_repaired": "wrong states repaired",
    "red_starts_done": "red starts that became done",
    "completions_right": "completions that were right",
    "checkpoints_certified": "checkpoints that held when certified",
    "runs_admitted": "runs that were admitted",
}


@click.command()
@json_option
def stats(as_json: bool) -> None:
    """Show preservation, competence, certification, liveness and cost, from the ledger."""
    from jumar.study.figures.ledger import five_figures

    found = five_figures(open_project().existing_store.runs)
    if as_json:
        print_json(found)
    elif not (runs := found.pop("runs")):
        say('These figures count only `jumar run "GOAL"`, and none has ended here yet.')
    else:
        note = "In brackets: 95% intervals. What is right, only hidden tests can tell: see `jumar study`."
        say(Table([count(runs, "run"), "", ""], list(_rows(found))), Span(note, "quiet"))


def _rows(found: Mapping[str, Mapping[str, Any]]) -> Iterator[list[str]]:
    for figure, values in found.items():
        for number, (name, value) in enumerate(values.items()):
            yield ["" if number else figure.capitalize(), _LABELS.get(name, name), _shown(value)]


def _shown(value: Any) -> str:
    if not isinstance(value, dict):
        return "unknown" if value is None else f"{round(value, 2):,}"
    interval = "" if value["low"] is None else f" [{value['low']:.0%}, {value['high']:.0%}]"
    return f"{value['total']} of {value['of']}{interval}"
