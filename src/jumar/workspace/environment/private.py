"""Cache what the set-up command builds, once for each state of the dependency files."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from jumar.folders import cache_folder, remove, write_atomically
from jumar.store import locked
from jumar.workspace.environment.dependencies import Dependency, dependency_at
from jumar.workspace.environment.virtualenvs import is_virtualenv

PRIVATE_VIRTUALENV = ".jumar-venv"  # replaces an active one that lies outside the checkout

_FORMAT = 1
_RECORD = "products.json"


def private_environments() -> Path:
    return cache_folder() / "environments"


def is_built(key: str) -> bool:
    return (private_environments() / key / _RECORD).exists()


def private_dependencies(key: str, files: Path, build: Callable[[Path, Path], None]) -> list[Dependency]:
    """Return what `build(copy, home)` adds to a copy of `files`. It runs once per key, unless it raises."""
    home = private_environments() / key
    copy, record = home / files.name, home / _RECORD
    with locked(home.with_suffix(".lock")):
        if (places := _recorded(record, copy)) is None:
            remove(home)
            try:
                shutil.copytree(files, copy, symlinks=True)
                build(copy, home)
            except BaseException:
                remove(home)
                raise
            places = list(_keep_products(copy, files, Path()))
            write_atomically(record, json.dumps({"format": _FORMAT, "places": places}))
        os.utime(home)  # `gc` goes by this time
    return [dependency_at(copy, place) for place in places]


def _recorded(record: Path, copy: Path) -> list[str] | None:
    with suppress(OSError, ValueError):
        content = json.loads(record.read_bytes())
        if content["format"] == _FORMAT and all((copy / place).exists() for place in content["places"]):
            return list(content["places"])
    return None


def _keep_products(copy: Path, files: Path, folder: Path) -> Iterator[str]:
    """Yield what the build added. Remove the tree's own files, so that no later candidate imports them."""
    for path in sorted((copy / folder).iterdir()):
        place = folder / path.name
        is_cache = (path / "CACHEDIR.TAG").exists() and not is_virtualenv(path)
        if path.name in (".git", "__pycache__") or is_cache or not path.exists():
            remove(path)
        elif not os.path.lexists(files / place):
            yield str(place)
        elif path.is_dir() and not path.is_symlink():
            yield from _keep_products(copy, files, place)
        else:
            remove(path)
