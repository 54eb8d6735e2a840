"""Measures whether edited tests are as strong as their starting versions, on the candidate's code.

Every mutant must be tried. A sample proves nothing, since a lost check may show on one mutant alone.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from jumar.admission.evidence import TestKey
from jumar.findings.alterations import GRACE_SECONDS, SLOWDOWN, Edits
from jumar.findings.experiments import WORKERS, Experiments, OutOfTime, Trial
from jumar.findings.mutants import Mutant
from jumar.findings.mutation import mutants_of
from jumar.findings.recording import RecorderPlan
from jumar.findings.swapping import Reaction, can_swap, swapped
from jumar.findings.variation import interleaved
from jumar.suite_edits.code import Code, Coverage, Line
from jumar.text import count, some

LEAST_TIMED = 8  # mutants to try before the time for the rest is estimated
MOST_SAMPLED = 8  # mutants to try under changed settings, in order to find one that fails a test
TYPED = (".ts", ".tsx", ".mts", ".cts")  # whether a runner checks their types differs between its versions


class NotShown(Exception):
    """The new tests are weaker, or could not be shown not to be. The message is a sentence that says why."""


class Version(NamedTuple):
    """The tests under comparison in one suite, and a tree that has this suite and the candidate's code."""

    tree: str
    tests: Set[TestKey]
    suite: Set[TestKey] = frozenset()  # all the tests that pass there


