"""Options that the sketch commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from jumar.cli.options import Callback, agent_options, cap_options, open_project
from jumar.config import ModelSettings
from jumar.runs.settings import merge
from jumar.sketch.events import Roles

_MODELS = {
    "reviewer": "Reviews outputs against the sketch.",
    "oracle": "Suggests how to rule on a failure.",
    "runtime": "Answers the projection's own prompts.",
}

name_argument = click.argument(
    "name", callback=lambda _, __, name: name.removeprefix("sketches/").rstrip("/")
)
cases_option = click.option(
    "--cases", type=click.Path(path_type=Path), metavar="FILE", help="Cases: JSON Lines, JSON, YAML or CSV."
)


def role_options(*roles: str) -> Callable[[Callback], Callback]:
    """Add flags for these roles. The command gets `project` and `roles`, and with a Developer also `caps`."""

    def decorate(command: Callback) -> Callback:
        @functools.wraps(command)
        def with_roles(**values: Any) -> None:
            project, given = open_project(), {"developer": values.pop("agent", None)}
            for role in filter(_MODELS.__contains__, roles):
                model, url = values.pop(role), values.pop(f"{role}_url")
                if url and not (model or getattr(getattr(project.config, role), "model", None)):
                    raise click.UsageError(f"--{role}-url needs --{role} MODEL.")
                given[role] = merge(ModelSettings(), model=model or None, base_url=url or None)
            command(project=project, roles=Roles.model_validate(given), **values)

        for role in reversed([role for role in roles if role in _MODELS]):
            click.option(f"--{role}-url", metavar="URL", help="Its OpenAI-compatible endpoint.")(with_roles)
            click.option(f"--{role}", metavar="MODEL", help=_MODELS[role])(with_roles)
        return agent_options(cap_options(with_roles)) if "developer" in roles else with_roles

    return decorate
