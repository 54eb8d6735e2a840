"""Decide what a process inherits from the user: variables, credentials, caches and a temporary folder."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from platformdirs.unix import Unix

from jumar.errors import Abstention
from jumar.folders import cache_folder, remove, short_hash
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

_SESSION = r"SSH_(AUTH_SOCK|AGENT_PID)|GPG_AGENT_INFO|DBUS_SESSION_BUS_ADDRESS|XDG_RUNTIME_DIR|KUBECONFIG"
# Variables that reach the user's session, or come from the git, make or test runner that started Jumar.
_FOREIGN = any_of(
    _SESSION,
    r"TMUX(_PANE)?"
    r"|GIT_(?!SSL_CA|EXEC_PATH|AUTHOR_(NAME|EMAIL)|COMMITTER_(NAME|EMAIL)|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)).*"
    r"|GITHUB_(ENV|OUTPUT|PATH|STATE|STEP_SUMMARY)|MAKEFLAGS|MFLAGS|MAKELEVEL|OLDPWD|_",
    *(runner.dropped_variables for runner in RUNNERS),
)

_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|(.*))""", re.MULTILINE
)

_LONGEST_SCRATCH = 64  # programs put sockets below TMPDIR, and a socket's whole path must fit in 104 bytes


@lru_cache(maxsize=1024)  # each launch asks about every variable
def is_secret(name: str, value: str) -> bool:
    if _PLAINLY_NO_SECRET.fullmatch(value) or _NAMED_LIKE_SECRETS.fullmatch(name):
        return False
    return bool(_SECRET_NAME.search(name) or _SECRET_SHAPE.search(value))


def scrubbed(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables without secrets, and without those that belong to Jumar's own session."""
    return {k: v for k, v in variables.items() if not is_secret(k, v) and not _FOREIGN.fullmatch(k)}


def listed(patterns: Sequence[str]) -> dict[str, str]:
    """Return the variables that `patterns` name. Globs skip git's, which point at the real repository."""
    globbed = {k for k in os.environ for p in patterns if fnmatchcase(k, p) and not k.startswith("GIT_")}
    return {name: value for name, value in os.environ.items() if name in globbed or name in patterns}


def withheld(patterns: Sequence[str]) -> list[str]:
    """Return the names of the user's secrets and session variables that `patterns` do not let through."""
    left_out = sorted(os.environ.keys() - scrubbed(os.environ).keys() - listed(patterns).keys())
    return [name for name in left_out if not _FOREIGN.fullmatch(name) or re.fullmatch(_SESSION, name)]


def secrets(variables: Mapping[str, str]) -> set[str]:
    """Return the values to keep out of logs, also as a test's id escapes them, and any URL's password."""
    values = {v for name, v in variables.items() if is_secret(name, v) and not _FOREIGN.fullmatch(name)}
    values |= {found for value in values for found in re.findall(r"://[^/\s:@]*:([^/\s]+)@", value)}
    values |= {line for value in values for line in value.splitlines()}  # a log is redacted line by line
    return values | {value.encode("unicode_escape").decode() for value in values}


def assignments(text: str) -> list[tuple[str, str]]:
    """Return the names and values in a `.env` file, in order. A value in quotes may span lines."""
    found = _ASSIGNMENT.findall(text)
    return [
        (name, double or single or bare.partition(" #")[0].strip()) for name, double, single, bare in found
    ]


def dotenv(text: str) -> dict[str, str]:
    return dict(assignments(text))


def read_dotenv(path: Path) -> dict[str, str]:
    return dotenv(path.read_text("utf-8-sig", errors="replace"))


def required(variables: Mapping[str, str], cwd: Path, scratch: Path) -> dict[str, str]:
    """Return the variables that every process gets, so that no result comes from an earlier tree's cache."""
    fixed = dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(scratch)) | {"PWD": str(cwd)}
    return fixed | {name: value for runner in RUNNERS for name, value in runner.variables(variables).items()}


def build_caches() -> tuple[list[Path], dict[str, str]]:
    """Return the user's build caches, and variables that send a tool to Jumar's where the user has none."""
    home, spare = Path.home(), cache_folder() / "builds"
    bases = [Unix().user_cache_path, *[home / "Library/Caches"] * (sys.platform == "darwin")]
    folders, variables = [spare], {}
    for default, name, _ in (cache for runner in RUNNERS for cache in runner.caches(os.environ)):
        place = Path(os.getenv(name) or os.getenv(name.upper()) or default).expanduser()
        found = [base / place for base in bases if os.access(base / place, os.W_OK)]
        folders += found
        if name and not found:
            variables[name] = str(spare / name.lower())
    spare.mkdir(parents=True, exist_ok=True)
    return folders, variables


def private_caches(folder: Path) -> dict[str, str]:
    """Return the variables that move into `folder` each cache that is useless unless it can be written."""
    caches = (cache for runner in RUNNERS for cache in runner.caches(os.environ))
    return {cache.variable: str(folder / cache.variable.lower()) for cache in caches if cache.must_write}


def short_scratches() -> Path:
    """Return the folder that holds the temporary folders of slots whose own path is too long."""
    base = "/var/tmp" if os.access("/var/tmp", os.W_OK) else tempfile.gettempdir()
    return Path(base).resolve() / f"jumar-{os.getuid()}"


@contextmanager
def scratch_folder(home: Path) -> Iterator[Path]:
    """Yield an empty temporary folder. Its name is fixed, so the next use clears what a crash left."""
    scratch = home / "tmp"
    if len(os.fsencode(scratch)) > _LONGEST_SCRATCH:
        shared = short_scratches()
        shared.mkdir(mode=0o700, exist_ok=True)
        if shared.lstat().st_uid != os.getuid():
            raise Abstention("foreign-scratch", f"Another user owns {shared}. Ask them to remove it.")
        scratch = shared / short_hash(home)
    remove(scratch)
    scratch.mkdir(mode=0o700, parents=True)
    try:
        yield scratch
    finally:
        remove(scratch)
