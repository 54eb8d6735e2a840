"""Make the repositories that the demos work in."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from jumar.workspace.git import Git


def make_repository(folder: Path, source: Path, extra: Mapping[str, str]) -> Path:
    """Commit the files of `source`, without any `.in` suffix, and of `extra` to a new repository."""
    for file in source.rglob("*"):
        if file.is_file() and "__pycache__" not in file.parts:
            target = folder / str(file.relative_to(source)).removesuffix(".in")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
    for name, content in extra.items():
        (folder / name).write_text(content)
    Git(folder).run("init", "-q")
    Git(folder).commit_all("Start the demo")
    return folder
