"""`jumar evolve`."""

import sys
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import click

from jumar.cli.evolve.options import FILE, counted, job_fields, job_options, threshold, unseen_fields
from jumar.cli.evolve.tasks import tasks
from jumar.cli.options import agent_options, by_option, cap_options, json_option, open_project
from jumar.cli.screen import finish, print_json, progress, say
from jumar.config import AgentSettings, Caps
from jumar.evolve import method
from jumar.evolve.history import Evolution
from jumar.evolve.plan import TRIALS, EvolvePlan, ScoringJob
from jumar.evolve.report import EvolveReport, describe_estimate
from jumar.evolve.scoring.policy import Policy
from jumar.evolve.search.margin import Margin
from jumar.project import Project
from jumar.runs import lifecycle
from jumar.runs.blocks import Diff, Line
from jumar.store import Result

HARNESS = "bare, react, a Python file, or a folder that holds harness.py."
run_argument = click.argument("run", required=False)


@click.group()
def evolve() -> None:
    """Improve the harness around a frozen model, with no labels."""


evolve.add_command(tasks)


@evolve.command("run")
@job_options
@agent_options
@click.option("--harness", default="bare", show_default=True, metavar="H", help=HARNESS)
@click.option("--edit", multiple=True, metavar="PATTERN", help="Let only these files of the folder change.")
@counted("--batch-size", 10, "Tasks in a batch.")
@counted("--branches", 3, "Proposals in a round.")
@counted("--rounds", 3, "Rounds in a batch.")
@click.option(
    "--trials",
    type=click.IntRange(0),
    metavar="N",
    help=f"Times that a proposer may try its draft or the tools.  [default: {TRIALS} with --unseen, else 0]",
)
@click.option(
    "--unseen", metavar="FILE|N", help="Select on tasks that no proposer sees: a file, or N set aside."
)
@threshold("--margin", 0.05, "With --unseen: the share of them by which a challenger must lead.")
@threshold("--call-cost", 0.02, "With --unseen: the part of a task that each extra solver call costs it.")
@click.option(
    "--replay",
    type=click.IntRange(0),
    metavar="N",
    default=20,
    show_default=True,
    help="With --unseen: the most tasks of earlier batches to compare on too.",
)
@click.option(
    "--learn-from-labels", is_flag=True, help="Show the agent the tasks' gold. The receipt says so."
)
@click.option("--no-round-trip", is_flag=True, help="Skip the proxy that costs two solver calls an answer.")
@click.option("--best-of-n", is_flag=True, help="Also measure voting, for the same solver calls.")
@click.option("--held-out", type=FILE, help="Labelled tasks that decide promotion and rollback.")
@threshold("--max-drop", 0.10, "Roll back when the held-out score falls by more.")
@threshold("--max-overclaim", 0.20, "Roll back when the judge's claim exceeds the held-out score by more.")
@threshold("--max-timeouts", 0.05, "Roll back when more of the tasks time out.")
@click.option("--dry-run", is_flag=True, help="Check the input and estimate the calls; call nothing.")
def start(agent: AgentSettings, as_json: bool, dry_run: bool, **flags: Any) -> None:
    """Evolve a harness on a stream of tasks.

    The solver is the model inside the harness. The agent proposes new harnesses, and judges them.
    """
    project = open_project()
    flags |= {
        "agent": project.agent_settings(agent),
        "round_trip": not flags["no_round_trip"],
        "held_out": flags["held_out"] and flags["held_out"].absolute(),
        "policy": Policy(**{name: flags[name] for name in Policy.model_fields}),
        "margin": Margin(share=flags["margin"], call_cost=flags["call_cost"]),
        **unseen_fields(flags["unseen"]),
    }
    if flags["trials"] is None:
        flags["trials"] = TRIALS if flags["unseen"] or flags.get("set_aside") else 0
    plan = EvolvePlan(**job_fields(flags, project.config.solver))
    if not dry_run:
        _run(project, as_json, method.evolve, plan)
        return
    estimate, notices = method.dry_run(project, plan)
    say(*(Line.of("note", notice, "warning") for notice in notices), stderr=True)
    if as_json:
        print_json(asdict(estimate))
    else:
        say(describe_estimate(estimate))


@evolve.command()
@job_options
@click.option("--harness", required=True, metavar="H", help=HARNESS)
@click.option("--against", metavar="H", help="A second harness, to compare with task by task.")
@click.option(
    "--votes",
    type=click.IntRange(1, 100),
    default=1,
    metavar="N",
    help="Score a vote among N runs of --harness.",
)
def score(**flags: Any) -> None:
    """Score a harness against the tasks' gold, or compare two."""
    _measure(method.SCORE, flags)


@evolve.command()
@job_options
def proxies(**flags: Any) -> None:
    """Try the proxies on answers known to be right."""
    _measure(method.PROXIES, flags)


def _measure(what: method.Measure, flags: dict[str, Any]) -> None:
    project = open_project()
    job = ScoringJob(**job_fields(flags, project.config.solver))
    _run(project, flags["as_json"], lifecycle.start, what, job)


def _run(project: Project, as_json: bool, command: Callable[..., Result], *arguments: object) -> None:
    """Run a command with live progress, print its result and exit."""
    with progress() as watch:
        result = command(project, *arguments, watch)
    finish(project, result, as_json)


@evolve.command()
@run_argument
@cap_options
@json_option
def resume(run: str | None, caps: Caps, as_json: bool) -> None:
    """Go on with a run, under new caps. They count from the run's start."""
    _run(open_project(), as_json, method.resume, run, caps)


@evolve.command()
@run_argument
@click.option("--seed", type=int, default=1, show_default=True, help="Of the new order.")
@json_option
def control(run: str | None, seed: int, as_json: bool) -> None:
    """Repeat a run with its tasks shuffled. `show` then compares the two."""
    _run(open_project(), as_json, method.control, run, seed)


@evolve.command()
@run_argument
@json_option
def show(run: str | None, as_json: bool) -> None:
    """Show a run's batches, the judge's reasons and the scores."""
    project = open_project()
    report = EvolveReport(project, project.find_run(Evolution.open(project.store, run).run))
    if as_json:
        print_json(report.overview_json())
    else:
        say(*report.overview())


@evolve.command()
@run_argument
@click.option("--harness", "candidate", metavar="ID", help="Any of the run's; by default the one in force.")
@click.option("--diff", is_flag=True, help="Print how it differs from the starting harness.")
def export(run: str | None, candidate: str | None, diff: bool) -> None:
    """Print a harness, to keep in a file."""
    project = open_project()
    past = Evolution.open(project.store, run)
    lifecycle.require_intact(project, past.run)
    name = candidate or past.harness
    if diff:
        say(Diff(past.diff(name, past.lineage(name)[0])))
    elif sys.stdout.isatty():
        say(past.source(name))
    else:
        sys.stdout.buffer.write(past.source(name).encode())


@evolve.command()
@run_argument
@click.option("--to", metavar="ID", help="A good version; by default the one before the present.")
@by_option
@json_option
def rollback(run: str | None, to: str | None, by: str | None, as_json: bool) -> None:
    """Put an earlier good harness back in force."""
    project = open_project()
    finish(project, method.roll_back(project, run, to, by=by or project.user), as_json)
