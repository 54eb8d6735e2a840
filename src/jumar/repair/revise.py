"""`jumar revise`: gives a person's words to the agent, which goes on from a run's tree."""

from jumar.admission.withheld import Withheld
from jumar.agents.calls import AgentInterrupted, subject_of
from jumar.config import AgentSettings, Caps
from jumar.errors import UsageError
from jumar.repair.accepting import finish_if_decided
from jumar.repair.events import Progress, tree_reached
from jumar.repair.kinds.wording import kind_of_prefix, widest
from jumar.repair.method import RUN
from jumar.repair.plan import RepairPlan
from jumar.repair.report import RepairDetails
from jumar.runs import commands, lifecycle
from jumar.runs.context import Context
from jumar.runs.registry import method_of
from jumar.store import Journal, Result, Run, Watcher, unwatched
from jumar.verdict import Verdict


def revise(
    context: Context, text: str, run: Run, agent: AgentSettings | None = None, watch: Watcher = unwatched
) -> Result:
    """Answer the decision that the run waits on, and resume it. If there is none, start a run that follows.

    That run begins on the earlier one's tree, and its change holds the earlier one's too.
    """
    if not (text := text.strip()):
        raise UsageError("bad-usage", "The request is empty. Say what the agent should change.")
    if not method_of(run).applies:
        problem = f"{run.id} is a {run.started.method} run. Only the work of `jumar run` can be revised."
        raise UsageError("bad-usage", problem)
    if run.running:
        raise UsageError("bad-usage", f"Run {run.id} is still going. Revise it once it has stopped.")
    if run.result and run.result.reason.code == "manual-turn":
        problem = f"Run {run.id} waits for your turn, and a revision would leave out your edits."
        raise UsageError("bad-usage", f"{problem} End the turn with `jumar resume {run.id}` first.")
    earlier = lifecycle.plan_in_force(context, RUN, run)
    settings = context.agent_settings(agent, earlier.agent)
    context.open_agent(settings)  # so that a wrong name is refused before anything is decided
    if pending := context.store.inbox.pending(run.id):
        choice = "revise" if "revise" in pending[-1].choices else "answer"
        commands.decide(context, pending[-1].id, choice, by=context.user, text=text, expected=None)
        return commands.resume(context, run, watch, {"agent": agent})
    run = finish_if_decided(context, run, watch)
    if context.store.inbox.pending(run.id):  # finishing raised another decision
        return revise(context, text, run, agent, watch)
    with context.trees.in_use():
        plan = following(context, run, earlier, text).model_copy(update={"agent": settings})
        commands.require_trees(context, run, plan.start, plan.first_tree, plan.last_admitted or plan.start)
        return lifecycle.start(context, RUN, plan, watch)


def following(context: Context, run: Run, earlier: RepairPlan, text: str) -> RepairPlan:
    """Return the plan of the run that goes on from `run`, with the same start, checks and settings."""
    journal = context.store.runs.journal(run.id)
    tree = tree_reached(run, journal) if run.finished else _tree_left(context, journal, earlier)
    answers = (each.answer for each in context.store.inbox.of_run(run.id))
    requests = [*(each.text for each in answers if each and each.choice == "revise" and each.text), text]
    plan = earlier.in_environment_of(context.config)
    if plan.run.kind and (requested := kind_of_prefix(text)):
        plan = plan.of_kind(widest([plan.run.kind, requested]) or requested)
    if run.result and run.state == Verdict.ADMITTED:
        holding = [each for each in RepairDetails.model_validate(run.result.details).findings if each.holds]
        admitted = {"last_admitted": tree, "approved_findings": [*earlier.approved_findings, *holding]}
        plan = plan.model_copy(update=admitted)
    fields = {
        "goal": "\n\n".join([earlier.goal.rstrip(), *requests]),
        "requests": [*earlier.requests, *requests],
        "revises": run.id,
        "certifies": None,
        "continues_from": tree,
        "checkout": context.root,
        "caps": Caps(),
        "judges_by_kind": True,
        "looks_for_findings": True,
    }
    return plan.model_copy(update=fields)


def _tree_left(context: Context, journal: Journal, plan: RepairPlan) -> str:
    """Return the tree that an unfinished run would go on from, with the edits of an interrupted call."""
    if not (progress := Progress.of(journal)).steps:
        return plan.first_tree
    if cut_short := journal.last(AgentInterrupted, subject=subject_of(progress.last.revision + 1)):
        return Withheld(context.trees, plan.start, plan.checks).returned_to(cut_short.tree)
    return progress.given
