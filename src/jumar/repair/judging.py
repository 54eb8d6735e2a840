"""Builds the gate of a `run` or a `verify`, with the refinements that its plan calls for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import inf

from jumar.admission.checks import Check
from jumar.admission.gate import Gate, Refinement
from jumar.admission.rules import Assessment, Status
from jumar.config import SuiteSettings
from jumar.repair.kinds.files import Part
from jumar.repair.kinds.rule import KindRule, changed_files
from jumar.repair.plan import RepairPlan
from jumar.runs.lifecycle import ActiveRun
from jumar.suite_edits.refinement import AcceptEdits
from jumar.verdict import Reason
from jumar.workspace.workspaces import Workspaces

_APPROVED_EARLIER = Reason(
    "approved", "No check fails, and the suite is no weaker than the one approved before this revision."
)


def gate_for(
    run: ActiveRun[RepairPlan],
    workspaces: Workspaces,
    checks: Sequence[Check],
    suite: SuiteSettings,
    *,
    may_ask: bool,
) -> Gate:
    """Return the run's gate. With `may_ask`, it may call the plan's agent to learn the goal's kind."""
    plan = run.plan
    refinements: list[Refinement] = [
        AcceptEdits(plan.policy, plan.run.may_change, lambda: (plan.time_limit or inf) - run.budget.seconds)
    ]
    if plan.last_admitted:
        earlier = Gate(
            workspaces, run.journal, plan.last_admitted, checks, suite, plan.criteria, [*refinements]
        )
        refinements.append(partial(_against_admitted, earlier))
    if plan.judges_by_kind:
        refinements.append(KindRule(run, may_ask))
    return Gate(workspaces, run.journal, plan.start, checks, suite, plan.criteria, refinements)


def _against_admitted(earlier: Gate, gate: Gate, assessment: Assessment) -> Assessment:
    """Compare a revised tree's suite with that of the admitted tree, which `earlier` starts from.

    So the tests that the admitted tree added are guarded, and its approved edits are not asked about again.
    """
    since = earlier.judge(assessment.tree)
    if since.status in (Status.RED, Status.SUITE_CHANGE):
        concerns = list(dict.fromkeys([*since.concerns, *assessment.concerns]))
        evidence = replace(assessment.evidence, review=since.evidence.review)
        return Assessment(since.status, since.reason, evidence, concerns)
    if assessment.status is not Status.SUITE_CHANGE:
        return assessment
    if since.status is Status.UNPROVEN and changed_files(earlier, since.evidence).beyond(Part.UPKEEP):
        return replace(assessment, status=since.status, reason=since.reason)
    return replace(assessment, status=Status.DONE, reason=_APPROVED_EARLIER)
