"""What a candidate did to one file of the suite, and how that file looks with either side's suite."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, replace

from jumar.admission.suite import conventions as names
from jumar.admission.suite import inline, manifests, shadows
from jumar.admission.suite.conventions import split, suffix
from jumar.admission.suite.differences import Differences, Unreadable, addition, edit
from jumar.admission.suite.evasions import evasions
from jumar.admission.suite.languages import blocks, data, golang, javascript, outline, python, rust
from jumar.admission.suite.layout import Role, SuiteLayout
from jumar.admission.suite.makefile import NAMES as MAKEFILES
from jumar.admission.suite.parts import AttributeParts, Parts
from jumar.workspace.trees import Change, TreeEntry

UNREADABLE = (Unreadable, RecursionError)
MOST_NEIGHBOURS = 30
SHARES_A_PROCESS = frozenset({"mocha", "_mocha", "jasmine", "tape", "uvu"})


@dataclass(frozen=True)
class FileReview:
    differences: Differences
    digest: str  # of what the candidate's suite holds at this path
    restored: bytes | TreeEntry | None  # the candidate's file with the starting suite
    backported: bytes | TreeEntry | None  # the starting file with the candidate's suite


@dataclass(frozen=True)
class FileReviewer:
    layout: SuiteLayout
    change: Change
    old: bytes  # empty where there is no file
    new: bytes

    def review(self, role: Role) -> FileReview | None:
        """Return what the change did to the suite, or None if it is to code or settings alone."""
        path, before, after = self.change
        is_plain = all(entry is None or entry.is_file for entry in (before, after))
        if role in (Role.INLINE, Role.CODE):
            return self._inline() if is_plain or (before and before.is_file) else None
        try:
            if not is_plain:
                return self._whole(edit("changes a link or a submodule"))
            if role is Role.PARTS:
                return self._parts()
            if "__pycache__/" in path and suffix(path) == "pyc":  # left by a test run; put back all the same
                return self._whole(Differences())
            if after is None:
                return self._whole(edit("is removed"))
            return self._whole(self._file(role) if self.old != self.new or before is None else Differences())
        except UNREADABLE:
            return self._whole(edit("cannot be parsed, so it counts as edited"))

    def _whole(self, differences: Differences) -> FileReview:
        return FileReview(differences, entry_digest(self.change.new), self.change.old, self.change.new)

    def _file(self, role: Role) -> Differences:
        path, before, _ = self.change
        if role is Role.TESTS:
            return self._tests()
        if before is None:
            return addition("is new") if role is Role.PINNED else edit("is new, and configures the tests")
        if role is Role.CONFIG and (parts := manifests.whole(split(path)[1])):
            return manifests.compare(parts.read(self.old), parts.read(self.new), self.layout.inputs)
        return edit("is edited")

    def _tests(self) -> Differences:
        path, before, _ = self.change
        ending, is_test = suffix(path), self.layout.start.is_test(path)
        start, inputs = self.layout.start, self.layout.inputs
        if before is None and (hidden := list(shadows.hidden_by_file(start, inputs, path))):
            return edit(f"hides {hidden[0]}")
        if before is None and path in inputs.graders:
            return edit("is new, and a check runs it")
        is_code = is_test or path.endswith(("conftest.py", "__init__.py"))
        if (before is None and names.DATA_FOLDER.search(path) and not is_code) or ending not in names.CODE:
            return data.compare(path, self.old if before else None, self.new)
        if ending in ("py", "go", "rs", *names.JAVASCRIPT):
            return self._code(is_test)
        return blocks.compare(self.old, self.new) if before else addition("is new")

    def _code(self, is_test: bool) -> Differences:
        path, before, _ = self.change
        folder, name = split(path)
        affects_folder = name in ("conftest.py", "__init__.py") or suffix(name) == "go"
        old = self._outline(self.old, is_test) if before else []
        has_tests = self.layout.start.has_tests_under(folder) if affects_folder else bool(old)
        new = self._outline(self.new, is_test)
        if is_test and not before and not affects_folder:
            new = self._without_shared_effects(new)
        differences = outline.compare(old, new, has_tests=has_tests, exports=not is_test)
        for hidden in shadows.hidden_by_names(self.layout.start, path, self.old, self.new):
            differences += edit(f"hides {hidden}")
        for phrase in differences.additions:  # a test that the class inherited until now
            name = phrase.removeprefix("adds ")
            if " > " in name and f"{path}::{name.replace(' > ', '::')}" in self.layout.start.tests:
                differences += edit(f"overrides {name}")
        if before is None:  # the imports of a new file are no news
            differences.additions = [p for p in differences.additions if not p.startswith("adds import ")]
        return differences or (Differences() if before else addition("is new"))

    def _without_shared_effects(self, items: list[outline.OutlineItem]) -> list[outline.OutlineItem]:
        """Clear the effect of whatever a neighbouring test file already does, since every run has had it."""
        start, (folder, name) = self.layout.start, split(self.change.path)
        if wide := {item.node.key for item in items if item.effect is outline.Effect.RUN}:
            beside = (p for p in start.test_files if split(p)[0] == folder and suffix(p) == suffix(name))
            for content in start.fetch(sorted(beside)[:MOST_NEIGHBOURS]).values():
                with suppress(*UNREADABLE):
                    wide -= {item.node.key for item in self._outline(content, True) if item.members is None}
        return [
            item if item.node.key in wide else replace(item, effect=outline.Effect.NONE) for item in items
        ]

    def _outline(self, content: bytes, is_test: bool) -> list[outline.OutlineItem]:
        path, ending = self.change.path, suffix(self.change.path)
        if ending == "go":
            return golang.outline(content, is_new=self.change.old is None)
        if ending == "rs":
            return rust.outline(content)
        if ending != "py":
            isolated = is_test and SHARES_A_PROCESS.isdisjoint(self.layout.inputs.tools)
            return javascript.JavaScriptReader(ending, isolated).outline(content)
        items = python.outline(content)
        if is_test or path.endswith(("conftest.py", "__init__.py")) or not re.search(rb"autouse", content):
            return items
        # A helper's autouse fixture applies wherever an import takes it.
        return [replace(item, effect=outline.Effect.RUN) if item.effect else item for item in items]

    def _parts(self) -> FileReview | None:
        path, before, after = self.change
        parts, inputs = self._parts_of(path), self.layout.inputs
        if before is None and inputs.make and split(path)[1] in MAKEFILES[:2]:
            return self._whole(edit("is new, and make reads it first"))
        try:
            old = parts.read(self.old)
        except UNREADABLE:  # the start ran with none of its parts in force, so mending it takes none away
            return None if parts.read(self.new) == {} else self._whole(edit("is edited"))
        if old == (new := parts.read(self.new)):
            return None
        restored = parts.merge(self.new, self.old) if after else before
        backported = parts.merge(self.old, self.new) if before else after
        differences = manifests.compare(old, new, inputs)
        return FileReview(differences, _digest(repr(new)), restored or None, backported)

    def _parts_of(self, path: str) -> Parts:
        folder, name = split(path)
        if parts := manifests.parts_of(name, self.layout.inputs):
            return parts
        below = (path for path in self.layout.start.files if names.is_under(path, folder))
        suite = (path for path in below if self.layout.belongs(path))
        return AttributeParts([path.removeprefix(folder).lstrip("/") for path in suite])

    def _inline(self) -> FileReview | None:
        path, before, after = self.change
        differences = evasions(path, self.old, self.new, self.layout.inputs.tools)
        digest, merged = "", self.old
        for kind in inline.kinds_in(self.layout, path):
            try:
                old = kind.items(self.old)
            except UNREADABLE:  # mending a syntax error is honest, and its tests cannot be told apart
                differences += _without_grammar(self.old, self.new)
                continue
            try:
                new = kind.items(self.new)
                changed = outline.compare(old, new, has_tests=bool(old))
            except UNREADABLE:
                if old:
                    differences += edit("cannot be parsed, so its tests count as edited")
                continue
            differences += changed
            digest += outline.signature(new)
            if changed and kind.merge and after:
                with suppress(*UNREADABLE):
                    merged = kind.merge(merged, self.new)
        if not differences:
            return None
        backported = before if merged == self.old else merged
        return FileReview(differences, _digest(digest or entry_digest(after)), after, backported)


def _without_grammar(old: bytes, new: bytes) -> Differences:
    """Compare files that cannot be parsed: every line that asserts must still be there."""
    before, after = ({b"".join(line.split()) for line in content.split(b"\n")} for content in (old, new))
    lost = any(re.match(rb"assert|>>>|expect\(", line) for line in before - after)
    return edit("edits an assertion") if lost else Differences()


def entry_digest(entry: TreeEntry | None) -> str:
    """Return the text that stands for a file in the suite's hash. Stored decisions depend on its form."""
    return "Entry(mode={!r}, id={!r})".format(*entry) if entry else "None"


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()
