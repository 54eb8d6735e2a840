"""Inspects a checkout once, for all the slots that use its dependencies."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from jumar.workspace.environment.copies import signatures
from jumar.workspace.environment.installed import InstalledPackages
from jumar.workspace.environment.inventory import VIRTUALENV, ignored_paths, paths_of, take_inventory
from jumar.workspace.environment.managers import managed_virtualenv
from jumar.workspace.environment.virtualenvs import Virtualenv, active_virtualenv, is_virtualenv


class DependencySource:
    def __init__(self, checkout: Path, copy_list: Sequence[str]) -> None:
        self.checkout = checkout
        self._ignored = set(ignored_paths(checkout))
        self.dependencies = take_inventory(checkout, self._ignored, copy_list)
        self.managed = None if is_virtualenv(checkout / ".venv") else managed_virtualenv(checkout, os.environ)
        self.active = active_virtualenv(os.environ) or self.managed
        self.virtualenv = cache(Virtualenv)
        self.signatures = cache(signatures)

    @cached_property
    def installed(self) -> InstalledPackages:
        inside = (folder for folder in self._projects() if folder.is_relative_to(self.checkout))
        projects = {folder.relative_to(self.checkout) for folder in inside}
        return InstalledPackages(self.checkout, self.dependencies, projects, self._ignored)

    def _projects(self) -> Iterator[Path]:
        """Yield the folders that are installed as packages: by pip or uv, or as npm workspaces."""
        for folder in filter(None, (*paths_of(self.dependencies, VIRTUALENV), self.active)):
            yield from self.virtualenv(folder).installed_from.values()
        pending = [str(self.checkout / "node_modules")]
        while pending:
            with suppress(OSError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    if entry.is_symlink() and "node_modules" not in (to := Path(entry).resolve()).parts:
                        yield to
                    elif entry.name.startswith("@") and entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
