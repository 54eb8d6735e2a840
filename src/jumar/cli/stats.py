"""`stats`: what a repository's own runs add up to."""

from collections.abc import Iterator, Mapping
from typing import Any

import click

from jumar.cli.options import json_option, open_project
from jumar.cli.screen import plain, print_json, say, table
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
    from jumar.study.record import five_figures

    project = open_project()
    project.runs(1)  # refuses a folder that has no history
    found = five_figures(project.store.runs)
    if as_json:
        print_json(found)
    elif not (runs := found.pop("runs")):
        say('These figures count only `jumar run "GOAL"`, and none has ended here yet.')
    else:
        note = "In brackets: 95% intervals. What is right, only hidden tests can tell: see `jumar study`."
        say(table([count(runs, "run"), "", ""], _rows(found)), plain(note, "dim"))


def _rows(found: Mapping[str, Mapping[str, Any]]) -> Iterator[list[str]]:
    for figure, values in found.items():
        for number, (name, value) in enumerate(values.items()):
            yield ["" if number else figure.capitalize(), _LABELS.get(name, name), _shown(value)]


def _shown(value: Any) -> str:
    if not isinstance(value, dict):
        return "unknown" if value is None else f"{round(value, 2):,}"
    reach = "" if value["low"] is None else f" [{value['low']:.0%}, {value['high']:.0%}]"
    return f"{value['total']} of {value['of']}{reach}"
