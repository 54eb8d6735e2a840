"""The sketch commands that are runs: their plan, the parts of a session, and their method."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from jumar.agents.calls import AgentCalled, subject_of
from jumar.agents.protocol import Agent
from jumar.config import AgentSettings, Caps, Command, Config, ModelSettings
from jumar.errors import Halt, UsageError
from jumar.runs import lifecycle
from jumar.runs.context import Context
from jumar.runs.lifecycle import ActiveRun, Ending, Loop, Plan
from jumar.runs.method import Method
from jumar.runs.settings import Flags, merge
from jumar.sketch.context import SketchContext
from jumar.sketch.decisions.approvals import (
    Approvals,
    Person,
    approve_waiting,
    check_answer,
    check_tempting,
    lapse_stale,
)
from jumar.sketch.events import ADOPT, ADVANCE, Attempt, Roles, Session, written_by
from jumar.sketch.gate.runner import ProjectionRunner
from jumar.sketch.report import SketchDetails, SketchReport
from jumar.sketch.roles.advisers import Adviser
from jumar.store import Decision, Journal, Result, Run, Watcher, unwatched
from jumar.text import reveal
from jumar.verdict import Reason, Verdict
from jumar.workspace.notices import no_history
from jumar.workspace.workspaces import Workspaces

if TYPE_CHECKING:
    from jumar.sketch.gate.project import ProjectChecks

Part = Literal["agent", "reviewer", "oracle", "runner", "workspaces"]  # of a `SketchRun`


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


class SketchRun(ExitStack):
    """One session of a run. Each part is opened on first use, and charges the run's budget."""

    def __init__(self, active: ActiveRun[SketchPlan], command: "SketchCommand") -> None:
        super().__init__()
        config = active.context.config.model_copy(update=active.plan.roles)
        self.context = command.context.within(active.context.using(config))
        self.journal, self.name = active.journal, active.plan.sketch
        self.history = self.context.history(self.name)
        self.approvals = Approvals(self.context, self.journal, command.person)
        self.details = SketchDetails()  # for the result, even if a halt ends the run
        self._agent, self._cases = command.agent or config.agent, command.cases

    @cached_property
    def agent(self) -> Agent:
        return self.context.base.agent(self._agent)

    @cached_property
    def workspaces(self) -> Workspaces:
        self.journal.record_once(no_history("the Developer", "the sketch's cases"))
        return self.enter_context(self.context.workspaces(self._cases))

    @cached_property
    def runner(self) -> ProjectionRunner:
        return self.context.runner(cases=self._cases)

    @cached_property
    def project(self) -> "ProjectChecks":
        from jumar.sketch.gate.project import ProjectChecks  # which is slow to import

        return self.enter_context(ProjectChecks(self.context, self.journal))

    @cached_property
    def reviewer(self) -> Adviser | None:
        return Adviser(model, self.journal) if (model := self.context.model("reviewer")) else None

    @cached_property
    def oracle(self) -> Adviser | None:
        return Adviser(model, self.journal) if (model := self.context.model("oracle")) else None

    @property
    def next_revision(self) -> int:
        last = self.journal.last(AgentCalled)
        return last.revision + 1 if last else 1

    def record_attempt(self, attempt: Attempt) -> None:
        """Record what became of a call, unless an earlier session of the run found the same."""
        if attempt not in self.journal.read(Attempt):
            self.journal.record(attempt)

    def end(self, verdict: Verdict, reason: Reason) -> Ending:
        """Return an ending with the run's details, and no receipt."""
        shared = {"sketch": self.name, "revisions": len(self.journal.read(AgentCalled))}
        return Ending(verdict, reason, self.details.model_copy(update=shared))

    def admit(self, code: str, message: str) -> Ending:
        return self.end(Verdict.ADMITTED, Reason(code, message))


