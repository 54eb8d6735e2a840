"""One checkout's sketches, and the parts of the kernel that work on them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path

from jumar.agents import open_agent
from jumar.agents.protocol import Agent
from jumar.config import Config, ModelSettings
from jumar.errors import UsageError
from jumar.folders import user_paths
from jumar.models import Model, open_model
from jumar.sandbox import choose_sandbox
from jumar.sandbox.protocol import Sandbox
from jumar.sketch.events import Roles, Session
from jumar.sketch.gate.runner import ProjectionRunner
from jumar.sketch.spec.definition import Sketch, sketch_names
from jumar.store import Store
from jumar.workspace.checkout import Checkout
from jumar.workspace.workspaces import Workspaces


@dataclass(frozen=True)
class SketchContext:
    checkout: Checkout
    store: Store
    config: Config

    @cached_property
    def sandbox(self) -> Sandbox:
        return choose_sandbox(self.config.sandbox)

    def names(self) -> list[str]:
        return sketch_names(self.checkout.trees.files(self.checkout.snapshot()))

    def read(self, name: str, tree: str | None = None) -> Sketch:
        """The sketch in the work tree, or in `tree`."""
        return self._read(tree or self.checkout.snapshot(), name)

    def roles(self, given: Roles | None = None) -> Roles:
        config = self.config
        configured = Roles(
            developer=config.agent, reviewer=config.reviewer, oracle=config.oracle, runtime=config.runtime
        )
        roles = given.over(configured) if given else configured
        return Roles(**{role: own and own.with_quota_wait_of(roles.developer) for role, own in roles})

    def developer(self, roles: Roles | None) -> Agent:
        return open_agent(self.roles(roles).developer or self.config.agent, self.store, self.config.agents)

    def model(self, settings: ModelSettings | None) -> Model | None:
        return open_model(settings, self.store.reply_cache) if settings else None

    def runner(self, roles: Roles | None = None, hidden: Sequence[Path] = ()) -> ProjectionRunner:
        private = [self.checkout.root, self.checkout.common_folder, *user_paths(self.config.environment.hide)]
        runtime = self.model(self.roles(roles).runtime)
        return ProjectionRunner(
            self.sandbox, [*private, *hidden, *self._case_files()], self._python(), runtime
        )

    def workspaces(self, hidden: Sequence[Path] = ()) -> Workspaces:
        hidden = [*hidden, *self._case_files()]
        return Workspaces(self.checkout.trees, self.checkout, self.sandbox, self.config.environment, hidden)

    def require_unseen(self, sketch: Sketch, cases: Path) -> None:
        """Refuse a file of cases that the Developer would be handed."""
        path = Path(os.path.relpath(cases.resolve(), self.checkout.root)).as_posix()
        if path in (*sketch.projection, *sketch.anchors):
            message = (
                f"{path} is in the projection or among the anchors, so the Developer would see every case."
            )
            raise UsageError("cases-visible", f"{message} Move it, or narrow {sketch.settings_path}.")

    @cached_property
    def _read(self) -> Callable[[str, str], Sketch]:
        return lru_cache(maxsize=4)(partial(Sketch.read, self.checkout.trees))

    def _case_files(self) -> list[Path]:
        """Every one that `advance` was ever given here. It stays secret when its run is over."""
        given = {entry.event.cases for entry in self.store.ledger.entries(Session)}
        return sorted(path for path in given if path and path.is_file())

    def _python(self) -> Path | None:
        """The checkout's own environment. One that came with a commit is nobody's choice, and is not run."""
        for name in (".venv", "venv"):
            python = self.checkout.root / name / "bin" / "python"
            if python.exists() and not self.checkout.git.run("ls-files", "--", name):
                return python
        return None
