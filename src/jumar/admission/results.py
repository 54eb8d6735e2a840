"""What one check reports about one tree."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Self

from pydantic import BaseModel

from jumar.runners.invocation import FAILED, PASSED
from jumar.runners.invocation import TestOutcome as TestOutcome


class RunnerReport(BaseModel, frozen=True):
    """A runner's results, test by test. A test's id is the same in every slot and sandbox."""

    runner: str
    tests: dict[str, TestOutcome] = {}
    failures: dict[str, str] = {}  # the output of each failed test or broken module
    broken: list[str] = []  # files or packages that could not be loaded; each begins the ids of its tests
    complete: bool = True  # False where the runner began and did not reach its end


class CheckResult(BaseModel, frozen=True):
    """One run of one check. Its output is redacted, but its `names` are not, since rules compare them."""

    name: str
    exit_code: int
    report: RunnerReport | None = None  # None where the exit code is all there is
    output: str = ""
    seconds: float = 0.0
    timed_out: bool = False

    @property
    def tests(self) -> dict[str, TestOutcome]:
        return self.report.tests if self.report else {}

    @property
    def broken(self) -> list[str]:
        return self.report.broken if self.report else []

    @property
    def finished(self) -> bool:
        return not self.timed_out and (self.report is None or self.report.complete)

    @property
    def passed(self) -> bool:
        """Return whether it exited with 0 and, if it has a report, a test passed and nothing failed."""
        if self.exit_code != 0 or not self.finished:
            return False
        outcomes = set(self.tests.values())
        return self.report is None or (PASSED in outcomes and FAILED not in outcomes and not self.broken)

    @property
    def ran_no_tests(self) -> bool:
        """Return whether its runner ended normally, but had no test to run."""
        ran = self.having(PASSED, FAILED)
        return self.report is not None and self.finished and not ran and not self.broken

    def having(self, *outcomes: TestOutcome) -> list[str]:
        return [test for test, outcome in self.tests.items() if outcome in outcomes]

    @property
    def names(self) -> list[str]:
        return [self.name, *self.tests, *self.broken, *(self.report.failures if self.report else ())]

    def renamed(self, alias: Callable[[str], str]) -> Self:
        """Return a copy in which each of `names` is replaced by its alias."""
        if report := self.report:
            tests = {alias(test): outcome for test, outcome in report.tests.items()}
            failures = {alias(test): text for test, text in report.failures.items()}
            broken = [*map(alias, report.broken)]
            report = report.model_copy(update={"tests": tests, "failures": failures, "broken": broken})
        return self.model_copy(update={"name": alias(self.name), "report": report})


def distinct(ids: Sequence[str]) -> list[str]:
    """Return the ids, with " #2", " #3" and so on added to those that repeat."""
    if len(taken := set(ids)) == len(ids):
        return list(ids)
    uses: Counter[str] = Counter()
    numbered = []
    for test in ids:
        uses[test] += 1
        while uses[test] > 1 and f"{test} #{uses[test]}" in taken:
            uses[test] += 1
        numbered.append(test if uses[test] == 1 else f"{test} #{uses[test]}")
    return numbered
