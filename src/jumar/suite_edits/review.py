"""Accepts a candidate's edits to the suite, if each was permitted or is measured to be no weaker."""

import hashlib
import re
import time
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache, cached_property

from pathspec import GitIgnoreSpec

from jumar.admission.evidence import TestKey
from jumar.admission.gate import Gate
from jumar.admission.rules import FAILS_STARTING_SUITE, Assessment, EditReview, is_named
from jumar.admission.suite import SuiteEdit
from jumar.admission.suite.differences import label
from jumar.findings.experiments import Experiments
from jumar.findings.investigation import file_of
from jumar.findings.mutation import is_code
from jumar.findings.patch import ChangedFile
from jumar.runners.invocation import FAILED, FLAKY, PASSED
from jumar.suite_edits.affected import (
    affected_by,
    module_name,
    names_of,
    narrowed,
    reaches_no_test,
    tests_lost,
)
from jumar.suite_edits.changes import ChangedExpectation, changed_expectations, never_run, row_of
from jumar.suite_edits.code import Code
from jumar.suite_edits.comparison import Comparison, NotShown, Version
from jumar.suite_edits.conditions import Marks
from jumar.suite_edits.events import SuitesCompared
from jumar.suite_edits.expectations import TestFile
from jumar.suite_edits.settings import deselected, loosenings
from jumar.text import printable, some

MOST_ROWS = 50
MOST_FILES = 1_000  # of code; each is parsed, and instrumented
MOCKED = "may_change does not permit this, since it may put a mock in the place of the code: {}."
UNNEEDED = "may_change does not permit this, since the edited tests pass on the starting code too: {}."


