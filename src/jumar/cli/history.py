"""`status`, `log` and `diff`: what the ledger says."""

import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click
from rich.console import RenderableType
from rich.text import Text

from jumar.cli import telling
from jumar.cli.options import COUNT, json_option, open_project
from jumar.cli.screen import STYLES, coloured_diff, headline, plain, print_json, say, table
from jumar.store.runs import Result, Run
from jumar.text import count
from jumar.usage import cost

if TYPE_CHECKING:
    from jumar.project import Project

_LONGEST_GOAL = 50
_LISTED = ("run", "method", "goal", "started_at", "state", "verdict", "reason", "tree", "receipt")


@click.command()
@click.argument("run", required=False)
@click.option("--limit", type=COUNT, default=10, metavar="N", help="How many runs to list.  [default: 10]")
@json_option
def status(run: str | None, limit: int, as_json: bool) -> None:
    """Show how a run stands, the recent runs, and what waits for you."""
    project = open_project()
    runs, pending = project.runs(limit), project.inbox()
    shown = project.find_run(run) if run or runs else None
    if as_json:
        listing = [{k: v for k, v in each.as_json().items() if k in _LISTED} for each in runs]
        print_json((shown.as_json() if shown else {"run": None}) | {"runs": listing, "pending": len(pending)})
        return
    if shown is None:
        say('No run yet. Start one with `jumar run "GOAL"`, or judge the checkout with `jumar verify`.')
        return
    say(plain(f"Run {shown.id}: {shown.started.goal}", "bold"), *_standing(project, shown))
    if run is None and len(runs) > 1:
        say("", table(["RUN", "STARTED", "METHOD", "STATE", "COST", "GOAL"], map(_listed, runs)))
    if pending:
        say("", plain(f"Waiting for you: {count(len(pending), 'decision')}. See `jumar inbox`.", "yellow"))


@click.command()
@click.argument("run", required=False)
@click.option("--output", is_flag=True, help="Also show what the failing checks printed.")
@json_option
def log(run: str | None, output: bool, as_json: bool) -> None:
    """Show a run's events, oldest first."""
    project = open_project()
    found = project.find_run(run)
    if as_json:
        print_json(project.log(found.id))
    else:
        say(*_story(project, found, output))


@click.command()
@click.argument("run", required=False)
@click.option(
    "--revision", type=click.IntRange(min=0), metavar="N", help="That revision's tree, kept or not."
)
@json_option
def diff(run: str | None, revision: int | None, as_json: bool) -> None:
    """Show a run's change, as a patch that `git apply` takes.

    For a sketch, that is what the run wrote to the work tree, or the code that it regenerated.
    """
    from jumar.project import WITH_A_PATCH

    project = open_project()
    found = project.find_run(run, *WITH_A_PATCH)
    patch = project.diff(found.id, revision)
    if as_json:
        print_json({"run": found.id, "diff": patch})
    elif sys.stdout.isatty():
        say(coloured_diff(patch))
    else:
        sys.stdout.buffer.write(os.fsencode(patch))


def _standing(project: "Project", run: Run) -> list[RenderableType]:
    if run.result:
        return [headline(run.result), *telling.summary(project, run, run.result)]
    advice = f"`jumar log {run.id}` shows how far." if run.running else f"`jumar resume {run.id}` goes on."
    return [plain(f"{run.state.capitalize()}. {advice}")]


def _listed(run: Run) -> list[object]:
    goal = " ".join(run.started.goal.split())
    return [
        run.id,
        f"{run.started_at.astimezone():%b %d %H:%M}",
        run.started.method,
        plain(run.state, STYLES.get(run.state, "")),
        cost(run.result.usage, run.result.seconds) if run.result else "",
        goal if len(goal) <= _LONGEST_GOAL else f"{goal[: _LONGEST_GOAL - 1]}…",
    ]


def _story(project: "Project", run: Run, output: bool) -> Iterator[Text]:
    from jumar.admission.evidence import Evidence

    ledger, kinds = project.store.ledger, {kind.type: kind for kind in telling.told(run.started.method)}
    for row in ledger.rows(run.id):
        if row.type not in kinds:
            continue
        entry = ledger.parse(row, kinds[row.type])
        event = entry.event
        if line := headline(event) if isinstance(event, Result) else telling.describe(event):
            yield Text.assemble((f"{entry.at.astimezone():%H:%M:%S} ", "dim"), line)
        if output and isinstance(event, Evidence):
            for result in (result for result in event.results if not result.passed):
                yield plain(f"Check {result.name} on tree {event.tree[:10]}:", "bold")
                yield plain(result.output.rstrip(), "dim")
    if (calls := project.store.runs.journal(run.id).folder / "calls").exists():
        yield plain(f"Prompts and transcripts: {calls}", "dim")
