"""Evidence: what the checks said of one exact tree, and what repeated executions add up to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from jumar.admission.results import CheckResult, TestOutcome
from jumar.store.ledger import Event


class Evidence(Event):
    """One execution of the checks."""

    type = "evidence.gathered"

    tree: str
    suite: str
    execution: str
    sandbox: str
    certifying: bool = False
    results: list[CheckResult]
    withheld: list[str] = []  # the checks among them of which no agent may learn anything
    rewritten: list[str] = []  # files of the tree that the checks changed, which makes this void

    @property
    def subject(self) -> str:
        return self.execution

    @property
    def seconds(self) -> float:
        return sum(result.seconds for result in self.results)


class TestKey(NamedTuple):
    """A test, or with no `test` a check as a whole."""

    check: str
    test: str = ""


@dataclass(frozen=True)
class TreeEvidence:
    """One or more executions on the same tree and suite."""

    executions: Sequence[Evidence]

    def __post_init__(self) -> None:
        if len({(evidence.tree, evidence.suite) for evidence in self.executions}) != 1:
            raise ValueError("findings are about exactly one tree and suite")

    @property
    def tree(self) -> str:
        return self.executions[0].tree

    @property
    def withheld(self) -> list[str]:
        return self.executions[0].withheld

    @property
    def rewritten(self) -> list[str]:
        return sorted({path for evidence in self.executions for path in evidence.rewritten})

    @cached_property
    def results(self) -> dict[str, CheckResult]:
        """For each check, an execution that passed it, or else the last."""
        return {name: max(reversed(runs), key=lambda run: run.passed) for name, runs in self._runs.items()}

    @cached_property
    def outcomes(self) -> dict[TestKey, TestOutcome]:
        outcomes: dict[TestKey, TestOutcome] = {}
        for name, runs in self._runs.items():
            for run in runs:
                for test, outcome in run.tests.items():
                    if outcomes.get(TestKey(name, test)) is not TestOutcome.FAILED:
                        outcomes[TestKey(name, test)] = outcome
            outcomes[TestKey(name)] = (
                TestOutcome.SKIPPED if all(run.vacuous for run in runs) else TestOutcome.FAILED
            )
        for item in self._passes:
            outcomes[item] = TestOutcome.FLAKY if self.misses(item) else TestOutcome.PASSED
        return {item: outcome for item, outcome in outcomes.items() if not self._came_and_went(item)}

    @cached_property
    def transient(self) -> set[TestKey]:
        """Tests that whole executions do not agree exist, such as one named after a random value."""
        transient = set()
        for name, runs in self._runs.items():
            if len(runs) > 1 and all(run.report and run.finished and not run.broken for run in runs):
                seen = Counter(test for run in runs for test in run.tests)
                transient |= {TestKey(name, test) for test, times in seen.items() if times < len(runs)}
        return transient

    def having(self, *outcomes: TestOutcome) -> list[TestKey]:
        return [item for item, outcome in self.outcomes.items() if outcome in outcomes]

    def misses(self, item: TestKey) -> int:
        """How many executions did not pass it."""
        return len(self.executions) - self._passes[item]

    def was_red(self, item: TestKey) -> bool:
        """Whether it failed every time, or sits in a module that could not be loaded."""
        if item in self.outcomes:
            return self.outcomes[item] is TestOutcome.FAILED
        return item.test.startswith(tuple(self.results[item.check].broken))

    def name(self, item: TestKey) -> str:
        """What to call it in a message, which an agent may be shown."""
        if item.check in self.withheld:
            return f"a test of the withheld check {item.check}" if item.test else f"check {item.check}"
        return item.test or f"check {item.check}"

    def _came_and_went(self, item: TestKey) -> bool:
        runs = self._runs[item.check]
        return item in self.transient and all(
            run.tests.get(item.test) is not TestOutcome.FAILED for run in runs
        )

    @cached_property
    def _runs(self) -> dict[str, list[CheckResult]]:
        by_check = zip(*(evidence.results for evidence in self.executions), strict=True)
        return {runs[0].name: list(runs) for runs in by_check}

    @cached_property
    def _passes(self) -> Counter[TestKey]:
        passes: Counter[TestKey] = Counter()
        for name, runs in self._runs.items():
            passes.update(TestKey(name, test) for run in runs for test in run.having(TestOutcome.PASSED))
            if any(run.passed for run in runs):
                # A failure that a test accounts for is held against that test, not the check as well.
                passes[TestKey(name)] = sum(
                    run.passed or bool(run.having(TestOutcome.FAILED)) for run in runs
                )
        return passes
