"""`jumar evolve tasks`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from jumar.cli.evolve.options import counted
from jumar.cli.options import json_option, open_project
from jumar.cli.screen import print_json, progress, say
from jumar.runs.blocks import Facts, Table
from jumar.store import Note
from jumar.text import count

if TYPE_CHECKING:
    from jumar.evolve.domains.repo.making import Origin, Outcome

MOST_UNSEEN = 20  # in the suggested command


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--from",
    "origin",
    type=click.Choice(["commits", "ledger"]),
    default="commits",
    show_default=True,
    help="The branch's commits, or the goals of earlier runs.",
)
@counted("--last", 50, "Commits or runs to look at.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@json_option
def tasks(file: Path, origin: "Origin", last: int, force: bool, as_json: bool) -> None:
    """Make tasks for the repo domain from this repository's own past.

    FILE ends in .jsonl. It holds the right answers, so keep it outside the repository.
    """
    from jumar.evolve.domains.repo.making import make_tasks

    with progress() as watch:
        outcomes = make_tasks(open_project(), file, origin, last, force=force, note=lambda t: watch(Note(t)))
    made = [outcome for outcome in outcomes if outcome.task]
    with_gold = sum(bool(outcome.failing_tests) for outcome in made)
    if as_json:
        rows = [{key: value for key, value in asdict(each).items() if key != "record"} for each in outcomes]
        print_json({"file": file.absolute(), "tasks": len(made), "with_gold": with_gold, "looked_at": rows})
        return
    noun = "commit" if origin == "commits" else "run"
    lines = [
        [each.id, each.goal if len(each.goal) < 50 else f"{each.goal[:48]}…", _said(each)]
        for each in outcomes
    ]
    command = (
        f"jumar evolve run --domain repo --tasks {shlex.quote(str(file))} --harness react --solver MODEL"
    )
    if (unseen := min(len(made) // 2, MOST_UNSEEN)) > 1:  # a challenger must lead by more than one task
        command += f" --unseen {unseen}"
    say(
        Table([noun.capitalize(), "Goal", "Result"], lines, prose=2),
        "",
        f"Wrote {count(len(made), 'task')} from {count(len(outcomes), noun)}, {with_gold} with gold.",
        Facts([("Next", command)]),
    )


def _said(outcome: "Outcome") -> str:
    if outcome.failing_tests:
        return f"A task, with {count(outcome.failing_tests, 'test')} to make pass."
    return f"{'A task without gold.' if outcome.task else 'Left out.'} {outcome.why}"
