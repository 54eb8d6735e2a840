"""What a receipt says of a judged tree: the evidence, what was not checked, and the risks that remain."""

from collections.abc import Iterable, Iterator
from typing import Any

from jumar.admission.gate import Gate
from jumar.admission.results import CheckResult
from jumar.admission.rules import Assessment, CandidateEvidence, EditReview
from jumar.config import shell_line
from jumar.runners.invocation import FAILED, FLAKY, PASSED, SKIPPED
from jumar.text import count, some

_FACTS = {"execution", "tree", "suite", "sandbox", "certifying"}


def claims_about(assessment: Assessment, gate: Gate) -> dict[str, Any]:
    """Return the claims of the receipt, with no secret in them."""
    candidate, change, redact = assessment.evidence, assessment.evidence.change, assessment.evidence.redact
    variants = {
        "start": candidate.start,
        "candidate": candidate.own,
        "starting suite": None if candidate.restored is candidate.own else candidate.restored,
        "added tests on the start": candidate.backported,
        "without links out": candidate.unlinked,
    }
    commands = {check.name: redact(shell_line(check.run)) for check in gate.definitions}

    def redacted(texts: Iterable[object]) -> list[str]:
        return [redact(str(text)) for text in texts]

    def tally(result: CheckResult) -> dict[str, Any]:
        counts = {outcome.value: len(result.having(outcome)) for outcome in (PASSED, FAILED, SKIPPED)}
        return {
            "name": redact(result.name),
            "passed": result.passed,
            "exit_code": result.exit_code,
            "results": "test by test" if result.report else "exit code only",
            "runner": result.report.runner if result.report else None,
            "tests": counts if result.report else None,
            "seconds": round(result.seconds, 3),
        }

    return {
        "start": gate.start,
        "suite": candidate.own.executions[0].suite,
        "sandbox": gate.workspaces.sandbox.name,
        "changed": redacted(each.path for each in gate.workspaces.trees.changes(gate.start, assessment.tree)),
        "checks": [{"command": commands[name], **tally(r)} for name, r in candidate.own.results.items()],
        "executions": [
            {"of": role, **evidence.model_dump(include=_FACTS), "checks": [*map(tally, evidence.results)]}
            for role, variant in variants.items()
            for evidence in (variant.executions if variant else ())
        ],
        "red_to_green": redacted(candidate.proof),
        "flaky": redacted(_flaky(candidate)),
        "suite_changes": {
            "additions": redacted(change.additions),
            "edits": list(assessment.concerns) or redacted([*change.edits, *_accepted(candidate.review)]),
            "allowed": redacted(change.allowed),
        },
        "suite_comparison": candidate.review.comparison,
        "expectations": list(candidate.review.expectations),
        "not_checked": redacted(_not_checked(assessment, gate)),
        "risks": redacted(_risks(assessment, gate)),
    }


def _accepted(review: EditReview) -> Iterator[str]:
    yield from (f"{edit} (no weaker)" for edit in review.no_weaker)
    yield from (f"{edit} (permitted by may_change)" for edit in review.permitted)


def _flaky(candidate: CandidateEvidence) -> list[str]:
    return sorted({*map(str, candidate.start.having(FLAKY) + candidate.own.having(FLAKY))})


def _not_checked(assessment: Assessment, gate: Gate) -> Iterator[str]:
    own = assessment.evidence.own
    for name, result in own.results.items():
        if result.report is None:
            yield f"Check {name} gave its exit code only, so a test that it no longer runs would go unseen."
    if skipped := [key.test for key in own.having(SKIPPED) if key.test]:
        yield f"{count(len(skipped), 'test')} did not run: {some(skipped)}."
    yield from gate.faults.skip_causes(own) if gate.faults else ()
    if unrun := [check.name for check in gate.definitions if check.name not in own.results]:
        yield f"The withheld checks did not run: {some(unrun)}."


def _risks(assessment: Assessment, gate: Gate) -> Iterator[str]:
    candidate = assessment.evidence
    if not gate.workspaces.sandbox.confines:
        yield "There was no sandbox, so nothing kept a hostile agent from the checks or the signing key."
    if flaky := _flaky(candidate):
        yield f"Flaky: {some(flaky)}."
    if gate.criteria.must_pass and (red := list(map(candidate.own.name, candidate.own.having(FAILED)))):
        yield f"Still failing: {some(red)}."
    if candidate.links_out:
        yield f"Links out of the repository were added: {some(candidate.links_out)}."
    if candidate.change.allowed:
        yield f"Suite files changed as `[suite] allow` permits: {some(candidate.change.allowed)}."
