"""When to run the checks again, and when a test that both passes and fails is not the candidate's fault."""

from jumar.admission.evidence import TestKey, TreeEvidence
from jumar.admission.results import TestOutcome

_MOST_SUSPECTS = 5  # when more tests than this break at once, it is not chance


def gains(before: TreeEvidence, after: TreeEvidence) -> list[TestKey]:
    """What went from red to green."""
    passing = [item for item in after.having(TestOutcome.PASSED) if before.was_red(item)]
    # A check that a test accounts for proves nothing more, and nothing at all if that test is flaky.
    explained = {
        name for name, result in before.results.items() if result.having(TestOutcome.FAILED) or result.broken
    }
    return [item for item in passing if item.test or item.check not in explained]


def excused(start: TreeEvidence, found: TreeEvidence, item: TestKey) -> bool:
    """It was flaky before, or it passed before and has now slipped once in at least three executions."""
    before = start.outcomes.get(item)
    slipped_once = found.misses(item) == 1 and len(found.executions) >= 3
    return before is TestOutcome.FLAKY or (before is TestOutcome.PASSED and slipped_once)


def candidate_needs_rerun(
    start: TreeEvidence,
    found: TreeEvidence,
    reruns: int,
    *,
    certifying: bool,
    screened: TreeEvidence | None = None,
) -> bool:
    """`screened` is the earlier evidence about the same tree."""
    executions = len(found.executions)
    if found.rewritten or any(not result.finished or result.broken for result in found.results.values()):
        return False
    if found.having(TestOutcome.FLAKY):
        return executions < reruns + 2
    failed = [
        i
        for i in found.having(TestOutcome.FAILED)
        if i.test or not found.results[i.check].having(TestOutcome.FAILED)
    ]
    if failed:
        passed = {i for f in (start, screened) if f for i in f.having(TestOutcome.PASSED, TestOutcome.FLAKY)}
        all_new = passed.issuperset(failed)
        return all_new and len(failed) <= _MOST_SUSPECTS and executions <= reruns
    return certifying and bool(gains(start, found)) and executions < reruns


def start_needs_rerun(start: TreeEvidence, found: TreeEvidence, reruns: int, *, proving: bool) -> bool:
    """`proving` is whether the start's failures are about to serve as proof of the goal."""
    if not reruns:
        return False
    unconfirmed_proof = proving and len(start.executions) < 2 and bool(gains(start, found))
    if any(result.timed_out for result in start.results.values()):
        return unconfirmed_proof  # worth the wait only then: the cause may have been a cold build cache
    unexplained = [
        i for i in found.having(TestOutcome.FLAKY) if i in start.outcomes and not excused(start, found, i)
    ]
    if unexplained:
        return len(start.executions) < reruns + 2
    # Tests that went while others came may only have names that change from one execution to the next.
    came = found.transient or found.outcomes.keys() - start.outcomes.keys()
    renamed = came and start.outcomes.keys() - found.outcomes.keys()
    return unconfirmed_proof or (len(start.executions) < 2 and bool(renamed))
