"""`revise`."""

import click

from jumar.cli.options import agent_options, json_option, open_project
from jumar.cli.run import apply_option, conclude, review_option
from jumar.cli.screen import progress
from jumar.config import AgentSettings


@click.command()
@click.argument("text")
@click.option("--run", metavar="RUN", help="The run to go on from.  [default: this worktree's latest]")
@agent_options
@review_option
@apply_option
@json_option
def revise(
    text: str, run: str | None, agent: AgentSettings, review: bool | None, then_apply: bool, as_json: bool
) -> None:
    """Ask the agent for more changes to a run's work, applied or not.

    The agent is given TEXT, and goes on from that run's files. The old and the new work are judged and
    delivered as one change. By default the agent is that run's own.
    """
    project = open_project()
    with progress() as watch:
        result = project.revise(text, run, agent, watch=watch)
    conclude(project, result, then_apply=then_apply, as_json=as_json, review=review)
