"""`study`: a replay of your commits, and the papers' experiments on your agent and tasks."""

from pathlib import Path
from typing import Any

import click

from jumar.cli.options import (
    COUNT,
    SECONDS,
    Callback,
    agent_options,
    cap_options,
    findings_options,
    json_option,
    open_project,
    wait_for_quota_option,
    write_output,
)
from jumar.cli.run import check_option, timeout_option, unconfined_option
from jumar.cli.screen import finish, progress
from jumar.config import Caps, ModelSettings

FILE = click.Path(dir_okay=False, exists=True, resolve_path=True, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
EVIDENCE = click.Choice(["trace", "verdict", "stale", "none"])
STATES = click.Choice(["right", "wrong", "both"])
PRINT = Path("-")

seeds_option = click.option(
    "--seeds", type=click.IntRange(1, 1000), default=1, metavar="N", help="Repeat all of it N times (1)."
)
source_option = click.option(
    "--from", "source", metavar="RUN", help="The study of revisions whose states to use (the latest)."
)
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Run the tests on this Dask cluster.")


def study_options(command: Callback) -> Callback:
    jobs = click.option(
        "--jobs", type=click.IntRange(1, 256), default=4, metavar="N", help="Units to measure at once (4)."
    )
    return jobs(cap_options(json_option(command)))


@click.group()
def study() -> None:
    """Measure whether any of this helps, on your own commits or with your own agent."""


@study.command()
@click.option(
    "--commits", type=click.IntRange(1, 10_000), default=20, metavar="N", help="How many to replay (20)."
)
@check_option
@timeout_option
@findings_options
@unconfined_option
@click.option("--max-seconds", type=SECONDS, metavar="SECONDS", help="Start no commit after this long.")
@json_option
def history(max_seconds: float | None, as_json: bool, **options: Any) -> None:
    """Show what `jumar run` would have said of your last commits. It needs no agent."""
    from jumar.study.history.method import start

    project = open_project()
    with progress() as watch:
        result = start(project, caps=Caps(seconds=max_seconds), watch=watch, **options)
    finish(project, result, as_json)


@study.command()
@click.option("--tasks", type=FILE, required=True, help="Repairs, in HumanEvalPack's format.")
@click.option("--limit", type=COUNT, metavar="N", help="Only the first N tasks.")
@agent_options
@click.option(
    "--revisions", type=click.IntRange(1, 100), default=3, metavar="N", help="Forced revisions (3)."
)
@click.option(
    "--evidence", type=EVIDENCE, default="trace", help="What the agent is told of the visible tests (trace)."
)
@seeds_option
@scheduler_option
@study_options
def revisions(**fields: Any) -> None:
    """Force revisions with and without the guard, and count what is found and lost."""
    _start(kind="revisions", **fields)


@study.command()
@source_option
@agent_options
@click.option("--states", type=STATES, default="both", help="Which states to start from (both).")
@seeds_option
@scheduler_option
@study_options
def evidence(**fields: Any) -> None:
    """Give the same right and wrong states each kind of evidence."""
    _start(kind="evidence", **fields)


@study.command()
@source_option
@click.option(
    "--judge", "judges", multiple=True, metavar="MODEL", help="Judges programs, and writes tests. Repeatable."
)
@click.option("--base-url", metavar="URL", help="The judges' OpenAI-compatible endpoint.")
@click.option("--key-env", metavar="NAME", help="The variable that holds the judges' key.")
@wait_for_quota_option
@scheduler_option
@study_options
def verifiers(judges: tuple[str, ...], **fields: Any) -> None:
    """Compare model judges and test suites by the wrong programs that they accept."""
    model = {name: fields.pop(name) for name in ("base_url", "key_env", "wait_for_quota")}
    if not all(map(str.strip, judges)):
        raise click.UsageError("--judge is empty.")
    if any(model.values()) and not judges:
        raise click.UsageError("Name a model with --judge.")
    models = [ModelSettings(model=name, **model) for name in dict.fromkeys(judges)]
    _start(kind="verifiers", judges=models, **fields)


@study.command()
@click.argument("name")
@click.option("--cases", "tasks", type=FILE, required=True, help="The cases to reveal, with their rules.")
@click.option("--withheld", type=FILE, required=True, help="The cases that run only at the end.")
@click.option("--spec", "specification", type=FILE, help="For spec-first (the sketch and every case's rule).")
@agent_options
@seeds_option
@study_options
def sketch(name: str, **fields: Any) -> None:
    """Compare the sketch method with its two controls and with spec-first."""
    _start(kind="sketch", sketch=name.removeprefix("sketches/").rstrip("/"), **fields)


@study.command()
@click.argument("run", required=False)
@click.option("--csv", type=NEW_FILE, help="Write the figures and comparisons as CSV (-: print them).")
@click.option("--plot", type=NEW_FILE, help="Draw them, as .png, .svg or .pdf.")
@json_option
def report(run: str | None, csv: Path | None, plot: Path | None, as_json: bool) -> None:
    """Show a finished study again, by default the latest."""
    from jumar.study import method
    from jumar.study.figures import export
    from jumar.study.report import StudyReport

    if as_json and csv == PRINT:
        raise click.UsageError("Give only one of --json and --csv -.")
    project = open_project()
    study = project.report(method.finished(project, run).id)
    if (csv or plot) and not isinstance(study, StudyReport):
        raise click.UsageError("A study of history has no figures for --csv or --plot. --json prints it.")
    if plot:
        write_output(plot, export.as_plot(study.details, plot))
    if csv == PRINT:
        click.echo(export.as_csv(study.details), nl=False)
        return
    if csv:
        write_output(csv, export.as_csv(study.details))
    assert study.result
    finish(project, study.result, as_json)


def _start(as_json: bool, **fields: Any) -> None:
    from jumar.study import method
    from jumar.study.plan import StudyPlan

    project = open_project()
    if "source" in fields:
        fields |= method.building_on(project, fields["source"])
    with progress() as watch:
        result = method.start(project, StudyPlan(**fields), watch)
    finish(project, result, as_json)
