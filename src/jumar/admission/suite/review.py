"""What a candidate did to one file of the suite, and how that file looks with either side's suite."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from jumar.admission.suite import conventions as names
from jumar.admission.suite import inline, makefile, manifests, shadows
from jumar.admission.suite.conventions import split, suffix
from jumar.admission.suite.differences import UNREADABLE, Addition, Difference, Edit, Scope, text_of
from jumar.admission.suite.languages import blocks, data, golang, javascript, outline, python, rust
from jumar.admission.suite.languages.outline import Effect, OutlineItem
from jumar.admission.suite.layout import Role, SuiteLayout
from jumar.admission.suite.parts import AttributeParts
from jumar.workspace.trees import Change, TreeEntry

MOST_NEIGHBOURS = 30
OUTLINED = ("py", "go", "rs", *names.JAVASCRIPT)
FOLDER_WIDE = ("conftest.py", "__init__.py")
SHARES_A_PROCESS = frozenset({"mocha", "_mocha", "jasmine", "tape", "uvu"})


@dataclass(frozen=True)
class FileReview:
    differences: Sequence[Difference]
    digest: str  # of what the candidate's suite holds at this path
    restored: bytes | TreeEntry | None  # the candidate's file with the starting suite
    backported: bytes | TreeEntry | None  # the starting file with the candidate's suite


class FileReviewer:
    """Reviews one change. `old` and `new` are its contents, which are empty where there is no file."""

    def __init__(self, layout: SuiteLayout, change: Change, old: bytes, new: bytes) -> None:
        self.layout, self.start, self.inputs = layout, layout.start, layout.inputs
        self.path, self.before, self.after = change
        self.old, self.new = old, new
        self.folder, self.name = split(self.path)
        self.ending, self.is_test = suffix(self.path), self.start.is_test(self.path)

    def review(self, role: Role) -> FileReview | None:
        """Return what the change did to the suite, or None if it is to code or settings alone."""
        is_plain = all(entry is None or entry.is_file for entry in (self.before, self.after))
        if role in (Role.INLINE, Role.CODE):
            return self._inline() if is_plain or (self.before and self.before.is_file) else None
        if not is_plain:
            return self._whole(Edit("changes a link or a submodule"))
        try:
            return self._parts() if role is Role.PARTS else self._whole(*self._file(role))
        except UNREADABLE:
            return self._whole(Edit("cannot be parsed, so it counts as edited"))

    def _whole(self, *differences: Difference) -> FileReview:
        return FileReview(differences, entry_digest(self.after), self.before, self.after)

    def _file(self, role: Role) -> Iterable[Difference]:
        if "__pycache__/" in self.path and self.ending == "pyc":  # left by a test run; put back all the same
            return []
        if self.before and self.after and self.old == self.new:
            return []
        if role is Role.CONFIG:
            return self._config()
        if not self.after:
            return [Edit("is removed").within(Scope() if self._is_test_code(role) else None)]
        if role is Role.TESTS:
            return self._changed_tests() if self.before else self._new_tests()
        return [Edit("is edited") if self.before else Addition("is new")]

    def _config(self) -> Iterable[Difference]:
        if self.before and self.after and (parts := manifests.whole(self.name)):
            return manifests.compare(parts.read(self.old), parts.read(self.new), self.inputs, self.name)
        what = "is edited" if self.before else "is new, and configures the tests"
        edit = Edit(what if self.after else "is removed")
        return manifests.of_settings(edit, self.name, text_of(self.old), text_of(self.new), self.inputs)

    def _changed_tests(self) -> Iterable[Difference]:
        if self.ending in OUTLINED:
            return self._code()
        if self.ending in names.CODE:
            found, states_values = blocks.compare(self.old, self.new), self.is_test
        else:
            found = data.compare(self.name, self.old, self.new)
            states_values = not (data.EXEMPTIONS.search(self.name) or self.path in self.inputs.graders)
        scope = Scope(measurable=False) if states_values else None
        return [each.within(scope) if isinstance(each, Edit) else each for each in found]

    def _is_test_code(self, role: Role) -> bool:
        return role is Role.TESTS and self.ending in OUTLINED and self.name != "conftest.py"

    def _new_tests(self) -> list[Difference]:
        if (hidden := shadows.hidden_by_file(self.inputs, self.path)) is not None:
            return [Edit(f"hides the module {hidden}")]
        if self.path in self.inputs.graders:
            return [Edit("is new, and a check runs it")]
        is_code = self.is_test or self.path.endswith(FOLDER_WIDE) or not names.DATA_FOLDER.search(self.path)
        found = self._code() if is_code and self.ending in OUTLINED else ()
        news = [each for each in found if isinstance(each, Edit) or not each.startswith("adds import ")]
        return news or [Addition("is new")]

    def _code(self) -> Iterator[Difference]:
        affects_folder = self.name in FOLDER_WIDE or self.ending == "go"
        old = self._outline(self.old) if self.before else []
        new = self._outline(self.new)
        if self.is_test and not self.before and not affects_folder:
            new = self._without_shared_effects(new)
        has_tests = self.start.has_tests_under(self.folder) if affects_folder else bool(old)
        differences = list(outline.compare(old, new, has_tests=has_tests, exports=not self.is_test))
        for each in differences if affects_folder else ():
            if isinstance(each, Edit) and each.scope and each.scope.global_effect:
                each.scope = None  # a hook configures the runner
        yield from differences
        for hidden in shadows.hidden_by_names(self.start, self.path, self.old, self.new):
            yield Edit(f"hides {hidden}")
        for name in (each.removeprefix("adds ") for each in differences if isinstance(each, Addition)):
            if " > " in name and f"{self.path}::{name.replace(' > ', '::')}" in self.start.tests:
                yield Edit(f"overrides {name}")  # a test that the class inherited until now

    def _without_shared_effects(self, items: list[OutlineItem]) -> list[OutlineItem]:
        """Clear the effect of whatever a neighbouring test file already does, since every run has had it."""
        if wide := {item.node.key for item in items if item.effect is Effect.RUN}:
            alike = (path for path in self.start.test_files if suffix(path) == self.ending)
            beside = sorted(path for path in alike if split(path)[0] == self.folder)
            for content in self.start.fetch(beside[:MOST_NEIGHBOURS]).values():
                with suppress(*UNREADABLE):
                    wide -= {item.node.key for item in self._outline(content) if item.members is None}
        return [item if item.node.key in wide else replace(item, effect=Effect.NONE) for item in items]

    def _outline(self, content: bytes) -> list[OutlineItem]:
        if self.ending == "go":
            return golang.outline(content, is_new=not self.before)
        if self.ending == "rs":
            return rust.outline(content)
        if self.ending != "py":
            isolated = self.is_test and SHARES_A_PROCESS.isdisjoint(self.inputs.tools)
            return javascript.JavaScriptReader(self.ending, isolated).outline(content)
        items = python.outline(content)
        if self.is_test or self.path.endswith(FOLDER_WIDE) or b"autouse" not in content:
            return items
        # A helper's autouse fixture applies wherever an import takes it.
        return [replace(item, effect=Effect.RUN) if item.effect else item for item in items]

    def _parts(self) -> FileReview | None:
        if not self.before and self.inputs.make and self.name in makefile.NAMES[:2]:
            return self._whole(Edit("is new, and make reads it first"))
        parts = manifests.parts_of(self.name, self.inputs) or self._attributes()
        try:
            old = parts.read(self.old)
        except UNREADABLE:  # the start ran with none of its parts in force, so mending it takes none away
            return self._whole(Edit("is edited")) if parts.read(self.new) else None
        if old == (new := parts.read(self.new)):
            return None
        restored = parts.merge(self.new, self.old) if self.after else self.before
        backported = parts.merge(self.old, self.new) if self.before else self.after
        differences = list(manifests.compare(old, new, self.inputs))
        return FileReview(differences, _digest(repr(new)), restored or None, backported)

    def _attributes(self) -> AttributeParts:
        suite = filter(self.layout.belongs, (p for p in self.start.files if names.is_under(p, self.folder)))
        return AttributeParts([path.removeprefix(self.folder).lstrip("/") for path in suite])

    def _inline(self) -> FileReview | None:
        differences: list[Difference] = [*inline.evasions(self.path, self.old, self.new)]
        digest, merged = "", self.old
        for kind in inline.kinds_in(self.inputs, self.path):
            try:
                old = kind.items(self.old)
            except UNREADABLE:  # mending a syntax error is honest, and its tests cannot be told apart
                differences += [Edit("edits an assertion")] if _loses_assertion(self.old, self.new) else []
                continue
            try:
                new = kind.items(self.new)
                changed = list(outline.compare(old, new, has_tests=bool(old)))
            except UNREADABLE:
                differences += [Edit("cannot be parsed, so its tests count as edited")] if old else []
                continue
            differences += map(_unmeasurable, changed)
            digest += outline.signature(new)
            if changed and kind.merge and self.after:
                with suppress(*UNREADABLE):
                    merged = kind.merge(merged, self.new)
        if not differences:
            return None
        backported = self.before if merged == self.old else merged
        return FileReview(differences, _digest(digest or entry_digest(self.after)), self.after, backported)


def _unmeasurable(found: Difference) -> Difference:
    """Mark an edit to a test inside the code: the starting test cannot be put back, and so cannot be run."""
    if isinstance(found, Edit) and found.scope:
        found.scope = replace(found.scope, measurable=False)
    return found


def _loses_assertion(old: bytes, new: bytes) -> bool:
    """Return whether a line that asserts is gone, for files that cannot be parsed."""
    before, after = ({b"".join(line.split()) for line in content.split(b"\n")} for content in (old, new))
    return any(re.match(rb"assert|>>>|expect\(", line) for line in before - after)


def entry_digest(entry: TreeEntry | None) -> str:
    """Return the text that stands for a file in the suite's hash. Stored decisions depend on its form."""
    return "Entry(mode={!r}, id={!r})".format(*entry) if entry else "None"


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()
