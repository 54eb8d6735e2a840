"""Runs the challenger's tests on the candidate and on the start, and says which of them expose a fault."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from jumar.admission.evidence import TestKey, TreeEvidence
from jumar.admission.gate import Gate
from jumar.admission.results import CheckResult
from jumar.config import shell_line
from jumar.findings.experiments import Experiments, Trial
from jumar.findings.finding import Code
from jumar.repair.challenge.files import AddedTests
from jumar.runners.invocation import FAILED, PASSED

CANDIDATE_RUNS = 5  # a test must fail in each
START_RUNS = 2
_NO_LIMIT = 1e9  # seconds: each check has its own time limit

# Where a check gives only its exit code, these tell a test that failed from one that never ran.
_LOAD_ERROR = re.compile(
    r"(?i)syntax ?error|parse error|(Import|ModuleNotFound|Indentation|Load)Error|cannot find (module|symbol)"
    r"|compil\w+ (error|fail)|could not compile|undefined reference|:\d+:\d+: (fatal )?error"
)
_LINTER = re.compile(r"lint|fmt|format|ruff|mypy|pyright|flake8|black|prettier|clippy|shellcheck|\btsc\b")


@dataclass
class Outcomes:
    """What became of the challenger's tests."""

    ran: set[TestKey] = field(default_factory=set)
    exposing: dict[TestKey, Code] = field(default_factory=dict)
    failures: dict[TestKey, str] = field(default_factory=dict)  # the output on the candidate
    flaky: set[TestKey] = field(default_factory=set)
    unusable: list[str] = field(default_factory=list)  # files with which the checks do not load or end


def run_tests(gate: Gate, tree: str, tests: Collection[TestKey], attempt: int = 0) -> Trial:
    """Run the tests as a check does. Raise `Abstention` for a fault of the machine."""
    experiments = Experiments(gate, _NO_LIMIT, unconfined=False)
    trial = experiments.run(gate.withheld.removed_from(tree), tests, confined=False, attempt=attempt)
    if trial.faults:
        raise trial.faults[0]
    return trial


def passing(trial: Trial) -> set[TestKey]:
    """Return the tests that passed, and the checks that passed as a whole."""
    return trial.passed | {TestKey(name) for name, result in trial.results.items() if result.passed}


@dataclass(frozen=True)
class Trials:
    """Tries tests against one candidate. `own` is its evidence without them."""

    gate: Gate
    own: TreeEvidence
    backported: str  # the starting code with the candidate's suite

    def outcomes(self, tests: AddedTests) -> Outcomes:
        """Run the tests. If they cannot be loaded together, try each file alone."""
        outcomes = Outcomes()
        if tests.paths and not self._try(tests, outcomes):
            files = tests.test_files
            support = [path for path in tests.paths if path not in files]
            if len(files) < 2:
                outcomes.unusable = files or support
            else:
                outcomes.unusable = [f for f in files if not self._try(tests.only([f, *support]), outcomes)]
        return outcomes

    def _try(self, tests: AddedTests, outcomes: Outcomes) -> bool:
        """Add what the tests show to `outcomes`, unless the checks do not load or end with them."""
        tree = tests.added_to(self.own.tree)
        checks = [TestKey(each.name) for each in self.gate.definitions if not each.withheld]
        first = run_tests(self.gate, tree, checks)
        if not all(map(self._is_usable, first.results.values())):
            return False
        ran = {key for result in first.results.values() for key in self._new_tests(result, tests)}
        failing = suspects = ran - passing(first)
        for attempt in range(1, CANDIDATE_RUNS):
            failing = failing and failing & failing_in(run_tests(self.gate, tree, failing, attempt))
        passes = self._passes_on_start(tests, failing)
        steady = {key: number for key, number in passes.items() if number in (0, START_RUNS)}
        outcomes.ran |= ran
        outcomes.flaky |= suspects - steady.keys()
        for key in sorted(key for key, number in steady.items() if number or self._is_test(key)):
            outcomes.exposing[key] = Code.REGRESSION if steady[key] else Code.INCOMPLETE
            outcomes.failures[key] = first.failure(key)
        return True

    def _is_usable(self, result: CheckResult) -> bool:
        before = self.own.results[result.name]
        if result.finished < before.finished or set(result.broken) - set(before.broken):
            return False
        if result.passed or not before.passed or result.having(FAILED):
            return True
        if before.report:  # it may fail for another cause than a test, such as a linter after the tests
            return bool(result.having(PASSED))
        return not (self._is_test(TestKey(result.name)) and _LOAD_ERROR.search(result.output))

    def _new_tests(self, result: CheckResult, tests: AddedTests) -> list[TestKey]:
        """Return the challenger's tests that ran, and the existing ones that its additions make fail."""
        before, whole = self.own.results[result.name], TestKey(result.name)
        if not before.report:
            return [whole] if before.passed and (self._is_test(whole) or not result.passed) else []
        files = tuple(f"{path}::" for path in tests.paths)
        new = [test for test in result.having(PASSED, FAILED) if test not in before.tests]
        extended = [t for t in result.having(FAILED) if t.startswith(files) and before.tests.get(t) is PASSED]
        return [TestKey(result.name, test) for test in new + extended]

    def _is_test(self, key: TestKey) -> bool:
        """Return whether it is a test, or a check that stands for the tests since no check names any."""
        if key.test or any(result.report for result in self.own.results.values()):
            return bool(key.test)
        check = next(each for each in self.gate.definitions if each.name == key.check)
        return not _LINTER.search(f"{check.name} {shell_line(check.run)}")

    def _passes_on_start(self, tests: AddedTests, keys: set[TestKey]) -> dict[TestKey, int]:
        """Return how often each test passes on the start.

        A test may need a fixture that the candidate adds, or be kept from loading by the candidate's tests.
        So it is tried with each of the two suites.
        """
        passes = dict.fromkeys(keys, 0)
        for tree in dict.fromkeys(map(tests.added_to, (self.gate.start, self.backported) if keys else ())):
            pending = {key for key in keys if not passes[key]}
            for attempt in range(START_RUNS if pending else 0):
                for key in pending & passing(run_tests(self.gate, tree, pending, attempt)):
                    passes[key] += 1
        return passes


def failing_in(trial: Trial) -> set[TestKey]:
    """Return the tests that failed, and the checks that failed as a whole."""
    return trial.failed | {TestKey(name) for name, result in trial.results.items() if not result.passed}
