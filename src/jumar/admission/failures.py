"""Pure rules for the ways in which a tree falls short of green, given where the work started."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from jumar.admission.evidence import TestKey, TreeEvidence
from jumar.admission.flakiness import is_tolerable
from jumar.admission.results import CheckResult
from jumar.runners.invocation import FAILED, FLAKY, PASSED, SKIPPED, TestOutcome
from jumar.text import count, some
from jumar.verdict import Reason


@dataclass(frozen=True)
class StartComparison:
    start: TreeEvidence
    found: TreeEvidence
    must_pass: Sequence[str] | None = None  # if given, whatever else was red at the start may stay red
    allowed: Sequence[str] = ()  # files whose tests may come and go

    def failure(self) -> Reason | None:
        """Return the first reason why the checks do not pass, if any."""
        if rewritten := self.found.rewritten:
            message = f"The checks rewrote {some(rewritten)}, so their results are void."
            return Reason("files-rewritten", message)
        for name in sorted(self.found.results, key=lambda name: name in self.found.withheld):
            if reason := self._failure_of(self.found.results[name]):
                withheld = Reason("withheld-failing", f"The withheld check {name} fails.")
                return withheld if name in self.found.withheld else reason
        if unmet := [name for name in self.must_pass or () if not self._met(name)]:
            return Reason("tests-missing", f"No passing test or check is named {some(unmet)}.")
        return None

    def unfixed(self) -> list[str]:
        """Return what was red at the start and is now skipped or gone, which does not count as fixed."""
        failed = [key for key in self.start.having(FAILED) if key.test and self._required(key)]
        passing = self.found.having(PASSED)
        unloaded = [
            TestKey(name, module)
            for name, result in self.start.results.items()
            for module in result.broken
            if self._required(TestKey(name, module))
            and not any(key.check == name and key.test and key.test.startswith(module) for key in passing)
        ]
        return self._names([*self._absent(failed), *unloaded])

    def dropped(self) -> list[str]:
        """Return the tests that passed at the start and are now skipped or gone."""
        return self._names(self._absent(self.start.having(PASSED, FLAKY)))

    def _failure_of(self, result: CheckResult) -> Reason | None:
        name, before = result.name, self.start.results[result.name]
        tolerated = self._tolerated(TestKey(name))
        if not result.finished and (before.finished or not tolerated):
            if result.timed_out:
                return Reason("check-timeout", f"Check {name} was stopped at its time limit.")
            return Reason("check-crashed", f"Check {name} ended before its runner had reported every test.")
        if broken := [m or "The suite" for m in result.broken if not (tolerated and m in before.broken)]:
            return Reason("collection-error", f"{some(broken)} cannot be loaded.")
        failed = [key.test for key in self._red(name, FAILED) if key.test]
        if failed:
            verb = "fails" if len(failed) == 1 else "fail"
            return Reason("tests-failing", f"{count(len(failed), 'test')} {verb}: {some(failed)}.")
        if flaky := [i for i in self._red(name, FLAKY) if not is_tolerable(self.start, self.found, i)]:
            return Reason("flaky", f"Passing only some of the time: {some(self._names(flaky))}.")
        if (before.report and not result.report) or (result.ran_no_tests and not before.ran_no_tests):
            return Reason("no-results", f"Check {name} no longer runs any test.")
        if not (result.passed or result.ran_no_tests or tolerated):
            return Reason("check-failing", f"Check {name} fails with exit code {result.exit_code}.")
        return None

    def _red(self, check: str, outcome: TestOutcome) -> list[TestKey]:
        return [key for key in self.found.having(outcome) if key.check == check and not self._tolerated(key)]

    def _required(self, key: TestKey) -> bool:
        return self.must_pass is None or any(is_named(key, name) for name in self.must_pass)

    def _tolerated(self, key: TestKey) -> bool:
        return not self._required(key) and self.start.was_red(key)

    def _met(self, name: str) -> bool:
        return any(is_named(key, name) for key in self.found.having(PASSED))

    def _absent(self, items: Iterable[TestKey]) -> list[TestKey]:
        tests = (key for key in items if key.test and key not in self.start.transient)
        return [key for key in tests if self.found.outcomes.get(key, SKIPPED) is SKIPPED]

    def _names(self, items: Iterable[TestKey]) -> list[str]:
        kept = (key for key in items if key.test.partition("::")[0] not in self.allowed)
        return list(dict.fromkeys(map(self.found.name, kept)))


def is_named(key: TestKey, name: str) -> bool:
    """Return whether `name` is the check's, the test's id or last part, or its file, folder or class."""
    test = key.test if "[" in name else key.test.partition("[")[0]
    holds = test.startswith((f"{name}::", f"{name.rstrip('/')}/"))
    return name in (key.check, test) or holds or test.endswith(f"::{name}")
