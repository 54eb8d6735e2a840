"""One checkout's sketches, and the agents, models and sandboxes that work on them."""

import copy
import os
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from jumar.config import ModelSettings
from jumar.errors import UsageError
from jumar.models import Model
from jumar.runs.context import Context
from jumar.runs.settings import overrides
from jumar.sketch.events import Roles, Session
from jumar.sketch.history import History
from jumar.sketch.spec.definition import Sketch, sketch_names

if TYPE_CHECKING:  # slow to import, and `why` runs no code
    from jumar.sketch.gate.runner import ProjectionRunner
    from jumar.workspace.workspaces import Workspaces

ModelRole = Literal["reviewer", "oracle", "runtime"]


class SketchContext:
    """The first argument of the functions of `jumar.sketch`. Raises `UsageError` outside a git repository."""

    def __init__(self, base: Context) -> None:
        self.base, self.checkout, self.store = base, base.repository, base.store
        self._read = lru_cache(maxsize=4)(
            partial(Sketch.read, self.checkout.trees, repository=self.checkout.git)
        )

    def within(self, base: Context) -> Self:
        """Return a copy that works in `base`, such as the context of a run."""
        other = copy.copy(self)
        other.base = base
        return other

    def names(self) -> list[str]:
        return sketch_names(self.checkout.trees.files(self.checkout.snapshot()))

    def read(self, name: str, tree: str | None = None) -> Sketch:
        """Return the sketch as it is in the work tree, or in `tree`."""
        return self._read(tree or self.checkout.snapshot(), name)

    def history(self, name: str) -> History:
        return History(self, name)

    def settings(self, role: ModelRole, roles: Roles | None = None) -> ModelSettings | None:
        """Return the role's settings, if it has any. `roles` are merged over the config."""
        config = self.base.config
        config = config.model_copy(update=overrides(roles.flags, config)) if roles else config
        settings: ModelSettings | None = getattr(config, role)
        return settings and settings.with_quota_wait_of(config.agent)

    def model(self, role: ModelRole, roles: Roles | None = None) -> Model | None:
        return self.base.model(settings) if (settings := self.settings(role, roles)) else None

    def runner(self, roles: Roles | None = None, cases: Path | None = None) -> "ProjectionRunner":
        """Return a runner whose projections cannot read the checkout, or any file of cases."""
        from jumar.sketch.gate.environment import ProjectEnvironment
        from jumar.sketch.gate.runner import ProjectionRunner

        private = [self.checkout.root, self.checkout.common_folder, *self.base.hidden]
        hidden = [*(path.resolve() for path in private), *self._case_files(cases)]
        environment = ProjectEnvironment(partial(self.workspaces, cases), hidden, self.base.config.checks)
        return ProjectionRunner(self.base.sandbox, hidden, environment, self.model("runtime", roles))

    def workspaces(self, cases: Path | None = None) -> "Workspaces":
        return self.base.workspaces(self._case_files(cases))

    def require_unseen(self, sketch: Sketch, cases: Path) -> None:
        """Raise `UsageError` if the file of cases is among those that the Developer is given."""
        path = Path(os.path.relpath(cases.resolve(), self.checkout.root)).as_posix()
        if path in (*sketch.projection, *sketch.anchors):
            problem = f"{path} is in the projection or an anchor, so the Developer would see every case."
            raise UsageError("cases-visible", f"{problem} Move it, or narrow {sketch.settings_path}.")

    def _case_files(self, cases: Path | None) -> list[Path]:
        """Return `cases`, and every file of cases that `advance` was ever given here."""
        given = {entry.event.cases for entry in self.store.ledger.entries(Session)}
        return sorted(path for path in {*given, cases and cases.resolve()} if path and path.is_file())


Workshop = SketchContext  # its name in the first release
