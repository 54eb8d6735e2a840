"""One attempt: a repair of its own, in the one repair loop, within a run that has several."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from jumar.agents.calls import AgentCalled, call_agent
from jumar.agents.protocol import Agent, Reply, Request
from jumar.config import Command, Config
from jumar.repair.attempts.events import Compared
from jumar.repair.attempts.plan import AttemptPlan, AttemptStarted
from jumar.repair.method import RunMethod, open_gate
from jumar.repair.plan import RepairPlan
from jumar.runs import commands
from jumar.runs.context import Context
from jumar.runs.lifecycle import ActiveRun, Loop
from jumar.runs.settings import Flags
from jumar.store import Result, Run, Watcher

if TYPE_CHECKING:
    from jumar.admission.gate import Gate
    from jumar.runs.budget import Budget
    from jumar.workspace.execution import ExecutionEnvironment


@dataclass
class AttemptMethod(RunMethod):
    """Without a `gate` and a `budget` to share, the attempt goes on by itself."""

    gate: "Gate | None" = None  # the whole run's, whose slots and evidence about the start it shares
    budget: "Budget | None" = None

    name = "attempts-one"
    plan_type = AttemptPlan
    start_event = AttemptStarted

    @contextmanager
    def prepare(self, run: ActiveRun[RepairPlan]) -> Iterator[Loop]:
        from jumar.repair.history import give_history

        assert isinstance(run.plan, AttemptPlan)
        call = partial(_call_in_own_slot, run.plan.attempt)
        context = as_attempt(run.context, run.plan.attempt, run.plan.earlier_revisions)
        run = replace(run, context=context, budget=self.budget or run.budget)
        plan = run.plan.in_environment_of(context.config) if run.resumed else run.plan
        with open_gate(run, plan, may_ask=True, beside=self.gate) as gate:
            loop = self.loop(run, gate, context.agent(plan.agent))
            loop.call = call
            yield Loop(plan.goal, loop.run, loop.halted, () if self.gate else give_history(gate, plan))

    def resume(self, context: Context, run: Run, watch: Watcher, flags: Flags) -> Result:
        """Resume the whole run, unless that has set this attempt aside."""
        whole = context.store.runs.find(run.started.plan["attempt_of"])
        is_set_aside = context.store.runs.journal(whole.id).last(Compared) and not is_follow_up(run)
        if whole.finished or is_set_aside:
            return super().resume(context, run, watch, flags)
        return commands.resume(context, whole, watch, flags)

    def on_end(self, config: Config, plan: RepairPlan) -> Command | None:
        """Run nothing: the whole run notifies when it ends."""
        return None


@dataclass(frozen=True)
class _NumberedAgent:
    """Tells an agent which attempt it works on."""

    agent: Agent
    attempt: int
    earlier_revisions: int

    @property
    def name(self) -> str:
        return self.agent.name

    def call(self, request: Request, environment: "ExecutionEnvironment") -> Reply:
        revision = request.revision + (self.earlier_revisions if request.role == "repair" else 0)
        return self.agent.call(replace(request, attempt=self.attempt, revision=revision), environment)


def as_attempt(context: Context, attempt: int, earlier_revisions: int = 0) -> Context:
    """Return a copy of the context whose agents are told the attempt's number."""
    numbered = copy(context)
    numbered.wrap_agent = lambda agent: _NumberedAgent(agent, attempt, earlier_revisions)
    return numbered


def attempts_of(context: Context, run: str) -> dict[int, Run]:
    """Return those of a run's attempts that have begun, by number."""
    found = {number_of(each): each for each in context.store.runs.parts(run) if not is_follow_up(each)}
    return dict(sorted(found.items()))


def follow_up_of(context: Context, run: str) -> Run | None:
    """Return the repair that takes up a person's answer to the run's disagreement, if it has begun."""
    return next(filter(is_follow_up, context.store.runs.parts(run)), None)


def number_of(attempt: Run) -> int:
    return int(attempt.started.plan["attempt"])


def is_follow_up(attempt: Run) -> bool:
    return bool(attempt.started.plan["follows_up"])


def _call_in_own_slot(attempt: int, *arguments: Any, purpose: str, **options: Any) -> AgentCalled:
    """Call the agent in a slot that no other attempt's agent uses."""
    own = purpose if attempt == 1 else f"{purpose}.{attempt}"
    uses = [own if use == purpose else use for use in options.pop("next_uses", ())]
    return call_agent(*arguments, purpose=own, next_uses=uses, **options)