@dataclass
class SketchMethod(Method[SketchPlan]):
    verb: str

    plan_type = SketchPlan
    report = SketchReport
    accepts = True
    check_answer = staticmethod(check_answer)
    check_tempting = staticmethod(check_tempting)

    def __post_init__(self) -> None:
        self.name = ADVANCE if self.verb == "advance" else f"{ADVANCE}-{self.verb}"
        self.has_patch = self.verb in ("advance", "regenerate")

    def resume(self, context: Context, run: Run, watch: Watcher, flags: Flags) -> Result:
        """Go on with a command that waits, or else as `advance`, which takes up the cases that any raised."""
        from jumar.sketch import turns
        from jumar.sketch.advancing import advance

        plan = SketchPlan.model_validate(run.started.revealed_plan())
        goes_on = self._is_waiting(context, run)
        if self.name != ADVANCE and not (goes_on or (run.result and run.result.details.get("decision"))):
            problem = f"Run {run.id} changed nothing."
            raise UsageError("cannot-resume", f"{problem} Give `jumar {run.started.goal}` again.")
        _require_here(context, run)
        given: dict[str, Any] = dict(flags)
        roles = Roles(developer=given.get("agent"))
        if goes_on:
            arguments = {"roles": roles, "caps": given.get("caps"), "watch": watch}
            return turns.resume(SketchContext(context), run, self.verb, **arguments)
        return advance(SketchContext(context), plan.sketch, None, roles, caps=given.get("caps"), watch=watch)

    def accept(self, context: Context, run: Run, by: str, watch: Watcher) -> Result:
        if self.name != ADVANCE and not self.waits(context, run):
            return super().accept(context, run, by, watch)
        lifecycle.require_intact(context, run.id)
        if run.result and run.finished:
            return run.result
        _require_here(context, run)
        own = run.id if self._is_waiting(context, run) else None
        approve_waiting(SketchContext(context), run.started.revealed_plan()["sketch"], by, own)
        return self.resume(context, run, watch, {})

    def accepting(self, decision: Decision) -> str:
        if decision.raised.kind == "sketch-change":
            reviewed = (
                ", confirm that each output follows from it,"
                if decision.raised.details.get("outputs")
                else ""
            )
            return f"approve the wording{reviewed} and go on"
        return "pass the review and go on" if decision.raised.kind == "review" else ""

    def _is_waiting(self, context: Context, run: Run) -> bool:
        """Say whether the run goes on as its own command. A case that `add` raised is for `advance`."""
        if self.verb not in ("adopt", "regenerate", "holes"):
            return False
        latest = SketchContext(context).history(run.started.revealed_plan()["sketch"]).waiting(self.name)
        return latest is not None and latest.id == run.id

    def waits(self, context: Context, run: Run) -> bool:
        if self._is_waiting(context, run):
            return True
        raised = {decision.id for decision in context.store.inbox.of_run(run.id)}
        proposals = SketchContext(context).history(run.started.revealed_plan()["sketch"]).proposals()
        return self.name == ADVANCE or any(proposal.decision in raised for proposal in proposals)

    def caps(self, config: Config, plan: SketchPlan) -> Caps:
        return merge(config.run.caps, plan.caps)

    def on_end(self, config: Config, plan: SketchPlan) -> Command | None:
        """Notify only where the Developer was at work. An agent can start some of the others, over MCP."""
        return config.run.on_end if self.verb in ("advance", "regenerate", "holes", "adopt") else None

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

    def first_release_overrides(self, journal: Journal) -> dict[str, Any]:
        recorded = [json.loads(reveal(session.concealed_roles)) for session in journal.read(Session)]
        roles = Roles.model_validate(next(filter(None, reversed(recorded)), {}))
        return {name: settings for name, settings in roles.flags.items() if settings}


def _require_here(context: Context, run: Run) -> None:
    if not context.repository.was_at(began := Path(run.started.revealed_plan()["checkout"])):
        raise UsageError("cannot-resume", f"Run {run.id} belongs to {began}. Resume it there.")


@dataclass
class SketchCommand(SketchMethod):
    """A method together with the work and the arguments of one session."""

    context: SketchContext
    work: Callable[[SketchRun], Ending]
    needs: Sequence[Part] = ()  # are opened first, so that wrong settings leave no run behind
    agent: Agent | None = None  # the Developer, in place of the one that the roles name
    cases: Path | None = None  # a file of cases, to hide from the Developer and the projection
    person: Person | None = None
    halted: Callable[[SketchRun, Verdict, Reason], Ending] = SketchRun.end

    def start(
        self,
        sketch: str,
        roles: Roles | None = None,
        caps: Caps | None = None,
        watch: Watcher = unwatched,
        after: Run | None = None,
    ) -> Result:
        """Start a run. With `after`, reopen that run, or inherit its roles if it is finished."""
        base, flags = self.context.base, (roles or Roles()).flags | {"caps": caps}
        if after and not after.finished:
            return lifecycle.reopen(base, self, after.id, watch, flags)
        inherited = lifecycle.plan_in_force(base, self, after).roles if after else self._remembered(sketch)
        plan = SketchPlan(sketch=sketch, checkout=self.context.checkout.root).model_copy(update=inherited)
        return lifecycle.start(base, self, plan, watch, flags)

    def _remembered(self, sketch: str) -> dict[str, ModelSettings]:
        """Return the Developer of the latest `advance` or `adopt`, unless `jumar.toml` names one."""
        base, history = self.context.base, self.context.history(sketch)
        latest = next(history.advances(), None) or next(history.runs(ADOPT), None)
        configured = base.config.agent
        if latest and not (configured.name or configured.command or configured.model):
            with suppress(Halt):  # a run that cannot be trusted is not remembered, and stops no new one
                if agent := lifecycle.plan_in_force(base, self, latest).agent:
                    return {"agent": agent}
        return {}

    @contextmanager
    def prepare(self, active: ActiveRun[SketchPlan]) -> Iterator[Loop]:
        with SketchRun(active, self) as run:
            for part in self.needs:
                getattr(run, part)
            yield Loop(
                f"sketch {self.verb} {run.name}",
                lambda: self.work(run),
                lambda halt: self.halted(run, halt.verdict, halt.reason),
                [Session(cases=self.cases and self.cases.resolve())] if self.name == ADVANCE else [],
            )


_VERBS = "advance adopt regenerate holes audit curate add retire withdraw relink record"
METHODS = [SketchMethod(verb) for verb in _VERBS.split()]
