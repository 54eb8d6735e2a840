"""`jumar sketch adopt`."""

import click

from jumar import sketch as api
from jumar.cli.inbox import finish_or_ask
from jumar.cli.options import agent_options, cap_options, json_option, open_project
from jumar.cli.screen import at_terminal
from jumar.cli.sketch.deciding import Terminal
from jumar.config import AgentSettings, Caps


@click.command()
@click.argument("function", metavar="MODULE:FUNCTION")
@click.option("--name", metavar="NAME", help="The sketch's name.  [default: the function's]")
@agent_options
@cap_options
@json_option
def adopt(
    function: str, name: str | None, agent: AgentSettings | None, caps: Caps | None, as_json: bool
) -> None:
    """Start a sketch from a function that exists.

    The calls that its tests make become cases, and the Developer drafts the sketch for your approval.
    For JavaScript or TypeScript, give the file's path, as in src/parse.ts:parse.
    """
    project, roles = open_project(), api.Roles(developer=agent)
    with Terminal(project) as terminal:
        person = terminal.decide if at_terminal() and not as_json else None
        result = api.adopt(
            project.workshop, function, name, roles, person=person, caps=caps, watch=terminal.watch
        )
    finish_or_ask(project, result, as_json)
