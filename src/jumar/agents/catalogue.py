"""Look up the definitions of named agents, and which of them are ready on this machine."""

import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from jumar.agents.logins import find_logins
from jumar.config import HARNESS_PREFIX, AgentDefinition, Command, Config, parse_toml, shell_line
from jumar.errors import UsageError

MANUAL = "manual"
ACP_PREFIX = "acp:"


@dataclass(frozen=True)
class AgentStatus:
    name: str
    program: str | None  # where it is installed
    logged_in: bool | None  # whether a key or a login file is there, not whether it works; None: cannot tell
    fix: str  # empty when nothing is known to be wrong


def survey_agents(own: Mapping[str, AgentDefinition]) -> list[AgentStatus]:
    """Return each named agent's status, those of `jumar.toml` first. It starts and contacts nothing."""
    return [_status(name, definition) for name, definition in definitions(own).items()]


def find_installed(own: Mapping[str, AgentDefinition]) -> str:
    """Return the name of the first installed agent, preferring one with a login."""
    installed = [status for status in survey_agents(own) if status.program]
    if not installed:
        raise UsageError(
            "no-agent",
            f"No agent is named, and none of {', '.join(definitions(own))} is on PATH. Install one "
            "(`jumar doctor` says how), or name one as [agent] in jumar.toml. "
            "A command also takes --agent-command CMD, --model NAME or --agent manual.",
        )
    return min(installed, key=lambda status: [True, None, False].index(status.logged_in)).name


def define(name: str, own: Mapping[str, AgentDefinition]) -> AgentDefinition:
    """Return the definition of a named agent, or of `acp:COMMAND`."""
    named = definitions(own)
    if name.startswith(ACP_PREFIX) and name not in named:
        return _acp_command(name.removeprefix(ACP_PREFIX), named)
    if name not in named:
        raise UsageError(
            "unknown-agent",
            f"There is no agent {name!r}. Choose one of {', '.join([*named, MANUAL])}, "
            f"{HARNESS_PREFIX}PATH or {ACP_PREFIX}COMMAND, "
            "or define it in an [agents.NAME] table of jumar.toml.",
        )
    return named[name]


def definitions(own: Mapping[str, AgentDefinition]) -> dict[str, AgentDefinition]:
    """Return the user's definitions, each merged over the one that it extends, then the built-in ones."""
    known, merged = _known(), {}
    for name, definition in own.items():
        base = known.get(definition.like or name)
        if base is None and (definition.like or not definition.run):
            problem = f"needs `run`, or `like` with one of {', '.join(known)}"
            raise UsageError("bad-config", f"jumar.toml: [agents.{name}] {problem}.")
        merged[name] = extend(base, definition) if base else definition
    return merged | {name: definition for name, definition in known.items() if name not in merged}


def define_command(command: Command) -> AgentDefinition:
    """Define `--agent-command`. One that begins with a known CLI gets that CLI's folders and logins."""
    program = next((word for word in shell_line(command).split() if "=" not in word), "")
    base = _known().get(Path(program).name, AgentDefinition())
    return AgentDefinition(run=command, writable=base.writable, logins=base.logins)


@cache
def _known() -> dict[str, AgentDefinition]:
    return parse_toml(Config, files(__package__).joinpath("known.toml").read_bytes(), "known.toml").agents


def extend(base: AgentDefinition, own: AgentDefinition) -> AgentDefinition:
    """Return `base` with the fields that `own` gives. Variables, paths and temporary files add up."""
    changes = {field: getattr(own, field) for field in own.model_fields_set}
    if own.acp:  # the flags of its plain command line do not apply
        changes = {"confined": [], "unconfined": []} | changes
    added = {key: getattr(base, key) + getattr(own, key) for key in ("pass_env", "writable", "temp_files")}
    return base.model_copy(update=changes | added | {"env": base.env | own.env})


def _acp_command(line: str, named: Mapping[str, AgentDefinition]) -> AgentDefinition:
    """Define an ACP command. `codex-acp`, say, gets the login of the agent `codex`."""
    try:
        program, *arguments = shlex.split(line)
    except ValueError:
        raise UsageError("unknown-agent", 'Give a command after acp:, as in "acp:gemini --acp".') from None
    own = AgentDefinition(run=[program, *arguments], acp=True, args=[], model=None)
    base = named.get(Path(program).name.partition("-")[0])
    return extend(base, own) if base else own


def _status(name: str, definition: AgentDefinition) -> AgentStatus:
    words = definition.run.split() if isinstance(definition.run, str) else definition.run or [name]
    program = shutil.which(words[0])
    if program is None:
        return AgentStatus(name, None, None, definition.how_to_install or f"Put `{words[0]}` on PATH.")
    logins = find_logins([*definition.logins, *definition.keyring_logins])
    logged_in = bool(logins) if definition.logins else None
    return AgentStatus(name, program, logged_in, definition.how_to_log_in if logged_in is False else "")
