"""Where runs take place: a repository with its config and store, and the parts that a method works with."""

import copy
import getpass
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Self

from jumar.config import CONFIG_FILE, AgentSettings, Config, ModelSettings, parse_toml
from jumar.errors import UsageError
from jumar.folders import paths_from
from jumar.runs.budget import Budget, MeteredAgent, MeteredModel
from jumar.runs.settings import merge
from jumar.store import Store
from jumar.workspace.apply import finish_interrupted
from jumar.workspace.checkout import Checkout
from jumar.workspace.git import Git
from jumar.workspace.trees import Trees

# Agents, models and sandboxes are imported when they are used, so that `jumar status` starts quickly.
if TYPE_CHECKING:
    from jumar.agents.protocol import Agent
    from jumar.models import Model
    from jumar.sandbox import Sandbox
    from jumar.workspace.workspaces import Workspaces

HARNESS_AGENT = "jumar.evolve.harness.agent:open_harness_agent"  # by name, as it belongs to a method


class Context:
    """Use it in a `with` block. Within a run, the agents and models that it opens charge the run's budget."""

    def __init__(self, root: Path, checkout: Checkout | None) -> None:
        self.root = root
        self.checkout = checkout
        self.store = Store(checkout.store_folder if checkout else root / ".jumar")
        self.budget: Budget | None = None
        self.wrap_agent: Callable[[Agent], Agent] = lambda agent: agent  # applied to each that `agent` opens
        self._config: Config | None = None

    @classmethod
    def open(cls, path: str | Path = ".") -> Self:
        """Open the repository around `path`. Outside one, only what needs no checkout works."""
        folder = Path(path).resolve()
        checkout = Checkout.around(folder)
        if checkout:
            finish_interrupted(checkout)
        return cls(checkout.root if checkout else folder, checkout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.store.ledger.close()

    def using(self, config: Config, budget: Budget | None = None) -> Self:
        """Return a copy that shares the store, uses `config` in place of the file, and charges `budget`."""
        other = copy.copy(self)
        other._config, other.budget = config, budget or self.budget
        return other

    @property
    def config(self) -> Config:
        """The settings of `jumar.toml` as it is now, or the defaults if there is no such file."""
        if self._config:
            return self._config
        path = self.root / CONFIG_FILE
        try:
            return parse_toml(Config, path.read_bytes(), CONFIG_FILE) if os.path.lexists(path) else Config()
        except OSError as error:
            raise UsageError("bad-config", f"Cannot read {CONFIG_FILE}: {error.strerror}.") from error

    @property
    def repository(self) -> Checkout:
        """The checkout. Raises `UsageError` outside a git repository."""
        if self.checkout is None:
            raise _no_repository(self.root)
        return self.checkout

    @property
    def existing_store(self) -> Store:
        """The store, for commands that only read: outside a repository they must not create one."""
        if self.checkout is None and not self.store.folder.exists():
            raise _no_repository(self.root)
        return self.store

    @cached_property
    def trees(self) -> Trees:
        return self.checkout.trees if self.checkout else Trees(self.store.folder / "trees.git")

    @property
    def user(self) -> str:
        """The name under which decisions are recorded."""
        return Git(self.root).optional_line("config", "user.name") or getpass.getuser()

    @property
    def sandbox(self) -> "Sandbox":
        from jumar.sandbox import choose_sandbox

        return choose_sandbox(self.config.sandbox)

    @property
    def hidden(self) -> list[Path]:
        """The paths of `[environment] hide`."""
        return paths_from(self.root, self.config.environment.hide)

    def workspaces(self, hidden: Sequence[Path] = ()) -> "Workspaces":
        from jumar.workspace.workspaces import Workspaces

        return Workspaces(self.trees, self.checkout, self.sandbox, self.config.guarded_environment, hidden)

    def agent_settings(self, flags: AgentSettings | None, base: AgentSettings | None = None) -> AgentSettings:
        """Return `flags` merged over `base`, by default `[agent]`."""
        return merge(base or self.config.agent, flags)

    def open_agent(self, settings: AgentSettings) -> "Agent":
        """Open an agent that charges no budget. Raises `UsageError` if the settings are wrong."""
        from jumar.agents import open_agent

        if settings.is_harness:
            agent: Agent = resolve_name(HARNESS_AGENT)(self, settings)
            return agent
        return open_agent(settings, self.store, self.config.agents)

    def agent(self, settings: "AgentSettings | Agent") -> "Agent":
        """Return the agent that the settings name, or a given one, charging the run's budget."""
        opened = self.wrap_agent(
            self.open_agent(settings) if isinstance(settings, AgentSettings) else settings
        )
        return MeteredAgent(opened, self.budget) if self.budget else opened

    def model(self, settings: ModelSettings, cache: Path | None = None) -> "Model":
        """Open a model that charges the run's budget. Replies from the cache are free."""
        from jumar.models import open_model

        def metered(model: "Model") -> "Model":
            return MeteredModel(model, self.budget) if self.budget else model

        return open_model(settings, cache or self.store.reply_cache, metered)


def _no_repository(folder: Path) -> UsageError:
    return UsageError("not-a-repository", f"{folder} is not in a git repository. `git init` makes one.")
