"""Creates a new sketch's two files."""

import re
from collections.abc import Sequence
from pathlib import Path

from jumar.admission.suite.conventions import JAVASCRIPT
from jumar.config import parse_toml
from jumar.errors import UsageError
from jumar.folders import write_atomically
from jumar.sketch.cases.case import shown
from jumar.sketch.spec.definition import FOLDER, SketchSettings
from jumar.templates import render


def init(
    root: Path,
    name: str,
    projection: Sequence[str],
    anchors: Sequence[str],
    entry: str | None,
    command: str | None,
) -> list[str]:
    """Write `SKETCH.md` and `sketch.toml`, and return their paths. Raise `UsageError` if either exists."""
    files = first_files(name, projection, anchors, entry, command)
    if there := [path for path in files if (root / path).exists()]:
        raise UsageError("sketch-exists", f"{there[0]} exists already. Nothing was changed.")
    for path, content in files.items():
        write_atomically(root / path, content)
    (root / FOLDER / name / "archive").mkdir(exist_ok=True)
    return list(files)


def first_files(
    name: str, projection: Sequence[str], anchors: Sequence[str], entry: str | None, command: str | None
) -> dict[str, str]:
    """Return the contents of `SKETCH.md` and `sketch.toml`, by path.

    By default the projection is one Python file with one function, both named after the sketch.
    """
    if not re.fullmatch(r"[A-Za-z][\w-]{0,63}", name, re.ASCII):
        raise UsageError("bad-usage", "A sketch's name is a letter, then any letters, digits, - and _.")
    if command and not projection:
        raise UsageError("bad-usage", "With --command, name the files that it runs with --projection.")
    word, folder = name.replace("-", "_"), f"{FOLDER}/{name}"
    projection = projection or [f"{entry.partition(':')[0].replace('.', '/') if entry else word}.py"]
    file, _, function = projection[0].replace("::", ":").partition(":")
    module = file if Path(file).suffix[1:] in JAVASCRIPT else Path(file).stem
    entry = entry or (None if command else f"{module}:{function or word}")
    fields = {"projection": projection, "anchors": anchors, "entry": entry, "command": command}
    settings = "".join(f"{key} = {shown(value)}\n" for key, value in fields.items() if value is not None)
    parse_toml(SketchSettings, settings.encode(), "The sketch's settings")
    return {
        f"{folder}/SKETCH.md": render("sketch/spec/starter.md", name=name),
        f"{folder}/sketch.toml": settings,
    }
