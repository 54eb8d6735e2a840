"""When to run the checks again, and when a test that both passes and fails is not the candidate's fault."""

from jumar.admission.evidence import TestKey, TreeEvidence
from jumar.runners.invocation import FAILED, FLAKY, PASSED

_MOST_FLAKY_AT_ONCE = 5  # when more tests than this break at once, it is not chance


def gains(before: TreeEvidence, after: TreeEvidence) -> list[TestKey]:
    """Return what went from red to green."""
    passing = [key for key in after.having(PASSED) if before.was_red(key)]
    # A check that a test accounts for proves nothing more, and nothing at all if that test is flaky.
    explained = {name for name, result in before.results.items() if result.having(FAILED) or result.broken}
    return [key for key in passing if key.test or key.check not in explained]


def is_tolerable(start: TreeEvidence, found: TreeEvidence, key: TestKey) -> bool:
    """Return whether it was flaky at the start, or passed there and has failed once in three or more."""
    before = start.outcomes.get(key)
    failed_once = found.misses(key) == 1 and len(found.executions) >= 3
    return before is FLAKY or (before is PASSED and failed_once)


def candidate_needs_rerun(
    start: TreeEvidence, found: TreeEvidence, reruns: int, *, certifying: bool, screened: TreeEvidence | None
) -> bool:
    """Return whether one more execution could change the verdict. `screened` is earlier evidence."""
    executions = len(found.executions)
    if found.rewritten or any(not result.finished or result.broken for result in found.results.values()):
        return False
    if found.having(FLAKY):
        return executions < reruns + 2
    failed = [i for i in found.having(FAILED) if i.test or not found.results[i.check].having(FAILED)]
    if failed:
        passed = {i for f in (start, screened) if f for i in f.having(PASSED, FLAKY)}
        all_new = passed.issuperset(failed)
        return all_new and len(failed) <= _MOST_FLAKY_AT_ONCE and executions <= reruns
    return certifying and bool(gains(start, found)) and executions < reruns


def start_needs_rerun(start: TreeEvidence, found: TreeEvidence, reruns: int, *, proving: bool) -> bool:
    """Return whether to run the start again. With `proving`, its failures are about to serve as proof."""
    if not reruns:
        return False
    unconfirmed_proof = proving and len(start.executions) < 2 and bool(gains(start, found))
    if any(result.timed_out for result in start.results.values()):
        return unconfirmed_proof  # worth the wait only then: the cause may have been a cold build cache
    if any(key in start.outcomes and not is_tolerable(start, found, key) for key in found.having(FLAKY)):
        return len(start.executions) < reruns + 2
    # Tests that went while others came may only have names that change from one execution to the next.
    came = found.transient or found.outcomes.keys() - start.outcomes.keys()
    renamed = came and start.outcomes.keys() - found.outcomes.keys()
    return unconfirmed_proof or (len(start.executions) < 2 and bool(renamed))
