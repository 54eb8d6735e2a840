"""`jumar run --attempts`, as a method of the lifecycle."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

from jumar.errors import BadAnswer
from jumar.repair.attempts.attempt import AttemptMethod, as_attempt
from jumar.repair.attempts.plan import AttemptsPlan
from jumar.repair.attempts.report import AttemptsReport
from jumar.repair.method import RUN, RunMethod, open_gate
from jumar.repair.plan import RepairPlan
from jumar.runs import lifecycle
from jumar.runs.context import Context
from jumar.runs.lifecycle import ActiveRun, Loop
from jumar.runs.settings import merge
from jumar.store import Decision, Result, Watcher
from jumar.verdict import Verdict


class AttemptsMethod(RunMethod):
    name = "attempts"
    plan_type = AttemptsPlan
    report = AttemptsReport

    @contextmanager
    def prepare(self, run: ActiveRun[RepairPlan]) -> Iterator[Loop]:
        from jumar.repair.attempts.loop import AttemptsLoop
        from jumar.repair.history import give_history

        plan = run.plan.in_environment_of(run.context.config) if run.resumed else run.plan
        assert isinstance(plan, AttemptsPlan)
        names = [run.context.open_agent(plan.agent_of(n + 1)).name for n in range(len(plan.agents))]
        with open_gate(run, plan) as gate:
            loop = AttemptsLoop(cast(ActiveRun[AttemptsPlan], replace(run, plan=plan)), gate, names)
            yield Loop(plan.goal, loop.run, loop.halted, give_history(gate, plan))

    def check_answer(self, decision: Decision, choice: str, text: str, expected: Any) -> None:
        if choice == "revise" and not text.strip():
            raise BadAnswer("bad-choice", "The agent needs to know the right answer.", part="text")


def start(context: Context, plan: RepairPlan, agents: Sequence[str | None], watch: Watcher) -> Result:
    """Start a run with an attempt for each agent. With only one, it is stored as any other run is."""
    if len(agents) == 1:
        alone = plan.model_copy(update={"agent": merge(plan.agent, name=agents[0])})
        result = lifecycle.start(as_attempt(context, 1), RUN, alone, watch)
        only = {"attempt": 1, "verdict": result.verdict.value, "chosen": result.verdict is Verdict.ADMITTED}
        return result.model_copy(update={"details": result.details | {"attempts": [only]}})
    shared = merge(plan.agent, name=agents[0]).model_copy(update={"name": None}) if agents[0] else plan.agent
    several = AttemptsPlan.model_validate(dict(plan) | {"agents": agents, "agent": shared})
    return lifecycle.start(context, ATTEMPTS, several, watch)


ATTEMPTS, ATTEMPT = METHODS = AttemptsMethod(), AttemptMethod()
