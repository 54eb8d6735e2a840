"""Decides which files belong to the test suite, and what a candidate did to them."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from pathspec import GitIgnoreSpec

from jumar.admission.suite import crates
from jumar.admission.suite.differences import Addition, Edit, Scope
from jumar.admission.suite.layout import Role, SuiteLayout
from jumar.admission.suite.review import FileReview, FileReviewer, entry_digest
from jumar.admission.suite.silencers import Silencers, silencers
from jumar.admission.suite.start import StartingTree
from jumar.config import CONFIG_FILE, CheckSettings, Config, SuiteSettings, parse_toml
from jumar.errors import UsageError
from jumar.text import one_line, printable
from jumar.workspace.trees import Change, TreeEntry, Trees


@dataclass(frozen=True)
class SuiteEdit:
    path: str
    sentence: str
    scope: Scope | None


@dataclass(frozen=True)
class SuiteChange:
    additions: list[str]  # short sentences, such as "tests/test_a.py: adds test_b"
    edits: list[str]  # everything else, until it is accepted
    allowed: list[str]  # changed paths that `[suite] allow` permits: not put back, and in no other list
    paths: list[str]  # the changed files of the suite, and source files whose own tests changed
    restored: str  # the candidate with the starting suite
    backported: str  # the starting code with the candidate's suite
    revised: bool = False  # whether a starting test, or the cases that it loops over, is no longer as it was
    scoped: Sequence[SuiteEdit] = ()  # the edits again, each with the tests that it can change

    def silenced_by(self, found: Silencers) -> "SuiteChange":
        """Return the change with one more edit for each silencer, which only a person can accept."""
        edits = [
            SuiteEdit(p, printable(f"{one_line(p)}: silences a check with {what}"), None)
            for p, what in found.found
        ]
        return replace(self, edits=[*(e.sentence for e in edits), *self.edits], scoped=[*self.scoped, *edits])


@dataclass
class Suite:
    """The suite of the tree `start`, with which any later tree can be compared."""

    trees: Trees
    start: str
    checks: Sequence[CheckSettings]
    settings: SuiteSettings
    tests: Sequence[str] = ()  # the ids seen at the start, which show tests that have unusual names

    def __post_init__(self) -> None:
        self._allowed = GitIgnoreSpec.from_lines(self.settings.allow)
        self._reviews = lru_cache(maxsize=16)(self._review_all)

    def hash(self, tree: str) -> str:
        """Return a hash of the checks, and of the suite as `tree` has it."""
        changed = [(change.path, review.digest) for change, review in self._reviews(tree).items()]
        return _hash([self._starting_hash, changed])

    def compare(self, candidate: str) -> SuiteChange:
        """Return what `candidate` did to the suite, and the trees that pair each side's code and suite."""
        reviews = self._reviews(candidate)
        judged = {c: review for c, review in reviews.items() if not self._allowed.match_file(c.path)}
        backports = {c.path: r.backported for c, r in reviews.items() if r.backported != c.old}
        backports |= crates.declarations(self._layout.start, backports)
        restores = {c.path: r.restored for c, r in judged.items() if r.restored != c.new}
        found = [
            (c.path, d, printable(f"{one_line(c.path)}: {d}"))
            for c, r in judged.items()
            for d in r.differences
        ]
        edits = [SuiteEdit(path, sentence, d.scope) for path, d, sentence in found if isinstance(d, Edit)]
        differences = (difference for review in reviews.values() for difference in review.differences)
        return SuiteChange(
            additions=[sentence for _, difference, sentence in found if isinstance(difference, Addition)],
            edits=[edit.sentence for edit in edits],
            allowed=[change.path for change in reviews if change not in judged],
            paths=[change.path for change in judged],
            restored=self.trees.edit(candidate, restores),
            backported=self.trees.edit(self.start, backports),
            revised=any(isinstance(each, Edit) or each.startswith("extends ") for each in differences),
            scoped=edits,
        )

    def silencers(self, candidate: str) -> Silencers:
        """Return what `candidate` gained that may silence a check, in files that are not free to change."""
        changes = self.trees.changes(self.start, candidate)
        free = self._layout.is_excluded, self._allowed.match_file
        guarded = [change for change in changes if not any(matches(change.path) for matches in free)]
        return silencers(self.trees, candidate, guarded, self.includes)

    def includes(self, path: str) -> bool:
        """Return whether all of a file may be the suite's, as far as its name tells."""
        return self._layout.belongs(path)

    @cached_property
    def _layout(self) -> SuiteLayout:
        return SuiteLayout(StartingTree(self.trees, self.start, self.tests), self.checks, self.settings)

    @cached_property
    def _starting_hash(self) -> str:
        layout = self._layout
        files = [file for file in layout.start.files.items() if layout.role(file[0]) not in (None, Role.CODE)]
        checks = [check.model_dump(mode="json", exclude_defaults=True) for check in self.checks]
        return _hash([checks, self.settings.model_dump(mode="json"), files])

    def _review_all(self, tree: str) -> dict[Change, FileReview]:
        changes = [c for c in self.trees.changes(self.start, tree) if self._layout.may_concern(c.path)]
        entries = list({entry for change in changes for entry in (change.old, change.new) if entry})
        contents: dict[TreeEntry | None, bytes] = dict(zip(entries, self.trees.blobs(entries), strict=True))
        found = ((c, self._review(c, contents.get(c.old, b""), contents.get(c.new, b""))) for c in changes)
        return {change: review for change, review in found if review}

    def _review(self, change: Change, old: bytes, new: bytes) -> FileReview | None:
        role = self._layout.role(change.path, old if change.old else new)
        if role is Role.CONFIG and change.path == CONFIG_FILE and not change.old and self._is_in_force(new):
            return FileReview([Addition("is new")], entry_digest(change.new), change.new, change.old)
        return FileReviewer(self._layout, change, old, new).review(role) if role else None

    def _is_in_force(self, content: bytes) -> bool:
        """Return whether a config only repeats the settings in force, as an uncommitted first one does."""
        try:
            config = parse_toml(Config, content, CONFIG_FILE)
        except UsageError:
            return False
        ours = self.settings
        same_suite = (config.suite.exclude, config.suite.allow) == (ours.exclude, ours.allow)
        return same_suite and bool(config.checks) and all(check in self.checks for check in config.checks)


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
