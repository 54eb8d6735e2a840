"""Locate Jumar's own folders, and write and remove files safely."""

import hashlib
import io
import os
import re
import shutil
import stat
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path

from platformdirs.unix import Unix

FileTree = bytes | dict[str, "FileTree"]  # a file, or a folder

_VARIABLE_OR_DEFAULT = re.compile(r"\$\{(\w+):-([^}]*)\}")


def config_folder() -> Path:
    """Return the folder of the signing key. It follows XDG on macOS too, as git does."""
    return Unix("jumar").user_config_path.resolve()


def cache_folder() -> Path:
    """Return the folder of slots and private environments, all of which can be made again."""
    return Unix("jumar").user_cache_path.resolve()


def short_hash(name: str | Path, length: int = 12) -> str:
    """Return a file name that stands for `name`, and is the same in every run."""
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:length]


def write_atomically(path: Path, content: str | bytes, *, durable: bool = True) -> None:
    """Replace a file so that a kill or a full disk, and if `durable` a power cut, leaves it whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.jumar-draft")
    try:
        with draft.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def overwrite(path: Path, content: str) -> None:
    """Write a short record of fixed length in place. Truncating or renaming would wait for the disk."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644), "w") as file:
        file.write(content)


def remove(path: Path) -> None:
    """Remove a file, link or folder if it is there, whatever permissions a process left on it."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(0o700)
        for child in path.iterdir():
            remove(child)
        path.rmdir()


def sync_folder(folder: str | Path, layout: dict[str, FileTree], file_mode: int = 0o644) -> None:
    """Make a folder hold exactly `layout`. Files that are right already are not rewritten."""
    if _mode(folder) & ~stat.S_ISGID != (stat.S_IFDIR | 0o755):
        remove(path := Path(folder))
        path.mkdir()
        path.chmod(0o755)
    for name in os.listdir(folder) - layout.keys():  # noqa: PTH208 (pathlib would take most of the time)
        remove(Path(folder, name))
    for name, wanted in layout.items():
        if isinstance(wanted, dict):
            sync_folder(f"{folder}/{name}", wanted, file_mode)
        elif not _holds(f"{folder}/{name}", wanted, file_mode):
            remove(path := Path(folder, name))
            path.write_bytes(wanted)
            path.chmod(file_mode)


def _holds(file: str, content: bytes, mode: int) -> bool:
    if _mode(file) != (stat.S_IFREG | mode):
        return False
    with io.FileIO(file) as stream:
        return stream.read(len(content) + 1) == content


def _mode(path: str | Path) -> int:
    try:
        return os.lstat(path).st_mode
    except FileNotFoundError:
        return 0


def paths_from(root: Path, names: Iterable[str | Path]) -> list[Path]:
    """Join paths from settings to `root`, expanding them and following no links."""
    return [root / expand(os.fspath(name)) for name in names]


def expand(path: str, variables: Mapping[str, str] | None = None) -> Path:
    """Expand `~` and `${VARIABLE:-default}` in a path from settings. By default `variables` are Jumar's."""
    given = os.environ if variables is None else variables
    path = _VARIABLE_OR_DEFAULT.sub(lambda found: given.get(found[1]) or found[2], path)
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises for an unknown user)
