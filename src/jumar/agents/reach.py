"""Test, from inside the sandbox, whether an agent can reach its program and a login."""

from dataclasses import dataclass, replace

from jumar.agents.command import launch_as
from jumar.agents.logins import describe_logins, find_logins, keyring_problem
from jumar.config import AgentDefinition
from jumar.workspace.execution import ExecutionEnvironment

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


def probe_reach(definition: AgentDefinition, program: str, environment: ExecutionEnvironment) -> Reach:
    """Return what the agent would find. The agent is not started, so a login may have expired."""
    launch, sandbox = launch_as(definition, [program], environment), environment.sandbox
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
