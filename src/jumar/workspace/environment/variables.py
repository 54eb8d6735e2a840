"""Which of Jumar's variables a check or an agent gets."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from jumar.runners import RUNNERS, any_of

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL)S?\d*(_|$)"
    r"|(^|_)(PASS|PAT|AUTH|AUTHORIZATION|ASKPASS|COOKIE|JWT|CREDS|WEBHOOK)(_|$)|_PWD$|^(OP|BW)_SESSION",
    re.IGNORECASE,
)
_SECRET_SHAPE = re.compile(
    r"://[^/\s:@]*:[^/\s]+@|://[\w-]{20,}@"  # a URL with a password, or with a token for its user
    r"|(?i:\b(password|pwd|token|secret|api_?key|accountkey)=[^\s;&]|\bbearer \S{8})"
    r"|-----BEGIN .{0,20}PRIVATE KEY"
    r"|^(sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|ASIA|AIza|hf_|pypi-|eyJ)[\w.-]{16,}$"
)
_PLAINLY_NO_SECRET = re.compile(r"|true|false|yes|no|on|off|\d", re.IGNORECASE)
_NAMED_LIKE_SECRETS = re.compile(r"COREPACK_INTEGRITY_KEYS|.*MAX_(\w+_)?TOKENS")

# Variables that reach the user's session, or come from the git, make or test runner that started Jumar.
_FOREIGN = any_of(
    r"SSH_(AUTH_SOCK|AGENT_PID)|GPG_AGENT_INFO|DBUS_SESSION_BUS_ADDRESS|XDG_RUNTIME_DIR|KUBECONFIG|TMUX(_PANE)?"
    r"|GIT_(?!SSL_CA|EXEC_PATH|AUTHOR_(NAME|EMAIL)|COMMITTER_(NAME|EMAIL)|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)).*"
    r"|GITHUB_(ENV|OUTPUT|PATH|STATE|STEP_SUMMARY)|MAKEFLAGS|MFLAGS|MAKELEVEL|OLDPWD|_",
    *(runner.dropped_variables for runner in RUNNERS),
)


@lru_cache(maxsize=1024)  # each launch asks about every variable
def is_secret(name: str, value: str) -> bool:
    if _PLAINLY_NO_SECRET.fullmatch(value) or _NAMED_LIKE_SECRETS.fullmatch(name):
        return False
    return bool(_SECRET_NAME.search(name) or _SECRET_SHAPE.search(value))


def scrubbed(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables without secrets, and without those that belong to Jumar's own session."""
    return {k: v for k, v in variables.items() if not is_secret(k, v) and not _FOREIGN.fullmatch(k)}


def listed(variables: Mapping[str, str], patterns: Sequence[str]) -> dict[str, str]:
    """Return the variables that `patterns` name. Globs skip git's, which point at the real repository."""
    globbed = {k for k in variables for p in patterns if fnmatchcase(k, p) and not k.startswith("GIT_")}
    return {name: value for name, value in variables.items() if name in globbed or name in patterns}


def secrets(variables: Mapping[str, str]) -> set[str]:
    """Return the values to keep out of logs, also as a test's id escapes them, and any URL's password."""
    values = {v for name, v in variables.items() if is_secret(name, v) and not _FOREIGN.fullmatch(name)}
    values |= {found for value in values for found in re.findall(r"://[^/\s:@]*:([^/\s]+)@", value)}
    return values | {value.encode("unicode_escape").decode() for value in values}


def dotenv(text: str) -> dict[str, str]:
    pairs = re.findall(r"^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=(.*)", text, re.MULTILINE)
    return {name: value.partition(" #")[0].strip().strip("\"'") for name, value in pairs}


def required(variables: Mapping[str, str], cwd: Path, scratch: Path) -> dict[str, str]:
    """Return the variables that every process gets, so that no result comes from an earlier tree's cache."""
    fixed = dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(scratch)) | {"PWD": str(cwd)}
    return fixed | {name: value for runner in RUNNERS for name, value in runner.variables(variables).items()}
