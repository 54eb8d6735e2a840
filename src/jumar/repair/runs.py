"""Starts and resumes the runs of `jumar run` and `jumar verify`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from jumar.admission.checks import Check, CommandCheck
from jumar.admission.gate import Gate
from jumar.agents.protocol import Agent
from jumar.config import AgentSettings, SuiteSettings
from jumar.repair.ending import Ending
from jumar.repair.loop import Repair, Rollback
from jumar.repair.plan import Plan
from jumar.repair.planning import no_checks
from jumar.sandbox import choose_sandbox
from jumar.store import Store
from jumar.store.runs import Journal, Result, RunStarted, Watcher
from jumar.workspace.checkout import Checkout
from jumar.workspace.workspaces import Workspaces


@dataclass(frozen=True)
class Repairs:
    checkout: Checkout
    store: Store
    open_agent: Callable[[AgentSettings], Agent]
    # Adds the checks and the suite that the starting tree brings with it, such as its sketches'.
    complete: Callable[[Plan, Sequence[Check]], tuple[Sequence[Check], SuiteSettings]]

    def start(self, plan: Plan, watch: Watcher) -> Result:
        agent, method = self._agent(plan), "verify" if plan.candidate else "run"
        started = RunStarted(method=method, goal=plan.goal, plan=plan.model_dump(mode="json", by_alias=True))
        with self._workspaces(plan) as workspaces:
            self._gate(plan, workspaces, self.store.runs.journal(""))  # a wrong plan must not become a run
            with self.store.runs.start(started, watch) as journal:
                for tree in filter(None, (plan.start, plan.candidate)):
                    workspaces.trees.keep(journal.run, tree)
                return self._carry_out(plan, agent, workspaces, journal)

    def resume(self, run: str, plan: Plan, watch: Watcher) -> Result:
        agent = self._agent(plan)
        with self._workspaces(plan) as workspaces, self.store.runs.resume(run, watch) as journal:
            return self._carry_out(plan, agent, workspaces, journal)

    def _carry_out(self, plan: Plan, agent: Agent | None, workspaces: Workspaces, journal: Journal) -> Result:
        gate = self._gate(plan, workspaces, journal)
        if agent is None:
            return Ending(plan, journal, self.store.inbox, gate).verified()
        rollback = Rollback.ALWAYS if plan.run.strict else Rollback.AFTER_DONE
        return Repair(plan, journal, self.store.inbox, gate, agent, rollback).run()

    def _gate(self, plan: Plan, workspaces: Workspaces, journal: Journal) -> Gate:
        checks, suite = self.complete(plan, [CommandCheck(settings) for settings in plan.checks])
        if not checks:
            raise no_checks()
        return Gate(workspaces, journal, plan.start, checks, suite, plan.criteria)

    def _agent(self, plan: Plan) -> Agent | None:
        return None if plan.candidate else self.open_agent(plan.agent)

    def _workspaces(self, plan: Plan) -> Workspaces:
        return Workspaces(self.checkout.trees, self.checkout, choose_sandbox(plan.sandbox), plan.environment)
