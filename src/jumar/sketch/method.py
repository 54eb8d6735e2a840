"""The sketch commands that are runs, as methods of the lifecycle."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from jumar.agents.calls import AgentCalled, subject_of
from jumar.agents.protocol import Agent
from jumar.config import AgentSettings, Caps, Command, Config, ModelSettings
from jumar.errors import Halt, UsageError
from jumar.runs import lifecycle
from jumar.runs.context import Context
from jumar.runs.lifecycle import ActiveRun, Ending, Loop, Plan
from jumar.runs.method import Method
from jumar.runs.settings import Flags, merge
from jumar.sketch.context import ModelRole, SketchContext
from jumar.sketch.decisions.approvals import check_answer, lapse_stale
from jumar.sketch.events import Roles, Session, written_by
from jumar.sketch.history import History
from jumar.sketch.report import SketchDetails, SketchReport
from jumar.sketch.roles.advisers import Adviser
from jumar.sketch.roles.developer import Developer
from jumar.store.inbox import Decision
from jumar.store.runs import Journal, Result, Run, Watcher, unwatched
from jumar.text import reveal
from jumar.verdict import Reason, Verdict
from jumar.workspace.workspaces import Workspaces

ADVANCE = "sketch"  # the stored name of `advance`; the other commands add their verb to it


class SketchPlan(Plan):
    """A role that is None comes from `jumar.toml`, as it is at each session."""

    sketch: str
    checkout: Path  # linked worktrees share one ledger
    agent: AgentSettings | None = None
    reviewer: ModelSettings | None = None
    oracle: ModelSettings | None = None
    runtime: ModelSettings | None = None

    @property
    def roles(self) -> dict[str, ModelSettings]:
        return {name: value for name, value in self if isinstance(value, ModelSettings)}


@dataclass(frozen=True)
class SketchRun:
    """One session of a sketch's run. Its context has the plan's roles, and charges the run's budget."""

    context: SketchContext
    journal: Journal
    name: str
    agent: Agent | None = None  # the Developer, in place of the one that the roles name

    @classmethod
    def of(cls, run: ActiveRun[SketchPlan], context: SketchContext, agent: Agent | None) -> "SketchRun":
        config = run.context.config.model_copy(update=run.plan.roles)
        return cls(context.within(run.context.using(config)), run.journal, run.plan.sketch, agent)

    def open_agent(self) -> Agent:
        return self.context.base.agent(self.agent or self.context.base.config.agent)

    def developer(self, workspaces: Workspaces) -> Developer:
        return Developer(cache(self.open_agent), workspaces, self.journal)

    def adviser(self, role: ModelRole) -> Adviser | None:
        model = self.context.model(role)
        return Adviser(model, self.journal) if model else None

    def end(self, verdict: Verdict, reason: Reason, details: SketchDetails) -> Ending:
        """Return an ending with no receipt. Only `advance` vouches for a tree."""
        shared = {"sketch": self.name, "revisions": len(self.journal.read(AgentCalled))}
        return Ending(verdict, reason, details.model_copy(update=shared))


