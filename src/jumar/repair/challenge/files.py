"""Tells the challenger's new tests from its other edits, and carries them from one tree to another."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from posixpath import basename

from jumar.admission.gate import Gate
from jumar.admission.suite import SuiteChange
from jumar.admission.suite.conventions import TEST_FILE
from jumar.workspace.trees import TreeEntry, Trees

_DECLARES_TEST = re.compile(rb"(?m)^\s*((describe|it|test)(\.\w+)*\(|#\[(\w+::)?test\b|@Test\b|@test )")


@dataclass(frozen=True)
class AddedTests:
    """The tests that `tree` has at `paths`."""

    gate: Gate
    tree: str
    paths: Sequence[str]

    @classmethod
    def between(cls, gate: Gate, before: str, after: str) -> "AddedTests":
        """Return what `after` adds to the suite of `before`: new test files, and files that only gain."""
        trees, change = gate.workspaces.trees, compare_suites(gate, before, after)
        edited = {edit.path for edit in change.scoped}
        kept = {
            path: _as_written(trees, after, path, new)
            for path, old, new in trees.changes(before, change.backported)
            if new and new.is_file and (path not in edited or (not old and _is_test_file(trees, after, path)))
        }
        return cls(gate, trees.edit(before, kept), list(kept))

    @property
    def test_files(self) -> list[str]:
        """The paths that hold tests, and not only helpers or data."""
        return [path for path in self.paths if _is_test_file(self.gate.workspaces.trees, self.tree, path)]

    def only(self, paths: Collection[str]) -> "AddedTests":
        return replace(self, paths=[path for path in self.paths if path in paths])

    def added_to(self, tree: str) -> str:
        """Return `tree` with these tests. A source file that holds tests keeps the code of `tree`."""
        trees = self.gate.workspaces.trees
        changes = trees.changes(tree, compare_suites(self.gate, tree, self.tree).backported)
        taken = {p: _as_written(trees, self.tree, p, new) for p, _, new in changes if new and p in self.paths}
        return trees.edit(tree, taken)


def compare_suites(gate: Gate, before: str, after: str) -> SuiteChange:
    """Return what `after` did to the suite of `before`, in the files that are free to change too."""
    settings = gate.suite.settings.model_copy(update={"allow": [], "exclude": []})
    return replace(gate.suite, start=before, settings=settings).compare(after)


def _as_written(trees: Trees, source: str, path: str, merged: TreeEntry) -> TreeEntry:
    """Return the file of `source` if merging its tests into other code only changed its blank lines."""
    written = trees.files(source).get(path, merged)
    one, other = ([*filter(bytes.strip, each.splitlines())] for each in trees.blobs([written, merged]))
    return written if one == other else merged


def _is_test_file(trees: Trees, tree: str, path: str) -> bool:
    return bool(TEST_FILE.fullmatch(basename(path)) or _DECLARES_TEST.search(trees.read(tree, path) or b""))


def added_text(trees: Trees, before: str, after: str, path: str) -> str:
    """Return the lines that a file gains."""
    hunks = trees.diff(before, after, [path]).partition("\n@@")[2]
    return "\n".join(re.findall(r"(?m)^\+(.*)", hunks))


def files_of(test: str, texts: dict[str, str]) -> list[str]:
    """Return which of the files, given with their added text, may hold the test with this id."""
    by_path = [path for path in texts if test.startswith(f"{path}::")]
    by_name = [path for path, text in texts.items() if test and _mention(test).search(f"{path}\n{text}")]
    return by_path or by_name or list(texts)


def source_of(test: str, text: str) -> str:
    """Return the block of `text` that defines the test, going by indentation, or else all of `text`."""
    lines = text.splitlines()
    first = next((number for number, line in enumerate(lines) if test and _mention(test).search(line)), None)
    if first is None:
        return text
    margin = len(lines[first]) - len(lines[first].lstrip())
    begins_another = re.compile(rf"\s{{0,{margin}}}(?!end\b)[^\s(){{}}\]]")
    last = next((n for n in range(first + 1, len(lines)) if begins_another.match(lines[n])), len(lines))
    return "\n".join(line[margin:] for line in lines[first:last]).rstrip()


def _mention(test: str) -> re.Pattern[str]:
    """Return a pattern for the test's own name: the last part of its id, without parameters."""
    name = re.split(r"::| > ", test.partition("[")[0])[-1]
    return re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
