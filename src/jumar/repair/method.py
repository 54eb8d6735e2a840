"""`jumar run` and `jumar verify`, as methods of the lifecycle."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

from jumar.config import Caps, Command, Config
from jumar.errors import UsageError
from jumar.repair.applied import Applied, Declined
from jumar.repair.events import Step, tree_shown
from jumar.repair.plan import RepairPlan
from jumar.repair.report import RepairReport, VerifyReport
from jumar.runs.context import Context
from jumar.runs.lifecycle import ActiveRun, Loop
from jumar.runs.method import Method
from jumar.runs.settings import merge
from jumar.store import Decided, Journal, Lapsed, Run
from jumar.verdict import Verdict

# The gate and the loop are imported in `prepare`, so that `jumar status` starts quickly.
if TYPE_CHECKING:
    from jumar.admission.gate import Gate
    from jumar.agents.protocol import Agent
    from jumar.repair.loop import RepairLoop


class _Gated(Method[RepairPlan]):
    plan_type: type[RepairPlan] = RepairPlan
    halts_at_cap = False

    def change(self, run: Run, journal: Journal, revision: int | None) -> tuple[str, str]:
        if revision is None:
            return run.started.plan["start"], tree_shown(run, journal)
        if revision >= len(steps := journal.read(Step)):
            raise UsageError("bad-usage", f"Run {run.id} has no revision {revision}.")
        return run.started.plan["start"], steps[revision].tree


class RunMethod(_Gated):
    name = "run"
    report = RepairReport
    has_patch = applies = True

    @contextmanager
    def prepare(self, run: ActiveRun[RepairPlan]) -> Iterator[Loop]:
        from jumar.repair.history import give_history

        plan = run.plan.in_environment_of(run.context.config) if run.resumed else run.plan
        if plan.certifies and not any(each.choice == "revise" for each in run.journal.read(Decided)):
            with _judging(run, plan, plan.first_tree) as judging:
                yield judging
            return
        agent = run.context.agent(plan.agent)
        with open_gate(run, plan, may_ask=True) as gate:
            loop = self.loop(run, gate, agent)
            yield Loop(plan.goal, loop.run, loop.halted, give_history(gate, plan))

    def loop(self, run: ActiveRun[RepairPlan], gate: "Gate", agent: "Agent") -> "RepairLoop":
        from jumar.repair.loop import RepairLoop, Rollback

        return RepairLoop(run, gate, agent, Rollback.ALWAYS if run.plan.run.strict else Rollback.AFTER_DONE)

    def caps(self, config: Config, plan: RepairPlan) -> Caps:
        return merge(plan.run.caps, plan.caps)

    def on_end(self, config: Config, plan: RepairPlan) -> Command | None:
        return plan.run.on_end or config.run.on_end

    def after_lost_key(self, run: str) -> str:
        return (
            f"If your signing key was lost or replaced, `jumar certify {run}` judges the change again, "
            "and signs it with the key that you have now."
        )

    def is_disposable(self, run: Run, journal: Journal) -> bool:
        applied = run.result and journal.last(Applied, subject=run.result.tree)
        return run.state == Verdict.REJECTED or bool(applied or journal.last(Declined))


class VerifyMethod(_Gated):
    name = "verify"
    report = VerifyReport

    def prepare(self, run: ActiveRun[RepairPlan]) -> AbstractContextManager[Loop]:
        return _judging(run, run.plan, run.plan.candidate or run.plan.start)

    def waits(self, context: Context, run: Run) -> bool:
        """Return whether this is the latest `verify`, and its turn or its decision still stands."""
        asked = run.result.details.get("decision") if run.result else None
        latest = context.store.runs.newest(1, method=self.name)[0].id == run.id
        if run.result and run.result.reason.code == "manual-turn":
            return latest
        return bool(latest and asked and not isinstance(context.store.inbox.find(asked).closed, Lapsed))

    def on_end(self, config: Config, plan: RepairPlan) -> None:
        """Run nothing: hooks and CI verify checkouts whose `jumar.toml` an agent or a stranger wrote."""

    def is_disposable(self, run: Run, journal: Journal) -> bool:
        return True


@contextmanager
def _judging(run: ActiveRun[RepairPlan], plan: RepairPlan, tree: str) -> Iterator[Loop]:
    """Yield a loop that judges one tree, with no agent."""
    from jumar.repair.endings import Endings
    from jumar.repair.history import give_history

    with open_gate(run, plan) as gate:
        endings = Endings(run, gate)
        verified, halted = partial(endings.verified, tree), partial(endings.halted, tree=tree)
        yield Loop(plan.goal, verified, halted, give_history(gate, plan))


@contextmanager
def open_gate(
    run: ActiveRun[RepairPlan], plan: RepairPlan, *, may_ask: bool = False, beside: "Gate | None" = None
) -> Iterator["Gate"]:
    """Yield the plan's gate. It shares the slots, and the evidence about the start, of the gate `beside`."""
    from jumar.repair.judging import gate_for
    from jumar.repair.planning import checks_of

    config = Config(sandbox=plan.sandbox, environment=plan.environment, agent=plan.agent)
    context = run.context.using(config)
    with nullcontext(beside.workspaces) if beside else context.workspaces() as workspaces:
        checks, suite = checks_of(context, plan)
        gate = gate_for(run, workspaces, checks, suite, may_ask=may_ask)
        if beside:
            gate.share_start_of(beside)
        yield gate


RUN, VERIFY = METHODS = RunMethod(), VerifyMethod()
