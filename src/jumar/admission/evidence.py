"""What the checks reported about one exact tree, and what repeated executions add up to."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from jumar.admission.results import CheckResult, distinct
from jumar.runners.invocation import FAILED, FLAKY, PASSED, SKIPPED, TestOutcome
from jumar.store import Event


class Evidence(Event):
    """One execution of the checks. The rules judge it as it is, and the ledger holds it `concealed`."""

    type = "evidence.gathered"

    tree: str
    suite: str
    execution: str
    sandbox: str
    certifying: bool = False
    results: list[CheckResult]
    withheld: list[str] = []  # the checks among them of which no agent may learn anything
    rewritten: list[str] = []  # files of the tree that the checks changed, which voids the results

    @property
    def subject(self) -> str:
        return self.execution

    @property
    def seconds(self) -> float:
        return sum(result.seconds for result in self.results)

    def concealed(self, conceal: Callable[[str], str]) -> Self:
        """Return a copy with no secret in the name of a check, test or file. Distinct names stay distinct."""
        names = sorted({*self.rewritten, *(name for result in self.results for name in result.names)})
        alias = dict(zip(names, distinct([*map(conceal, names)]), strict=True)).__getitem__
        lists = {"withheld": [*map(alias, self.withheld)], "rewritten": [*map(alias, self.rewritten)]}
        return self.model_copy(update={"results": [each.renamed(alias) for each in self.results], **lists})


class TestKey(NamedTuple):
    """Identifies a test of a check or, with no `test`, the check as a whole."""

    check: str
    test: str = ""

    def __str__(self) -> str:
        return self.test or f"check {self.check}"

    @property
    def without_parameters(self) -> "TestKey":
        """The key that all cases of one test function share."""
        return TestKey(self.check, self.test.partition("[")[0])


@dataclass(frozen=True)
class TreeEvidence:
    """One or more executions on the same tree and suite."""

    executions: Sequence[Evidence]

    def __post_init__(self) -> None:
        if len({(evidence.tree, evidence.suite) for evidence in self.executions}) != 1:
            raise ValueError("the executions must be of exactly one tree and suite")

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
        """Return, for each check, an execution that passed it, or else the last."""
        return {name: max(reversed(runs), key=lambda run: run.passed) for name, runs in self._runs.items()}

    @cached_property
    def outcomes(self) -> dict[TestKey, TestOutcome]:
        """Return the outcome of each test and check over all executions, but for harmless transient tests."""
        outcomes: dict[TestKey, TestOutcome] = {}
        for name, runs in self._runs.items():
            found = {test: outcome for run in runs for test, outcome in run.tests.items()}
            failed = dict.fromkeys((test for run in runs for test in run.having(FAILED)), FAILED)
            found |= failed | {"": SKIPPED if all(run.ran_no_tests for run in runs) else FAILED}
            found |= {test: PASSED if n == len(runs) else FLAKY for test, n in self._passes[name].items()}
            for key in self.transient:
                if key.check == name and key.test not in failed:
                    del found[key.test]
            outcomes |= {TestKey(name, test): outcome for test, outcome in found.items()}
        return outcomes

    @cached_property
    def transient(self) -> set[TestKey]:
        """Return the tests that only some complete executions have, such as one named for a random value."""
        transient = set()
        for name, runs in self._runs.items():
            if len(runs) > 1 and all(run.report and run.finished and not run.broken for run in runs):
                seen = Counter(test for run in runs for test in run.tests)
                transient |= {TestKey(name, test) for test, times in seen.items() if times < len(runs)}
        return transient

    def having(self, *outcomes: TestOutcome) -> list[TestKey]:
        return [key for key, outcome in self.outcomes.items() if outcome in outcomes]

    def misses(self, key: TestKey) -> int:
        """Return how many executions did not pass it."""
        return len(self.executions) - self._passes[key.check][key.test]

    def was_red(self, key: TestKey) -> bool:
        """Return whether it failed every time, or is in a module that could not be loaded."""
        if key in self.outcomes:
            return self.outcomes[key] is FAILED
        return key.test.startswith(tuple(self.results[key.check].broken))

    def name(self, key: TestKey) -> str:
        """Return what to call it in a message that an agent may see."""
        is_withheld = key.test and key.check in self.withheld
        return f"a test of the withheld check {key.check}" if is_withheld else str(key)

    @cached_property
    def _runs(self) -> dict[str, list[CheckResult]]:
        by_check = zip(*(evidence.results for evidence in self.executions), strict=True)
        return {runs[0].name: list(runs) for runs in by_check}

    @cached_property
    def _passes(self) -> defaultdict[str, Counter[str]]:
        """Return how often each test passed, by check. The check as a whole has the empty name."""
        passes: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for name, runs in self._runs.items():
            for run in runs:
                passes[name].update(run.having(PASSED))
            if any(run.passed for run in runs):
                # A failure that a test accounts for is held against that test, not the check as well.
                passes[name][""] = sum(run.passed or bool(run.having(FAILED)) for run in runs)
        return passes
