"""Decides which of a project's files a projection may read: all but those that hold cases."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jumar.errors import UsageError
from jumar.records.reader import read_records
from jumar.records.tables import Table
from jumar.records.values import Values, folded
from jumar.sketch.cases import headings
from jumar.sketch.spec.definition import FOLDER, Sketch
from jumar.workspace.trees import TreeEntry, Trees

_SKETCH_DATA = re.compile(rf"(.*/)?({FOLDER}/[^/]+/(archive|known|replies)|\.oh/knowledge)/.*")
_TEXT_FORMATS = (".jsonl", ".ndjson", ".json", ".yaml", ".yml", ".csv", ".tsv")
_PACKED_FORMATS = (".xlsx", ".xlsm", *(f"{suffix}.gz" for suffix in _TEXT_FORMATS))


def visible_tree(sketch: Sketch, hidden: Iterable[str]) -> str:
    """Return the project's tree without any sketch's cases, any file of cases, or the `hidden` paths.

    A file of cases is known by its content, since a fresh clone does not know which ones were ever given.
    Data that only looks like cases stays if it is in the projection, or is an anchor by its own name.
    """
    trees, below = sketch.trees, tuple(f"{path}/" for path in hidden)
    paths = {*trees.files(sketch.found_tree), *sketch.files}
    cases = _case_files(trees, sketch.found_tree) - {*sketch.projection}
    cases = {path for path in cases if not sketch.settings.names_anchor(path)}
    withheld = (path for path in paths if f"{path}/".startswith(below) or _SKETCH_DATA.fullmatch(path))
    return trees.edit(sketch.project_tree, dict.fromkeys([*cases, *withheld]))


@lru_cache(maxsize=8)
def _case_files(trees: Trees, tree: str) -> set[str]:
    files = trees.files(tree)
    others = [path for path in files if not _SKETCH_DATA.fullmatch(path)]
    suspects = [path for path in others if path.lower().endswith(_PACKED_FORMATS)]
    if texts := {path for path in others if path.lower().endswith(_TEXT_FORMATS)}:
        patterns = {f"*.{path.rpartition('.')[2]}" for path in texts}
        git = trees.git.using(GIT_LITERAL_PATHSPECS="0")
        found = git.attempt("grep", "-lziE", "expected|raises", tree, "--", *patterns).stdout
        suspects += texts & {name.partition(":")[2] for name in os.fsdecode(found).split("\0")}
    return {path for path in suspects if _holds_cases(trees, Path(path).name, files[path])}


@lru_cache(maxsize=1024)
def _holds_cases(trees: Trees, name: str, entry: TreeEntry) -> bool:
    with TemporaryDirectory(prefix="jumar-") as folder:
        (path := Path(folder, name)).write_bytes(trees.blobs([entry])[0])
        try:
            return any(read_records(path, _CaseShape()))
        except UsageError:
            return False


class _CaseShape:
    """Takes whatever has a case's headings or keys, even if its values would be refused."""

    noun, header, unique_keys, keep_spaces = "case", "", False, False
    is_header = staticmethod(headings.is_header)

    def from_table(self, table: Table) -> Values:
        yield table.header_line, {}

    def from_unquoted(self, text: str, keys: tuple[str, ...]) -> str:
        return text

    def from_value(self, value: Any) -> Mapping[str, Any]:
        fields = {folded(str(key)): each for key, each in value.items()} if isinstance(value, dict) else {}
        if not (isinstance(fields.get("input"), dict) and fields.keys() & {"expected", "raises"}):
            raise ValueError("is no case")
        return fields
