"""Open the agent that the flags or `jumar.toml` choose."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from jumar.agents.catalogue import MANUAL, define, define_command, extend, find_installed, survey_agents
from jumar.agents.protocol import Agent, Keep, Patch, Reply, Request
from jumar.config import AgentDefinition, AgentSettings, shell_line
from jumar.errors import UsageError, require_extra
from jumar.store import Store
from jumar.usage import Usage
from jumar.workspace.execution import ExecutionEnvironment

if TYPE_CHECKING:
    from jumar.agents.command import ProgramAgent

__all__ = ["name_agent", "open_agent", "open_program", "survey_agents"]


def open_agent(settings: AgentSettings, store: Store, definitions: Mapping[str, AgentDefinition]) -> Agent:
    """Return the agent, without starting it. `definitions` are the `[agents.NAME]` tables."""
    settings = name_agent(settings, definitions)
    agent = _open(settings.model_copy(update={"wait_for_quota": None}), store, definitions)
    return QuotaWaitingAgent(agent, settings.wait_for_quota) if settings.wait_for_quota else agent


def name_agent(settings: AgentSettings, definitions: Mapping[str, AgentDefinition]) -> AgentSettings:
    """Return the settings, with the name of an installed agent if they choose none."""
    if settings.name or settings.command or settings.model or settings.provider or settings.base_url:
        return settings
    return settings.model_copy(update={"name": find_installed(definitions)})


def open_program(settings: AgentSettings, definitions: Mapping[str, AgentDefinition]) -> "ProgramAgent":
    """Return the agent that is the program which `settings` name, or else their command."""
    from jumar.agents.command import CommandAgent
    from jumar.agents.reading import check_rules

    added = AgentDefinition.model_construct(pass_env=settings.pass_env, writable=settings.writable)
    if not (name := settings.name):
        assert settings.command
        definition = extend(define_command(settings.command), added)
        return CommandAgent(shell_line(settings.command), definition, settings.timeout, named=False)
    definition = extend(define(name, definitions), added)
    check_rules(name, definition.output)
    if not definition.acp:
        return CommandAgent(name, definition, settings.timeout)
    require_extra("acp", "acp", "An ACP agent")
    from jumar.agents.acp import AcpAgent

    return AcpAgent(name, definition, settings.timeout)


def _open(settings: AgentSettings, store: Store, definitions: Mapping[str, AgentDefinition]) -> Agent:
    if sum(map(bool, (settings.name, settings.command, settings.model))) > 1:
        problem = "jumar.toml: [agent] takes only one of `name`, `command` and `model`."
        raise UsageError("bad-config", f"{problem} A CLI's model goes in [agents.{settings.name or 'NAME'}].")
    if settings.name == MANUAL:
        from jumar.agents.manual import ManualAgent

        return ManualAgent(store.runs)
    if settings.name or settings.command:
        return open_program(settings, definitions)
    from jumar.agents.model.agent import ModelAgent
    from jumar.models import open_model

    return ModelAgent(open_model(settings, store.reply_cache))


class QuotaWaitingAgent:
    """Retries an agent until its quota is renewed. Each try keeps the edits of the last."""

    def __init__(self, agent: Agent, limit: float) -> None:
        self.agent, self.limit, self.name = agent, limit, agent.name

    def call(self, request: Request, environment: ExecutionEnvironment) -> Reply:
        from jumar.agents.command import changed_since
        from jumar.models.quota import wait_for_quota

        environment.scratch.touch()
        began = environment.scratch.stat().st_ctime_ns
        used: list[Usage] = []

        def charge(more: Usage) -> None:
            used.append(replace(more, calls=0))
            request.charge(more)

        def attempt() -> Reply:
            earlier, has_edits = sum(used, Usage()), changed_since(environment.files, began)
            asked = replace(request.continued() if has_edits else request, charge=charge)
            reply = self.agent.call(asked, environment)
            reply = replace(reply, usage=earlier + reply.usage)
            if has_edits and isinstance(reply.action, Keep):  # the earlier edits need nothing more
                return replace(reply, action=Patch(reason=reply.action.reason))
            return reply

        return wait_for_quota(attempt, self.limit, request.progress)
