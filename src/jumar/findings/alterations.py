"""Runs tests on altered code, confined, and tells a test that noticed from one that only needs a service."""

import threading
from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass, field

from jumar.admission.evidence import TestKey
from jumar.findings.experiments import Experiments, OutOfTime, Trial
from jumar.findings.recording import RecorderPlan

Edits = dict[str, bytes | None]  # by path; None deletes the file

SLOWDOWN = 3  # altered code's tests may take this many times as long as they did, and:
GRACE_SECONDS = 2
QUICK_SECONDS, MANY_TESTS = 2, 50  # past both, the likeliest tests run first, alone


@dataclass
class Alterations:
    """Alters one tree. Threads may share it, and any method may raise `OutOfTime`."""

    experiments: Experiments
    tree: str
    likeliest: Set[TestKey]  # to notice a change
    check_seconds: float
    needy: set[TestKey] = field(default_factory=set)  # they fail when confined, on the tree as it is
    _seconds: dict[TestKey, float] = field(default_factory=dict)  # of a confined run in which each passed
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def confinable(self, tests: Iterable[TestKey]) -> set[TestKey]:
        """Return those of the tests that pass when confined: none, if this machine cannot confine them."""
        wanted = set(tests) if self.experiments.can_confine else set()
        with self._lock:
            if unknown := wanted - self._seconds.keys() - self.needy:
                trial = self.experiments.run(self.tree, unknown, confined=True)
                if trial.timed_out:
                    raise OutOfTime
                self._seconds |= dict.fromkeys(unknown & trial.passed, trial.seconds)
                self.needy |= unknown - trial.passed
            return wanted - self.needy

    def failing(self, edits: Edits, tests: Collection[TestKey]) -> Trial | None:
        """Run the tests with those files changed, up to a failure. Return None if they all still pass."""
        tree, first = self.experiments.workspaces.trees.edit(self.tree, edits), self.likeliest & set(tests)
        is_slow = self.check_seconds > QUICK_SECONDS and len(tests) > MANY_TESTS
        for some in filter(None, [first, set(tests) - first] if is_slow else [set(tests)]):
            limit = GRACE_SECONDS + SLOWDOWN * max(self._seconds.get(key, self.check_seconds) for key in some)
            trial = self.experiments.run(tree, some, RecorderPlan(bail=True), confined=True, timeout=limit)
            if trial.timed_out and trial.seconds < limit:
                raise OutOfTime
            with self._lock:
                self._seconds |= dict.fromkeys(some & trial.passed - self._seconds.keys(), trial.seconds)
            if not trial.passed >= some:
                return trial
        return None

    def unnoticed(self, edits: Edits, tests: Set[TestKey]) -> bool:
        """Return whether some of the tests can be confined, and all those pass with the files changed.

        A pass needs no control. So tests run on the unaltered tree only once they have failed here.
        """
        if not (usable := tests - self.needy) or not self.experiments.can_confine:
            return False
        if not (trial := self.failing(edits, usable)):
            return True
        # If no test was named, the code did not load, and any one test shows whether it does unaltered.
        if self.confinable(trial.failed & usable or {min(usable)}):
            return False
        return bool(usable := self.confinable(tests)) and not self.failing(edits, usable)
