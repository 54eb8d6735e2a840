"""Decides which of a project's files a projection may read: all but those that hold cases or tests."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pathspec import GitIgnoreSpec

from jumar.admission.suite.conventions import JAVASCRIPT, SUPPORT_FILE, split, suffix
from jumar.admission.suite.layout import HAS_JS_TESTS, HAS_PYTHON_TESTS
from jumar.admission.suite.start import StartingTree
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
QUOTED_WORDS = 10  # in a row; an honest error repeats fewer of a test's


def visible_tree(sketch: Sketch, hidden: Iterable[str], withheld: Iterable[str]) -> str:
    """Return the project's tree without its private files, the `hidden` paths or the `withheld` patterns."""
    below, spec = tuple(f"{path}/" for path in hidden), GitIgnoreSpec.from_lines(withheld)
    present = sketch.trees.files(sketch.found_tree).keys()
    named = [path for path in {*present, *sketch.files} if f"{path}/".startswith(below)]
    named += spec.match_files(present - sketch.files.keys())
    return sketch.trees.edit(sketch.project_tree, dict.fromkeys([*private_files(sketch), *named]))


def private_files(sketch: Sketch) -> set[str]:
    """Return the paths of every sketch's cases, of any file of cases, and of the project's tests.

    A file of cases is known by its content, since a fresh clone does not know which ones were ever given.
    What only looks like cases or tests is left out if it is in the projection, or is an anchor by name.
    """
    trees, tree, settings = sketch.trees, sketch.found_tree, sketch.settings
    tests, start = _test_files(trees, tree)
    if folders := [
        each for each in settings.anchors if start.in_test_folder(each.partition("*")[0].rstrip("/"))
    ]:
        tests = tests - {*filter(settings.model_copy(update={"anchors": folders}).is_anchor, tests)}
    alike = (_case_files(trees, tree) | tests) - {*sketch.projection}
    data = filter(_SKETCH_DATA.fullmatch, {*trees.files(tree), *sketch.files})
    return {*data, *(path for path in alike if not settings.names_anchor(path))}


def quotes_private_file(sketch: Sketch, text: str) -> bool:
    """Say whether the text repeats a long run of words from one of `private_files`."""
    quoted, files = {*_runs_of_words(text.encode(errors="replace"))}, sketch.trees.files(sketch.project_tree)
    private = [files[path] for path in private_files(sketch) if path in files and files[path].is_file]
    return any(not quoted.isdisjoint(_runs_of_words(blob)) for blob in sketch.trees.blobs(private))


def _runs_of_words(content: bytes) -> Iterator[tuple[bytes, ...]]:
    words = re.findall(rb"\w+", re.sub(rb"\\+[nrt]", b" ", content))
    return zip(*(islice(words, skipped, None) for skipped in range(QUOTED_WORDS)), strict=False)


@lru_cache(maxsize=8)
def _test_files(trees: Trees, tree: str) -> tuple[set[str], StartingTree]:
    """Return the tests and their data. A module that is only named like a test may be the product's."""
    start = StartingTree(trees, tree, ())
    placed = {path for path in start.files if start.in_test_folder(split(path)[0])}
    named = {*start.test_files, *start.named(SUPPORT_FILE)} - placed
    marks = {"py": HAS_PYTHON_TESTS} | dict.fromkeys(JAVASCRIPT, HAS_JS_TESTS)
    code = start.fetch(path for path in named if suffix(path) in marks and start.files[path].is_file)
    return placed | named - {path for path in code if not marks[suffix(path)].search(code[path])}, start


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
