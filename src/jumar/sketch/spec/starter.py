"""Creates a new sketch's two files."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from jumar.config import parse_toml
from jumar.errors import UsageError
from jumar.folders import write_atomically
from jumar.sketch.spec.definition import FOLDER, SketchSettings
from jumar.templates import render


def init(
    root: Path,
    name: str,
    *,
    projection: Sequence[str] = (),
    anchors: Sequence[str] = (),
    entry: str | None = None,
    command: str | None = None,
) -> list[Path]:
    """Write `SKETCH.md` and `sketch.toml`, and return their paths. Raise `UsageError` if either exists.

    By default the projection is one Python file with one function, both named after the sketch.
    """
    if not re.fullmatch(r"[A-Za-z][\w-]{0,63}", name, re.ASCII):
        raise UsageError(
            "bad-usage", "A sketch's name must start with a letter, and hold only letters, digits, - and _."
        )
    if command and not projection:
        raise UsageError("bad-usage", "With --command, name the files that it runs with --projection.")
    word, folder = name.replace("-", "_"), root / FOLDER / name
    projection = projection or [f"{entry.partition(':')[0].replace('.', '/') if entry else word}.py"]
    entry = entry or (None if command else f"{Path(projection[0]).stem}:{word}")
    fields = {"projection": list(projection), "anchors": list(anchors), "entry": entry, "command": command}
    settings = "".join(
        f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in fields.items() if v is not None
    )
    parse_toml(SketchSettings, settings.encode(), "The sketch's settings")
    files = {
        folder / "SKETCH.md": render("sketch/spec/starter.md", name=name),
        folder / "sketch.toml": settings,
    }
    if there := [path for path in files if path.exists()]:
        raise UsageError(
            "sketch-exists", f"{there[0].relative_to(root)} exists already. Nothing was changed."
        )
    for path, content in files.items():
        write_atomically(path, content)
    (folder / "archive").mkdir(exist_ok=True)
    return list(files)
