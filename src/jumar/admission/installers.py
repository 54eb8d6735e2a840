"""Write the command that installs a project's dependencies, for `[environment] setup`.

Each command follows the lock file, and also installs what a manifest asks for beyond it, since an agent may
be unable to update the lock.
"""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from jumar.config import CheckSettings, shell_line
from jumar.runners import node, python
from jumar.runners.tree import ProjectTree, upwards
from jumar.workspace.environment.manifests import (
    DOCS,
    REQUIREMENTS,
    optional_requirements,
    package_names,
    requirements,
)
from jumar.workspace.environment.virtualenvs import Virtualenv, active_virtualenv, managed_virtualenv

_PYTHON = re.compile(r"\b(python[\d.]*|pytest|coverage|django-admin|uv|poetry)\b(?![/.-])")
_NODE = re.compile(r"\b(node|node_modules|npm|npx|pnpm|yarn)\b")
_FOR_TESTS = re.compile(r"(^|[\W_])(tests?|testing)(\.txt)?$")
_FOR_DEVELOPMENT = re.compile(r"(^|[\W_])dev(elop(ment)?)?(\.txt)?$")


def setup_command(tree: ProjectTree, checks: Iterable[CheckSettings]) -> str | None:
    """Return the shell line that installs what the checks need, or None if they need nothing."""
    found = dict.fromkeys(each for check in checks for each in _installations(tree, check))
    lines = [line if folder == "." else f"(cd {shlex.quote(folder)} && {line})" for folder, line in found]
    return " && ".join(lines) or None


def _installations(tree: ProjectTree, check: CheckSettings) -> Iterator[tuple[str, str]]:
    """Yield folders and commands. A check that names no toolchain is taken to use the installed ones."""
    folder, line = posixpath.normpath(check.directory), shell_line(check.run)
    uses_python, uses_node = bool(_PYTHON.search(line)), bool(_NODE.search(line))
    if not uses_python and not uses_node:
        uses_python = _PythonProject(tree, folder, line).virtualenv is not None
        uses_node = any((tree.root / above / "node_modules").is_dir() for above in upwards(folder))
    if uses_python:
        yield from _python(tree, folder, line)
    if uses_node:
        yield from _node(tree, folder)


def _node(tree: ProjectTree, folder: str) -> Iterator[tuple[str, str]]:
    """Yield the folder to install in, which is the workspace's root if there is one, and the command."""
    packages = [above for above in upwards(folder) if tree.has(above, "package.json")]
    roots = [above for above in packages if tree.has(above, *node.LOCKS)]
    roots += [above for above in packages if "workspaces" in node.manifest(tree, above)]
    roots += [
        above for above in packages if requirements("package.json", _bytes(tree, above, "package.json"))
    ]
    for root in roots[:1]:
        manager = node.package_manager(tree, root)
        if manager == "npm":
            yield root, "npm install --no-audit --no-fund"
        elif manager == "pnpm":  # without CI, it asks before it replaces node_modules
            yield root, "CI=true pnpm install --no-frozen-lockfile"
        elif tree.has(root, ".yarnrc.yml") or "\n__metadata:" in tree.read(
            root, "yarn.lock"
        ):  # Yarn 2 and up
            yield root, "yarn install --no-immutable"
        else:
            yield root, "yarn install --non-interactive"


def _python(tree: ProjectTree, folder: str, check: str) -> Iterator[tuple[str, str]]:
    """Yield the folder to install in, and the command."""
    for above in upwards(folder):
        for lock, command in (("uv.lock", _PythonProject.uv), ("poetry.lock", _PythonProject.poetry)):
            if tree.has(above, lock):
                yield above, command(_PythonProject(tree, above, check))
                return
    if line := _PythonProject(tree, folder, check).pip():
        yield folder, line


