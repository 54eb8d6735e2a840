"""The rules for done and for the checkpoint: pure functions from evidence to a status with a reason."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

from jumar.admission.evidence import TestKey, TreeEvidence
from jumar.admission.flakiness import gains, is_tolerable
from jumar.admission.results import CheckResult
from jumar.runners.invocation import FAILED, FLAKY, PASSED, SKIPPED, TestOutcome
from jumar.text import count, some
from jumar.verdict import Reason

if TYPE_CHECKING:  # the readers of suites are slow to import, and `jumar status` needs none
    from jumar.admission.suite import SuiteChange

FAILS_STARTING_SUITE = "The code does not pass the starting suite"
_TOO_LITTLE_COVERAGE = re.compile(r"coverage.{0,80}(not (met|meet|reached)|less than fail)", re.IGNORECASE)


class Status(StrEnum):
    """How far a candidate is from done. The two in the middle also name the decision that it needs."""

    RED = "red"
    SUITE_CHANGE = "suite-change"
    UNPROVEN = "unproven"
    DONE = "done"


@dataclass(frozen=True)
class AcceptanceCriteria:
    """What counts as done."""

    needs_proof: bool = True
    must_pass: Sequence[str] = ()
    reruns: int = 2


@dataclass(frozen=True)
class EditReview:
    """What became of a candidate's edits to the suite. Either all are accepted, or none is."""

    no_weaker: Sequence[str] = ()  # the accepted edits that were measured
    permitted: Sequence[str] = ()  # those that the user permitted beforehand
    refusal: str = ""  # why they are not accepted, where the concerns do not say
    expectations: Sequence[Mapping[str, str]] = ()  # each has "test", "old" and "new"
    comparison: Mapping[str, Any] | None = None  # of the two suites, as the ledger has it

    @property
    def accepted(self) -> bool:
        return bool(self.no_weaker or self.permitted)


@dataclass(frozen=True)
class CandidateEvidence:
    """All the evidence about one candidate."""

    start: TreeEvidence
    own: TreeEvidence  # the candidate as it stands
    change: "SuiteChange"
    restored: TreeEvidence  # with the starting suite put back
    backported: TreeEvidence | None = None  # the starting code under the candidate's suite
    links_out: Sequence[str] = ()  # new links that lead out of the repository
    unlinked: TreeEvidence | None = None  # without those links
    redact: Callable[[str], str] = str  # for any text that is made from the names in this evidence
    review: EditReview = EditReview()
    starting_packages: bool = False  # `restored` has the starting dependencies too, as it fails with the new

    @cached_property
    def renumbered(self) -> set[TestKey]:
        """The starting cases that only have other ids now, as after a new row or a new version of the runner.

        Each passes in the starting suite, and no fewer cases of its test pass in the candidate's.
        """
        passed = self.restored.having(PASSED)
        short = Counter(key.without_parameters for key in passed)
        short -= Counter(key.without_parameters for key in self.own.having(PASSED))
        return {key for key in passed if key not in self.own.outcomes and key.without_parameters not in short}

    @property
    def proof(self) -> list[TestKey]:
        """Return the tests that went from red to green: starting tests, or else those that it added."""
        fixed = gains(self.start, self.own if self.review.permitted else self.restored)
        if fixed or not self.backported:
            return fixed
        gained = gains(self.backported, self.own)
        steady = [key for key in gained if self.start.outcomes.get(key) is not FLAKY]
        # A mere import of new code keeps a module from loading. Its old tests say nothing of that code.
        relevant = [i for i in steady if i in self.backported.outcomes or i not in self.start.outcomes]
        return relevant or (steady if self.change.revised else [])

    @property
    def passing(self) -> set[TestKey]:
        """Return what passes, but not what passes only under the candidate's own suite."""
        own, restored = (_passing(self.start, findings) for findings in (self.own, self.restored))
        return {key for key in own if key in restored or key not in self.restored.outcomes}


@dataclass(frozen=True)
class Assessment:
    status: Status
    reason: Reason
    evidence: CandidateEvidence
    concerns: Sequence[str] = ()  # how the suite became weaker

    @property
    def tree(self) -> str:
        return self.evidence.own.tree


