"""Put a checkout's dependencies into a slot, and take them out again."""

import filecmp
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from jumar.folders import remove, short_hash, sync_folder
from jumar.runners import RUNNERS, TestRunner
from jumar.sandbox import Sandbox
from jumar.workspace.environment.copies import DependencyCopy, stamps
from jumar.workspace.environment.dependencies import FOLDER, SMALL, TOOLCHAIN, VIRTUALENV, Dependency
from jumar.workspace.environment.relocation import Relocation
from jumar.workspace.environment.source import DependencySource
from jumar.workspace.environment.virtualenvs import is_virtualenv


class DependencyMounts(ExitStack):
    """If `mounted`, the slot lies over the checkout's path. Otherwise paths into it are redirected."""

    def __init__(self, source: DependencySource, files: Path, home: Path, *, mounted: bool) -> None:
        super().__init__()
        self.source, self.files, self.home, self.mounted = source, files, home, mounted
        self.root = source.checkout if mounted else files
        self.relocation = Relocation({source.checkout: self.root})
        self.dependencies: Sequence[Dependency] = ()
        self.edited: list[str] = []  # the copied files that a process changed, known once this context ends
        self.edited_packages: list[str] = []  # likewise in folders of dependencies, after `watch_packages`
        self.overlaid: dict[Path, Path] = {}
        self.recorded: dict[Path, Path] = {}  # the folder that gets the writes to an overlay
        self.mirrors = home / "mirrors"  # of the virtual environments that lie outside the checkout

    def add(self, dependencies: Sequence[Dependency], sandbox: Sandbox) -> None:
        """Put the dependencies and any kept build folder in the slot, until this context ends."""
        self.dependencies = dependencies
        self.relocation = Relocation(self.relocation.moves | {each.root: self.root for each in dependencies})
        self.home.mkdir(parents=True, exist_ok=True)
        sync_folder(self.mirrors, {})
        self.callback(sync_folder, self.mirrors, {})
        for dependency in dependencies:
            target = self.files / dependency.place
            orphaned = dependency.is_build_output and not target.parent.is_dir()  # its package is gone
            if not orphaned and dependency.path.exists() and self._make_room(target):
                self._place(dependency, target, sandbox)
        for runner in RUNNERS:
            for manifest, place in runner.build_folders.items():
                if (self.files / manifest).exists() and self._make_room(self.files / place):
                    with suppress(FileNotFoundError):
                        self._cached(place).rename(self.files / place)
                    self.callback(self._keep_build, runner, place)

    def watch_packages(self, sandbox: Sandbox) -> None:
        """Have `edited_packages` list what a process writes to the folders of dependencies from now on."""
        for dependency in self.dependencies:
            inside, target = self.root / dependency.place, self.files / dependency.place
            if inside in self.overlaid:
                if sandbox.can_record_writes(self.home):
                    record = self.recorded[inside] = self.home / "writes" / short_hash(dependency.place)
                    remove(record)
                    record.mkdir(parents=True)
                    self.callback(self._note_recorded, dependency.place, record)
            elif dependency.kind in (FOLDER, VIRTUALENV) and _is_real_folder(target):
                self.callback(self._note_changed, dependency.place, stamps(target))

    def substitute(self, virtualenv: Path, place: Path) -> None:
        """Use a mirror at `place` wherever `virtualenv` is named from now on."""
        self.relocation = Relocation(self.relocation.moves | {virtualenv: place})
        if not place.exists():
            self.source.virtualenv(virtualenv).mirror(place, self.relocation)

    def hide_dropped_packages(self) -> None:
        """Hide from each mirror the packages that the tree no longer asks for, as a fresh install would."""
        dropped = self.source.dropped_packages(self.files)
        for original, mirror in self.relocation.moves.items():
            if is_virtualenv(original) and is_virtualenv(mirror):
                self.source.virtualenv(original).hide_in_mirror(mirror, dropped)

    def drop_copied_files(self) -> None:
        """Remove the files of the copy list, such as `.env`, which are copied afresh for each use."""
        for dependency in self.dependencies:
            if dependency.path.is_file() and not dependency.is_build_output:
                self._remove(self.files / dependency.place, self.files / dependency.place)

    def _place(self, dependency: Dependency, target: Path, sandbox: Sandbox) -> None:
        if dependency.kind == SMALL:
            DependencyCopy(dependency, target, self.relocation).create()
            if target.is_file() and not dependency.is_build_output:
                self.callback(self._note_edit, dependency, target)
        elif self.mounted and (sandbox.can_overlay or dependency.kind != FOLDER):
            target.mkdir()
            self.overlaid[self.root / dependency.place] = dependency.path
        elif dependency.kind == VIRTUALENV:
            self.substitute(dependency.path, target)
        elif dependency.kind == TOOLCHAIN:
            target.symlink_to(dependency.path)
        else:
            cached = self._cached(dependency.place)
            DependencyCopy(dependency, cached, self.relocation).refresh(
                self.source.signatures(dependency.path)
            )
            shutil.move(cached, target)  # a manual workspace may be on another disk than the cache
            self.callback(self._store, target, cached)

    def _note_edit(self, dependency: Dependency, copy: Path) -> None:
        with suppress(OSError):
            if not (copy.is_file() and filecmp.cmp(dependency.path, copy)):
                self.edited.append(dependency.place)

    def _note_recorded(self, place: str, record: Path) -> None:
        written = {path for upper in record.glob("upper-*") for path in stamps(upper)}
        self.edited_packages += (f"{place}/{path}" for path in written)
        remove(record)

    def _note_changed(self, place: str, before: Mapping[str, int]) -> None:
        after = stamps(self.files / place) if _is_real_folder(self.files / place) else {}
        self.edited_packages += {f"{place}/{path}" for path, _ in before.items() ^ after.items()}

    def _keep_build(self, runner: TestRunner, place: str) -> None:
        with suppress(OSError):
            if _is_real_folder(self.files / place):
                runner.prune_build(self.files / place)
                self._store(self.files / place, self._cached(place))

    def _make_room(self, target: Path) -> bool:
        """Create the folders above `target`. Return False if the candidate has a file or link in the way."""
        if os.path.lexists(target) or not _free_of_links(target.parent):
            return False
        first_new = next(path for path in (*reversed(target.parents), target) if not path.exists())
        if not first_new.parent.is_dir():
            return False
        target.parent.mkdir(parents=True, exist_ok=True)
        self.callback(self._remove, target, first_new)
        return True

    def _remove(self, target: Path, first_new: Path) -> None:
        if _is_real_folder(target.parent):
            remove(target)
            with suppress(OSError):  # a folder that the process has put files into stays
                for folder in (path for path in target.parents if path.is_relative_to(first_new)):
                    folder.rmdir()

    def _cached(self, place: str) -> Path:
        return self.home / "shelves" / short_hash(place)

    def _store(self, target: Path, cached: Path) -> None:
        if _is_real_folder(target):
            with suppress(OSError):
                cached.parent.mkdir(exist_ok=True)
                target.rename(cached)


def _is_real_folder(path: Path) -> bool:
    return _free_of_links(path) and path.is_dir()


def _free_of_links(path: Path) -> bool:
    return not any(step.is_symlink() for step in (path, *path.parents))
