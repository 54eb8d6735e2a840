"""The plans of a run with several attempts, and of each attempt."""

from collections.abc import Sequence
from itertools import cycle, islice

from jumar.config import AgentSettings
from jumar.errors import UsageError
from jumar.repair.plan import RepairPlan
from jumar.runs.settings import merge
from jumar.store import PartStarted

MAX_ATTEMPTS = 16


class AttemptsPlan(RepairPlan):
    agents: list[str | None]  # one for each attempt, in the user's order. None stands for `agent`

    def agent_of(self, attempt: int) -> AgentSettings:
        """Return the attempt's agent. One that was chosen at a resume replaces those of `agents`."""
        name = self.agents[attempt - 1]
        return merge(self.agent, name=name) if name and not chooses_agent(self.agent) else self.agent


class AttemptPlan(RepairPlan):
    attempt_of: str  # the run that it belongs to
    attempt: int  # from 1
    follows_up: bool = False  # it goes on from the attempt, with a person's answer to a disagreement
    earlier_revisions: int = 0  # of the attempt that it goes on from


class AttemptStarted(PartStarted):
    """The start of an attempt, which is looked up by the run that it belongs to."""

    @property
    def subject(self) -> str:
        return str(self.plan["attempt_of"])


def agents_for(attempts: int | None, names: Sequence[str], given: AgentSettings | None) -> list[str | None]:
    """Return the name of each attempt's agent. The names take turns. Raise `UsageError` for bad flags."""
    number = len(names) if attempts is None else attempts
    if not all(name.strip() for name in names):
        raise UsageError("bad-usage", "--agents has an empty name. Give names such as claude,codex.")
    if names and given and chooses_agent(given):
        raise UsageError("bad-usage", "Give only one of --agents, --agent, --agent-command and --model.")
    if number < len(names):
        raise UsageError("bad-usage", f"--agents names {len(names)} agents, which is more than --attempts.")
    if not 1 <= number <= MAX_ATTEMPTS:
        raise UsageError("bad-usage", f"A run has from 1 to {MAX_ATTEMPTS} attempts, not {number}.")
    return list(islice(cycle([name.strip() for name in names] or [None]), number))


def chooses_agent(settings: AgentSettings) -> bool:
    return bool(settings.name or settings.command or settings.model)
