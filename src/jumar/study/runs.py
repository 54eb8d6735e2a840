"""A study as a run: how it starts, resumes and ends."""

import time
from dataclasses import asdict, replace
from typing import Any

from jumar.agents import name_agent
from jumar.cluster import Cluster
from jumar.config import AgentSettings
from jumar.errors import Halt, UsageError
from jumar.models import open_model
from jumar.project import Project
from jumar.sandbox import choose_sandbox
from jumar.store.runs import Journal, Result, Run, RunStarted, Watcher, unwatched
from jumar.study import evidence, revisions, verifiers
from jumar.study.bench import open_bench
from jumar.study.estimates import StudyEstimates
from jumar.study.lab import Lab
from jumar.study.plan import TRAJECTORY, Kind, Paid, StudyPlan, UnitMeasured
from jumar.study.tasks import digest, read_tasks
from jumar.study.tester import require_sound
from jumar.text import count, redact
from jumar.usage import Usage
from jumar.verdict import Reason, Verdict

_ON_TASKS = {"revisions": revisions.study, "evidence": evidence.study, "verifiers": verifiers.study}


def start(project: Project, plan: StudyPlan, watch: Watcher = unwatched) -> Result:
    agent = project.agent_settings(plan.agent)
    if plan.kind == "verifiers":  # it calls no agent, but its judges wait for a quota as one would
        agent = AgentSettings(wait_for_quota=agent.wait_for_quota)
    else:
        agent = name_agent(agent, project.config.agents)
        project.agent(agent)  # an agent that cannot be opened must not leave a run
    for judge in plan.judges:
        open_model(judge, None)
    plan = plan.model_copy(update={"agent": agent, "digest": _digest(project, plan)})
    if plan.kind == "revisions":
        require_sound(read_tasks(plan.tasks, plan.limit), plan.tasks, choose_sandbox(project.config.sandbox))
    if plan.scheduler:
        Cluster(plan.scheduler).close()  # nor must a wrong address, which no resume could change
    goal = f"Study of {plan.kind}: {plan.sketch or plan.tasks.name}"
    started = RunStarted(method=f"study-{plan.kind}", goal=goal, plan=plan.model_dump(mode="json"))
    with project.store.runs.start(started, watch) as journal:
        return _carry_out(project, plan, journal)


def resume(project: Project, run: Run, agent: AgentSettings, watch: Watcher = unwatched) -> Result:
    """Go on with a study, or with the study that a trajectory belongs to."""
    if run.started.method == TRAJECTORY:
        run = project.find_run(run.started.plan["study"])
    if run.result and run.result.final:
        return run.result
    project.store.ledger.verify(since_run=run.id)
    plan = StudyPlan.model_validate(run.started.revealed_plan())
    settings = project.agent_settings(agent, plan.agent)
    if any(getattr(settings, field) != getattr(plan.agent, field) for field in ("name", "command", "model")):
        raise UsageError("cannot-resume", "A study measures one agent. Start a new study for another.")
    _require_unchanged(project, plan, run.id)
    with project.store.runs.resume(run.id, watch) as journal:
        return _carry_out(project, plan.model_copy(update={"agent": settings}), journal)


def finished(project: Project, prefix: str | None, kind: Kind | None = None) -> tuple[Run, Result]:
    """The finished study whose id begins so, by default the latest."""
    for run in project.runs(-1) if project.store.folder.exists() else []:
        named = run.id.startswith(prefix or "") and run.started.method.startswith(f"study-{kind or ''}")
        if named and run.result and run.result.final:
            return run, run.result
    which = (f" of {kind}" if kind else "") + (f" whose id begins with {prefix!r}" if prefix else "")
    raise UsageError("no-run", f"There is no finished study{which} here. `jumar study revisions` starts one.")


def building_on(project: Project, source: str | None) -> dict[str, Any]:
    """The fields of a plan that uses the states of a study of revisions."""
    run, _ = finished(project, source, "revisions")
    plan = StudyPlan.model_validate(run.started.revealed_plan())
    _require_unchanged(project, plan, run.id)
    return {"source": run.id, "tasks": plan.tasks, "limit": plan.limit}


def _require_unchanged(project: Project, plan: StudyPlan, run: str) -> None:
    if _digest(project, plan) != plan.digest:
        problem = f"The inputs of study {run}, such as {plan.tasks}, have changed."
        raise UsageError("tasks-changed", f"{problem} Put them back, or start a new study.")


def _digest(project: Project, plan: StudyPlan) -> str:
    if plan.kind == "sketch":
        from jumar.study.sketches import Inputs

        return Inputs.read(project, plan).digest
    return digest(read_tasks(plan.tasks, plan.limit))


def _findings(lab: Lab) -> StudyEstimates:
    if lab.plan.kind == "sketch":
        from jumar.study import sketches

        return sketches.study(lab)
    with open_bench(lab, read_tasks(lab.plan.tasks, lab.plan.limit)) as bench:
        found = _ON_TASKS[lab.plan.kind](bench)
    blind = [task.task_id for task in bench.tasks if not task.example_test.strip()]
    details = {"tasks": len(bench.tasks), "tasks_without_visible_tests": blind}
    return replace(found, details=found.details | details)


def _carry_out(project: Project, plan: StudyPlan, journal: Journal) -> Result:
    began = time.monotonic()
    agent = None if plan.kind == "verifiers" else redact(project.agent(plan.agent).name)
    details: dict[str, Any] = {"study": plan.kind, "agent": agent, "seeds": plan.seeds, "digest": plan.digest}
    try:
        sandbox = choose_sandbox(project.config.sandbox)
        details |= {"sandbox": sandbox.name, "confined": sandbox.confines}
        found = _findings(Lab(project, plan, journal))
    except Halt as halt:
        verdict, reason = halt.verdict, Reason(halt.reason.code, redact(halt.reason.message))
    else:
        units = count(len(journal.read(UnitMeasured)), "unit")
        verdict, reason = Verdict.ADMITTED, Reason("measured", f"The study has measured {units}.")
        details |= found.details
        details["figures"] = [asdict(each) for each in found.figures]
        details["comparisons"] = [asdict(each) for each in found.comparisons]
    earlier, calls = journal.last(Result), [paid.call for paid in journal.read(Paid)]
    if calls:
        details["failed_calls"] = sum(call.crashed for call in calls)
    # The calls include those of units that are not done. Verifiers and sketches record theirs by the unit.
    costs = [call.usage for call in calls] or [unit.usage for unit in journal.read(UnitMeasured)]
    return journal.record(
        Result(
            run=journal.run,
            verdict=verdict,
            reason=reason,
            usage=sum(costs, Usage()),
            seconds=round(time.monotonic() - began + (earlier.seconds if earlier else 0), 3),
            details=details,
        )
    )
