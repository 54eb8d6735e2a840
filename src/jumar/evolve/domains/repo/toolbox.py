"""Opens the `repo` domain's tools on a worker, which is sent no commit later than the task's own."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from jumar.config import Config
from jumar.errors import Abstention, UsageError
from jumar.evolve.domains.portable import Fetch, Recipe
from jumar.evolve.domains.repo.clone import Clone
from jumar.evolve.domains.repo.shell import shell_tools
from jumar.folders import cache_folder, short_hash, write_atomically
from jumar.guest import Tools
from jumar.sandbox import Sandbox
from jumar.store import locked
from jumar.workspace.checkout import Checkout
from jumar.workspace.git import Git
from jumar.workspace.workspaces import Workspaces


def recipe_of(clone: Clone, timeout: float) -> Recipe | None:
    """Return how a worker opens the clone's tools, or None if its history holds what no harness may see."""
    history, source = clone.history, clone.workspaces.environments.source
    if not (history.objects and source):
        return None
    packs = {file.name: file for file in sorted(history.objects.glob("pack/*"))}
    config = Config(check=clone.config.checks, environment=clone.config.guarded_environment)
    settings = {
        "root": str(clone.checkout.root),
        "object_format": clone.checkout.object_format,
        "config": config.model_dump(mode="json", by_alias=True, exclude_defaults=True),
        "has_dependencies": bool(source.dependencies),
        "timeout": timeout,
    }
    task = {
        "commit": history.commit,
        "uncommitted": clone.uncommitted,
        "packs": list(packs),
        "tags": {name: target for name, target in history.refs.items() if name.startswith("refs/tags/")},
        "shallow": history.files.get("shallow", b"").decode(),
    }
    return Recipe(RepoToolbox, settings, task, packs)


class RepoToolbox:
    """A `Toolbox` that uses this machine's checkout at the run's own path, or else a copy of the history."""

    def __init__(self, settings: Mapping[str, Any], sandbox: Sandbox, hidden: Sequence[Path]) -> None:
        self._settings, self._sandbox, self._hidden = settings, sandbox, hidden
        self._config, self._root = Config.model_validate(settings["config"]), Path(settings["root"])
        self._copy = cache_folder() / "repositories" / short_hash(self._root) / self._root.name
        self._workspaces: dict[Checkout, Workspaces] = {}
        self._resources, self._opening = ExitStack(), threading.Lock()

    @contextmanager
    def tools(self, task: Mapping[str, Any], fetch: Fetch) -> Iterator[Tools]:
        own, timeout = self._own_checkout(task["commit"]), self._settings["timeout"]
        with self._opening:
            workspaces = self._workspaces_of(own or self._copied(task, fetch))
        with Clone(workspaces, self._config, task["commit"], task["uncommitted"]).shell(timeout) as shell:
            if not own and (error := shell.environment.dependency_error):
                raise Abstention(error.code, error.message)
            yield shell_tools(lambda: shell, timeout)

    def close(self) -> None:
        self._resources.close()

    def _own_checkout(self, commit: str) -> Checkout | None:
        try:
            checkout = Checkout.around(self._root)
            return checkout if checkout and checkout.root == self._root and checkout.resolve(commit) else None
        except UsageError:
            return None

    def _copied(self, task: Mapping[str, Any], fetch: Fetch) -> Checkout:
        """Return a repository in the cache that has the task's history, and no files of its own."""
        environment = self._config.environment
        if environment.copy_files or (self._settings["has_dependencies"] and not environment.setup):
            lacks = "the files of `copy`" if environment.copy_files else "its packages, or a `setup` command"
            problem = f"It has no checkout at {self._root} with the task's commit, so it lacks {lacks}."
            raise Abstention("cannot-furnish", problem)
        git, folder = Git(self._copy), self._copy / ".git"
        with locked(self._copy.with_name("copy.lock")):
            self._copy.mkdir(exist_ok=True)
            git.run("init", "-q", "--template=", f"--object-format={self._settings['object_format']}")
            for name in sorted(task["packs"], key=lambda name: name.endswith(".idx")):  # git reads by these
                if not (file := folder / "objects" / "pack" / name).exists():
                    fetch(name, file)
            if task["shallow"]:
                write_atomically(folder / "shallow", task["shallow"])
            updates = "".join(f"update {name} {target}\n" for name, target in task["tags"].items())
            git.run("update-ref", "--stdin", stdin=updates.encode(errors="surrogateescape"))
        return Checkout(self._copy, folder, folder, self._settings["object_format"])

    def _workspaces_of(self, checkout: Checkout) -> Workspaces:
        if checkout not in self._workspaces:
            settings = self._config.environment
            if checkout.root == self._copy:  # which has no packages that could suit
                settings = settings.model_copy(update={"setup_when": "always" if settings.setup else "never"})
            workspaces = Workspaces(checkout.trees, checkout, self._sandbox, settings, self._hidden)
            self._workspaces[checkout] = self._resources.enter_context(workspaces)
        return self._workspaces[checkout]
