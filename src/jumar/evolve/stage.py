"""How far a running evolution is within one stage. It changes too often to be an event, so it is a file."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jumar.folders import overwrite

_FILE, _LENGTH = "stage-v1.json", 200


class Stage(NamedTuple):
    name: str
    done: int
    total: int

    def write(self, folder: Path) -> None:
        with suppress(OSError):  # nothing but a page depends on it
            overwrite(folder / _FILE, json.dumps(self).ljust(_LENGTH))

    @classmethod
    def read(cls, folder: Path) -> "Stage | None":
        try:
            return cls(*json.loads((folder / _FILE).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None
