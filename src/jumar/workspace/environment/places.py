"""Places outside the slot: credentials to hide, build caches to share, and a private temporary folder."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from jumar.errors import Abstention
from jumar.folders import cache_folder, remove
from jumar.runners import RUNNERS

_CREDENTIALS = """
    .ssh .gnupg .netrc .git-credentials .pypirc .password-store .local/share/keyrings .aws .azure .oci .kube
    .docker/config.json .vault-token .terraform.d/credentials.tfrc.json .claude/.credentials.json
    .codex/auth.json .gemini/oauth_creds.json .cache/huggingface/token""".split()
_CREDENTIALS_IN_CONFIG = ("gcloud", "gh", "glab-cli", "git/credentials", "rclone", "op")
_VARIABLES = ("GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE", "KUBECONFIG", "SSH_AUTH_SOCK")

_LONGEST_SCRATCH = 64  # programs put sockets below TMPDIR, and a socket's whole path must fit in 104 bytes


def credentials(
    inherited: Mapping[str, str], given: Mapping[str, str], listed: Collection[Path]
) -> list[Path]:
    """Return the credentials to hide: all but those that a variable or a `listed` path gives the process."""
    home = Path.home()
    config = Path(inherited.get("XDG_CONFIG_HOME") or home / ".config")
    paths = [home / name for name in _CREDENTIALS] + [config / name for name in _CREDENTIALS_IN_CONFIG]
    paths += [Path(inherited[name]) for name in _VARIABLES if inherited.get(name, "").startswith("/")]
    meant = {*listed, *(Path(given[name]) for name in _VARIABLES if name in given)} - {home, config}
    return [path for path in paths if path not in meant and path.parent not in meant]


def build_caches(inherited: Mapping[str, str]) -> tuple[list[Path], dict[str, str]]:
    """Return the user's build caches, and variables that send a tool to Jumar's where the user has none."""
    home, spare = Path.home(), cache_folder() / "builds"
    bases = [Path(inherited.get("XDG_CACHE_HOME") or home / ".cache")]
    bases += [home / "Library/Caches"] * (sys.platform == "darwin")
    folders, variables = [spare], {}
    for default, name in (cache for runner in RUNNERS for cache in runner.caches(inherited)):
        place = Path(inherited.get(name) or inherited.get(name.upper()) or default).expanduser()
        found = [base / place for base in bases if os.access(base / place, os.W_OK)]
        folders += found
        if name and not found:
            variables[name] = str(spare / name.lower())
    spare.mkdir(parents=True, exist_ok=True)
    return folders, variables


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
        scratch = shared / hashlib.sha256(os.fsencode(home)).hexdigest()[:12]
    remove(scratch)
    scratch.mkdir(mode=0o700, parents=True)
    try:
        yield scratch
    finally:
        remove(scratch)
