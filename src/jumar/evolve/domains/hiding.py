"""Where else a task file's gold lies."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from jumar.evolve.domains.records import open_text
from jumar.workspace.git import Git

SAMPLE = 1 << 16
_DATA = {".json", ".jsonl", ".gz", ".sql", ".csv", ".tsv", ".parquet", ".zip", ".bak"}


def places_of_gold(path: Path, markers: Sequence[str]) -> list[Path]:
    """The file, its kin beside it, and the history that holds them. `markers` are keys that hold gold.

    The folder as a whole stays open, since it may be the user's home or hold the agent's own script.
    """
    files = {path.absolute(), path.resolve()}
    kin = [other for file in files for other in file.parent.iterdir() if _is_kin(other, file, markers)]
    asked = (Git(file.parent).optional_line("rev-parse", "--git-common-dir") for file in files)
    histories = [file.parent / folder for file, folder in zip(files, asked, strict=True) if folder]
    return sorted({place.resolve() for place in (*files, *kin, *histories)})


def _is_kin(other: Path, file: Path, markers: Sequence[str]) -> bool:
    if other.suffix.lower() not in _DATA or not other.is_file():
        return False
    if "gold" in other.name.lower() or other.name.partition(".")[0] == file.name.partition(".")[0]:
        return True
    with suppress(OSError, EOFError, zlib.error), open_text(other) as text:
        sample = text.read(SAMPLE)
        return any(f'"{marker}"' in sample for marker in markers)
    return False
