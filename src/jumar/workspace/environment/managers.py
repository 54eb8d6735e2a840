"""Poetry and Pipenv find a virtual environment by the project's path, which a slot does not share."""

import base64
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from jumar.workspace.environment.virtualenvs import is_virtualenv


def managed_virtualenv(checkout: Path, variables: Mapping[str, str]) -> Path | None:
    """Return the newest virtual environment that Poetry or Pipenv keeps for `checkout`."""
    home, found = Path.home(), list[Path]()
    if (checkout / "poetry.lock").exists():
        digest = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(checkout)).digest()).decode()[:8]
        caches = (Path(variables.get("XDG_CACHE_HOME") or home / ".cache"), home / "Library/Caches")
        for cache in caches:
            default = Path(variables.get("POETRY_CACHE_DIR") or cache / "pypoetry") / "virtualenvs"
            found += Path(variables.get("POETRY_VIRTUALENVS_PATH") or default).glob(f"*-{digest}-py*")
    if (checkout / "Pipfile").exists():
        notes = Path(variables.get("WORKON_HOME") or home / ".local/share/virtualenvs").glob("*/.project")
        found += [note.parent for note in notes if note.read_bytes().strip() == os.fsencode(checkout)]
    newest = max(filter(is_virtualenv, found), key=lambda folder: folder.stat().st_mtime, default=None)
    return newest.resolve() if newest else None
