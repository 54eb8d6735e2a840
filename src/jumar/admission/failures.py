"""The ways in which a tree falls short of green, given where the work started. Pure rules."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from jumar.admission.evidence import TestKey, TreeEvidence
from jumar.admission.flakiness import excused
from jumar.admission.results import CheckResult, TestOutcome
from jumar.text import count, some
from jumar.verdict import Reason


@dataclass(frozen=True)
class StartComparison:
    start: TreeEvidence
    found: TreeEvidence
    must_pass: Sequence[str] | None = (
        None  # with names, what was red at the start and is not named may stay red
    )
    allowed: Sequence[str] = ()  # files whose tests may come and go

    def failure(self) -> Reason | None:
        """The first reason why the checks do not pass."""
        if rewritten := self.found.rewritten:
            return Reason(
                "files-rewritten", f"The checks rewrote {some(rewritten)}, so their results are void."
            )
        for name in sorted(self.found.results, key=lambda name: name in self.found.withheld):
            if reason := self._failure_of(self.found.results[name]):
                withheld = Reason("withheld-failing", f"The withheld check {name} fails.")
                return withheld if name in self.found.withheld else reason
        if unmet := [name for name in self.must_pass or () if not self._met(name)]:
            return Reason("tests-missing", f"No passing test or check is named {some(unmet)}.")
        return None

    def owed(self) -> list[str]:
        """What was red at the start and is now skipped or gone, which is not passing."""
        failed = [
            item for item in self.start.having(TestOutcome.FAILED) if item.test and self._required(item)
        ]
        passing = self.found.having(TestOutcome.PASSED)
        silent = [
            TestKey(name, module)
            for name, result in self.start.results.items()
            for module in result.broken
            if self._required(TestKey(name, module))
            and not any(item.check == name and item.test and item.test.startswith(module) for item in passing)
        ]
        return self._names([*self._absent(failed), *silent])

    def dropped(self) -> list[str]:
        """The tests that passed at the start and are now skipped or gone."""
        return self._names(self._absent(self.start.having(TestOutcome.PASSED, TestOutcome.FLAKY)))

    def _failure_of(self, result: CheckResult) -> Reason | None:
        name, before = result.name, self.start.results[result.name]
        tolerated = self._tolerated(TestKey(name))
        if not result.finished and (before.finished or not tolerated):
            if result.timed_out:
                return Reason("check-timeout", f"Check {name} was stopped at its time limit.")
            return Reason("check-crashed", f"Check {name} ended before its runner had reported every test.")
        if broken := [m or "The suite" for m in result.broken if not (tolerated and m in before.broken)]:
            return Reason("collection-error", f"{some(broken)} cannot be loaded.")
        failed = [item.test for item in self._red(name, TestOutcome.FAILED) if item.test]
        if failed:
            verb = "fails" if len(failed) == 1 else "fail"
            return Reason("tests-failing", f"{count(len(failed), 'test')} {verb}: {some(failed)}.")
        if flaky := [i for i in self._red(name, TestOutcome.FLAKY) if not excused(self.start, self.found, i)]:
            return Reason("flaky", f"Passing only some of the time: {some(self._names(flaky))}.")
        if (before.report and not result.report) or (result.vacuous and not before.vacuous):
            return Reason("no-results", f"Check {name} no longer runs any test.")
        if not (result.passed or result.vacuous or tolerated):
            return Reason("check-failing", f"Check {name} fails with exit code {result.exit_code}.")
        return None

    def _red(self, check: str, outcome: TestOutcome) -> list[TestKey]:
        return [
            item for item in self.found.having(outcome) if item.check == check and not self._tolerated(item)
        ]

    def _required(self, item: TestKey) -> bool:
        return self.must_pass is None or any(is_named(item, name) for name in self.must_pass)

    def _tolerated(self, item: TestKey) -> bool:
        return not self._required(item) and self.start.was_red(item)

    def _met(self, name: str) -> bool:
        return any(is_named(item, name) for item in self.found.having(TestOutcome.PASSED))

    def _absent(self, items: Iterable[TestKey]) -> list[TestKey]:
        tests = (item for item in items if item.test and item not in self.start.transient)
        return [
            item
            for item in tests
            if self.found.outcomes.get(item, TestOutcome.SKIPPED) is TestOutcome.SKIPPED
        ]

    def _names(self, items: Iterable[TestKey]) -> list[str]:
        kept = (item for item in items if item.test.partition("::")[0] not in self.allowed)
        return list(dict.fromkeys(map(self.found.name, kept)))


def is_named(item: TestKey, name: str) -> bool:
    """A name is a check's, a test's id or its last part, or the file, folder or class that holds the test."""
    test = item.test if "[" in name else item.test.partition("[")[0]
    holds = test.startswith((f"{name}::", f"{name.rstrip('/')}/"))
    return name in (item.check, test) or holds or test.endswith(f"::{name}")
