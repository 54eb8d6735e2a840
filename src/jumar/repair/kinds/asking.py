"""Asks a model or a known CLI for the kind of a goal, in a call that sees nothing of the work."""

from typing import get_args

from jumar.admission.gate import Gate
from jumar.agents import name_agent
from jumar.agents.calls import AgentCalled, call_agent, subject_of
from jumar.agents.catalogue import definitions
from jumar.agents.protocol import Choose, Request
from jumar.config import GoalKind
from jumar.errors import Abstention
from jumar.repair.plan import RepairPlan
from jumar.runs.lifecycle import ActiveRun
from jumar.store import Journal
from jumar.templates import render

_CALL = 0  # revisions count from 1


def can_ask(run: ActiveRun[RepairPlan]) -> bool:
    """Return whether the agent is a model or a built-in CLI, which is yet to be asked and may be paid."""
    if run.journal.last(AgentCalled, subject=subject_of(_CALL)):
        return False
    agent = name_agent(run.plan.agent, run.context.config.agents)
    answers = (agent.model and not agent.is_harness) or agent.name in definitions({})
    return bool(answers) and not run.budget.exhausted()


def ask_kind(run: ActiveRun[RepairPlan], gate: Gate) -> None:
    """Make the call in an empty workspace, and record it. If it cannot be made, the goal has no kind."""
    run.journal.note("Asking what kind of goal this is")
    request = Request(run.journal.run, "judge", _CALL, render("repair/kinds/question.md", goal=run.plan.goal))
    agent, empty = run.context.agent(run.plan.agent), gate.workspaces.trees.empty
    try:
        call_agent(agent, request, empty, gate.workspaces, run.journal, with_dependencies=False)
    except Abstention as fault:
        run.journal.note(f"The kind of the goal stays unknown. {fault}")


def kind_of_goal(plan: RepairPlan, journal: Journal) -> GoalKind | None:
    """Return the kind that was given, or else answered, or else suggested by the goal's words."""
    return plan.run.kind or answered_kind(journal) or next(iter(plan.suggested_kinds), None)


def answered_kind(journal: Journal) -> GoalKind | None:
    """Return the kind that the recorded call chose, if there is one."""
    call = journal.last(AgentCalled, subject=subject_of(_CALL))
    answer = call.action.candidate.strip().lower() if call and isinstance(call.action, Choose) else None
    return next((kind for kind in get_args(GoalKind) if kind == answer), None)
