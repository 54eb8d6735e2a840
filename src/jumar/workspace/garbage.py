"""Remove the files that Jumar can make again, and the trees of released runs."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from jumar.errors import UsageError
from jumar.folders import cache_folder, remove
from jumar.store import Busy, locked
from jumar.workspace.environment.private import private_environments
from jumar.workspace.trees import Trees
from jumar.workspace.workspaces import OWNER, slots_folder

_DAY = 86_400


def collect(trees: Trees, released_runs: Iterable[str], unused_days: float) -> int:
    """Remove slots, unused environments and the trees of `released_runs`. Return the bytes freed."""
    watched = [trees.folder.parent, cache_folder()]
    before = _size(watched)
    try:
        with locked(trees.use_lock, wait=False):
            for path in [slots_folder(trees), *trees.folder.parent.glob("checkouts/*/index")]:
                remove(path)  # it may name objects that are about to be pruned
            for run in released_runs:
                remove(trees.folder / "refs" / "runs" / run)
            trees.git.run("repack", "-a", "-d", "-q", "--no-write-bitmap-index")
            trees.git.run("prune", "--expire=now")
    except Busy:
        raise UsageError("run-busy", "A run is active in this repository. Try again when it ends.") from None
    for slots in list(slots_folder(trees).parent.glob("*")):
        if (slots / OWNER).is_symlink() and not (slots / OWNER).exists():  # its repository is gone
            remove(slots)
    for environment in filter(Path.is_dir, private_environments().glob("*")):
        if environment.stat().st_mtime < time.time() - max(unused_days, 1) * _DAY:
            with suppress(Busy), locked(environment.with_suffix(".lock"), wait=False):
                remove(environment)
    return max(before - _size(watched), 0)


def _size(folders: Iterable[Path]) -> int:
    total = 0
    for parent, _, names in (step for folder in folders for step in os.walk(folder)):
        for name in names:
            with suppress(OSError):
                total += Path(parent, name).lstat().st_size
    return total
