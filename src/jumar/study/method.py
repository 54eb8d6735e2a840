"""The studies, as methods of the lifecycle."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, get_args

from jumar.agents import name_agent
from jumar.cluster import Cluster
from jumar.config import AgentSettings
from jumar.errors import UsageError
from jumar.repair.method import RunMethod
from jumar.runs import commands, lifecycle
from jumar.runs.context import Context
from jumar.runs.lifecycle import ActiveRun, Ending, Loop
from jumar.runs.method import Method
from jumar.runs.settings import Flags
from jumar.store.runs import Journal, PartStarted, Result, Run, Watcher, unwatched
from jumar.study.estimates import StudyEstimates
from jumar.study.lab import Lab
from jumar.study.plan import Kind, Paid, StudyPlan, UnitMeasured
from jumar.study.report import StudyDetails, StudyReport
from jumar.study.tasks import digest, read_tasks
from jumar.text import count
from jumar.usage import Usage
from jumar.verdict import Reason, Verdict

_PREFIX = "study-"


class Study(Method[StudyPlan]):
    plan_type, report = StudyPlan, StudyReport

    def __init__(self, kind: Kind) -> None:
        self.name = f"{_PREFIX}{kind}"

    @contextmanager
    def prepare(self, run: ActiveRun[StudyPlan]) -> Iterator[Loop]:
        context, plan, journal = run.context, run.plan, run.journal
        if run.resumed:
            _require_same_study(context, plan, journal.run)
        agent = None if plan.kind == "verifiers" else context.open_agent(plan.agent).name
        for judge in plan.judges:
            context.model(judge)
        known: dict[str, Any] = {
            "study": plan.kind,
            "agent": agent,
            "seeds": plan.seeds,
            "digest": plan.digest,
        }

        def measure() -> Ending:
            known.update(sandbox=context.sandbox.name, confined=context.sandbox.confines)
            found = _estimates(Lab(context, plan, journal))
            known.update(found.details, figures=found.figures, comparisons=found.comparisons)
            units = count(len(journal.read(UnitMeasured)), "unit")
            return ending(Verdict.ADMITTED, Reason("measured", f"The study has measured {units}."))

        def ending(verdict: Verdict, reason: Reason) -> Ending:
            if calls := journal.read(Paid):
                known["failed_calls"] = sum(paid.call.crashed for paid in calls)
            return Ending(verdict, reason, StudyDetails.model_validate(known))

        goal = f"Study of {plan.kind}: {plan.sketch or plan.tasks.name}"
        yield Loop(goal, measure, lambda halt: ending(halt.verdict, halt.reason))

    def waits(self, context: Context, run: Run) -> bool:
        return not StudyReport(context, run).needs_new_study

    def recorded_cost(self, journal: Journal) -> tuple[Usage, float]:
        costs = [paid.call.usage for paid in journal.read(Paid)]
        usage = sum(costs or [unit.usage for unit in journal.read(UnitMeasured)], Usage())
        return usage, super().recorded_cost(journal)[1]


class TrajectoryMethod(RunMethod):
    """One task's revisions in one arm: a repair, within a study. `bench.py` prepares it."""

    name = f"{_PREFIX}trajectory"
    start_event = PartStarted
    applies = False

    def resume(self, context: Context, run: Run, watch: Watcher, flags: Flags) -> Result:
        return commands.resume(context, context.store.runs.find(run.started.plan["study"]), watch, flags)

    def on_end(self, *about: object) -> None:
        """Run nothing: the study notifies when it ends."""


METHODS = [*map(Study, get_args(Kind)), TrajectoryMethod()]


def start(context: Context, plan: StudyPlan, watch: Watcher = unwatched) -> Result:
    """Start a study. What no resume could mend is checked first."""
    from jumar.study.tester import require_sound

    agent = context.agent_settings(plan.agent)
    if plan.kind == "verifiers":  # it calls no agent, but its judges wait for a quota as one would
        agent = AgentSettings(wait_for_quota=agent.wait_for_quota)
    else:
        agent = name_agent(agent, context.config.agents)
    plan = plan.model_copy(update={"agent": agent, "digest": _digest(context, plan)})
    if plan.kind == "revisions":
        require_sound(read_tasks(plan.tasks, plan.limit), plan.tasks, context.sandbox)
    if plan.scheduler:
        Cluster(plan.scheduler).close()
    return lifecycle.start(context, Study(plan.kind), plan, watch)


def finished(context: Context, prefix: str | None, kind: Kind | None = None) -> Run:
    """Return the finished study whose id begins with `prefix`, by default the latest."""
    for run in context.store.runs.newest(-1) if context.store.folder.exists() else []:
        if (
            run.finished
            and run.id.startswith(prefix or "")
            and run.started.method.startswith(_PREFIX + (kind or ""))
        ):
            return run
    which = (f" of {kind}" if kind else "") + (f" whose id begins with {prefix!r}" if prefix else "")
    raise UsageError("no-run", f"There is no finished study{which} here. `jumar study revisions` starts one.")


def building_on(context: Context, source: str | None) -> dict[str, Any]:
    """Return the fields of a plan that uses the states of a study of revisions."""
    run = finished(context, source, "revisions")
    plan = lifecycle.plan_in_force(context, Study("revisions"), run)
    _require_same_study(context, plan, run.id)
    return {"source": run.id, "tasks": plan.tasks, "limit": plan.limit}


def _require_same_study(context: Context, plan: StudyPlan, run: str) -> None:
    """Raise `UsageError` if the agent or the inputs are not those that the study began with."""
    first = AgentSettings.model_validate(context.store.runs.find(run).started.revealed_plan()["agent"])
    if any(getattr(first, field) != getattr(plan.agent, field) for field in ("name", "command", "model")):
        raise UsageError("cannot-resume", "A study measures one agent. Start a new study for another.")
    if _digest(context, plan) != plan.digest:
        problem = f"The inputs of study {run}, such as {plan.tasks}, have changed."
        raise UsageError("tasks-changed", f"{problem} Put them back, or start a new study.")


def _digest(context: Context, plan: StudyPlan) -> str:
    if plan.kind == "sketch":
        from jumar.study.sketches import Inputs

        return Inputs.read(context, plan).digest
    return digest(read_tasks(plan.tasks, plan.limit))


def _estimates(lab: Lab) -> StudyEstimates:
    from jumar.study import evidence, revisions, sketches, verifiers
    from jumar.study.bench import open_bench

    if lab.plan.kind == "sketch":
        return sketches.study(lab)
    studies = {"revisions": revisions.study, "evidence": evidence.study, "verifiers": verifiers.study}
    with open_bench(lab, read_tasks(lab.plan.tasks, lab.plan.limit)) as bench:
        found = studies[lab.plan.kind](bench)
    blind = [task.task_id for task in bench.tasks if not task.example_test.strip()]
    details = {"tasks": len(bench.tasks), "tasks_without_visible_tests": blind}
    return replace(found, details=found.details | details)
