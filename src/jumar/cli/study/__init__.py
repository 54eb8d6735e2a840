"""`study`: the papers' experiments, on your agent and tasks."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from jumar.cli.options import COUNT, Callback, agent_options, json_option, open_project
from jumar.cli.screen import progress
from jumar.config import AgentSettings
from jumar.store.runs import Run

if TYPE_CHECKING:
    from jumar.project import Project

FILE = click.Path(dir_okay=False, exists=True, resolve_path=True, path_type=Path)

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
    return jobs(json_option(command))


@click.group()
def study() -> None:
    """Measure whether any of this helps, with your own agent."""


@study.command()
@click.option("--tasks", type=FILE, required=True, help="Repairs, in HumanEvalPack's format.")
@click.option("--limit", type=COUNT, metavar="N", help="Only the first N tasks.")
@agent_options
@click.option(
    "--revisions", type=click.IntRange(1, 100), default=3, metavar="N", help="Forced revisions (3)."
)
@click.option(
    "--evidence",
    type=click.Choice(["trace", "verdict", "stale", "none"]),
    default="trace",
    help="What the agent is told of the visible tests (trace).",
)
@seeds_option
@scheduler_option
@study_options
def revisions(as_json: bool, **fields: Any) -> None:
    """Force revisions with and without the guard, and count what is found and lost."""
    _start(as_json, kind="revisions", **fields)


@study.command()
@source_option
@agent_options
@click.option(
    "--states",
    type=click.Choice(["right", "wrong", "both"]),
    default="both",
    help="Which states to start from (both).",
)
@seeds_option
@scheduler_option
@study_options
def evidence(as_json: bool, **fields: Any) -> None:
    """Give the same right and wrong states each kind of evidence."""
    _start(as_json, kind="evidence", **fields)


def resume_study(project: "Project", run: Run, agent: AgentSettings, as_json: bool) -> NoReturn:
    from jumar.cli.study import telling
    from jumar.study import runs

    with progress(telling.describe) as watch:
        result = runs.resume(project, run, agent, watch)
    telling.finish(result, as_json)


def _start(as_json: bool, **fields: Any) -> None:
    from jumar.cli.study import telling
    from jumar.study import runs
    from jumar.study.plan import Plan

    project = open_project()
    if "source" in fields:
        fields |= runs.building_on(project, fields["source"])
    with progress(telling.describe) as watch:
        result = runs.start(project, Plan(**fields), watch)
    telling.finish(result, as_json)
