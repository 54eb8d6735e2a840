"""List the user's credentials, which a process cannot read unless it is given them."""

import os
import tomllib
from collections.abc import Collection, Hashable, Mapping
from functools import cache, lru_cache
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
    paths += _agent_paths(for_agent, (Path.cwd(), *os.environ.items()))
    shared = {os.path.realpath(folder) for folder in (home, home / ".config", config, *home.parents)}
    named = [*listed, *(Path(given[name]) for name in _VARIABLES if name in given)]
    meant = {os.path.realpath(path) for path in named} - shared
    return [
        path
        for path in dict.fromkeys(paths)
        if os.access(path, os.F_OK) and os.path.realpath(path) not in shared
        if meant.isdisjoint(map(os.path.realpath, (path, path.parent)))
    ]


@lru_cache(maxsize=4)  # each launch asks
def _agent_paths(only_logins: bool, _depends_on: Hashable) -> list[Path]:
    """Return the known agents' logins and folders, where a variable moves them and where they were."""
    fields = ("logins",) if only_logins else ("logins", "writable")
    entries = (entry for field in fields for agent in _known_agents() for entry in agent[field])
    names = (entry.partition("#")[0] for entry in entries if "/" in entry)
    return [path for name in names for path in (expand(name).absolute(), expand(name, {}))]


@cache
def _known_agents() -> list[dict[str, list[str]]]:
    return list(
        tomllib.loads(files("jumar").joinpath("agents/known.toml").read_text("utf-8"))["agents"].values()
    )
