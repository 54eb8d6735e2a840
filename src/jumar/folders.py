"""Jumar's folders outside any repository, and the one way that it writes a file."""

import os
import uuid
from pathlib import Path

from platformdirs.unix import Unix


def config_folder() -> Path:
    """Holds the signing key. XDG paths on macOS too, as git and most command-line tools use."""
    return Unix("jumar").user_config_path.resolve()


def cache_folder() -> Path:
    """Holds slots and private environments. Everything in it can be made again."""
    return Unix("jumar").user_cache_path.resolve()


def write_atomically(path: Path, content: str | bytes) -> None:
    """After a crash or a full disk the file is whole: the old one or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.jumar-draft")
    try:
        with draft.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
