"""Options that several commands share."""

import functools
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jumar.config import HARNESS_PREFIX, AgentSettings, Caps, is_harness
from jumar.errors import UsageError
from jumar.folders import write_atomically
from jumar.records.outputs import RAISES, from_typed, stated
from jumar.runs.settings import merge

if TYPE_CHECKING:
    from jumar.project import Project

Callback = Callable[..., None]


class Amount(click.FloatRange):
    """A range of numbers that refuses "nan", which click's own accepts."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value and nothing else.")
by_option = click.option("--by", metavar="NAME", help="Who decides.  [default: git's user.name]")
SECONDS = Amount(0, 1_000_000, min_open=True)
COUNT = click.IntRange(min=1)
attempt_option = click.option(
    "--attempt", type=COUNT, metavar="N", help="Take this attempt of the run, and not the chosen one."
)

# Field of AgentSettings: its option.
_AGENT_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "name": (
        "--agent",
        {"metavar": "NAME", "help": "An agent CLI that `jumar doctor` lists, or harness:PATH."},
    ),
    "command": ("--agent-command", {"metavar": "CMD", "help": "A shell line; gets the prompt on its input."}),
    "model": ("--model", {"metavar": "NAME", "help": "A model to use as the agent, or in its harness."}),
    "base_url": ("--base-url", {"metavar": "URL", "help": "The model's OpenAI-compatible endpoint."}),
    "key_env": ("--key-env", {"metavar": "NAME", "help": "The variable that holds the model's key."}),
    "timeout": ("--agent-timeout", {"type": SECONDS, "metavar": "SECONDS", "help": "Limit for one call."}),
    "wait_for_quota": (
        "--wait-for-quota",
        {"flag_value": 86_400, "default": None, "help": "Wait up to a day for a spent quota to return."},
    ),
}
wait_for_quota_option = click.option("--wait-for-quota", **_AGENT_OPTIONS["wait_for_quota"][1])


def agent_options(command: Callback) -> Callback:
    """Add AGENT's flags. The command gets them as `agent`, with only the given fields set."""

    @functools.wraps(command)
    def with_agent(**values: Any) -> None:
        flags = {field: values.pop(f"agent_{field}") for field in _AGENT_OPTIONS}
        if is_harness(flags["name"]):
            flags["name"] = _with_absolute_path(flags["name"])
        kinds = ("name", "command") if is_harness(flags["name"]) else ("name", "command", "model")
        if sum(flags[field] is not None for field in kinds) > 1:
            raise click.UsageError("Give only one of --agent, --agent-command and --model.")
        for field, value in flags.items():
            if isinstance(value, str) and not value.strip():
                raise click.UsageError(f"{_AGENT_OPTIONS[field][0]} is empty.")
        command(agent=AgentSettings(**{f: v for f, v in flags.items() if v is not None}), **values)

    for field, (flag, settings) in reversed(_AGENT_OPTIONS.items()):
        click.option(flag, f"agent_{field}", **settings)(with_agent)
    return with_agent


def _with_absolute_path(agent: str) -> str:
    """Return `harness:PATH` so that the run can be resumed from any folder. A starter's name stays."""
    name = agent.removeprefix(HARNESS_PREFIX)
    return agent if name in ("", "bare", "react") else f"{HARNESS_PREFIX}{Path(name).expanduser().absolute()}"


def cap_options(command: Callback) -> Callback:
    """Add the flags that cap a run's spending. The command gets `caps`, with only the given ones set."""

    @functools.wraps(command)
    def with_caps(**values: Any) -> None:
        given = {field: values.pop(f"max_{field}") for field in Caps.model_fields}
        command(caps=merge(Caps(), **given), **values)

    seconds = "Stop after this much time."
    click.option("--max-seconds", type=SECONDS, metavar="SECONDS", help=seconds)(with_caps)
    click.option("--max-tokens", type=COUNT, metavar="N", help="Begin no call after this many tokens.")(
        with_caps
    )
    calls = "Stop at this many paid calls, to the agent and the models together."
    return click.option("--max-calls", type=COUNT, metavar="N", help=calls)(with_caps)


def findings_options(command: Callback) -> Callback:
    """Add the flags about findings. The command gets each under its name in `[run]`, or None."""
    hold = click.option(
        "--hold",
        multiple=True,
        metavar="CODE",
        callback=lambda context, parameter, codes: list(codes) or None,
        help="The findings that hold a change, in place of the default set: a code, default or none. "
        "Repeatable.",
    )
    same_behaviour = click.option(
        "--same-behaviour",
        is_flag=True,
        default=None,
        help="The change is a refactor, and every difference in behaviour holds it.",
    )
    seconds = click.option(
        "--findings-seconds",
        type=Amount(0, 1_000_000),
        metavar="N",
        help="Look for findings this long; 0 looks for none.  [default: 3 runs of the checks, at least 30]",
    )
    return hold(same_behaviour(seconds(command)))


def challenger_options(command: Callback) -> Callback:
    """Add the challenger's flags. The command gets `challenge`, and `challenger` if they choose an agent."""

    @functools.wraps(command)
    def with_challenger(challenger_name: str | None, challenger_command: str | None, **values: Any) -> None:
        flags = {"name": challenger_name, "command": challenger_command}
        given = {field: value for field, value in flags.items() if value is not None}
        if len(given) > 1:
            raise click.UsageError("Give only one of --challenger and --challenger-command.")
        if not all(map(str.strip, given.values())):
            raise click.UsageError(f"--challenger{'-command' * ('command' in given)} is empty.")
        command(challenger=AgentSettings.model_validate(given) if given else None, **values)

    challenge = click.option(
        "--challenge",
        is_flag=True,
        default=None,
        help="Have a second agent look for faults, which it must prove with failing tests.",
    )
    name = click.option(
        "--challenger", "challenger_name", metavar="NAME", help="Challenge with this agent CLI, or manual."
    )
    line = click.option("--challenger-command", metavar="CMD", help="Challenge with this shell line.")
    return challenge(name(line(with_challenger)))


def parsed_json(flag: str, text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError("bad-usage", f"{flag} is not JSON: {error}.") from None


def parsed_output(expected: str | None, raises: str | None = None, flag: str = "--expected") -> Any:
    """Return the output that `--expected` or `--raises` gives, as a case states it, or None for neither."""
    if expected and raises:
        raise UsageError("bad-usage", "Give either --expected or --raises.")
    if raises:
        return {RAISES: raises}
    return stated(from_typed(parsed_json(flag, expected))) if expected else None


def write_output(path: Path, content: str | bytes) -> None:
    """Write the file that an option names."""
    try:
        write_atomically(path, content)
    except OSError as error:
        raise UsageError("bad-usage", f"Cannot write {path}: {error.strerror}.") from error


def open_project() -> "Project":
    """Open the project around the current folder. It is closed when the command ends."""
    from jumar.project import Project

    return click.get_current_context().with_resource(Project.open())
