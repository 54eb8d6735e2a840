"""Options that the sketch commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from jumar.cli.options import Callback, agent_options, open_project
from jumar.config import ModelSettings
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
    """Flags for these roles. The command gets `project`, and `roles` with only the given ones set."""

    def decorate(command: Callback) -> Callback:
        @functools.wraps(command)
        def with_roles(**values: Any) -> None:
            project, given = open_project(), {}
            for role in filter(_MODELS.__contains__, roles):
                flags = {"model": values.pop(role), "base_url": values.pop(f"{role}_url")}
                given[role] = _model(role, getattr(project.config, role), flags)
            if (agent := values.pop("agent", None)) and agent.model_fields_set:
                given["developer"] = project.agent_settings(agent)
            command(project=project, roles=Roles.model_validate(given), **values)

        for role in reversed([role for role in roles if role in _MODELS]):
            click.option(f"--{role}-url", metavar="URL", help="Its OpenAI-compatible endpoint.")(with_roles)
            click.option(f"--{role}", metavar="MODEL", help=_MODELS[role])(with_roles)
        return agent_options(with_roles) if "developer" in roles else with_roles

    return decorate


def _model(role: str, configured: ModelSettings | None, flags: dict[str, str | None]) -> ModelSettings | None:
    given: dict[str, str | None] = {field: value for field, value in flags.items() if value}
    if not given:
        return None
    if flags["base_url"]:  # a key is for the endpoint that it was configured with
        given["key_env"] = None
    settings = (configured or ModelSettings()).model_copy(update=given)
    if not settings.model:
        raise click.UsageError(f"--{role}-url needs --{role} MODEL.")
    return settings
