"""Call an agent on a tree, and record its action and its tree, in the same way for every method."""

import time
from collections.abc import Iterable

from jumar.agents.protocol import Action, Agent, Keep, Patch, Reply, Request, Role, Unparsed
from jumar.store import Event, Journal
from jumar.text import clip, printable, redact
from jumar.usage import Usage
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
    tree: str  # differs from `given` only where the action is Patch
    action: Action
    usage: Usage
    seconds: float
    crashed: bool = False

    @property
    def subject(self) -> str:
        return subject_of(self.revision)


def subject_of(revision: int) -> str:
    return f"call-{revision}"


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
    recorded = journal.last(AgentCalled, subject=subject_of(request.revision))
    if recorded and (recorded.role, recorded.given) == (request.role, tree):
        return recorded
    record = journal.folder / "calls" / str(request.revision)
    record.mkdir(parents=True, exist_ok=True)
    (record / "prompt.md").write_text(printable(redact(request.prompt)), encoding="utf-8")
    with workspaces.slot(tree, purpose or request.role, forget=forget) as slot:
        with workspaces.environment(slot, with_dependencies=with_dependencies, for_agent=True) as environment:
            began = time.monotonic()
            reply = agent.call(request, environment)
            seconds = time.monotonic() - began
        action, result = _settle(reply, slot, tree)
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
        )
    )


def total_usage(calls: Iterable[AgentCalled]) -> Usage:
    return sum((call.usage for call in calls), Usage())


def _settle(reply: Reply, slot: Slot, given: str) -> tuple[Action, str]:
    if reply.action is not None and not isinstance(reply.action, Patch):
        return reply.action, given
    try:
        tree = slot.capture()
    except TooLarge as error:
        return Unparsed(reason=str(error)), given
    reason = reply.action.reason if reply.action else reply.failure
    if tree != given:
        return Patch(reason=reason), tree
    return (Unparsed if reply.failure else Keep)(reason=reason), given
