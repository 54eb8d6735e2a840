"""Certifies a commit whose tree is not the run's, as after uncommitted work or later commits."""

from jumar.config import CONFIG_FILE, CheckSettings, Config, parse_toml
from jumar.errors import Halt
from jumar.repair.delivery import Delivery
from jumar.repair.method import RUN, VERIFY
from jumar.repair.plan import RepairPlan
from jumar.repair.planning import verify_settings
from jumar.runs import lifecycle
from jumar.store import Result, Run, Watcher
from jumar.text import reveal, some
from jumar.verdict import Reason, Verdict
from jumar.workspace.commit import PlannedCommit

GOAL = "Verify the commit of run "


def certify(delivery: Delivery, planned: PlannedCommit, watch: Watcher) -> Run:
    """Judge the commit's tree against its parent's, and return that `verify`. Raise unless it admits."""
    context = delivery.context
    result = lifecycle.start(context, VERIFY, _plan(delivery, planned), watch)
    if result.verdict is not Verdict.ADMITTED:
        raise Halt.of(result.verdict, Reason("commit-not-admitted", _refusal(delivery, planned, result)))
    return context.store.runs.find(result.run)


def _plan(delivery: Delivery, planned: PlannedCommit) -> RepairPlan:
    context, run = delivery.context, delivery.run
    plan = lifecycle.plan_in_force(context, RUN, run).in_environment_of(context.config)
    # With `must_pass`, a test that is red at the start may stay red, so the start must have no new test.
    approved = [] if plan.run.must_pass else _approved_suite_files(delivery)
    checks = {check.name: check for check in [*plan.checks, *_new_checks(delivery, planned)]}
    files = context.trees.files(planned.tree)
    risks = [f"The goal was judged, and findings were looked for, only on the tree of run {run.id}."]
    risks += [f"The changes to {some(approved)} were approved for that tree."] if approved else []
    return RepairPlan(
        goal=GOAL + run.id,
        checkout=context.root,
        start=context.trees.edit(planned.parent_tree, {path: files.get(path) for path in approved}),
        head=planned.parent,
        candidate=planned.tree,
        checks=list(checks.values()),
        sandbox=plan.sandbox,
        environment=plan.environment,
        suite=plan.suite,
        agent=plan.agent,
        run=verify_settings(plan.run, may_change=plan.run.may_change),
        risks=risks,
    )


def _approved_suite_files(delivery: Delivery) -> list[str]:
    """Return the files of the suite whose changes a person approved for an admitted tree of the chain."""
    return [
        reveal(path)
        for run in delivery.sources
        if run.result and run.state == Verdict.ADMITTED
        for decision in delivery.context.store.inbox.of_run(run.id)
        if (decision.raised.kind, decision.choice) == ("suite-change", "approve")
        if decision.raised.details["tree"] == run.result.tree
        for path in decision.raised.details.get("suite_files", [])
    ]


def _new_checks(delivery: Delivery, planned: PlannedCommit) -> list[CheckSettings]:
    """Return the checks of the parent's `jumar.toml`, if the run began with another."""
    trees = delivery.context.trees
    content = trees.read(planned.parent_tree, CONFIG_FILE)
    if content is None or content == trees.read(delivery.start, CONFIG_FILE):
        return []
    return parse_toml(Config, content, f"The committed {CONFIG_FILE}").checks


def _refusal(delivery: Delivery, planned: PlannedCommit, result: Result) -> str:
    run = delivery.run.id
    differing = [change.path for change in delivery.context.trees.changes(delivery.tree, planned.tree)]
    if result.verdict is Verdict.ESCALATED:
        decision = result.details["decision"]
        advice = f"`jumar inbox {decision}` shows why, and `jumar accept {run}` with the same flags approves."
    else:
        advice = (
            "If the change builds on uncommitted work, commit that first. "
            f"`jumar log {result.run} --output` shows more, and `jumar apply {run}` applies it uncommitted."
        )
    return (
        f"No commit was made. It would differ in {some(differing, 5)} from the files that were admitted, "
        f"and is itself {result.verdict}: {result.reason.message} {advice}"
    )