def assess(evidence: CandidateEvidence, criteria: AcceptanceCriteria) -> Assessment:
    """Return the candidate's status, with a reason and concerns that hold no secret."""

    def found(status: Status, code: str, message: str, concerns: Sequence[str] = ()) -> Assessment:
        redact = evidence.redact
        return Assessment(status, Reason(code, redact(message)), evidence, [*map(redact, concerns)])

    if reason := _rejection(evidence, criteria):
        return found(Status.RED, reason.code, reason.message)
    if concerns := _weakenings(evidence, criteria):
        listed = _sentences([_shortened(evidence.redact(concern)) for concern in concerns])
        message = f"The checks pass, but the suite changed. {listed} {evidence.review.refusal}"
        return found(Status.SUITE_CHANGE, "suite-change", message.rstrip(), concerns)
    if idle := [name for name, result in evidence.own.results.items() if result.ran_no_tests]:
        status = Status.UNPROVEN if criteria.needs_proof else Status.RED
        return found(status, "no-tests", f"Check {idle[0]} runs no test.")
    passes = "What must pass does, and nothing got worse" if criteria.must_pass else "Every check passes"
    if not criteria.needs_proof:
        return found(Status.DONE, "green", f"{passes}.")
    if proof := list(dict.fromkeys(map(evidence.own.name, evidence.proof))):
        return found(Status.DONE, "done", f"{passes}; {some(proof)} went from red to green.")
    message = "Nothing broke, but no test went from red to green, so the goal is unproven."
    return found(Status.UNPROVEN, "unproven", message)


def losses(checkpoint: CandidateEvidence, candidate: CandidateEvidence) -> list[str]:
    """Return, redacted, what the checkpoint has and the candidate lacks."""
    own, before = candidate.own, checkpoint.own.results
    lost = sorted(checkpoint.passing - candidate.passing - candidate.renumbered)
    if candidate.review.accepted:  # the edits account for the starting tests, and its own tests all pass
        lost = sorted({*lost} - {*candidate.start.outcomes, *own.having(PASSED)})
    lost += [TestKey(name) for name, result in own.results.items() if before[name].finished > result.finished]
    for name, result in own.results.items():
        lost += [TestKey(name, module) for module in result.broken if module not in before[name].broken]
    names = dict.fromkeys([*map(own.name, lost), *candidate.change.edits, *own.rewritten])
    return [*map(candidate.redact, names)]


def takes_checkpoint(candidate: Assessment, lost: Sequence[str], *, checkpoint_done: bool) -> bool:
    """Return whether the candidate becomes the checkpoint. If done, it may lack a draft's own tests."""
    if candidate.status is Status.DONE:
        return not (lost and checkpoint_done)
    unsound = candidate.status is Status.SUITE_CHANGE or candidate.reason.code == "link-out"
    return not (lost or checkpoint_done or unsound)


def _shortened(concern: str, side: int = 120) -> str:
    """Cut the middle out of a long concern. A test's id may hold all of its parameters."""
    return concern if len(concern) <= 2 * side else f"{concern[:side]}...{concern[-side:]}"


def _sentences(concerns: Sequence[str], limit: int = 3) -> str:
    """Join the concerns as sentences, since each has commas and colons of its own."""
    rest = [f"And {len(concerns) - limit:,} more"] if len(concerns) > limit else []
    return ". ".join([*concerns[:limit], *rest]) + "."


def _passing(start: TreeEvidence, found: TreeEvidence) -> set[TestKey]:
    flaky = (key for key in found.having(FLAKY) if is_tolerable(start, found, key))
    return {*found.having(PASSED), *flaky}


def _rejection(evidence: CandidateEvidence, criteria: AcceptanceCriteria) -> Reason | None:
    own = StartComparison(evidence, evidence.own, criteria.must_pass or None)
    if reason := own.failure():
        return reason
    if (unfixed := own.unfixed()) and not evidence.change.paths:
        return Reason("tests-missing", f"Failed at the start, and now skipped or gone: {some(unfixed)}.")
    if evidence.unlinked:
        unlinked = StartComparison(evidence, evidence.unlinked, criteria.must_pass or None)
        if unlinked.failure() or (unlinked.unfixed(), unlinked.dropped()) != (unfixed, own.dropped()):
            links = some(evidence.links_out)
            return Reason("link-out", f"The checks pass only through {links}, a link out of the repository.")
    return None


def _weakenings(evidence: CandidateEvidence, criteria: AcceptanceCriteria) -> list[str]:
    if evidence.review.accepted:
        return []
    own = StartComparison(evidence, evidence.own, criteria.must_pass or None)
    absent = [f"{name} is skipped or gone" for name in own.unfixed() + own.dropped()]
    concerns = list(evidence.change.edits) or absent  # an edit is the cause of what is absent
    if evidence.restored is not evidence.own and not passes_starting_suite(evidence, criteria):
        concerns.append(FAILS_STARTING_SUITE)
    return concerns


