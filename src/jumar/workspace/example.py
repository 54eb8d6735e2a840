"""Makes the repositories that the demos work in."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from jumar.workspace.git import Git

_AUTHOR = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Jumar demo"), ("EMAIL", "demo@localhost"))
}


def make_repository(folder: Path, source: Path, extra: Mapping[str, str]) -> Path:
    """A repository with one commit: the files of `source`, less any `.in` ending, and those of `extra`."""
    for file in source.rglob("*"):
        if file.is_file() and "__pycache__" not in file.parts:
            target = folder / str(file.relative_to(source)).removesuffix(".in")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
    for name, content in extra.items():
        (folder / name).write_text(content)
    git = Git(folder, _AUTHOR)
    git.run("init", "-q")
    git.run("add", "-A")
    git.run("commit", "-q", "--no-gpg-sign", "-m", "Start the demo")
    return folder