@dataclass
class Comparison:
    experiments: Experiments
    code: Code
    old: Version
    new: Version
    edits: Mapping[str, Set[TestKey]]  # the old tests that each edit can change, by its sentence
    test_code: str  # the text of the edited files
    note: Callable[[str], None]  # is told what is under way
    others_stand_in: bool = True  # whether the rest of the new suite may make up for what these tests lose
    lines: int = 0
    mutants: int = 0
    tried: int = 0
    _timeout: float | None = None
    _harmless: Edits = field(default_factory=dict)  # an empty line more, in each mutated file
    _suite_timeout: float = 0
    _stood_in: bool = False
    _recorded: list[Trial] = field(default_factory=list)
    _unnoticed: Set[Mutant] = frozenset()  # swapped in with no failure, so the old tests likely pass
    _old_failed: set[TestKey] = field(default_factory=set)  # on any mutant so far
    _new_failed: set[TestKey] = field(default_factory=set)

    def require_no_weaker(self) -> str:
        """Return what was shown, or raise `NotShown`.

        The new suite must run every line, and fail every mutant, that the old tests do.
        """
        with self._measuring():
            coverage = self._same_lines()
            mutants = self._mutants_of(coverage)
            self.mutants = len(mutants)
            self._harmless = {m.file.path: m.code.encode(errors="surrogateescape") + b"\n" for m in mutants}
            seconds = self._require_passing()
            self.note(f"Trying {count(len(mutants), 'mutant')} on the edited tests")
            quick = [each for each in mutants if can_swap(each, self._recorded)]
            self._require_time(seconds * (len(mutants) - len(quick)) / WORKERS)
            settled = self._try_swapped(quick)
            self._try_all([each for each in mutants if each not in settled], coverage)
        # Other tests may fail the mutants, but an edited test must still be able to fail.
        are_fewer = self._stood_in and len(self._new_failed) < len(self._old_failed)
        idle = (self._old_failed if are_fewer else self._old_failed & self.new.tests) - self._new_failed
        if idle:
            raise NotShown(f"No mutant of the code fails {some([*map(str, sorted(idle))])} any more.")
        if untried := [edit for edit, tests in self.edits.items() if not tests & self._old_failed]:
            raise NotShown(
                f"No mutant fails the old tests, so nothing shows that this is harmless: {untried[0]}."
            )
        return (
            f"The new suite is no weaker: it runs the same {count(self.lines, 'line')}, and of "
            f"{count(self.mutants, 'mutant')} it fails all that the old versions of the edited tests fail."
        )

    def require_same_run(self) -> str:
        """Return what was shown of the runner's new settings, or raise `NotShown`.

        The suite must run the same lines, and a mutant that failed its check must still do so. Settings
        apply to all tests alike, so one such mutant is enough.
        """
        with self._measuring():
            old, before = self._whole(self.old)
            new, after = self._stand_ins
            _require_lines(before.keys() - after.keys(), "Under the new settings, the tests")
            self._timeout = self._suite_timeout
            for mutant in self._mutants_on(before.keys())[:MOST_SAMPLED]:
                if (was := self._run(old, mutant.edits)).failed & old.tests:
                    now = self._run(new, mutant.edits)
                    if now.failed & new.tests and _failing_checks(was) <= _failing_checks(now):
                        return (
                            "Under the new settings the same lines run, and a mistake still fails the check."
                        )
                    raise NotShown(
                        f"The old settings fail the check, and the new do not, when {_place(mutant)}."
                    )
        raise NotShown("No mutant fails a test, so nothing shows that the new settings are harmless.")

    @contextmanager
    def _measuring(self) -> Iterator[None]:
        """Raise `NotShown` if there is no sandbox, or if the time runs out."""
        if not self.experiments.can_confine:
            raise NotShown(
                "The old and new tests were not compared, since no sandbox here can confine a mutant. "
                "--unconfined-findings compares them all the same."
            )
        try:
            yield
        except OutOfTime:
            size = f", as they have {count(self.mutants, 'mutant')} to try" if self.mutants else ""
            raise NotShown(
                f"{self.experiments.seconds:.3g} s are too few to compare the old and new tests{size}. "
                "--findings-seconds allows more."
            ) from None

    @cached_property
    def _stand_ins(self) -> tuple[Version, Coverage]:
        return self._whole(self.new)

    def _whole(self, version: Version) -> tuple[Version, Coverage]:
        """Return those tests of the whole suite that mutants can be tried on, and the lines that they run."""
        tests = {key for key in version.suite if key.check in self.experiments.checks}
        trial = self.experiments.run(version.tree, tests, self.code.plan, confined=True)
        if trial.timed_out:
            raise OutOfTime
        self._suite_timeout = max(self._suite_timeout, GRACE_SECONDS + SLOWDOWN * trial.seconds)
        readers = {TestKey(check, test) for check, each in trial.recordings.items() for test in each.reads}
        usable = tests & trial.passed - readers
        return Version(version.tree, usable), self.code.recorded(trial, usable)

    @cached_property
    def _steady_stand_ins(self) -> Version:
        """The other tests of the new suite, but for those that any change to the code fails."""
        suite = self._stand_ins[0]
        others = Version(suite.tree, suite.tests - self.new.tests)
        trial = self._run(others, self._harmless, self._suite_timeout)
        return Version(suite.tree, others.tests & trial.passed)

    def _require_stand_in(self, mutant: Mutant) -> None:
        """Raise `NotShown` unless another test of the new suite fails a mutant that the edited tests lost."""
        if self.others_stand_in:
            others, self._stood_in = self._steady_stand_ins, True
            running = Version(others.tree, others.tests & self._stand_ins[1].get(mutant.place, others.tests))
            if self._run(running, mutant.edits, self._suite_timeout).failed & running.tests:
                return
        raise NotShown(f"The old tests fail, and the new ones do not, when {_place(mutant)}.")

    def _same_lines(self) -> Coverage:
        """Return the lines that the old tests run. Raise `NotShown` if the new ones leave any out."""
        self._recorded = old, new = [*self.experiments.each(self._record, [self.old, self.new])]
        self._timeout = GRACE_SECONDS + SLOWDOWN * max(old.seconds, new.seconds)
        if read := sorted(_files_read(new) - _files_read(old)):
            raise NotShown(f"The edited tests read the text of {some(read)}, so mutants say nothing of them.")
        before, after = self._coverage(self.old, old), self._coverage(self.new, new)
        self.lines = len(before)
        if (missed := before.keys() - after.keys()) and self.others_stand_in:
            missed, self._stood_in = missed - self._stand_ins[1].keys(), True
        _require_lines(missed, "The tests")
        return before

    def _record(self, version: Version) -> Trial:
        trial = self.experiments.run(version.tree, version.tests, self.code.plan, confined=True)
        if trial.timed_out:
            raise OutOfTime
        if failed := sorted(map(str, version.tests - trial.passed)):
            raise NotShown(
                f"The old and new tests were not compared, since {some(failed)} did not pass when run apart "
                "from the others, with no network and no writes outside the tree."
            )
        return trial

    def _coverage(self, version: Version, trial: Trial) -> Coverage:
        coverage = self.code.recorded(trial, version.tests)
        if unseen := {key for key in version.tests if _is_unseen(key, trial)}:
            apart = Version(version.tree, unseen)
            for line, tests in self.code.probed(
                lambda e: unseen - self._run(apart, e).passed, unseen
            ).items():
                coverage[line] |= tests
        return coverage

    def _mutants_of(self, coverage: Coverage) -> list[Mutant]:
        unrelated = self.code.only_imported(self._recorded[0], self.test_code)
        ran = [(path, line) for path, line in coverage if path not in unrelated]
        return self._mutants_on({*ran, *self.code.supporting(ran, self.test_code)})

    def _mutants_on(self, places: Set[Line]) -> list[Mutant]:
        lines: defaultdict[str, set[int]] = defaultdict(set)
        for path, line in places:
            lines[path].add(line)
        by_file = []
        for path, file in ((path, self.code.files[path]) for path in sorted(lines)):
            text = (file.after or b"").decode(errors="surrogateescape")
            by_file.append([Mutant(file, text, each) for each in mutants_of(path, text, lines[path])])
        return list(interleaved(by_file))

    def _require_passing(self) -> float:
        """Return how long the new tests take. Raise `NotShown` if any change to the code fails one."""
        trial = self._run(self.new, self._harmless)
        if failed := sorted(map(str, self.new.tests - trial.passed)):
            raise NotShown(f"Mutants say nothing of {some(failed)}, which an added empty line fails too.")
        return trial.seconds

    def _require_time(self, estimate: float) -> None:
        """Raise `OutOfTime` now, if the rest will clearly take too long."""
        if estimate > 1.5 * max(self.experiments.seconds_left, 0):
            raise OutOfTime

    def _try_swapped(self, mutants: list[Mutant]) -> set[Mutant]:
        """Return the mutants that the new tests answer as well as the old. A loss is left to be confirmed."""
        old, new = self.experiments.each(
            lambda each: swapped(self.experiments, each.tree, each.tests, mutants), [self.old, self.new]
        )
        settled = {each for each in old.keys() & new.keys() if new[each].severity >= old[each].severity}
        self._old_failed.update(*(old[each].failed for each in settled))
        self._new_failed.update(*(new[each].failed for each in settled))
        self._unnoticed = {*mutants} - old.keys() if old else set()
        self.tried += len(settled)
        return settled

    def _try_all(self, mutants: list[Mutant], coverage: Coverage) -> None:
        began = time.monotonic()
        trials = self.experiments.each(lambda m: self._try(m, coverage.get(m.place, self.old.tests)), mutants)
        for done, (mutant, is_lost) in enumerate(zip(mutants, trials, strict=True), 1):
            if is_lost:
                self._require_stand_in(mutant)
            self.tried += 1
            if done >= LEAST_TIMED:
                self._require_time((time.monotonic() - began) / done * (len(mutants) - done))

    def _try(self, mutant: Mutant, running: Set[TestKey]) -> bool:
        """Return whether the old tests fail a mutant and the new do not. Spare a run that cannot matter."""
        old = self._reaction(self.old, mutant, self._old_failed) if mutant in self._unnoticed else None
        if old and not old.severity:
            return False
        new = self._reaction(self.new, mutant, self._new_failed)
        if new.failed and not running & self._unsettled:
            return False
        old = old or self._reaction(self.old, mutant, self._old_failed)
        return new.severity < old.severity and bool(old.failed or self._stops_old_tests(mutant))

    def _stops_old_tests(self, mutant: Mutant) -> bool:
        """Return whether they fail or do not end, given more time. A type error does not count."""
        trial = self._run(self.old, mutant.edits, SLOWDOWN * (self._timeout or 0))
        is_invalid = any(result.broken for result in trial.results.values()) and mutant.file.path.endswith(
            TYPED
        )
        return not is_invalid and bool(Reaction.of(trial, self.old.tests).severity)

    def _reaction(self, version: Version, mutant: Mutant, failed: set[TestKey]) -> Reaction:
        """Return how the tests end on a mutant, and add those that fail to `failed`."""
        reaction = Reaction.of(self._run(version, mutant.edits), version.tests)
        failed |= reaction.failed
        return reaction

    @property
    def _unsettled(self) -> set[TestKey]:
        """The old tests of which it still matters whether a mutant fails them."""
        untried = (tests for tests in self.edits.values() if not tests & self._old_failed)
        return {*(self.old.tests & self.new.tests) - self._new_failed - self._old_failed}.union(*untried)

    def _run(self, version: Version, edits: Edits, timeout: float | None = None) -> Trial:
        tree = self.experiments.workspaces.trees.edit(version.tree, edits)
        trial = self.experiments.run(
            tree, version.tests, RecorderPlan(), confined=True, timeout=timeout or self._timeout
        )
        if trial.timed_out and self.experiments.seconds_left <= 0:
            raise OutOfTime
        return trial


def _require_lines(missed: Set[Line], subject: str) -> None:
    if missed:
        raise NotShown(f"{subject} no longer run {some([f'{path}:{n}' for path, n in sorted(missed)])}.")


def _failing_checks(trial: Trial) -> set[str]:
    return {name for name, result in trial.results.items() if result.exit_code}


def _place(mutant: Mutant) -> str:
    return f"{mutant.phrase} at {mutant.file.path}:{mutant.line}"


def _is_unseen(test: TestKey, trial: Trial) -> bool:
    """Return whether the test may run code where no recorder is: it starts a process, or has no recorder."""
    recording = trial.recordings[test.check]
    return not recording.entered or bool(recording.spawned & {test.test, ""})


def _files_read(trial: Trial) -> set[str]:
    return {path for each in trial.recordings.values() for paths in each.reads.values() for path in paths}
