"""Turns an assessment into a verdict, and asks a person where the rules cannot decide."""

from jumar.admission.gate import Gate
from jumar.admission.rules import Assessment, Status
from jumar.store import Decision, Inbox, Journal, Lapsed
from jumar.text import clip, concealer
from jumar.verdict import Reason, Verdict

_LONGEST_DIFF = 200_000


def ask_approval(
    inbox: Inbox, journal: Journal, gate: Gate, assessment: Assessment, goal: str | None
) -> Decision:
    """Ask about these two trees and this suite. With no goal, the answer holds for later runs too."""
    evidence, trees = assessment.evidence, gate.workspaces.trees
    details = {
        "goal": goal,
        "start": gate.start,
        "tree": assessment.tree,
        "concerns": list(assessment.concerns),
        "suite_files": list(map(concealer(), evidence.change.paths)),
        "diff": clip(evidence.redact(trees.diff(gate.start, assessment.tree)), _LONGEST_DIFF),
    }
    about = "\n".join([gate.start, assessment.tree, evidence.own.executions[0].suite])
    kind, question = assessment.status.value, assessment.reason.message
    while True:
        decision = inbox.ask(journal, kind, about, question, details, any_run=not goal)
        if not isinstance(decision.closed, Lapsed):
            return decision
        about += decision.id  # the tree has come back, so the question is open again


def verdict_on(assessment: Assessment, decision: Decision | None) -> tuple[Verdict, Reason]:
    if assessment.status is Status.RED:
        return Verdict.REJECTED, assessment.reason
    if assessment.status is Status.DONE:
        return Verdict.ADMITTED, assessment.reason
    answer = decision.answer if decision else None
    if answer is None:
        return Verdict.ESCALATED, assessment.reason
    what = "the change to the suite" if assessment.status is Status.SUITE_CHANGE else "the unproven change"
    if answer.choice == "approve":
        return Verdict.ADMITTED, Reason("approved", f"No check fails, and {answer.by} approved {what}.")
    return Verdict.REJECTED, Reason("refused", f"{answer.by} rejected {what}. {answer.text}".strip())
