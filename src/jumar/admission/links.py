"""Links that may lead out of the repository. What lies behind one is not part of the tree."""

import os
from itertools import takewhile

from jumar.workspace.trees import LINK, Trees


def new_links_out(trees: Trees, start: str, tree: str) -> list[str]:
    links = {path: new for path, _, new in trees.changes(start, tree) if new and new.mode == LINK}
    targets = trees.blobs(list(links.values()))
    return [path for path, target in zip(links, targets, strict=True) if leads_out(path, os.fsdecode(target))]


def leads_out(path: str, target: str) -> bool:
    """Return whether a link at `path` could reach outside the repository, going by its text alone."""
    steps = [step for step in target.split("/") if step not in ("", ".")]
    climbs = len(list(takewhile("..".__eq__, steps)))
    # After a name, ".." climbs from wherever that name leads, and the name may be a link itself.
    return target.startswith("/") or climbs > path.count("/") or ".." in steps[climbs:]
