"""Decides whether a candidate that needs an approval goes back to the agent, or straight to a person."""

from jumar.admission.gate import Gate
from jumar.admission.rules import Assessment, Status
from jumar.config import GoalKind
from jumar.repair.kinds.files import Part
from jumar.repair.kinds.rule import changed_files
from jumar.runners.invocation import FAILED, PASSED


def needs_person(gate: Gate, assessment: Assessment, kind: GoalKind | None, seen: str | None) -> bool:
    """Return whether the candidate needs an approval, and a further call could not be expected to help.

    `seen` is the last tree that a person saw and asked to have revised, if there is one.
    """
    if assessment.status is Status.UNPROVEN:
        changes_product = changed_files(gate, assessment.evidence, seen).beyond(Part.UPKEEP)
        return not changes_product or kind in ("docs", "chore")
    return assessment.status is Status.SUITE_CHANGE and not _should_restore_tests(assessment, kind, seen)


def _should_restore_tests(assessment: Assessment, kind: GoalKind | None, seen: str | None) -> bool:
    """Return whether the starting suite already states the goal, or a test that still passes was dropped."""
    if kind == "chore":  # to change tests may be the very goal
        return False
    start, own, restored = assessment.evidence.start, assessment.evidence.own, assessment.evidence.restored
    still_passes = set(start.having(PASSED)) <= set(restored.having(PASSED))
    has_fewer = len(own.having(PASSED)) < len(start.having(PASSED))
    states_goal = bool(start.having(FAILED)) and not seen  # a person's request goes beyond those tests
    return states_goal or (still_passes and has_fewer)