@dataclass
class Reviewer:
    """Reviews the edits of one assessment, whose status is `SUITE_CHANGE`."""

    gate: Gate
    assessment: Assessment
    may_change: Sequence[str]
    experiments: Callable[[], Experiments]

    def __post_init__(self) -> None:
        self.evidence, self.trees = self.assessment.evidence, self.gate.workspaces.trees
        self.edits = self.evidence.change.scoped
        self._is_imported = cache(self._is_imported_by_tests)

    def review(self) -> EditReview:
        """Return the review. It runs tests only once nothing else stands against the edits."""
        refused = EditReview(expectations=[*map(self._row, self._changes[:MOST_ROWS])])
        matched = [edit for edit in self.edits if self._is_matched(edit)]
        permitted = [edit for edit in matched if self._is_permitted(edit)]
        with_mock = (self._affected[edit] for edit in self.edits if edit.scope and edit.scope.adds_patch)
        excused = set().union(*map(self._excused_by, permitted)).difference(*with_mock)
        passed = {*self.evidence.restored.having(PASSED)} - excused
        rest = [edit for edit in self.edits if edit not in permitted or self._affected[edit] & passed]
        if not all(edit.scope and edit.scope.measurable for edit in rest):
            return refused
        if self._fails(permitted, excused):
            unneeded = [edit for edit in matched if edit not in permitted and self._broken(edit)]
            if mocked := [edit for edit in unneeded if edit.scope and edit.scope.adds_patch]:
                return replace(refused, refusal=MOCKED.format(mocked[0].sentence))
            return replace(refused, refusal=UNNEEDED.format(unneeded[0].sentence) if unneeded else "")
        if reason := next(self._objections(matched), ""):
            return replace(refused, refusal=self._safe(reason))
        accepted = replace(refused, permitted=[edit.sentence for edit in permitted])
        if not rest:
            return accepted
        compared = self._compare(rest, excused)
        comparison = compared.model_dump(exclude={"key"})
        if not compared.no_weaker:
            return replace(refused, refusal=compared.message, comparison=comparison)
        no_weaker = [edit.sentence for edit in rest if edit not in permitted]
        return replace(accepted, no_weaker=no_weaker, comparison=comparison)

    def _objections(self, matched: Sequence[SuiteEdit]) -> Iterator[str]:
        """Yield a sentence for each loss that shows without any mutant."""
        start, own = self.evidence.start, self.evidence.own
        yield from tests_lost(start, own)
        yield from (self._describe(each) for each in self._changes if not self._is_excused(each, matched))
        if start.outcomes.keys() - own.outcomes.keys():
            reported = {name for key in own.outcomes for name in names_of(key.test)}
            for name in sorted(never_run(*self._files, reported=reported)):
                yield f"Nothing runs {name}, which now holds assertions that ran before."
        old, new = self._marks
        yield from (
            f"The mark {name} skips more now." for name in old if not new.get(name, set()) <= old[name]
        )
        yield from sorted(loosenings(self.edits))
        if any(map(_is_settings, self.edits)):
            edited = (self._affected[edit] for edit in self.edits if not _is_settings(edit))
            if gone := deselected(start, own) - {key.without_parameters for keys in edited for key in keys}:
                yield f"The settings leave out {some([*map(own.name, sorted(gone))])}."

    @cached_property
    def _marks(self) -> tuple[Marks, Marks]:
        """The marks that skip a test, as the old and the new suite define them."""

        def defined_in(tree: str) -> Marks:
            paths = filter(self.gate.suite.includes, self.trees.containing(tree, ["skip", "xfail"]))
            files = (TestFile(path, self.trees.read(tree, path)) for path in paths if is_code(path))
            return {name: conditions for file in files for name, conditions in file.marks.items()}

        old, new = map(self.gate.withheld.removed_from, (self.gate.start, self.assessment.tree))
        return defined_in(old), defined_in(new)

    @cached_property
    def _affected(self) -> dict[SuiteEdit, set[TestKey]]:
        tests = {key for found in (self.evidence.start, self.evidence.restored) for key in found.outcomes}
        named = {key for key in tests if key.test}
        found = {edit: affected_by(edit, named, self._is_imported) for edit in self.edits}
        return {e: narrowed(e, keys, self._naming) if keys == named else keys for e, keys in found.items()}

    @cached_property
    def _files(self) -> tuple[list[TestFile], list[TestFile]]:
        """The old and the new versions of the changed files that hold expectations, but for withheld ones."""
        settings = {e.path for e in self.edits if _is_settings(e) or not (e.scope or is_code(e.path))}
        paths = [path for path in self.evidence.change.paths if path not in settings]
        trees = map(self.gate.withheld.removed_from, (self.gate.start, self.assessment.tree))
        old, new = (
            [TestFile(p, self.trees.read(tree, p), in_code=not self.gate.suite.includes(p)) for p in paths]
            for tree in trees
        )
        return old, new

    @cached_property
    def _changes(self) -> list[ChangedExpectation]:
        edited = {edit.path for edit in self.edits}
        passes_both = FAILS_STARTING_SUITE not in self.assessment.concerns
        found = changed_expectations(*self._files, self._marks, passes_both=passes_both)
        return [each for each in found if each.old.path in edited]

    def _is_matched(self, edit: SuiteEdit) -> bool:
        """Return whether `may_change` names the edit's file, or every test that it can change."""
        if not self.may_change or not edit.scope or edit.scope.global_effect or edit.scope.settings:
            return False
        tests = self._affected[edit]
        return self._matches_file(edit.path) or bool(tests and all(map(self._matches_test, tests)))

    def _is_permitted(self, edit: SuiteEdit) -> bool:
        """Return whether a matched edit changes what its tests expect, so that it need not be measured."""
        broken, changes = self._broken(edit), self._changes_by(edit)
        if edit.scope and edit.scope.adds_patch:  # a mock would pass whatever is expected
            return False
        if not broken:  # the old tests pass too, so mutants can compare them
            return bool(changes and edit.scope and not edit.scope.measurable)
        if changes:
            were_wrong = all(map(self.evidence.start.was_red, broken))
            keeps_outcomes = all(each.keeps_outcome for each in changes)
            # Neither a corrected value nor a call that now spells out the old default needs new code.
            if were_wrong != keeps_outcomes:
                return True
        return self._need_new_code(broken)

    def _excused_by(self, edit: SuiteEdit) -> set[TestKey]:
        """Return the tests that a permitted edit frees from being measured."""
        is_setup = edit.scope and edit.scope.measurable and not self._changes_by(edit)
        return self._broken(edit) if is_setup else self._affected[edit]

    def _broken(self, edit: SuiteEdit) -> set[TestKey]:
        """Return the tests that the edit can change, and whose starting versions fail on the candidate."""
        return set(filter(self.evidence.restored.was_red, self._affected[edit]))

    def _changes_by(self, edit: SuiteEdit) -> list[ChangedExpectation]:
        return [each for each in self._changes if each.new and self._is_part_of(each, edit)]

    def _need_new_code(self, tests: Set[TestKey]) -> bool:
        """Return whether the new version of one of these starting tests fails on the starting code."""
        kept = tests & self.evidence.own.outcomes.keys()
        successors = kept if kept == tests else kept | self._added
        return any(self.gate.backported(self.evidence).was_red(key) for key in successors)

    def _matches_file(self, path: str) -> bool:
        return GitIgnoreSpec.from_lines(self.may_change).match_file(path)

    def _matches_test(self, key: TestKey) -> bool:
        ids = (key.test, key.test.partition("[")[0], key.test.rpartition("::")[2])
        return any(
            (is_named(key, pattern) and pattern != key.check)
            or any(fnmatchcase(each, pattern) for each in ids)
            for pattern in self.may_change
        )

    def _is_part_of(self, change: ChangedExpectation, edit: SuiteEdit) -> bool:
        """Return whether the edit may have made the change: it is in what was edited, or names that."""
        if not edit.scope or change.old.path != edit.path:
            return False
        names = {name for part in change.old.place for name in (part, label(part))}
        if not edit.scope.name or edit.scope.name in names:
            return True
        is_test = any(edit.scope.name in names_of(key.test) for key in self._affected[edit])
        return not is_test and (not change.old.place or edit.scope.name in change.old.words)

    def _is_excused(self, change: ChangedExpectation, matched: Sequence[SuiteEdit]) -> bool:
        """Return whether mutants can judge the change, or a matched edit made it.

        Neither may drop or loosen an assertion. An expectation that a new package changed is not measured.
        """
        passes_both = FAILS_STARTING_SUITE not in self.assessment.concerns
        if passes_both and change.is_as_strict and not self.evidence.starting_packages:
            return True
        is_line = not (change.old.is_assertion or is_code(change.old.path))  # a snapshot may get shorter
        return (change.is_replacement or is_line) and any(self._is_part_of(change, edit) for edit in matched)

    def _fails(self, permitted: Sequence[SuiteEdit], excused: Set[TestKey]) -> bool:
        """Return whether the code fails the starting suite, in a way that no permitted edit accounts for."""
        if FAILS_STARTING_SUITE not in self.assessment.concerns:
            return False
        own, restored = self.evidence.own, self.evidence.restored
        expected = (key for key in self.evidence.start.having(PASSED, FAILED) if key.test)
        lost = {key for key in expected if restored.outcomes.get(key) not in (PASSED, FLAKY)}
        red = (lost | {key for key in restored.having(FAILED) if key.test}) - {*own.having(FAILED)}
        unloaded = {module for result in restored.results.values() for module in result.broken}
        mended = unloaded & {edit.path for edit in permitted}  # as when they import a function that is gone
        return not permitted or any(file_of(key) not in mended for key in red - excused)

    @cached_property
    def _added(self) -> set[TestKey]:
        return {key for key in self.evidence.own.having(PASSED) if key.test} - {
            *self.evidence.restored.outcomes
        }

    def _compare(self, edits: Sequence[SuiteEdit], excused: Set[TestKey]) -> SuitesCompared:
        """Return the comparison of the tests that the edits can change, from the ledger if it is there."""
        passed, passes = (set(each.having(PASSED)) for each in (self.evidence.restored, self.evidence.own))
        passed, passes = ({key for key in keys if key.test} - excused for keys in (passed, passes))
        to_tests = [e for e in edits if not _is_settings(e) and (self._affected[e] or not reaches_no_test(e))]
        by_edit = {edit.sentence: set[TestKey]() for edit in to_tests}
        for edit in to_tests:
            by_edit[edit.sentence] |= self._affected[edit] & passed
        old_tests = (passed - passes - self.evidence.renumbered).union(*by_edit.values())
        trees = map(self.gate.withheld.removed_from, (self.evidence.restored.tree, self.assessment.tree))
        old = Version(next(trees), old_tests, passed)
        new = Version(next(trees), old_tests & passes | self._added, passes)
        facts = [(version.tree, sorted(version.tests)) for version in (old, new)]
        key = hashlib.sha256(ascii(facts).encode()).hexdigest()
        recorded = self.gate.journal.last(SuitesCompared, subject=key)
        return recorded or self.gate.journal.record(self._measure(key, old, new, by_edit))

    def _measure(
        self, key: str, old: Version, new: Version, by_edit: dict[str, set[TestKey]]
    ) -> SuitesCompared:
        began, experiments = time.monotonic(), self.experiments()
        counts, shown = {"tests": len(old.tests)}, []
        try:
            if unrun := [edit for edit, tests in by_edit.items() if not tests]:
                raise NotShown(f"No passing test shows that this is harmless: {unrun[0]}.")
            of_settings = any(map(_is_settings, self.edits))
            reached = old.suite if of_settings else {*old.tests, *new.tests}
            if any(test.check not in experiments.checks for test in reached):
                raise NotShown("The edits can change a withheld check, whose tests are not compared.")
            self.gate.journal.note("Comparing the edited suite with the starting one")
            text = "\n".join(file.text for file in self._files[0])
            comparison = Comparison(
                experiments, self._code(new.tree), old, new, by_edit, text, self.gate.journal.note
            )
            comparison.others_stand_in = not any(edit.scope and edit.scope.adds_patch for edit in self.edits)
            try:
                shown += [comparison.require_same_run()] if of_settings else []
                shown += [comparison.require_no_weaker()] if old.tests else []
            finally:
                counts |= {
                    "lines": comparison.lines,
                    "mutants": comparison.mutants,
                    "tried": comparison.tried,
                }
            no_weaker, message = True, " ".join(shown) or "No test uses what was edited."
        except NotShown as why:
            no_weaker, message = False, self._safe(str(why))
        seconds = round(time.monotonic() - began, 3)
        return SuitesCompared(
            tree=self.assessment.tree,
            key=key,
            no_weaker=no_weaker,
            message=message,
            seconds=seconds,
            **counts,
        )

    def _code(self, tree: str) -> Code:
        files = self.trees.files(tree)
        paths = [p for p in files if files[p].is_file and is_code(p) and not self.gate.suite.includes(p)]
        if len(paths) > MOST_FILES:
            raise NotShown(f"The old and new tests are not compared in over {MOST_FILES:,} files of code.")
        contents = zip(paths, self.trees.blobs([files[path] for path in paths]), strict=True)
        read = (ChangedFile(path, None, content, []) for path, content in contents)
        return Code({file.path: file for file in read if file.is_product})

    def _naming(self, words: list[str]) -> set[str]:
        """Return the suite's files of code that hold one of the words, and those that name them, in turn."""
        found: set[str] = set()
        while words:
            holding = (self.trees.containing(tree, words) for tree in (self.gate.start, self.assessment.tree))
            fresh = {
                p for paths in holding for p in paths if is_code(p) and self.gate.suite.includes(p)
            } - found
            found |= fresh
            words = [module_name(path) for path in fresh if module_name(path).startswith("test_")]
        return found

    def _is_imported_by_tests(self, path: str) -> bool:
        name, start = module_name(path), self.gate.start
        others = (
            p for p in self.trees.containing(start, [name]) if p != path and self.gate.suite.includes(p)
        )
        texts = ((self.trees.read(start, other) or b"").decode(errors="replace") for other in others)
        imports = re.compile(rf"\b(import|require|from|mod|use)\b.{{0,200}}\b{re.escape(name)}\b")
        return any(map(imports.search, texts))

    def _row(self, change: ChangedExpectation) -> dict[str, str]:
        old, new = row_of(self._safe(change.old.text), self._safe(change.new_text))
        return {"test": self._safe(change.test), "old": old, "new": new}

    def _describe(self, change: ChangedExpectation) -> str:
        row = self._row(change)
        now = f"`{row['new']}` in place of" if change.new else "nothing in place of"
        return f"{row['test']} has {now} `{row['old']}`."

    def _safe(self, text: str) -> str:
        return printable(self.evidence.redact(text))


def _is_settings(edit: SuiteEdit) -> bool:
    return bool(edit.scope and edit.scope.settings)
