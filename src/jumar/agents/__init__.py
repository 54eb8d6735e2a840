"""Who proposes. `open_agent` makes one from AGENT's flags or `jumar.toml`."""

from collections.abc import Mapping

from jumar.agents.command import CommandAgent
from jumar.agents.protocol import Agent
from jumar.config import AgentDefinition, AgentSettings
from jumar.errors import UsageError
from jumar.store import Store


def open_agent(settings: AgentSettings, store: Store, definitions: Mapping[str, AgentDefinition]) -> Agent:
    if settings.command:
        return CommandAgent(settings.command, settings)
    if settings.model:
        from jumar.agents.model import ModelAgent
        from jumar.models import open_model

        return ModelAgent(open_model(settings, store.reply_cache))
    raise UsageError("no-agent", "Name an agent with --agent, --agent-command or --model.")
