"""What the hooks remember of an agent's session, and the pure rule for when its stop is blocked."""

from typing import Any, Self

from jumar.store import Event
from jumar.verdict import Verdict

MOST_BLOCKS = 5  # below the 8 at which Claude Code gives up by itself


class AgentSession(Event):
    """The state of a session. The newest event with a session's key is the current one."""

    type = "hook.session"

    key: str
    recorded: bool = False  # whether a hook saw it begin
    start: str | None = None  # where the checks and the suite come from
    settled: str | None = None  # the tree that the agent was last given, or was last allowed to stop on
    working: bool = False  # whether a turn has begun and not yet been allowed to stop
    blocks: int = 0  # in a row
    told: list[str] = []  # changes to the suite, and findings that hold, that the agent has been told of
    decision: str | None = None  # about the newest of them
    held: bool = False  # whether a finding holds the tree of that decision

    @property
    def subject(self) -> str:
        return self.key

    def updated(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def at_stop(self, *, continued: bool, named: bool) -> "AgentSession":
        """Return the state that holds when the agent tries to stop. `continued` is `stop_hook_active`."""
        if continued or (self.working and (named or self.recorded)):
            return self
        if self.recorded:
            return self.updated(blocks=0)
        # With no record of its start, only a row of blocks is tied to the HEAD at which that began.
        return AgentSession(
            key=self.key, blocks=self.blocks if self.working else 0, decision=self.decision, held=self.held
        )

    def blocks_stop(self, verdict: Verdict, concerns: list[str], *, continued: bool) -> bool:
        # The higher limit lets a new turn be blocked again, and still ends a CLI that never sets `continued`.
        if self.blocks >= (MOST_BLOCKS if continued else 2 * MOST_BLOCKS):
            return False
        if verdict is Verdict.ESCALATED:
            answered = continued or not self.working  # the agent was told, and has kept its change
            return not (answered and set(concerns) <= set(self.told))
        return verdict is Verdict.REJECTED
