"""Copy dependency folders for a slot. A link would let `npm ci` empty the user's own."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from jumar.errors import Abstention
from jumar.folders import remove
from jumar.runners import RUNNERS
from jumar.workspace.environment.dependencies import Dependency
from jumar.workspace.environment.relocation import Relocation

_TOOL_CACHES = {".cache", ".tmp", *(name for runner in RUNNERS for name in runner.cache_entries)}
_LEFTOVER = re.compile(r"(\.(pyc|lock|tsbuildinfo)|/\.package-lock\.json)$")
_CLONING = "-c" if sys.platform == "darwin" else "--reflink=auto"
_BATCH = 500
_FORMAT = 1
_LONG_AGO = 315532800  # 1980: older than any source, so that a build tool never takes a copy for up to date


def signatures(folder: Path) -> dict[str, str]:
    """Return a digest for each entry, which any write below it changes: no process can set a ctime."""
    found = {}
    with os.scandir(folder) as entries:
        for top in entries:
            digest = hashlib.sha256()
            for entry in (top, *_below(top)):
                status = entry.stat(follow_symlinks=False)
                digest.update(b"%d %d %d," % (status.st_ino, status.st_ctime_ns, status.st_size))
            found[top.name] = digest.hexdigest()[:16]
    return found


def stamps(folder: Path) -> dict[str, int]:
    """Return the time of each file's last change by its path in `folder`, but for what tools leave behind."""
    found = {}
    with suppress(OSError), os.scandir(folder) as entries:
        tops = (top for top in entries if top.name not in _TOOL_CACHES)
        for entry in (entry for top in tops for entry in (top, *_below(top))):
            if not (entry.is_dir(follow_symlinks=False) or _LEFTOVER.search(entry.path)):
                found[entry.path.removeprefix(f"{folder}/")] = entry.stat(follow_symlinks=False).st_ctime_ns
    return found


@dataclass(frozen=True)
class DependencyCopy:
    """A copy of a dependency in `folder`, whose links lead to the slot in place of the checkout."""

    dependency: Dependency
    folder: Path
    relocation: Relocation

    def create(self) -> None:
        """Copy a file or a small folder afresh."""
        if self.dependency.path.is_dir():
            shutil.copytree(self.dependency.path, self.folder, symlinks=True)
            self._repoint({path.name for path in self.folder.iterdir()})
        elif self.dependency.path.is_file():
            shutil.copy(self.dependency.path, self.folder)
            os.utime(self.folder, (_LONG_AGO, _LONG_AGO))

    def refresh(self, originals: Mapping[str, str]) -> None:
        """Make a kept copy equal the original again, by copying only the entries that changed in either."""
        if self.folder.is_symlink() or not self.folder.is_dir():
            remove(self.folder)
            self.folder.mkdir(parents=True)
        purpose = f"{_FORMAT} {self.dependency.path} {self.relocation.moves}"
        record, known = self.folder.with_suffix(".json"), {}
        with suppress(OSError, ValueError):
            known = json.loads(record.read_bytes()).get(purpose, {})
        present = signatures(self.folder)
        current = {name for name in present if known.get(name) == [originals.get(name), present[name]]}
        for name in present.keys() - current:
            remove(self.folder / name)
        if missing := originals.keys() - current - _TOOL_CACHES:
            _copy(self.dependency.path, sorted(missing), self.folder)
            self._repoint(missing)
            pairs = {name: [originals[name], copy] for name, copy in signatures(self.folder).items()}
            record.write_text(json.dumps({purpose: pairs}))  # a torn write only costs another copy

    def _repoint(self, names: set[str]) -> None:
        """Point links and launchers that led into the checkout at the slot. Others keep their targets."""
        with os.scandir(self.folder) as entries:
            tops = [entry for entry in entries if entry.name in names]
        for entry in (entry for top in tops for entry in (top, *_below(top))):
            if entry.is_symlink():
                target = self._target(path := Path(entry))
                path.unlink()
                path.symlink_to(target)
            elif entry.path.endswith(f"/.bin/{entry.name}") and entry.is_file():  # pnpm's hold absolute paths
                path = Path(entry)
                if (script := path.read_bytes()).startswith(b"#!"):
                    path.write_bytes(self.relocation.script(script))

    def _target(self, link: Path) -> str:
        original, root, target = self.dependency.path, self.dependency.root, str(link.readlink())
        if target.startswith("/"):
            return self.relocation.command(target)
        within = Path(os.path.normpath(original / link.relative_to(self.folder).parent / target))
        stays = root if original == root / self.dependency.place else original
        return target if within.is_relative_to(stays) else self.relocation.command(str(within))


def _below(top: os.DirEntry[str]) -> Iterator[os.DirEntry[str]]:
    pending = [top]
    while pending:
        if (folder := pending.pop()).is_dir(follow_symlinks=False):
            with suppress(OSError), os.scandir(folder) as entries:
                found = list(entries)
                pending += found
                yield from found


def _copy(source: Path, names: list[str], target: Path) -> None:
    """Copy with `cp`, which shares the blocks where the file system can, as APFS and Btrfs do."""
    for start in range(0, len(names), _BATCH):
        batch = names[start : start + _BATCH]
        for options in ([_CLONING], []):
            argv = ["cp", "-RPp", *options, "--", *batch, str(target)]
            if (done := subprocess.run(argv, cwd=source, capture_output=True)).returncode == 0:
                break
            for name in batch:
                remove(target / name)
        else:
            error = done.stderr.decode(errors="replace").partition("\n")[0]
            raise Abstention("cannot-furnish", f"Could not copy {source} for a check or an agent: {error}")
