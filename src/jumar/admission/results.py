"""What one check says about one tree."""

from pydantic import BaseModel, ConfigDict

from jumar.runners.invocation import TestOutcome as TestOutcome


class RunnerReport(BaseModel):
    """A runner's results, test by test. A test's id is the same in every slot and sandbox."""

    model_config = ConfigDict(frozen=True)

    runner: str
    tests: dict[str, TestOutcome] = {}
    failures: dict[str, str] = {}  # what each failed test or broken module said
    broken: list[str] = []  # files or packages that could not be loaded; each begins the ids of its tests
    complete: bool = True  # False where the runner began and did not reach its end


class CheckResult(BaseModel):
    model_config = ConfigDict(frozen=True)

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
        """A missing result is no pass, whatever the exit code says."""
        if self.exit_code != 0 or not self.finished:
            return False
        outcomes = set(self.tests.values())
        return self.report is None or (
            TestOutcome.PASSED in outcomes and TestOutcome.FAILED not in outcomes and not self.broken
        )

    @property
    def vacuous(self) -> bool:
        """Its runner ended in good order, and had no test to run."""
        ran = self.having(TestOutcome.PASSED, TestOutcome.FAILED)
        return self.report is not None and self.finished and not ran and not self.broken

    def having(self, *outcomes: TestOutcome) -> list[str]:
        return [test for test, outcome in self.tests.items() if outcome in outcomes]
