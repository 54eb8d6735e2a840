"""Puts a checkout's dependencies into a slot, and takes them out again."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from jumar.folders import remove, sync_folder
from jumar.runners import RUNNERS, TestRunner
from jumar.sandbox.protocol import Sandbox
from jumar.workspace.environment.copies import CopyCache, copy_small
from jumar.workspace.environment.inventory import Dependency, DependencyKind
from jumar.workspace.environment.relocation import Relocation
from jumar.workspace.environment.source import DependencySource


class DependencyMounts(ExitStack):
    """Either the slot is `mounted` over the checkout's path, or each way into the checkout is redirected."""

    def __init__(self, source: DependencySource, files: Path, home: Path, *, mounted: bool) -> None:
        super().__init__()
        self.source, self.files, self.home, self.mounted = source, files, home, mounted
        self.root = source.checkout if mounted else files
        self.relocation = Relocation({source.checkout: self.root})
        self.dependencies: Sequence[Dependency] = ()
        self.overlaid: dict[Path, Path] = {}

    @property
    def mirrors(self) -> Path:
        """Holds the mirrors of virtual environments that lie outside the checkout."""
        return self.home / "mirrors"

    def add(self, dependencies: Sequence[Dependency], sandbox: Sandbox) -> None:
        self.dependencies = dependencies
        self.relocation = Relocation(
            self.relocation.moves | {dependency.root: self.root for dependency in dependencies}
        )
        self.home.mkdir(parents=True, exist_ok=True)
        sync_folder(self.mirrors, {})
        self.callback(sync_folder, self.mirrors, {})
        for dependency in dependencies:
            in_use = (
                not dependency.is_product or (self.files / dependency.place).parent.is_dir()
            )  # its package may be gone
            if in_use and dependency.path.exists() and self._make_room(self.files / dependency.place):
                self._place(dependency, self.files / dependency.place, sandbox)
        for runner in RUNNERS:
            for manifest, place in runner.build_folders.items():
                if (self.files / manifest).exists() and self._make_room(self.files / place):
                    with suppress(FileNotFoundError):
                        self._shelf(place).rename(self.files / place)
                    self.callback(self._keep_build, runner, place)

    def stand_in(self, virtualenv: Path, place: Path) -> None:
        """From now on, `place` is used wherever `virtualenv` is named."""
        self.relocation = Relocation(self.relocation.moves | {virtualenv: place})
        if not place.exists():
            self.source.virtualenv(virtualenv).mirror(place, self.relocation)

    def drop_copied_files(self) -> None:
        """Those of the copy list, such as `.env`, which each stage takes afresh from the checkout."""
        for dependency in self.dependencies:
            if dependency.path.is_file() and not dependency.is_product:
                self._take_away(self.files / dependency.place, self.files / dependency.place)

    def _place(self, dependency: Dependency, target: Path, sandbox: Sandbox) -> None:
        if dependency.kind == DependencyKind.SMALL:
            copy_small(dependency, target, self.relocation)
        elif self.mounted and (sandbox.can_overlay or dependency.kind != DependencyKind.FOLDER):
            target.mkdir()
            self.overlaid[self.root / dependency.place] = dependency.path
        elif dependency.kind == DependencyKind.VIRTUALENV:
            self.stand_in(dependency.path, target)
        elif dependency.kind == DependencyKind.TOOLCHAIN:
            target.symlink_to(dependency.path)
        else:
            shelf = self._shelf(dependency.place)
            CopyCache(shelf).restock(dependency, self.source.signatures(dependency.path), self.relocation)
            shelf.rename(target)
            self.callback(self._put_back, target, shelf)

    def _keep_build(self, runner: TestRunner, place: str) -> None:
        if self._is_folder(self.files / place):
            with suppress(OSError):
                runner.prune_build(self.files / place)
                self._put_back(self.files / place, self._shelf(place))

    def _make_room(self, target: Path) -> bool:
        """False where the candidate has something of its own there, or on the way."""
        if os.path.lexists(target) or not _free_of_links(target.parent):
            return False
        first_new = next(path for path in (*reversed(target.parents), target) if not path.exists())
        if not first_new.parent.is_dir():
            return False
        target.parent.mkdir(parents=True, exist_ok=True)
        self.callback(self._take_away, target, first_new)
        return True

    def _take_away(self, target: Path, first_new: Path) -> None:
        if _free_of_links(target.parent) and target.parent.is_dir():
            remove(target)
            with suppress(OSError):  # a folder that the process has put files into stays
                for folder in (path for path in target.parents if path.is_relative_to(first_new)):
                    folder.rmdir()

    def _shelf(self, place: str) -> Path:
        return self.home / "shelves" / hashlib.sha256(os.fsencode(place)).hexdigest()[:12]

    def _put_back(self, target: Path, shelf: Path) -> None:
        if self._is_folder(target):
            with suppress(OSError):
                shelf.parent.mkdir(exist_ok=True)
                target.rename(shelf)

    @staticmethod
    def _is_folder(path: Path) -> bool:
        return _free_of_links(path) and path.is_dir()


def _free_of_links(path: Path) -> bool:
    return not any(step.is_symlink() for step in (path, *path.parents))
