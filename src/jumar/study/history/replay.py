"""Replays one commit: a run that starts from its parent, with an agent that makes its change."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from jumar.admission.evidence import Evidence
from jumar.admission.rules import Status
from jumar.agents.calls import AgentCalled
from jumar.agents.protocol import Agent, Keep, Patch, Reply, Request
from jumar.repair.commits import Commit
from jumar.repair.events import Progress
from jumar.repair.history import give_history
from jumar.repair.kinds.wording import guess_kind, kind_of_prefix
from jumar.repair.loop import RepairLoop, Rollback
from jumar.repair.method import open_gate
from jumar.repair.plan import RepairPlan
from jumar.repair.report import RepairDetails
from jumar.runs import lifecycle
from jumar.runs.lifecycle import ActiveRun, Loop
from jumar.store import Event, Journal, Note, Result
from jumar.study.history.events import CommitVerdict
from jumar.study.history.method import ReplayMethod
from jumar.study.history.plan import HistoryRun
from jumar.text import redact
from jumar.usage import Usage
from jumar.verdict import Reason, Verdict
from jumar.workspace.execution import ExecutionEnvironment
from jumar.workspace.workspaces import Workspaces


def replay(study: HistoryRun, repair: RepairPlan, commit: Commit) -> CommitVerdict:
    """Return what `jumar run`, with the checks and settings of `repair`, says of the commit."""
    context, checkout, guess = study.context, study.context.repository, guess_kind(commit.goal)
    kind = kind_of_prefix(commit.goal) or guess
    said = partial(CommitVerdict, commit=commit.id, subject=redact(commit.subject), kind=kind)
    if commit.parent is None:
        shallow = checkout.git.line("rev-parse", "--is-shallow-repository") == "true"
        return said(verdict=Verdict.ABSTAINED, reason=_no_parent(shallow))
    start, tree = checkout.tree_of(commit.parent), checkout.tree_of(commit.id)
    if start == tree:
        reason = Reason("empty-commit", "The commit changes no file.")
        return said(verdict=Verdict.ABSTAINED, reason=reason)

    def watch(news: Event | Note) -> None:
        if isinstance(news, Note):
            study.journal.note(f"{commit.id[:7]}: {news.text}")

    own = {
        "goal": commit.goal,
        "guessed_kind": guess,
        "start": start,
        "head": commit.parent,
        "study": study.journal.run,
    }
    method, plan = _Replay(_CommitAgent(tree)), _ReplayPlan.model_validate(dict(repair) | own)
    try:
        result = lifecycle.start(context, method, plan, watch) if plan.environment.setup else None
        if not result or (result.reason.code == "setup-failed" and not result.usage.calls):
            # No command builds the older tree's packages, and today's may suit it.
            environment = plan.environment.model_copy(update={"setup_when": "never"})
            plan = plan.model_copy(update={"environment": environment})
            result = lifecycle.start(context, method, plan, watch)
    finally:
        method.lapse_stale(context)
    journal = context.store.runs.journal(result.run)
    verdict, reason = _outcome(result, journal)
    calls = len(journal.read(AgentCalled))
    return said(
        verdict=verdict,
        reason=reason,
        findings=RepairDetails.model_validate(result.details).findings,
        changed=[redact(change.path) for change in context.trees.changes(start, tree)],
        calls=calls,
        wasted_calls=0 if _agent_could_help(verdict, reason) else max(calls - 1, 0),
        run=result.run,
    )


def _agent_could_help(verdict: Verdict, reason: Reason) -> bool:
    """Return whether the commit lacks what an agent can give: passing checks, a test or a mended finding."""
    return verdict in (Verdict.REJECTED, Verdict.ABSTAINED) or reason.code in ("unproven", "finding")


def _no_parent(shallow: bool) -> Reason:
    if shallow:
        return Reason("no-parent", "This shallow clone lacks its parent. `git fetch --unshallow` gets that.")
    return Reason("no-parent", "It is the first commit, so there is no tree to start from.")


def _outcome(result: Result, journal: Journal) -> tuple[Verdict, Reason]:
    """Return the run's verdict and its cause. Failures that the parent has too are not the commit's."""
    progress = Progress.of(journal)
    if result.verdict is not Verdict.REJECTED or progress.last.status is not Status.RED:
        return result.verdict, result.reason
    parent = journal.read(Evidence)[0]
    if progress.last.lost or all(check.passed for check in parent.results):
        return result.verdict, progress.last.reason
    problem = "The checks fail on its parent too, with the packages that are installed today."
    return Verdict.ABSTAINED, Reason("parent-failing", f"{problem} {progress.steps[0].reason.message}")


@dataclass(frozen=True)
class _CommitAgent:
    """Proposes the commit's tree, and then keeps it.

    The loop gets that tree from `answer`. An edit of a workspace would drop files that git ignores.
    """

    tree: str
    name = "the commit's author"

    def call(self, request: Request, environment: ExecutionEnvironment) -> Reply:
        return Reply(Keep(), Usage())

    def answer(
        self,
        agent: Agent,
        request: Request,
        tree: str,
        workspaces: Workspaces,
        journal: Journal,
        **_: object,
    ) -> AgentCalled:
        """Record and return the call, in place of `call_agent`."""
        first = request.revision == 1
        return journal.record(
            AgentCalled(
                agent=self.name,
                role=request.role,
                revision=request.revision,
                given=tree,
                tree=workspaces.trees.keep(journal.run, self.tree) if first else tree,
                action=Patch() if first else Keep(),
                usage=Usage(),
                seconds=0,
            )
        )


class _ReplayPlan(RepairPlan):
    study: str  # the run that it is a part of


class _Replay(ReplayMethod):
    def __init__(self, agent: _CommitAgent) -> None:
        self._agent = agent

    @contextmanager
    def prepare(self, run: ActiveRun[RepairPlan]) -> Iterator[Loop]:
        with open_gate(run, run.plan) as gate:
            loop = RepairLoop(run, gate, self._agent, Rollback.AFTER_DONE, call=self._agent.answer)
            yield Loop(run.plan.goal, loop.run, loop.halted, give_history(gate, run.plan, replay=True))
