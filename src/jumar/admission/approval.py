"""Asks a person about a tree where the rules cannot decide, and turns the answers into a verdict."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jumar.admission.gate import Gate
from jumar.admission.rules import Assessment, Status
from jumar.store import Decision, Inbox, Journal, Lapsed
from jumar.text import clip, concealer
from jumar.verdict import Reason, Verdict

_LONGEST_DIFF = 200_000
# Kind of decision: what it approves.
_SUBJECTS = {
    "suite-change": "the change to the suite",
    "unproven": "the unproven change",
    "finding": "the change with its findings",
}


@dataclass(frozen=True)
class Objection:
    """Why a tree that passes its checks needs a person's approval."""

    kind: str  # of the decision
    reason: Reason
    details: Mapping[str, Any] = field(default_factory=dict)  # what the person is shown besides the change
    grounds: Sequence[Any] = ()  # as JSON: an approval holds only while these are the same

    @classmethod
    def to(cls, assessment: Assessment) -> "Objection | None":
        """Return the objection that the rules have to a tree that is neither red nor done."""
        if assessment.status in (Status.RED, Status.DONE):
            return None
        files = list(map(concealer(), assessment.evidence.change.paths))
        details: dict[str, Any] = {"concerns": list(assessment.concerns), "suite_files": files}
        if assessment.status is Status.SUITE_CHANGE:
            details["expectations"] = list(assessment.evidence.review.expectations)
        return cls(assessment.status.value, assessment.reason, details)


def ask_approval(
    inbox: Inbox, journal: Journal, gate: Gate, assessment: Assessment, objection: Objection, goal: str | None
) -> Decision:
    """Ask about these two trees and this suite. With no goal, the answer holds for later runs too."""
    evidence, trees = assessment.evidence, gate.workspaces.trees
    details = {
        "goal": goal,
        "start": gate.start,
        "tree": assessment.tree,
        **objection.details,
        "diff": clip(evidence.redact(trees.diff(gate.start, assessment.tree)), _LONGEST_DIFF),
    }
    suite = evidence.own.executions[0].suite
    about = "\n".join([gate.start, assessment.tree, suite, *map(json.dumps, objection.grounds)])
    while True:
        decision = inbox.ask(
            journal, objection.kind, about, objection.reason.message, details, any_run=not goal
        )
        if not (isinstance(decision.closed, Lapsed) or decision.choice == "revise"):
            return decision
        about += decision.id  # the tree has come back, so the question is open again


def verdict_on(assessment: Assessment, asked: Sequence[tuple[Objection, Decision]]) -> tuple[Verdict, Reason]:
    """Return the verdict on a tree. It is admitted only if a person has approved it over every objection."""
    if assessment.status is Status.RED:
        return Verdict.REJECTED, assessment.reason
    approvals = []
    for objection, decision in asked:
        if (answer := decision.answer) is None:
            return Verdict.ESCALATED, objection.reason
        what = _SUBJECTS[objection.kind]
        if answer.choice != "approve":
            return Verdict.REJECTED, Reason("refused", f"{answer.by} rejected {what}. {answer.text}".strip())
        approvals.append(f"{answer.by} approved {what}")
    if approvals:
        return Verdict.ADMITTED, Reason("approved", f"No check fails, and {', and '.join(approvals)}.")
    return Verdict.ADMITTED, assessment.reason
