"""Copies of dependency folders. A link would let `npm ci` empty the user's own."""

import hashlib
import json
import os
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
from jumar.workspace.environment.inventory import Dependency
from jumar.workspace.environment.relocation import Relocation

_TOOL_CACHES = {".cache", ".tmp", *(name for runner in RUNNERS for name in runner.cache_entries)}
_CLONING = "-c" if sys.platform == "darwin" else "--reflink=auto"
_BATCH = 500
_FORMAT = 1
_LONG_AGO = 315532800  # 1980: older than any source, so that a build tool never takes a copy for up to date


def signatures(folder: Path) -> dict[str, str]:
    """For each entry, a digest that any write below it changes: no process can set a file's ctime."""
    found = {}
    with os.scandir(folder) as entries:
        for top in entries:
            digest = hashlib.sha256()
            for entry in (top, *_below(top)):
                status = entry.stat(follow_symlinks=False)
                digest.update(b"%d %d %d," % (status.st_ino, status.st_ctime_ns, status.st_size))
            found[top.name] = digest.hexdigest()[:16]
    return found


def copy_small(dependency: Dependency, target: Path, relocation: Relocation) -> None:
    if dependency.path.is_dir():
        shutil.copytree(dependency.path, target, symlinks=True)
        _repoint(target, os.listdir(target), dependency, relocation)  # noqa: PTH208
    elif dependency.path.is_file():
        shutil.copy(dependency.path, target)
        os.utime(target, (_LONG_AGO, _LONG_AGO))


@dataclass(frozen=True)
class CopyCache:
    """One slot's copy of one folder, between stages."""

    folder: Path

    def restock(self, dependency: Dependency, originals: Mapping[str, str], relocation: Relocation) -> None:
        """Make it equal the original again, by copying only the entries that changed in either."""
        if self.folder.is_symlink() or not self.folder.is_dir():
            remove(self.folder)
            self.folder.mkdir(parents=True)
        purpose = f"{_FORMAT} {dependency.path} {relocation.moves}"
        record, known = self.folder.with_suffix(".json"), {}
        with suppress(OSError, ValueError):
            known = json.loads(record.read_bytes()).get(purpose, {})
        present = signatures(self.folder)
        sound = {name for name in present if known.get(name) == [originals.get(name), present[name]]}
        for name in present.keys() - sound:
            remove(self.folder / name)
        if missing := sorted(originals.keys() - sound - _TOOL_CACHES):
            _copy(dependency.path, missing, self.folder)
            _repoint(self.folder, missing, dependency, relocation)
            pairs = {name: [originals[name], copy] for name, copy in signatures(self.folder).items()}
            record.write_text(json.dumps({purpose: pairs}))  # torn, it only costs another copy


def _below(top: os.DirEntry[str]) -> Iterator[os.DirEntry[str]]:
    pending = [top]
    while pending:
        if (folder := pending.pop()).is_dir(follow_symlinks=False):
            with suppress(OSError), os.scandir(folder) as entries:
                found = list(entries)
                pending += found
                yield from found


def _copy(source: Path, names: list[str], target: Path) -> None:
    """By `cp`, which shares the blocks where the file system can, as APFS and Btrfs do."""
    for start in range(0, len(names), _BATCH):
        batch = names[start : start + _BATCH]
        for options in ([_CLONING], []):
            argv = ["cp", "-RPp", *options, "--", *batch, str(target)]
            if (done := subprocess.run(argv, cwd=source, capture_output=True)).returncode == 0:
                break
            for name in batch:
                remove(target / name)
        else:
            said = done.stderr.decode(errors="replace").partition("\n")[0]
            raise Abstention("cannot-furnish", f"Could not copy {source} for a check or an agent: {said}")


def _repoint(copy: Path, names: list[str], dependency: Dependency, relocation: Relocation) -> None:
    """Links and launchers that lead into the source now lead into the slot, and the rest where they did."""
    with os.scandir(copy) as entries:
        wanted = set(names)
        tops = [entry for entry in entries if entry.name in wanted]
    for entry in (entry for top in tops for entry in (top, *_below(top))):
        if entry.is_symlink():
            path = Path(entry.path)
            target = _target(str(path.readlink()), path.relative_to(copy).parent, dependency, relocation)
            path.unlink()
            path.symlink_to(target)
        elif entry.path.endswith(f"/.bin/{entry.name}") and entry.is_file():  # pnpm's hold absolute paths
            path = Path(entry.path)
            if (script := path.read_bytes()).startswith(b"#!"):
                path.write_bytes(os.fsencode(relocation.text(os.fsdecode(script))))


def _target(target: str, folder: Path, dependency: Dependency, relocation: Relocation) -> str:
    if target.startswith("/"):
        return relocation.command(target)
    within = Path(os.path.normpath(dependency.path / folder / target))
    stays = dependency.root if dependency.path == dependency.root / dependency.place else dependency.path
    return target if within.is_relative_to(stays) else relocation.command(str(within))
