"""`init`, `run`, `certify` and `verify`: from what the user asked for to a config or a run."""

from collections.abc import Sequence
from typing import Any

from jumar.admission.detect import with_setup
from jumar.config import CONFIG_FILE, AgentSettings, Command, Config
from jumar.errors import UsageError
from jumar.folders import write_atomically
from jumar.repair.challenge.settings import with_challenger
from jumar.repair.delivery import require_change
from jumar.repair.events import tree_reached
from jumar.repair.method import RUN, VERIFY
from jumar.repair.plan import RepairPlan
from jumar.repair.planning import (
    baseline,
    check_providers,
    no_checks,
    run_settings,
    unloosened,
    verify_settings,
    with_checks,
)
from jumar.repair.report import VerifyReport
from jumar.repair.starter import starter_config
from jumar.runs import lifecycle
from jumar.runs.commands import require_trees
from jumar.runs.context import Context
from jumar.store import Result, Run, Watcher, unwatched
from jumar.workspace.git import is_no_commit

_SUPERSEDED = (
    "the files or their findings have changed since it was raised. `jumar verify` will ask again if need be."
)


def init(context: Context, checks: Sequence[Command], force: bool) -> Config:
    path, checkout = context.root / CONFIG_FILE, context.repository
    if path.exists() and not force:
        raise UsageError(
            "config-exists", f"{CONFIG_FILE} exists already. Edit it, or replace it with --force."
        )
    config = with_checks(Config(), checkout, checkout.snapshot(), checks, None)
    if not config.checks:
        raise no_checks()
    config = with_setup(config, checkout)
    write_atomically(path, starter_config(config))
    return config


def run(
    context: Context,
    goal: str,
    agent: AgentSettings | None,
    checks: Sequence[Command],
    check_timeout: float | None,
    watch: Watcher,
    limits: dict[str, Any],
    agents: Sequence[str | None] = (),
) -> Result:
    """Start a run. With `agents`, it has an attempt for each."""
    if not goal.strip():
        raise UsageError("bad-usage", "The goal is empty. Say what the agent should achieve.")
    challenger = limits.pop("challenger", None)
    with context.repository.trees.in_use():
        plan = _run_plan(context, goal, context.repository.snapshot(), agent, checks, check_timeout, limits)
        plan = with_challenger(context, plan, context.config, challenger)
        if agents:
            from jumar.repair.attempts.method import start

            return start(context, plan, agents, watch)
        return lifecycle.start(context, RUN, plan, watch)


def certify(
    context: Context,
    earlier: Run,
    checks: Sequence[Command],
    check_timeout: float | None,
    watch: Watcher,
    limits: dict[str, Any],
) -> Result:
    """Judge an earlier run's change in a new run.

    Its record may be one that no key vouches for, so none of its checks, settings or approvals is used.
    """
    require_change(earlier)
    recorded = earlier.started.revealed_plan()
    start, tree = recorded["start"], tree_reached(earlier, context.store.runs.journal(earlier.id))
    with context.repository.trees.in_use():
        require_trees(context, earlier, start, tree)
        plan = _run_plan(context, recorded["goal"], start, None, checks, check_timeout, limits)
        risk = f"The goal, the starting tree and the change were read from the record of run {earlier.id}."
        fields = {
            "certifies": earlier.id,
            "continues_from": tree,
            "head": recorded.get("head"),
            "risks": [risk],
        }
        return lifecycle.start(context, RUN, plan.model_copy(update=fields), watch)


def _run_plan(
    context: Context,
    goal: str,
    start: str,
    agent: AgentSettings | None,
    checks: Sequence[Command],
    check_timeout: float | None,
    limits: dict[str, Any],
) -> RepairPlan:
    config = with_checks(context.config, context.repository, start, checks, check_timeout)
    configured = config.run.model_copy(update={"on_end": None})  # that one is read anew at each session
    settings = {"run": run_settings(configured, **limits), "agent": context.agent_settings(agent)}
    where = {"checkout": context.root, "start": start, "head": context.repository.head}
    return RepairPlan.of(config, goal=goal, looks_for_findings=True, **where, **settings)


def verify(
    context: Context,
    checks: Sequence[Command] = (),
    base: str | None = None,
    staged: bool = False,
    check_timeout: float | None = None,
    watch: Watcher = unwatched,
    time_limit: float | None = None,
    goal: str = "",
    challenger: AgentSettings | None = None,
    **settings: Any,
) -> Result:
    """Judge the checkout. `settings` override the fields of the base's `[run]`."""
    if base and is_no_commit(base):
        problem = "--base is all zeros, which a CI system gives for a branch's first push."
        raise UsageError("unknown-ref", f"{problem} Give the merge base with your default branch.")
    checkout = context.repository
    with checkout.trees.in_use():
        candidate = checkout.staged() if staged else checkout.snapshot()
        working = unloosened(context.config) if checks else context.config
        start, config, risks = baseline(checkout, base, candidate, working)
        for provider in check_providers():
            start = provider.approved_start(context, start, candidate)
        config = with_checks(config, checkout, start, checks, check_timeout)
        plan = RepairPlan.of(
            config,
            goal=f"Verify {'the staged files ' if staged else ''}against {base or 'HEAD'}",
            checkout=context.root,
            start=start,
            head=checkout.head,
            candidate=candidate,
            stated_goal=goal,
            risks=risks,
            run=verify_settings(config.run, **settings),
            looks_for_findings=True,
            time_limit=time_limit,
        )
        result = lifecycle.start(context, VERIFY, with_challenger(context, plan, config, challenger), watch)
    _lapse_superseded(context, context.store.runs.find(result.run))
    return result


def verify_for_agent(context: Context, start: str | None, **options: Any) -> VerifyReport:
    """Verify a checkout in which an agent works, by the checks of the tree `start`, by default HEAD's.

    The agent could spoil the work tree's `jumar.toml`, so that is read only where no other can be.
    """
    checkout = context.repository
    if start:
        has_config = any(CONFIG_FILE in checkout.trees.files(tree) for tree in (start, checkout.snapshot()))
    else:
        has_config = bool(checkout.git.optional_line("rev-parse", "--verify", "-q", f"HEAD:{CONFIG_FILE}"))
    result = verify(context.using(Config()) if has_config else context, base=start, **options)
    return VerifyReport(context, context.store.runs.find(result.run))


def _lapse_superseded(context: Context, latest: Run) -> None:
    """Withdraw what the same `verify` asked earlier in this worktree, about other files or findings."""

    def asked_by(run: Run) -> tuple[object, ...]:
        return run.started.method, run.started.goal, run.started.plan.get("checkout")

    result = latest.result
    about_findings = result.details["decision"] if result and result.reason.code == "finding" else None
    for decision in context.store.inbox.pending():
        replaced = decision.raised.kind == "finding" and about_findings not in (None, decision.id)
        if decision.raised.details.get("tree") in (None, latest.started.plan["candidate"]) and not replaced:
            continue
        asker = context.store.runs.find(decision.run)
        if asked_by(asker) == asked_by(latest) and asker.started_at < latest.started_at:
            context.store.inbox.lapse(decision.id, _SUPERSEDED)
