"""Inspect a checkout's dependencies once for all slots, and tell whether they suit a candidate."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from jumar.folders import short_hash
from jumar.runners import RUNNERS
from jumar.text import some
from jumar.verdict import Reason
from jumar.workspace.environment.copies import signatures
from jumar.workspace.environment.dependencies import (
    SMALL,
    VIRTUALENV,
    find_dependencies,
    ignored_paths,
    paths_of,
)
from jumar.workspace.environment.manifests import (
    DOCS,
    LOCKS,
    MANIFESTS,
    REQUIREMENTS,
    mentioned,
    requirements,
)
from jumar.workspace.environment.private import is_built
from jumar.workspace.environment.virtualenvs import (
    Virtualenv,
    active_virtualenv,
    is_virtualenv,
    managed_virtualenv,
)
from jumar.workspace.git import Git

MAX_MANIFEST_BYTES = 64 << 20

_JVM_BUILDS = ("pom.xml", "build.gradle", "build.gradle.kts")
_NATIVE = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".pyx", ".pxd", ".rs", ".f90", ".cu")
_REMEDY = (
    "Give Jumar a command that builds the environment, as `setup` under [environment] in jumar.toml. "
    "`jumar init` writes one"
)


class DependencySource:
    def __init__(self, checkout: Path, copy_list: Sequence[str]) -> None:
        self.checkout = checkout
        self.ignored = set(ignored_paths(checkout))
        self.dependencies = find_dependencies(checkout, self.ignored, copy_list)
        self.managed = None if is_virtualenv(checkout / ".venv") else managed_virtualenv(checkout)
        self.active = active_virtualenv() or self.managed
        self.virtualenv = cache(Virtualenv)
        self.signatures = cache(signatures)

    def needs_setup(self, files: Path, command: str, tags: str = "") -> bool:
        """Return whether the tree at `files` cannot run on the checkout's packages.

        The documentation's packages count only if `command` names them.
        """
        docs = bool(DOCS.search(command))
        if self._never_ran(command) or self.mismatch(files, docs=docs):
            return True
        # A change that is uncommitted, or was just applied from a run, may not have been installed yet.
        uncommitted = (
            _differ(name, old, self._installed[name], docs) for name, old in self._committed.items()
        )
        return any(uncommitted) or is_built(self.key(files, command, tags))

    def mismatch(self, files: Path, *, docs: bool = False) -> Reason | None:
        """Return why the installed packages do not suit the tree at `files`, or None if they do."""
        installed = self._installed.items()
        if changed := [name for name, old in installed if _differ(name, old, _read(files / name), docs)]:
            return Reason(
                "dependencies-changed",
                f"The candidate changes the dependencies in {some(changed)}, and the checkout has the "
                f"old ones installed. {_REMEDY}.",
            )
        if stale := self.stale_sources(files):
            return Reason(
                "stale-extension",
                f"The candidate changes {some(stale)}, and the checkout's extension modules were built "
                f"without that change. {_REMEDY}.",
            )
        return None

    def dropped_packages(self, files: Path) -> set[str]:
        """Return the names that a dependency file has in the checkout, and no longer has in `files`."""
        versions = ((name, before, _read(files / name)) for name, before in self._installed.items())
        return {word for name, old, new in versions for word in mentioned(name, old) - mentioned(name, new)}

    def stale_sources(self, files: Path) -> list[str]:
        """Return the sources of extension modules that differ between `files` and the checkout."""
        return [name for name, digest in self._built_from.items() if _digest(files, [name]) != digest]

    def key(self, files: Path, command: str, tags: str = "") -> str:
        """Return the cache key of what `command` would build from these files and git `tags`."""
        words = (word.strip("\"';()") for word in command.split())
        scripts = [word for word in words if word and not word.startswith(("/", ".."))]
        scripts += ["Makefile"] * ("make" in scripts)
        inputs = _digest(files, sorted({*self._installed, *self._setup_inputs, *scripts, *MANIFESTS}))
        return short_hash(f"{self.checkout}\0{command}\0{inputs}{tags}", 16)

    def _never_ran(self, command: str) -> bool:
        """Return whether the checkout has no environment of a kind that `command` creates."""
        names = {Path(each.place).name for each in self.dependencies}
        if re.search(r"\b(npm|pnpm|yarn)\b", command) and not names & {"node_modules", ".pnp.cjs"}:
            return True
        has_python = self.active or paths_of(self.dependencies, VIRTUALENV)
        return bool(re.search(r"\b(uv sync|poetry)\b", command)) and not has_python

    @cached_property
    def _installed(self) -> dict[str, bytes]:
        """The dependency files, by name, from which the checkout's packages were installed."""
        checkout = self.checkout
        folders = {Path(), *(Path(each.place).parent for each in self.dependencies if each.kind != SMALL)}
        folders |= {path.relative_to(checkout) for path in self.projects() if path.is_relative_to(checkout)}
        names = {str(folder / name) for folder in folders for name in MANIFESTS}
        for folder in folders:
            texts = (*(checkout / folder).glob("*.txt"), *(checkout / folder).glob("requirements/*"))
            names |= set(filter(REQUIREMENTS.fullmatch, (str(path.relative_to(checkout)) for path in texts)))
        if (checkout / "uv.lock").exists() and not paths_of(self.dependencies, VIRTUALENV):
            names -= {"uv.lock", "pyproject.toml"}  # `uv run` will make an environment of its own
        in_tree = (n for n in sorted(names) if self.ignored.isdisjoint([n, *map(str, Path(n).parents)]))
        return {name: _read(checkout / name) for name in in_tree}

    @cached_property
    def _committed(self) -> dict[str, bytes]:
        """HEAD's version of each of the checkout's dependency files. One that HEAD lacks is empty."""
        git, names = Git(self.checkout), (name for name, content in self._installed.items() if content)
        return {name: git.attempt("cat-file", "blob", f"HEAD:{name}").stdout for name in names}

    def projects(self) -> Iterator[Path]:
        """Yield the folders that are installed as packages: by pip or uv, or as npm workspaces."""
        for folder in filter(None, (*paths_of(self.dependencies, VIRTUALENV), self.active)):
            yield from self.virtualenv(folder).installed_from.values()
        pending = [str(self.checkout / "node_modules")]
        while pending:
            with suppress(OSError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    if entry.is_symlink() and "node_modules" not in (to := Path(entry).resolve()).parts:
                        yield to
                    elif entry.name.startswith("@") and entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)

    @cached_property
    def _tracked(self) -> list[str]:
        listing = Git(self.checkout).attempt("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return os.fsdecode(listing.stdout).split("\0")

    @cached_property
    def _built_from(self) -> dict[str, str]:
        extensions = [Path(each.place) for each in self.dependencies if each.is_extension]
        if not extensions:
            return {}
        compiled = [str(path.with_name(path.name.partition(".")[0] + ".py")) for path in extensions]
        names = compiled + [name for name in self._tracked if name.endswith(_NATIVE)]
        return {name: _digest(self.checkout, [name]) for name in names}

    @cached_property
    def _setup_inputs(self) -> list[str]:
        python = any((self.checkout / name).exists() for name in ("setup.py", "pyproject.toml"))
        fetched = (name for runner in RUNNERS for name in runner.dependency_files)
        endings = (*MANIFESTS, *_JVM_BUILDS, *fetched, *(_NATIVE if python else ()))
        return [name for name in self._tracked if name.endswith(endings) or REQUIREMENTS.fullmatch(name)]


def _differ(name: str, before: bytes, after: bytes, docs: bool) -> bool:
    """Return whether two versions of a dependency file ask for different packages."""
    if before == after or (name.endswith(LOCKS) and not (before and after)):
        return False  # installers write a lock file as they run; its arrival changes nothing
    old, new = requirements(name, before, docs=docs), requirements(name, after, docs=docs)
    return old is not None and new is not None and old != new


def _read(path: Path) -> bytes:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(min(path.stat().st_size, MAX_MANIFEST_BYTES))
    return b""


def _digest(root: Path, names: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for name in names:
        if content := _read(root / name):
            digest.update(os.fsencode(f"{name}\0{len(content)}\0") + content)
    return digest.hexdigest()
