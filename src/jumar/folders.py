"""Jumar's folders outside any repository, and the one way that it writes or removes a file."""

import io
import os
import shutil
import stat
import uuid
from collections.abc import Iterable
from pathlib import Path

from platformdirs.unix import Unix

FileTree = bytes | dict[str, "FileTree"]  # a file, or a folder


def config_folder() -> Path:
    """Holds the signing key. XDG paths on macOS too, as git and most command-line tools use."""
    return Unix("jumar").user_config_path.resolve()


def cache_folder() -> Path:
    """Holds slots and private environments. Everything in it can be made again."""
    return Unix("jumar").user_cache_path.resolve()


def write_atomically(path: Path, content: str | bytes, *, durable: bool = True) -> None:
    """After a kill or a full disk the file is whole, old or new; if `durable`, after a power cut too."""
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
    """For a short record of fixed length. Truncating or renaming would wait for the disk."""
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
    """Make a folder exactly so, sparing what is right already: making and removing files is slow."""
    if _kind(folder) & ~stat.S_ISGID != (stat.S_IFDIR | 0o755):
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
    if _kind(file) != (stat.S_IFREG | mode):
        return False
    with io.FileIO(file) as stream:
        return stream.read(len(content) + 1) == content


def _kind(path: str | Path) -> int:
    try:
        return os.lstat(path).st_mode
    except FileNotFoundError:
        return 0


def user_paths(names: Iterable[str]) -> list[Path]:
    """Paths as people write them in settings, with `~`."""
    return [Path(name).expanduser().resolve() for name in names]


def paths_from(root: Path, names: Iterable[str | Path]) -> list[Path]:
    """Paths in settings that count from `root`, with `~`. Their links are not followed."""
    return [root / os.path.expanduser(name) for name in names]  # noqa: PTH111 (pathlib's can raise)
