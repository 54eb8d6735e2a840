"""Decides which of a project's files a projection may read: all but those that hold cases."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from jumar.errors import UsageError
from jumar.sketch.cases.files import CaseFile
from jumar.sketch.spec.definition import FOLDER, Sketch
from jumar.workspace.trees import TreeEntry, Trees

_SKETCH_DATA = re.compile(rf"(.*/)?({FOLDER}/[^/]+/(archive|known|replies)|\.oh/knowledge)/.*")
_TEXT_FORMATS = ("jsonl", "ndjson", "json", "yaml", "yml", "csv", "tsv")
_PACKED_FORMATS = (".xlsx", *(f".{suffix}.gz" for suffix in _TEXT_FORMATS))


def visible_tree(sketch: Sketch, hidden: Iterable[str]) -> str:
    """Return the project's tree without any sketch's cases, any file of cases, or the `hidden` paths.

    A file of cases is known by its content, since a fresh clone does not know which ones were ever given.
    """
    trees, below = sketch.trees, tuple(f"{path}/" for path in hidden)
    files = trees.files(sketch.found_tree)
    cases = _case_files(trees, sketch.found_tree) - {*sketch.projection, *sketch.anchors}
    withheld = {path for path in files if f"{path}/".startswith(below)} - {
        *sketch.projection,
        *sketch.anchors,
    }
    data = filter(_SKETCH_DATA.fullmatch, {*files, *sketch.files})
    return trees.edit(sketch.project_tree, dict.fromkeys([*cases, *withheld, *data]))


@lru_cache(maxsize=8)
def _case_files(trees: Trees, tree: str) -> set[str]:
    files = trees.files(tree)
    others = [path for path in files if not _SKETCH_DATA.fullmatch(path)]
    suspects = [path for path in others if path.lower().endswith(_PACKED_FORMATS)]
    if texts := {path for path in others if path.lower().rpartition(".")[2] in _TEXT_FORMATS}:
        patterns = {f"*.{path.rpartition('.')[2]}" for path in texts}
        found = trees.git.using(GIT_LITERAL_PATHSPECS="0").attempt(
            "grep", "-lziE", "expected|raises", tree, "--", *patterns
        )
        suspects += texts & {name.partition(":")[2] for name in os.fsdecode(found.stdout).split("\0")}
    return {path for path in suspects if _begins_with_a_case(trees, Path(path).name, files[path])}


@lru_cache(maxsize=1024)
def _begins_with_a_case(trees: Trees, name: str, entry: TreeEntry) -> bool:
    with TemporaryDirectory(prefix="jumar-") as folder:
        (path := Path(folder, name)).write_bytes(trees.blobs([entry])[0])
        try:
            return any(CaseFile(path))
        except UsageError:
            return False
