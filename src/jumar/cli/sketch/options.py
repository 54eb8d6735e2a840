"""The arguments and flags that the sketch commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from jumar.cli.options import Callback, agent_options, cap_options, json_option, open_project
from jumar.config import ModelSettings
from jumar.runs.settings import merge
from jumar.sketch import Roles

_MODELS = {
    "reviewer": "Reviews outputs against the sketch.",
    "oracle": "Suggests what kind of failure a case is.",
    "runtime": "Answers the projection's own prompts.",
}

_name_argument = click.argument(
    "name", callback=lambda _, __, name: name.removeprefix("sketches/").rstrip("/")
)
_cases_option = click.option(
    "--cases",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Cases: JSON Lines, JSON, YAML, CSV or .xlsx.",
)


def command_of(group: click.Group, *roles: str, cases: bool = False) -> Callable[[Callback], object]:
    """Add a command that gets `project`, `name` and `as_json`, any `roles`, and with a Developer `caps`."""
    models = [role for role in roles if role in _MODELS]

    def add(callback: Callback) -> object:
        @functools.wraps(callback)
        def with_project(**values: Any) -> None:
            project, given = open_project(), {"developer": values.pop("agent", None)}
            for role in models:
                model, url = values.pop(role), values.pop(f"{role}_url")
                if url and not (model or getattr(getattr(project.config, role), "model", None)):
                    raise click.UsageError(f"--{role}-url needs --{role} MODEL.")
                given[role] = merge(ModelSettings(), model=model or None, base_url=url or None)
            if roles:
                values["roles"] = Roles.model_validate(given)
            callback(project=project, **values)

        for role in reversed(models):
            click.option(f"--{role}-url", metavar="URL", help="Its OpenAI-compatible endpoint.")(with_project)
            click.option(f"--{role}", metavar="MODEL", help=_MODELS[role])(with_project)
        command = agent_options(cap_options(with_project)) if "developer" in roles else with_project
        return json_option(group.command()(_name_argument(_cases_option(command) if cases else command)))

    return add
