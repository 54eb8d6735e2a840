"""Find the ignored files of a checkout that its tests need in order to run."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from jumar.workspace.environment.virtualenvs import active_virtualenv, is_virtualenv
from jumar.workspace.git import Git

_PACKAGES = re.compile(
    r"(.*/)?(node_modules|bower_components|vendor|vendor/bundle|__pypackages__|\.yarn/\w+)"
)
_EXTENSION = r"[^/]+\.(cpython-[\w-]+|pypy[\w-]+|abi3)\.so"
_BUILD_OUTPUT = re.compile(
    rf"(.*/)?([^/]+\.egg-info|_{{0,2}}version_{{0,2}}\.py|\.pnp\.[\w.]+|\.bundle|{_EXTENSION})"
)


class DependencyKind(Enum):
    VIRTUALENV = auto()
    FOLDER = auto()  # may be large, so a copy of it is kept between uses
    SMALL = auto()  # copied each time
    TOOLCHAIN = auto()  # works only at its own path, so it is linked


VIRTUALENV, FOLDER, SMALL, TOOLCHAIN = DependencyKind


@dataclass(frozen=True)
class Dependency:
    place: str  # relative to `root`, and to the slot
    root: Path  # the checkout, or the copy in which the set-up command ran
    kind: DependencyKind

    @property
    def path(self) -> Path:
        return (self.root / self.place).resolve()

    @property
    def is_build_output(self) -> bool:
        """Return whether installing the project in place created it."""
        return bool(_BUILD_OUTPUT.fullmatch(self.place))

    @property
    def is_installed(self) -> bool:
        """Return whether an installer created it, so that a slot has it even if `copy` does not list it."""
        return self.is_build_output or bool(_PACKAGES.fullmatch(self.place)) or "__editable__" in self.place

    @property
    def is_extension(self) -> bool:
        return bool(re.fullmatch(_EXTENSION, Path(self.place).name))


def paths_of(dependencies: Iterable[Dependency], *kinds: DependencyKind) -> list[Path]:
    return [dependency.path for dependency in dependencies if dependency.kind in kinds]


def dependency_at(root: Path, place: str) -> Dependency:
    source = root / place
    if is_virtualenv(source):
        return Dependency(place, root, VIRTUALENV)
    if (source / "conda-meta").is_dir():
        return Dependency(place, root, TOOLCHAIN)
    small = not source.is_dir() or _BUILD_OUTPUT.fullmatch(place) or source.name.startswith("__editable__")
    return Dependency(place, root, SMALL if small else FOLDER)


def find_dependencies(checkout: Path, ignored: Iterable[str], copy_list: Sequence[str]) -> list[Dependency]:
    places = [*_needed(checkout, ignored)]
    places += [name for name in (".venv", "venv") if is_virtualenv(checkout / name)]
    places += ["node_modules"] * (checkout / "node_modules").is_dir()
    if (active := active_virtualenv()) and checkout in active.parents:
        places.append(str(active.relative_to(checkout)))
    for pattern in filter(lambda pattern: Path(pattern).parts, copy_list):
        found = [checkout / pattern] if (checkout / pattern).exists() else checkout.glob(pattern)
        places += [str(path.relative_to(checkout)) for path in found if path.exists()]
    unique = set(places)
    outermost = sorted(place for place in unique if unique.isdisjoint(map(str, Path(place).parents)))
    return [dependency_at(checkout, place) for place in outermost if ".git" not in Path(place).parts]


def ignored_paths(repository: Path) -> Iterator[str]:
    """Yield the paths that git ignores, in submodules too. A folder stands for all that is in it."""
    git = Git(repository)
    listing = git.attempt("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    yield from (path.rstrip("/") for path in os.fsdecode(listing.stdout).split("\0") if path)
    if (repository / ".gitmodules").is_file():
        modules = os.fsdecode((repository / ".gitmodules").read_bytes())
        for module in re.findall(r"^\s*path\s*=\s*(.*\S)", modules, re.MULTILINE):
            folder = (repository / module).resolve()
            if repository in folder.parents and (folder / ".git").exists():
                yield from (f"{module}/{path}" for path in ignored_paths(folder))


def _needed(checkout: Path, ignored: Iterable[str]) -> Iterator[str]:
    for place in ignored:
        folder, _, name = place.rpartition("/")
        if name == "pyvenv.cfg" and folder:  # uv's environments ignore their own content
            yield folder
        elif _PACKAGES.fullmatch(place) or _BUILD_OUTPUT.fullmatch(place):
            yield from [place] * (checkout / place).exists()
        elif name in ("build", ".pixi"):  # the links of a strict editable install, and pixi's environments
            found = (checkout / place).glob("__editable__.*" if name == "build" else "envs/*")
            yield from (str(path.relative_to(checkout)) for path in found)
        elif any(os.access(f"{checkout}/{place}/{mark}", os.R_OK) for mark in ("pyvenv.cfg", "conda-meta")):
            yield place
