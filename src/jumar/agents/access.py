"""Give an agent its variables, folders and logins, and test from inside the sandbox that it has them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from jumar.agents.logins import describe_logins, find_logins, keyring_problem, login_paths
from jumar.config import AgentDefinition
from jumar.folders import expand
from jumar.sandbox import Launch
from jumar.workspace.environment.inherited import listed
from jumar.workspace.execution import ExecutionEnvironment

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")
_KEYRING = ("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR")  # the way to it is also a way out of a sandbox
_SECONDS = 30
# Prints the number of each argument that is a file which can be opened, or a folder that holds something.
_READABLE = """n=0; for path; do
    test -f "$path" && true < "$path" && echo $n
    test -d "$path" && test -n "$(ls -A "$path")" && echo $n
    n=$((n + 1))
done 2> /dev/null"""
_UNHIDE = "Take it out of `hide` in jumar.toml, or move it out of the checkout and of Jumar's own folders."


@dataclass(frozen=True)
class Reach:
    works: bool | None  # None: the definition names no logins
    detail: str
    fix: str = ""


def launch_as(
    definition: AgentDefinition,
    argv: Sequence[str],
    environment: ExecutionEnvironment,
    env: Mapping[str, str],
) -> Launch:
    """Return the launch of `argv` with the agent's variables, its folders and its logins."""
    pass_env = [*definition.pass_env, *_PROXIES, *([] if environment.sandbox.confines else _KEYRING)]
    # A variable that it is given may name a file, such as the key of a client certificate.
    named = (Path(value) for value in listed(definition.pass_env).values() if value.startswith("/"))
    readable = list(filter(os.path.isfile, named))
    writable = [_real(expand(path)) for path in definition.writable]
    writable += list(_linked_logins(definition, outside=[*writable, *map(_real, environment.hidden)]))
    launch = environment.launch(argv, env=env, pass_env=pass_env, readable=readable, writable=writable)
    own = login_paths([*definition.logins, *definition.keyring_logins])
    hidden = [path for path in launch.access.hidden if path not in own]
    return replace(launch, access=replace(launch.access, hidden=hidden))


def make_folders(definition: AgentDefinition) -> None:
    """Create the agent's own folders, which it could not do in the sandbox."""
    for folder in (expand(path) for path in definition.writable if path.endswith("/")):
        with suppress(OSError):
            _real(folder).mkdir(mode=0o700, parents=True, exist_ok=True)


def probe_reach(definition: AgentDefinition, program: str, environment: ExecutionEnvironment) -> Reach:
    """Return what the agent would find. The agent is not started, so a login may have expired."""
    launch, sandbox = launch_as(definition, [program], environment, definition.env), environment.sandbox
    logins = find_logins(definition.logins, launch.env)
    paths = [program, *(login.name for login in logins if login.is_file)]
    done = sandbox.run(replace(launch, argv=["sh", "-c", _READABLE, "sh", *paths]), timeout=_SECONDS)
    hidden = [path for number, path in enumerate(paths) if str(number) not in done.output.split()]
    if program in hidden:
        return Reach(False, f"cannot be read in the {sandbox.name} sandbox", _UNHIDE)
    if usable := [login for login in logins if login.name not in hidden]:
        return Reach(True, describe_logins(definition, usable))
    if hidden:
        return Reach(False, f"cannot read {hidden[0]} in the {sandbox.name} sandbox", _UNHIDE)
    if problem := keyring_problem(definition):
        if sandbox.confines:
            return Reach(False, f"has no login that it can reach in the {sandbox.name} sandbox", problem)
        return Reach(None, "may have a login in the system's keyring")
    if withheld := [login.name for login in find_logins(definition.logins) if login.name not in launch.env]:
        return Reach(False, f"does not get the variable {withheld[0]}", "List it in the agent's `pass_env`.")
    if definition.logins:
        return Reach(False, "has no key or login", definition.how_to_log_in)
    return Reach(None, "its login cannot be seen")


def _linked_logins(definition: AgentDefinition, outside: Sequence[Path]) -> Iterator[Path]:
    """Yield the files to which its logins are links, and which it must write in order to renew them.

    The agent can make such a link itself, so only a file of the same name counts.
    """
    for link in filter(os.path.islink, login_paths(sign for sign in definition.logins if "#" not in sign)):
        target = _real(link)
        if target.name == link.name and not any(map(target.is_relative_to, outside)):
            yield target


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # pathlib raises for a loop of links
