"""What a receipt says of a judged tree: the evidence, what was not checked, and the risks that remain."""

from collections.abc import Iterator
from typing import Any

from jumar.admission.evidence import Evidence, TreeEvidence
from jumar.admission.gate import Gate
from jumar.admission.results import CheckResult, TestOutcome
from jumar.admission.rules import Assessment
from jumar.config import shell_line
from jumar.text import count, redact, some


def claims_about(assessment: Assessment, gate: Gate) -> dict[str, Any]:
    candidate = assessment.evidence
    variants = {"start": candidate.start, "candidate": candidate.own, "starting suite": candidate.restored}
    variants |= {"added tests on the start": candidate.transplanted} if candidate.transplanted else {}
    variants |= {"without links out": candidate.unlinked} if candidate.unlinked else {}
    commands = {check.name: redact(shell_line(check.run)) for check in gate.definitions}
    return {
        "start": gate.start,
        "suite": candidate.own.executions[0].suite,
        "sandbox": gate.workspaces.sandbox.name,
        "changed": [change.path for change in gate.workspaces.trees.changes(gate.start, assessment.tree)],
        "checks": [{"command": commands[name], **_tally(r)} for name, r in candidate.own.results.items()],
        "executions": [
            _execution(role, evidence)
            for role, findings in variants.items()
            if role != "starting suite" or findings is not candidate.own
            for evidence in findings.executions
        ],
        "red_to_green": [item.test or f"check {item.check}" for item in candidate.proof],
        "flaky": _flaky(candidate.start, candidate.own),
        "suite_changes": {
            "additions": list(candidate.change.additions),
            "edits": list(assessment.concerns or candidate.change.edits),
            "allowed": list(candidate.change.allowed),
        },
        "not_checked": list(_not_checked(assessment, gate)),
        "risks": list(_risks(assessment, gate)),
    }


def _tally(result: CheckResult) -> dict[str, Any]:
    outcomes = (TestOutcome.PASSED, TestOutcome.FAILED, TestOutcome.SKIPPED)
    return {
        "name": result.name,
        "passed": result.passed,
        "exit_code": result.exit_code,
        "results": "test by test" if result.report else "exit code only",
        "runner": result.report.runner if result.report else None,
        "tests": {outcome.value: len(result.having(outcome)) for outcome in outcomes}
        if result.report
        else None,
        "seconds": round(result.seconds, 3),
    }


def _execution(role: str, evidence: Evidence) -> dict[str, Any]:
    facts = evidence.model_dump(include={"execution", "tree", "suite", "sandbox", "certifying"})
    return {"of": role, **facts, "checks": [_tally(result) for result in evidence.results]}


def _flaky(*findings: TreeEvidence) -> list[str]:
    return sorted(
        {item.test or f"check {item.check}" for f in findings for item in f.having(TestOutcome.FLAKY)}
    )


def _not_checked(assessment: Assessment, gate: Gate) -> Iterator[str]:
    own = assessment.evidence.own
    for name, result in own.results.items():
        if result.report is None:
            yield f"Check {name} gave its exit code only, so a test that it no longer runs would go unseen."
    if skipped := [item.test for item in own.having(TestOutcome.SKIPPED) if item.test]:
        yield f"{count(len(skipped), 'test')} did not run: {some(skipped)}."
    if unrun := [check.name for check in gate.definitions if check.name not in own.results]:
        yield f"The withheld checks did not run: {some(unrun)}."


def _risks(assessment: Assessment, gate: Gate) -> Iterator[str]:
    candidate = assessment.evidence
    if not gate.workspaces.sandbox.confines:
        yield "There was no sandbox, so nothing kept a hostile agent from the checks or the signing key."
    if flaky := _flaky(candidate.start, candidate.own):
        yield f"Flaky: {some(flaky)}."
    if gate.criteria.must_pass and (
        red := list(map(candidate.own.name, candidate.own.having(TestOutcome.FAILED)))
    ):
        yield f"Still failing: {some(red)}."
    if candidate.links_out:
        yield f"Links out of the repository were added: {some(candidate.links_out)}."
    if candidate.change.allowed:
        yield f"Suite files changed by standing permission: {some(candidate.change.allowed)}."
