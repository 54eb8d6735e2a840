"""`status`, `log` and `diff`: what the ledger says."""

import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from jumar.cli.options import COUNT, attempt_option, json_option, open_project
from jumar.cli.screen import STATE_TONES, headline, print_json, say, summary, with_label
from jumar.findings.finding import Findings
from jumar.runs import commands
from jumar.runs.blocks import Block, Diff, Line, Observations, Output, Span, Table, Text
from jumar.store import Decided, Event, Raised, Result, Run, RunStarted
from jumar.text import count
from jumar.usage import cost
from jumar.workspace.notices import Notice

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
    say(Span(f"Run {shown.id}: {shown.started.goal}", "strong"), *_state(project, shown))
    if run is None and len(runs) > 1:
        say("", Table(["RUN", "STARTED", "METHOD", "STATE", "COST", "GOAL"], list(map(_listed, runs))))
    if pending:
        say("", Span(f"Waiting for you: {count(len(pending), 'decision')}. See `jumar inbox`.", "warning"))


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
        say(*_events(project, found, output))


@click.command()
@click.argument("run", required=False)
@click.option(
    "--revision", type=click.IntRange(min=0), metavar="N", help="That revision's tree, kept or not."
)
@attempt_option
@json_option
def diff(run: str | None, revision: int | None, attempt: int | None, as_json: bool) -> None:
    """Show a run's change, as a patch that `git apply` takes.

    For a sketch, that is what the run wrote to the work tree, or the code that it regenerated.
    """
    project = open_project()
    found = commands.find_with_patch(project, run)
    patch = project.diff(found.id, revision, attempt)
    if as_json:
        print_json({"run": found.id, "diff": patch})
    elif sys.stdout.isatty():
        say(Diff(patch))
    else:
        sys.stdout.buffer.write(os.fsencode(patch))


def _state(project: "Project", run: Run) -> list[Block | Text]:
    if run.result:
        return [headline(run.result), *summary(project.report(run.id))]
    advice = f"`jumar log {run.id}` shows how far." if run.running else f"`jumar resume {run.id}` goes on."
    return [f"{run.state.capitalize()}. {advice}"]


def _listed(run: Run) -> list[Text]:
    goal = " ".join(run.started.goal.split())
    return [
        run.id,
        f"{run.started_at.astimezone():%b %d %H:%M}",
        run.started.method,
        Span(run.state, STATE_TONES.get(run.state, "")),
        cost(run.result.usage, run.result.seconds) if run.result else "",
        goal if len(goal) <= _LONGEST_GOAL else f"{goal[: _LONGEST_GOAL - 1]}…",
    ]


def _events(project: "Project", run: Run, output: bool) -> Iterator[Block | Text]:
    from jumar.admission.evidence import Evidence

    report = project.report(run.id)
    kinds: list[type[Event]] = [RunStarted, *report.events(), Notice, Raised, Decided, Result]
    for entry in project.store.ledger.entries(*kinds, run=run.id):
        event = entry.event
        if line := headline(event) if isinstance(event, Result) else report.describe(event):
            yield Line("", [Span(f"{entry.at.astimezone():%H:%M:%S} ", "quiet"), *with_label(line)])
        if isinstance(event, Findings):
            yield Observations(event.effects, event.findings)
        if output and isinstance(event, Evidence):
            failed = (result for result in event.results if not result.passed)
            yield from (
                Output(each.output, f"Check {each.name} on tree {event.tree[:10]}:") for each in failed
            )
    if (calls := report.journal.folder / "calls").exists():
        yield Span(f"Prompts and transcripts: {calls}", "quiet")
