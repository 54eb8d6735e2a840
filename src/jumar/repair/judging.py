"""Builds the gate of a `run` or a `verify`, with the refinements that its plan calls for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import inf

from jumar.admission.checks import Check
from jumar.admission.gate import Gate, Refinement
from jumar.admission.rules import Assessment, Status
from jumar.config import SuiteSettings
from jumar.repair.kinds.rule import KindRule
from jumar.repair.plan import RepairPlan
from jumar.runs.lifecycle import ActiveRun
from jumar.suite_edits.refinement import AcceptEdits
from jumar.workspace.workspaces import Workspaces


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
        criteria = replace(plan.criteria, needs_proof=False)
        earlier = Gate(workspaces, run.journal, plan.last_admitted, checks, suite, criteria, [*refinements])
        refinements.append(partial(_guarded, earlier))
    if plan.judges_by_kind:
        refinements.append(KindRule(run, may_ask))
    return Gate(workspaces, run.journal, plan.start, checks, suite, plan.criteria, refinements)


def _guarded(earlier: Gate, gate: Gate, assessment: Assessment) -> Assessment:
    """Hold a revised tree to the tests of the admitted tree that it revises, which the start may lack."""
    if assessment.tree == earlier.start:
        return assessment
    found = earlier.judge(assessment.tree)
    if found.status is Status.DONE or found.reason.code == "no-tests":
        return assessment
    concerns = list(dict.fromkeys([*found.concerns, *assessment.concerns]))
    return replace(assessment, status=found.status, reason=found.reason, concerns=concerns)
