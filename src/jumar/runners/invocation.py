"""What one start of one runner reported, before its tests have their final ids."""

import posixpath
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path, PurePosixPath


class TestOutcome(StrEnum):
    __test__ = False  # tells pytest that this is no test class

    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"  # xfail and todo as well
    FLAKY = "flaky"  # both passed and failed on one tree


PASSED, FAILED, SKIPPED, FLAKY = TestOutcome
SEVERITY = (PASSED, SKIPPED, FAILED)


@dataclass
class RecordedTest:
    id: str
    outcome: TestOutcome | None = None  # None while the test is only expected
    text: str = ""


@dataclass
class Invocation:
    runner: str
    cases: dict[object, RecordedTest] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)  # a prefix of ids: why it could not be loaded
    problem: str = ""  # why the results are incomplete

    def record(self, test: str, outcome: TestOutcome | None, text: str = "", *, key: object = None) -> None:
        """Add a test. Results with the same `key` are parts of one test, which takes the worst outcome."""
        case = self.cases.setdefault(object() if key is None else key, RecordedTest(test))
        if outcome and (not case.outcome or SEVERITY.index(outcome) > SEVERITY.index(case.outcome)):
            case.outcome = outcome
        if outcome is FAILED and text:
            case.text += f"\n{text}" if case.text else text

    def mark_incomplete(self) -> None:
        self.problem = self.problem or f"{self.runner} stopped before it had run every test"


@dataclass(frozen=True)
class Paths:
    """Turns the paths that a runner gives into paths from the repository's root."""

    root: Path  # as the runner sees it
    files: Path  # as Jumar reaches it

    def relative(self, path: str) -> str:
        path = posixpath.normpath(path)
        for root in (self.root, self.files):
            if path.startswith(f"{root}/"):
                return path.removeprefix(f"{root}/")
        pure = PurePosixPath(path)
        for root in (self.root, self.root.resolve(), self.files.resolve()):
            if pure.is_relative_to(root):
                return str(pure.relative_to(root))
        return path

    def prefix(self, folder: str) -> str:
        """Return what begins the id of every test in `folder`."""
        relative = self.relative(folder)
        return "" if relative == "." else f"{relative}/"
