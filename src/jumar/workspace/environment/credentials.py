"""List the user's credentials, which a process cannot read unless it is given them."""

import os
import tomllib
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path

from jumar.folders import expand

_IN_HOME = """
    .ssh .gnupg .netrc .git-credentials .pypirc .password-store .local/share/keyrings .aws .azure .oci .kube
    .docker/config.json .vault-token .terraform.d/credentials.tfrc.json .cache/huggingface/token""".split()
_IN_CONFIG = ("gcloud", "gh", "glab-cli", "git/credentials", "rclone", "op")
_VARIABLES = (
    *("GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE", "KUBECONFIG", "SSH_AUTH_SOCK"),
    *("CLAUDE_CODE_CLIENT_KEY", "ANTHROPIC_IDENTITY_TOKEN_FILE"),
)


def credentials(given: Mapping[str, str], listed: Collection[Path], *, for_agent: bool = False) -> list[Path]:
    """Return the credentials to hide: all but those that a variable or a `listed` path gives the process.

    The known agents' whole folders are among them. An agent loses only the logins there, since people
    link one agent's instructions and skills to another's.
    """
    home = Path.home()
    config = Path(os.getenv("XDG_CONFIG_HOME") or home / ".config")
    paths = [home / name for name in _IN_HOME] + [config / name for name in _IN_CONFIG]
    paths += [Path(os.environ[name]) for name in _VARIABLES if os.getenv(name, "").startswith("/")]
    paths += [*_agent_paths("logins"), *([] if for_agent else _agent_paths("writable"))]
    shared = {os.path.realpath(folder) for folder in (home, home / ".config", config, *home.parents)}
    named = [*listed, *(Path(given[name]) for name in _VARIABLES if name in given)]
    meant = {os.path.realpath(path) for path in named} - shared
    return [
        path
        for path in dict.fromkeys(paths)
        if os.access(path, os.F_OK) and os.path.realpath(path) not in shared
        if meant.isdisjoint(map(os.path.realpath, (path, path.parent)))
    ]


def _agent_paths(field: str) -> Iterator[Path]:
    """Yield the paths in a field of the known agents, where a variable moves them and where they were."""
    for entry in (entry for agent in _known_agents() for entry in agent[field] if "/" in entry):
        path = entry.partition("#")[0]
        yield from (expand(path).absolute(), expand(path, {}))


@cache
def _known_agents() -> list[dict[str, list[str]]]:
    return list(
        tomllib.loads(files("jumar").joinpath("agents/known.toml").read_text("utf-8"))["agents"].values()
    )
