"""Chooses the challenger from the flags and the config."""

from typing import Any

from jumar.config import CONFIG_FILE, AgentSettings, Config, parse_toml
from jumar.repair.plan import RepairPlan
from jumar.runs.context import Context
from jumar.runs.settings import merge


def with_challenger(
    context: Context, plan: RepairPlan, config: Config, flags: AgentSettings | None
) -> RepairPlan:
    """Return the plan with its challenger, if one is asked for. Raise `UsageError` if it cannot be opened."""
    if not (plan.run.challenge or flags):
        return plan
    agent = config.agent if plan.candidate else plan.agent
    chosen = merge(config.challenger or AgentSettings(), flags) if config.challenger or flags else None
    if chosen and not (chosen.name or chosen.command or chosen.model):
        chosen = merge(agent, chosen)
    fields: dict[str, Any] = {"agent": agent, "challenger": chosen, "has_challenger": True}
    plan = plan.model_copy(update=fields)
    if chosen or plan.candidate:  # a run opens its own agent, which `--agents` may be yet to name
        trusted_context(context, plan).open_agent(chosen or agent)
    return plan


def trusted_context(context: Context, plan: RepairPlan) -> Context:
    """Return the context in which to open the challenger. In a `verify`, only the base may define agents."""
    if not plan.candidate:
        return context
    return context.using(parse_toml(Config, context.trees.read(plan.start, CONFIG_FILE) or b"", CONFIG_FILE))
