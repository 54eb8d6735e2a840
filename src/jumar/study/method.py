"""The studies, as methods of the lifecycle."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, get_args

from jumar.agents import name_agent
from jumar.cluster import Cluster
from jumar.config import AgentSettings
from jumar.errors import UsageError
from jumar.runs import lifecycle
from jumar.runs.context import Context
from jumar.runs.lifecycle import Ending, Loop
from jumar.runs.method import Method
from jumar.store import Journal, Result, Run, Watcher, unwatched
from jumar.study.events import SharedCall, UnitMeasured
from jumar.study.history.method import HistoryMethod, ReplayMethod
from jumar.study.parts import PartMethod
from jumar.study.plan import Kind, StudyPlan, StudyRun
from jumar.study.repairs.tasks import digest, read_tasks
from jumar.study.report import StudyDetails, StudyReport
from jumar.text import count
from jumar.usage import Usage
from jumar.verdict import Reason, Verdict

_PREFIX = "study-"


class Study(Method[StudyPlan]):
    plan_type, report = StudyPlan, StudyReport

    def __init__(self, kind: Kind) -> None:
        self.name = f"{_PREFIX}{kind}"

    @contextmanager
    def prepare(self, run: StudyRun) -> Iterator[Loop]:
        context, plan, journal = run.context, run.plan, run.journal
        if run.resumed:
            _require_same_study(context, plan, journal.run)
        agent = None if plan.kind == "verifiers" else context.open_agent(plan.agent).name
        for judge in plan.judges:
            context.model(judge)
        known = plan.model_dump(include={"seeds", "digest"}) | {"study": plan.kind, "agent": agent}

        def measure() -> Ending:
            known.update(sandbox=context.sandbox.name, confined=context.sandbox.confines)
            details = _measure(run)
            message = f"The study has measured {count(len(journal.read(UnitMeasured)), 'unit')}."
            return ending(Verdict.ADMITTED, Reason("measured", message), details)

        def ending(verdict: Verdict, reason: Reason, details: StudyDetails) -> Ending:
            if calls := journal.read(SharedCall):
                known["failed_calls"] = sum(shared.call.crashed for shared in calls)
            return Ending(verdict, reason, details.model_copy(update=known))

        goal = f"Study of {plan.kind}: {plan.sketch or plan.tasks.name}"
        yield Loop(goal, measure, lambda halt: ending(halt.verdict, halt.reason, StudyDetails()))

    def waits(self, context: Context, run: Run) -> bool:
        return not StudyReport(context, run).needs_new_study

    def recorded_cost(self, journal: Journal) -> tuple[Usage, float]:
        costs = [shared.call.usage for shared in journal.read(SharedCall)]
        usage = sum(costs or [unit.usage for unit in journal.read(UnitMeasured)], Usage())
        return usage, super().recorded_cost(journal)[1]


class TrajectoryMethod(PartMethod):
    """One task's revisions in one arm. `repairs/trials.py` prepares it."""

    name = f"{_PREFIX}trajectory"


METHODS = [*map(Study, get_args(Kind)), TrajectoryMethod(), HistoryMethod(), ReplayMethod()]


def start(context: Context, plan: StudyPlan, watch: Watcher = unwatched) -> Result:
    """Start a study. What no resume could fix is checked first."""
    from jumar.study.repairs.tester import require_sound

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
    method = _PREFIX + (kind or "")
    for run in context.store.runs.newest(-1) if context.store.folder.exists() else []:
        if run.finished and run.id.startswith(prefix or "") and run.started.method.startswith(method):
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
        from jumar.study.sketch.study import Inputs

        return Inputs.read(context, plan).digest
    return digest(read_tasks(plan.tasks, plan.limit))


def _measure(run: StudyRun) -> StudyDetails:
    from jumar.study.repairs import evidence, revisions, verifiers
    from jumar.study.repairs.trials import open_trials
    from jumar.study.sketch.study import study

    if run.plan.kind == "sketch":
        return study(run)
    studies = {"revisions": revisions.study, "evidence": evidence.study, "verifiers": verifiers.study}
    with open_trials(run) as trials:
        details = studies[run.plan.kind](trials)
    blind = [task.task_id for task in trials.tasks if not task.example_test.strip()]
    return details.model_copy(update={"tasks": len(trials.tasks), "tasks_without_visible_tests": blind})
