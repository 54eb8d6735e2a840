"""Keeps a worker's toolboxes open from one task to the next, since their sandboxes are slow to start."""

import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from jumar.evolve.domains.portable import Toolbox
from jumar.sandbox import Sandbox

IDLE_SECONDS = 60  # a worker is not told when a run ends


@dataclass
class _Kept:
    toolbox: Toolbox
    users: int = 0
    closing: threading.Timer | None = None


_kept: dict[str, _Kept] = {}
_lock = threading.Lock()


@contextmanager
def kept_toolbox(order: Mapping[str, Any], sandbox: Sandbox, hidden: Sequence[Path]) -> Iterator[Toolbox]:
    """Yield the toolbox of a `run`, by its `toolbox` and its `settings`. No two runs share one."""
    key = json.dumps([order["run"], order["toolbox"], order["settings"]])
    with _lock:
        if key not in _kept:
            _kept[key] = _Kept(resolve_name(order["toolbox"])(order["settings"], sandbox, hidden))
        kept = _kept[key]
        kept.users += 1
    try:
        yield kept.toolbox
    finally:
        with _lock:
            kept.users -= 1
            if kept.closing:
                kept.closing.cancel()
            kept.closing = threading.Timer(IDLE_SECONDS, _close_if_idle, [key])
            kept.closing.daemon = True
            kept.closing.start()


def _close_if_idle(key: str) -> None:
    with _lock:
        idle = _kept.pop(key) if key in _kept and not _kept[key].users else None
    if idle:
        idle.toolbox.close()