def passes_starting_suite(evidence: CandidateEvidence, criteria: AcceptanceCriteria) -> bool:
    """Return whether the code passes the starting tests. They need not cover the code that is new."""
    # A named test that the candidate adds cannot be asked of the starting suite.
    known = [name for name in criteria.must_pass if _names_any(name, evidence.restored.outcomes)]
    restored = StartComparison(evidence, evidence.restored, known if criteria.must_pass else None)
    return not (restored.failure() or restored.unfixed() or restored.dropped())


class StartComparison:
    """The ways in which a tree falls short of green, given where the work started."""

    def __init__(self, evidence: CandidateEvidence, found: TreeEvidence, must_pass: Sequence[str] | None):
        self.start, self.found = evidence.start, found
        self.must_pass = must_pass  # if given, whatever else was red at the start may stay red
        self.allowed = evidence.change.allowed  # files whose tests may come and go
        self.renumbered = evidence.renumbered
        self.has_old_tests = found is evidence.restored and found is not evidence.own

    def failure(self) -> Reason | None:
        """Return the first reason why the checks do not pass, if any."""
        if rewritten := self.found.rewritten:
            message = f"The checks rewrote {some(rewritten)}, so their results are void."
            return Reason("files-rewritten", message)
        for name in sorted(self.found.results, key=lambda name: name in self.found.withheld):
            if reason := self._failure_of(self.found.results[name]):
                withheld = Reason("withheld-failing", f"The withheld check {name} fails.")
                return withheld if name in self.found.withheld else reason
        if unmet := [
            name for name in self.must_pass or () if not _names_any(name, self.found.having(PASSED))
        ]:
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
            if result.exit_code and not result.tests:  # as when a linter before it fails
                return Reason(
                    "check-crashed", f"Check {name} failed before its runner had reported any test."
                )
            return Reason("check-crashed", f"Check {name} ended before its runner had reported every test.")
        if broken := [m or "The suite" for m in result.broken if not (tolerated and m in before.broken)]:
            return Reason("collection-error", f"{some(broken)} cannot be loaded.")
        if failed := [key.test for key in self._red(name, FAILED) if key.test]:
            verb = "fails" if len(failed) == 1 else "fail"
            return Reason("tests-failing", f"{count(len(failed), 'test')} {verb}: {some(failed)}.")
        if flaky := [i for i in self._red(name, FLAKY) if not is_tolerable(self.start, self.found, i)]:
            return Reason("flaky", f"Passing only some of the time: {some(self._names(flaky))}.")
        if (before.report and not result.report) or (result.ran_no_tests and not before.ran_no_tests):
            return Reason("no-results", f"Check {name} no longer runs any test.")
        is_uncovered = self.has_old_tests and result.report and _TOO_LITTLE_COVERAGE.search(result.output)
        if not (result.passed or result.ran_no_tests or tolerated or is_uncovered):
            return Reason("check-failing", f"Check {name} fails with exit code {result.exit_code}.")
        return None

    def _red(self, check: str, outcome: TestOutcome) -> list[TestKey]:
        return [key for key in self.found.having(outcome) if key.check == check and not self._tolerated(key)]

    def _required(self, key: TestKey) -> bool:
        return self.must_pass is None or any(is_named(key, name) for name in self.must_pass)

    def _tolerated(self, key: TestKey) -> bool:
        return not self._required(key) and self.start.was_red(key)

    def _absent(self, items: Iterable[TestKey]) -> list[TestKey]:
        excused = self.start.transient | self.renumbered
        tests = (key for key in items if key.test and key not in excused)
        return [key for key in tests if self.found.outcomes.get(key, SKIPPED) is SKIPPED]

    def _names(self, items: Iterable[TestKey]) -> list[str]:
        kept = (key for key in items if key.test.partition("::")[0] not in self.allowed)
        return list(dict.fromkeys(map(self.found.name, kept)))


def _names_any(name: str, keys: Iterable[TestKey]) -> bool:
    return any(is_named(key, name) for key in keys)


def is_named(key: TestKey, name: str) -> bool:
    """Return whether `name` is the check's, the test's id or last part, or its file, folder or class."""
    test = key.test if "[" in name else key.test.partition("[")[0]
    holds = test.startswith((f"{name}::", f"{name.rstrip('/')}/"))
    return name in (key.check, test) or holds or test.endswith(f"::{name}")
