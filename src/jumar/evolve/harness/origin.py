"""Gives a run's result as a change to the file or folder that it began with."""

import codecs
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from jumar.evolve.harness.files import bytes_of
from jumar.guest import Harness
from jumar.workspace.trees import Trees


def change_to(origin: Path, root: Path, trees: Trees, versions: Sequence[Harness]) -> tuple[Path, list[str]]:
    """Return a folder, from `root` if it can be, and each version as a tree of the files there."""
    own = origin if versions[0].is_folder else origin.parent
    folder, prefix = (Path(), own.relative_to(root)) if own.is_relative_to(root) else (own, Path())
    each = [bytes_of(one) if one.is_folder else {origin.name: _saved_like(origin, one)} for one in versions]
    placed = ({(prefix / path).as_posix(): content for path, content in files.items()} for files in each)
    return folder, [trees.edit(trees.empty, files) for files in placed]


def _saved_like(file: Path, harness: Harness) -> bytes:
    """Return the source with the line ends and the BOM of the user's file, which reading it removed."""
    saved, content = b"", harness.source.encode()
    with suppress(OSError):
        saved = file.read_bytes()
    content = content.replace(b"\n", b"\r\n") if b"\r\n" in saved else content
    return codecs.BOM_UTF8 * saved.startswith(codecs.BOM_UTF8) + content
