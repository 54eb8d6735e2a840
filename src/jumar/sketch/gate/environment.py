"""Puts a projection in its project: a slot with the tree that is judged, and the checkout's dependencies."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from jumar import guest
from jumar.config import CheckSettings, arguments, shell_line
from jumar.errors import Abstention
from jumar.sketch.gate.visibility import visible_tree
from jumar.sketch.spec.definition import Sketch, import_folder
from jumar.workspace.environment.dependencies import TOOLCHAIN, VIRTUALENV, Dependency, paths_of
from jumar.workspace.environment.source import DependencySource
from jumar.workspace.environment.virtualenvs import is_virtualenv
from jumar.workspace.execution import EnvironmentFactory, ExecutionEnvironment
from jumar.workspace.git import Git
from jumar.workspace.workspaces import Workspaces

_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
_RELATIVE_IMPORT = re.compile(rb"^\s*from +\.", re.MULTILINE)


@dataclass(frozen=True)
class ProjectEnvironment:
    """The environment that a checkout's checks run in, less every path that could hold a case."""

    workspaces: Callable[[], Workspaces]
    hidden: Sequence[Path]
    checks: Sequence[CheckSettings] = ()

    @contextmanager
    def projection(self, sketch: Sketch) -> Iterator[guest.Code]:
        """Yield the projection as a guest's code. Its slot is held until the context ends."""
        with self.workspaces() as workspaces:
            workspaces.environments = self._factory
            withheld = [pattern for check in self.checks for pattern in check.withheld]
            tree = visible_tree(sketch, self._hidden_places, withheld)
            with (
                workspaces.slot(tree, "projection", forget=False) as slot,
                workspaces.environment(slot) as files,
            ):
                if (error := files.dependency_error) and error.code == "setup-failed":
                    raise Abstention(error.code, error.message)
                yield self._code(sketch, files)

    def python(self, sketch: Sketch) -> Path | None:
        """Return the project's Python, or None if it has none. One that git tracks is never run."""
        if (source := self._factory.source) is None:
            return None
        for folder in self._environments(source, sketch):
            python, place = folder / "bin" / "python", os.path.relpath(folder, source.checkout)
            if python.exists() and (
                place.startswith("../") or not Git(source.checkout).run("ls-files", "--", place)
            ):
                return python
        is_python = any((source.checkout / name).exists() for name in _PYTHON_MANIFESTS)
        found = shutil.which("python3") if is_python else None
        return Path(found) if found and not Path(found).absolute().is_relative_to(source.checkout) else None

    def _code(self, sketch: Sketch, files: ExecutionEnvironment) -> guest.Code:
        entry = sketch.settings.entry or ""
        if script := sketch.entry_script:
            return guest.Script(files, script, entry.rpartition(":")[2], self._linked(sketch, None))
        python = self.python(sketch)
        if not entry:
            return guest.Program(
                files, arguments(sketch.settings.command or []), self._linked(sketch, python), python
            )
        entry, folder = _importable(sketch, entry, files.files)
        return guest.Function(files, entry, python, _import_paths(folder), self._linked(sketch, python))

    def _environments(self, source: DependencySource, sketch: Sketch) -> Iterator[Path]:
        """Yield the folders that may hold the project's Python, the likeliest first."""
        above = PurePosixPath(sketch.projection[0] if sketch.projection else "-").parents
        yield from (source.checkout / folder / name for folder in above for name in (".venv", "venv"))
        for check in self.checks:
            with suppress(ValueError):  # a quote is left open
                for word in filter(lambda word: "/bin/" in word, shlex.split(shell_line(check.run))):
                    program = source.checkout / check.directory / os.path.expandvars(os.path.expanduser(word))  # noqa: PTH111
                    yield from filter(is_virtualenv, [Path(os.path.normpath(program)).parent.parent])
        yield from filter(None, (source.managed, source.active))
        yield from paths_of(source.dependencies, VIRTUALENV, TOOLCHAIN)
        yield from map(Path, filter(None, [os.getenv("CONDA_PREFIX")]))

    def _linked(self, sketch: Sketch, python: Path | None) -> list[Path]:
        """Return the projects outside the checkout that are installed as links, but no other clone of it."""
        if (source := self._factory.source) is None:
            return []
        folders = set(source.projects())
        if python and is_virtualenv(python.parent.parent):
            folders |= {*source.virtualenv(python.parent.parent).installed_from.values()}
        outside = (folder for folder in folders if not folder.is_relative_to(source.checkout))
        return sorted(folder for folder in outside if not (folder / sketch.settings_path).exists())

    @cached_property
    def _factory(self) -> EnvironmentFactory:
        """Inspects the checkout once, for all gates. A slot gets no secrets and no cases from `copy`."""
        factory = self.workspaces().environments
        if source := factory.source:
            source.dependencies = [each for each in source.dependencies if not self._is_private(each)]
        return factory

    def _is_private(self, dependency: Dependency) -> bool:
        holds_hidden = any(path.is_relative_to(dependency.path) for path in self.hidden)
        return holds_hidden or (dependency.path.is_file() and ".env" in dependency.path.name)

    @property
    def _hidden_places(self) -> list[str]:
        root = self._factory.checkout
        return [path.relative_to(root).as_posix() for path in self.hidden if root and root in path.parents]


def _importable(sketch: Sketch, entry: str, files: Path) -> tuple[str, PurePosixPath]:
    """Return the entry by a name under which its relative imports work, and the folder to import it from."""
    for paths in (sketch.projection, sketch.anchors, sketch.trees.files(sketch.found_tree)):
        found = [(name, path) for path in paths if (name := import_folder(entry, path))]
        if not found:
            continue
        name, path = min(found, key=lambda each: len(each[0]))
        folder = PurePosixPath(name)
        if (files / path).is_file() and _RELATIVE_IMPORT.search((files / path).read_bytes()):
            while folder.name and (files / folder / "__init__.py").exists():
                entry, folder = f"{folder.name}.{entry}", folder.parent
        return entry, folder
    return entry, PurePosixPath()


def _import_paths(folder: PurePosixPath) -> list[str]:
    return list(dict.fromkeys([str(folder), ".", "src"]))
