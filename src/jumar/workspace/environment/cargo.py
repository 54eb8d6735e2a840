"""Cargo's `target/`, cut down to what no candidate can make stale."""

import tomllib
from pathlib import Path

from jumar.folders import remove

_PROFILES = ("debug", "release")
_PER_PACKAGE = (".fingerprint", "build", "deps")


def keep_only_dependencies(target: Path, lock_file: Path) -> None:
    """Cargo judges the project's own packages by their files' times, so those are built afresh."""
    try:
        packages = tomllib.loads(lock_file.read_text("utf-8") if lock_file.is_file() else "")["package"]
        own = {package["name"] for package in packages if "source" not in package}
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        remove(target)
        return
    for profile in _prune(target, _PROFILES):
        for folder in _prune(profile, _PER_PACKAGE):
            for entry in folder.iterdir():
                if folder.name != "deps" and entry.name.rpartition("-")[0] in own:
                    remove(entry)


def _prune(folder: Path, kept: tuple[str, ...]) -> list[Path]:
    for entry in folder.iterdir():
        if entry.name not in kept or entry.is_symlink() or not entry.is_dir():
            remove(entry)
    return list(folder.iterdir())
