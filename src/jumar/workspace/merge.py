"""Merge a change into a tree that has other edits."""

import tempfile
from pathlib import Path

from jumar.errors import Rejection
from jumar.text import some
from jumar.workspace.trees import Change, TreeEntry, Trees


class Conflict(Rejection):
    """A change cannot be made without losing someone's work."""

    @classmethod
    def over(cls, paths: list[str]) -> "Conflict":
        problem = f"The change conflicts with your edits to {some(paths, 10)}. Nothing was changed."
        return cls("conflict", problem)


def merge(trees: Trees, base: str, ours: str, theirs: str) -> str:
    """Return `ours` with the change from `base` to `theirs`. Raise `Conflict` if their edits overlap."""
    merged, conflicts = merge_what_fits(trees, base, ours, theirs)
    if conflicts:
        raise Conflict.over(conflicts)
    return merged


def merge_what_fits(trees: Trees, base: str, ours: str, theirs: str) -> tuple[str, list[str]]:
    """Return the merged tree, and the paths that conflict. Those stay as `ours` has them."""
    if ours in (base, theirs):
        return theirs, []
    moved = {change.path: change.new for change in trees.changes(base, ours)}
    edits: dict[str, TreeEntry | None] = {}
    conflicts = []
    for change in trees.changes(base, theirs):
        mine = moved.get(change.path, change.old)
        if mine in (change.old, change.new):
            edits[change.path] = change.new
        elif combined := _merge_file(trees, change, mine):
            edits[change.path] = combined
        else:
            conflicts.append(change.path)
    merged = trees.edit(ours, edits)
    # A file on one side may have replaced a folder on the other.
    displaced = {c.path: c.old for c in trees.changes(ours, merged) if c.path not in edits}
    return trees.edit(merged, displaced), [*conflicts, *displaced]


def _merge_file(trees: Trees, change: Change, mine: TreeEntry | None) -> TreeEntry | None:
    _, base, theirs = change
    if not (base and mine and theirs and base.is_file and mine.is_file and theirs.is_file):
        return None
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("mine", "base", "theirs")]
        for file, content in zip(files, trees.blobs([mine, base, theirs]), strict=True):
            file.write_bytes(content)
        merged = trees.git.attempt("merge-file", "--stdout", *map(str, files))
    if merged.returncode != 0:
        return None
    mode = theirs.mode if mine.mode == base.mode else mine.mode
    return TreeEntry(mode, trees.git.line("hash-object", "-w", "--stdin", stdin=merged.stdout))