@dataclass(frozen=True)
class _PythonProject:
    tree: ProjectTree
    folder: str
    check: str  # its shell line

    def uv(self) -> str:
        options = [*self._options("--extra", "extras"), *self._options("--group", "groups")]
        uses_active = (
            self.virtualenv and self.virtualenv.folder.name != ".venv" and "uv run" not in self.check
        )
        return shlex.join(["uv", "sync", *["--active"] * bool(uses_active), *options])

    def poetry(self) -> str:
        options = [*self._options("--extras", "extras"), *self._options("--with", "groups")]
        install = shlex.join(["poetry", "install", *options])
        relocking = f"({install} || (poetry lock && {install}))"
        return f"export POETRY_VIRTUALENVS_IN_PROJECT=true && {relocking}"

    def pip(self) -> str | None:
        """Return the command for a project with no lock file, or None if it asks for no package."""
        prefix = "" if self.folder == "." else f"{self.folder}/"
        names = (file.removeprefix(prefix) for file in self.tree.files if file.startswith(prefix))
        near = (name for name in names if posixpath.dirname(name) in ("", "requirements"))
        lists = {
            name: package_names(name, _bytes(self.tree, self.folder, name))
            for name in near
            if REQUIREMENTS.fullmatch(name) and name.endswith(".txt") and "constraints" not in name
        }
        chosen = dict.fromkeys([*({"requirements.txt"} & lists.keys()), *self._needed(lists)])
        wanted = [word for name in chosen for word in ("-r", name)] + self._options("--group", "groups")
        extras = ",".join(self._needed(self._optional("extras")))
        if self._is_package() and (wanted or extras or self._has_dependencies()):
            wanted += ["-e", f".[{extras}]" if extras else "."]
        return self._pip_install(wanted) if wanted else None

    def _pip_install(self, arguments: list[str]) -> str:
        interpreter, virtualenv = python.interpreter(self.tree, self.folder), self.virtualenv
        if virtualenv and "pip" not in virtualenv.packages:  # as in one that uv made
            return f"uv pip install --python {interpreter} {shlex.join(arguments)}"
        install = f"{interpreter} -m pip install --require-virtualenv"
        upgrade = f"{install} 'pip>=25.1' && " if "--group" in arguments else ""
        return f"{upgrade}{install} {shlex.join(arguments)}"

    def _is_package(self) -> bool:
        described = re.search(
            r"(?m)^\[(project|build-system)]", self.tree.read(self.folder, "pyproject.toml")
        )
        return bool(described) or self.tree.has(self.folder, "setup.py")

    def _has_dependencies(self) -> bool:
        manifests = ("pyproject.toml", "setup.cfg", "setup.py")
        return any(requirements(name, _bytes(self.tree, self.folder, name)) for name in manifests)

    def _options(self, flag: str, kind: str) -> list[str]:
        return [word for name in self._needed(self._optional(kind)) for word in (flag, name)]

    def _optional(self, kind: str) -> dict[str, set[str]]:
        return optional_requirements(self.tree.read(self.folder, "pyproject.toml"), kind)

    def _needed(self, lists: dict[str, set[str]]) -> list[str]:
        """Return the names of the lists that are for tests, or whose packages the checkout has."""
        installed = virtualenv.packages if (virtualenv := self.virtualenv) else set()
        for_tests = [*filter(_FOR_TESTS.search, lists)] or [*filter(_FOR_DEVELOPMENT.search, lists)]
        present = [name for name, packages in lists.items() if packages and packages <= installed]
        return [name for name in dict.fromkeys([*for_tests, *present]) if not DOCS.search(name)]

    @property
    def virtualenv(self) -> Virtualenv | None:
        """The environment that the checkout's packages are in."""
        own = python.virtualenv(self.tree, self.folder)
        path: Path | None = self.tree.root / own if own else managed_virtualenv(self.tree.root)
        return Virtualenv(found) if (found := path or active_virtualenv()) else None


def _bytes(tree: ProjectTree, folder: str, name: str) -> bytes:
    return tree.read(folder, name).encode()