class SketchMethod(Method[SketchPlan]):
    plan_type = SketchPlan
    report = SketchReport

    def resume(self, context: Context, run: Run, watch: Watcher, flags: Flags) -> Result:
        """Go on as `advance`, which also takes up the cases that any other command has raised."""
        from jumar.sketch.advancing import Advancing

        plan = SketchPlan.model_validate(run.started.revealed_plan())
        if self.name != ADVANCE and not (run.result and run.result.details.get("decision")):
            problem = f"Run {run.id} changed nothing."
            raise UsageError("cannot-resume", f"{problem} Give `jumar {run.started.goal}` again.")
        if plan.checkout != context.root:
            problem = f"Run {run.id} belongs to the checkout {plan.checkout}."
            raise UsageError("cannot-resume", f"{problem} Resume it there.")
        return Advancing(SketchContext(context)).go_on(plan.sketch, flags, watch)

    def waits(self, context: Context, run: Run) -> bool:
        raised = run.result.details.get("decision") if run.result else None
        proposals = History(SketchContext(context), run.started.revealed_plan()["sketch"]).proposals()
        return self.name == ADVANCE or any(proposal.decision == raised for proposal in proposals)

    def caps(self, config: Config, plan: SketchPlan) -> Caps:
        return merge(config.run.caps, plan.caps)

    def change(self, run: Run, journal: Journal, revision: int | None) -> tuple[str, str]:
        """Return the trees around what the run wrote or regenerated, or around one call of the Developer."""
        if revision is not None:
            if call := journal.last(AgentCalled, subject=subject_of(revision)):
                return call.given, call.tree
            raise UsageError("bad-usage", f"Run {run.id} has no revision {revision}.")
        if (written := written_by(journal)) and written[0].before:
            return written[0].before, written[-1].tree
        if run.result and "replaces" in run.result.details:
            return run.result.details["replaces"], run.result.details["projection"]
        raise UsageError("nothing-to-apply", f"Run {run.id} ({run.started.goal}) has written no file.")

    def lapse_stale(self, context: Context) -> None:
        lapse_stale(SketchContext(context))

    def check_answer(self, decision: Decision, choice: str, text: str, expected: Any) -> None:
        check_answer(decision, choice, text, expected)

    def first_release_overrides(self, journal: Journal) -> dict[str, Any]:
        recorded = [json.loads(reveal(session.concealed_roles)) for session in journal.read(Session)]
        roles = Roles.model_validate(next(filter(None, reversed(recorded)), {}))
        return {name: settings for name, settings in roles.flags.items() if settings}


@dataclass
class SketchCommand(SketchMethod):
    """A command other than `advance`. It does its work in one session."""

    verb: str
    models: Sequence[ModelRole] = ()  # the roles that it uses
    calls_developer: bool = False
    has_patch: bool = False
    # What `start` gives it:
    context: SketchContext | None = None
    work: Callable[[SketchRun], Ending] | None = None
    stopped: Callable[[], SketchDetails] = SketchDetails  # its details if `work` raises a halt
    agent: Agent | None = None

    def __post_init__(self) -> None:
        self.name = f"{ADVANCE}-{self.verb}"

    def start(
        self,
        context: SketchContext,
        name: str,
        work: Callable[[SketchRun], Ending],
        roles: Roles | None = None,
        *,
        caps: Caps | None = None,
        watch: Watcher = unwatched,
        **fields: Any,
    ) -> Result:
        """Do `work` as a new run. `fields` may give `stopped` and `agent`."""
        plan, flags = SketchPlan(sketch=name, checkout=context.checkout.root), (roles or Roles()).flags
        method = replace(self, context=context, work=work, **fields)
        return lifecycle.start(context.base, method, plan, watch, flags | {"caps": caps})

    @contextmanager
    def prepare(self, run: ActiveRun[SketchPlan]) -> Iterator[Loop]:
        assert self.context
        assert self.work
        work, session = self.work, SketchRun.of(run, self.context, self.agent)
        for role in self.models:  # wrong settings must not leave a run behind
            session.context.model(role)
        if self.calls_developer:
            session.open_agent()

        def halted(halt: Halt) -> Ending:
            return session.end(halt.verdict, halt.reason, self.stopped())

        yield Loop(f"sketch {self.verb} {run.plan.sketch}", lambda: work(session), halted)

    def on_end(self, config: Config, plan: SketchPlan) -> Command | None:
        """Notify only where the Developer was at work. An agent can start some of the others, over MCP."""
        return config.run.on_end if self.calls_developer else None


class Advance(SketchMethod):
    """`advance`. It is prepared in `advancing.py`, which also finds the run to go on with."""

    name = ADVANCE
    has_patch = True


REGENERATE = SketchCommand("regenerate", ("reviewer", "runtime"), calls_developer=True, has_patch=True)
HOLES = SketchCommand("holes", ("runtime",), calls_developer=True)
AUDIT = SketchCommand("audit", ("reviewer", "runtime"))
CURATE = SketchCommand("curate", ("runtime",))
ADD, RETIRE, RECORD = map(SketchCommand, ("add", "retire", "record"))
METHODS = [Advance(), REGENERATE, HOLES, AUDIT, CURATE, ADD, RETIRE, RECORD]
