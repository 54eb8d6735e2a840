"""Call an agent on a tree, and record its action and its tree, in the same way for every method."""

import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace

from jumar.agents.local_files import local_files
from jumar.agents.protocol import (
    Action,
    Agent,
    Choose,
    Escalate,
    Keep,
    Patch,
    Reply,
    Request,
    Role,
    Unparsed,
    call_name,
)
from jumar.errors import Abstention
from jumar.store import Event, Journal
from jumar.text import clip, printable, redact
from jumar.usage import Usage
from jumar.workspace.dropped import Dropped, record_dropped
from jumar.workspace.slot import Slot
from jumar.workspace.workspaces import Workspaces
from jumar.workspace.worktree import TooLarge

_LONGEST_REASON = 4_000


class AgentCalled(Event):
    type = "agent.called"

    agent: str
    role: Role
    revision: int
    given: str
    tree: str  # differs from `given` only where the action is Patch, or Escalate in a repair
    action: Action
    usage: Usage
    seconds: float
    crashed: bool = False
    login: str = ""  # a phrase such as "uses the variable ANTHROPIC_API_KEY"

    @property
    def subject(self) -> str:
        return subject_of(self.revision, self.role)


class AgentInterrupted(Event):
    """A fault, such as a spent quota, ended a call after it had changed files. The next try starts there."""

    type = "agent.interrupted"

    role: Role
    revision: int
    given: str
    tree: str

    @property
    def subject(self) -> str:
        return subject_of(self.revision, self.role)


def subject_of(revision: int, role: Role = "repair") -> str:
    return f"call-{call_name(revision, role)}"


def call_agent(
    agent: Agent,
    request: Request,
    tree: str,
    workspaces: Workspaces,
    journal: Journal,
    *,
    purpose: str | None = None,
    with_dependencies: bool = True,
    forget: bool = True,
    next_uses: Iterable[str] = (),
) -> AgentCalled:
    """Call the agent on `tree` and record it. A call that the ledger already holds is not paid for again.

    `next_uses` are the purposes of the slots to prepare for its result, in the background and in that order.
    """
    recorded = journal.last(AgentCalled, subject=subject_of(request.revision, request.role))
    if recorded and (recorded.role, recorded.given) == (request.role, tree):
        return recorded
    start = _starting_tree(request, tree, journal)
    request = request if start == tree else request.continued()
    record = journal.folder / "calls" / call_name(request.revision, request.role)
    record.mkdir(parents=True, exist_ok=True)
    (record / "prompt.md").write_text(printable(redact(request.prompt)), encoding="utf-8")
    with workspaces.slot(start, purpose or request.role, forget=forget) as slot:
        try:
            with ExitStack() as stack:
                environment = stack.enter_context(
                    workspaces.environment(slot, with_dependencies=with_dependencies, for_agent=True)
                )
                if with_dependencies and (source := workspaces.environments.source):
                    stack.enter_context(local_files(source, environment.files, environment.hidden))
                began = time.monotonic()
                reply = agent.call(request, environment)
                seconds = time.monotonic() - began
        except Abstention:
            with suppress(TooLarge):
                if (edited := slot.capture()) != start:
                    kept = workspaces.trees.keep(journal.run, edited)
                    journal.record(
                        AgentInterrupted(role=request.role, revision=request.revision, given=tree, tree=kept)
                    )
            record_dropped_from(request, slot.dropped, journal)
            raise
        action, result = _settle(reply, request.role, slot, tree, start)
        copies, packages = environment.edited_copies, environment.edited_packages
        record_dropped_from(request, replace(slot.dropped, copies=copies, in_packages=packages), journal)
    for use in next_uses:
        workspaces.prefetch(result, use)
    (record / "transcript.txt").write_text(printable(redact(reply.transcript)), encoding="utf-8")
    reason = clip(printable(redact(action.reason)), _LONGEST_REASON)
    return journal.record(
        AgentCalled(
            agent=redact(agent.name),
            role=request.role,
            revision=request.revision,
            given=tree,
            tree=workspaces.trees.keep(journal.run, result),
            action=action.model_copy(update={"reason": reason}),
            usage=reply.usage,
            seconds=seconds,
            crashed=bool(reply.failure),
            login=reply.login,
        )
    )


def total_usage(calls: Iterable[AgentCalled]) -> Usage:
    return sum((call.usage for call in calls), Usage())


def record_dropped_from(request: Request, dropped: Dropped, journal: Journal) -> None:
    if request.role != "challenger":  # whose files are no part of the change
        record_dropped(journal, request.revision, dropped)


def _starting_tree(request: Request, given: str, journal: Journal) -> str:
    """Return what an interrupted try of this call left, or else `given`."""
    earlier = journal.last(AgentInterrupted, subject=subject_of(request.revision, request.role))
    return earlier.tree if earlier and (earlier.role, earlier.given) == (request.role, given) else given


def _settle(reply: Reply, role: Role, slot: Slot, given: str, start: str) -> tuple[Action, str]:
    """Return the call's action and tree. No answer takes back the work of an earlier try, in `start`."""
    answer, tree = reply.action, start
    if answer is None or isinstance(answer, Patch) or (isinstance(answer, Escalate) and role == "repair"):
        try:
            tree = slot.capture()
        except TooLarge as error:
            answer = answer if isinstance(answer, Escalate) else Unparsed(reason=str(error))
    if isinstance(answer, Escalate | Choose):
        return answer, tree if role == "repair" and isinstance(answer, Escalate) else given
    reason = answer.reason if answer else reply.failure
    if tree != given:
        return Patch(reason=reason), tree
    return (Unparsed if reply.failure or isinstance(answer, Unparsed) else Keep)(reason=reason), given
