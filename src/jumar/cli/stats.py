"""`stats`: what a repository's own runs add up to."""

from collections.abc import Iterator, Mapping
from typing import Any

import click

from jumar.cli.options import json_option, open_project
from jumar.cli.screen import print_json, say
from jumar.runs.blocks import Span, Table
from jumar.text import count
from jumar.usage import Usage, cost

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
    """Show preservation, competence, certification, liveness and cost, from the ledger.

    After runs with several attempts, also show how often each agent finished and was chosen.
    """
    from jumar.repair.attempts.figures import by_agent
    from jumar.study.figures.ledger import five_figures

    stored = open_project().existing_store.runs
    found, agents = five_figures(stored), by_agent(stored)
    if as_json:
        print_json(found | ({"agents": agents} if agents else {}))
    elif not (runs := found.pop("runs")):
        say('These figures count only `jumar run "GOAL"`, and none has ended here yet.')
    else:
        note = "In brackets: 95% intervals. What is right, only hidden tests can tell: see `jumar study`."
        say(Table([count(runs, "run"), "", ""], list(_rows(found))), Span(note, "quiet"))
    if agents and not as_json:
        say("", Table(["Agent", "Attempts", "Finished", "Chosen", "Cost"], list(map(_agent_row, agents))))


def _agent_row(figures: Mapping[str, Any]) -> list[str]:
    from jumar.repair.attempts.report import short_name

    usage = Usage(figures["calls"], figures["tokens"] or 0, dollars=figures["dollars"])
    counts = (str(figures[name]) for name in ("attempts", "finished", "chosen"))
    return [short_name(figures["agent"]), *counts, cost(usage, figures["seconds"])]


def _rows(found: Mapping[str, Mapping[str, Any]]) -> Iterator[list[str]]:
    for figure, values in found.items():
        for number, (name, value) in enumerate(values.items()):
            yield ["" if number else figure.capitalize(), _LABELS.get(name, name), _shown(value)]


def _shown(value: Any) -> str:
    if not isinstance(value, dict):
        return "unknown" if value is None else f"{round(value, 2):,}"
    interval = "" if value["low"] is None else f" [{value['low']:.0%}, {value['high']:.0%}]"
    return f"{value['total']} of {value['of']}{interval}"
