"""Makes each Python that a command may start import the candidate."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from jumar.workspace.environment.inventory import TOOLCHAIN, VIRTUALENV, paths_of
from jumar.workspace.environment.mounts import DependencyMounts
from jumar.workspace.environment.relocation import absolute_paths
from jumar.workspace.environment.virtualenvs import Virtualenv, is_virtualenv

REDIRECT = Path(__file__).resolve().with_name("redirect")


def mirror_external(mounts: DependencyMounts, words: Sequence[str]) -> list[Virtualenv]:
    """Return the virtual environments in use. Mirror each outside one that points into the checkout."""
    source = mounts.source
    named = (folder for path in absolute_paths(words) for folder in (path, *path.parents[:2]))
    outside = {folder.resolve() for folder in set(named) if is_virtualenv(folder)}
    outside = {folder for folder in outside if not folder.is_relative_to(source.checkout)}
    for folder in sorted(outside - mounts.relocation.moves.keys()):
        path_files = "\n".join(source.virtualenv(folder).path_files.values())
        if mounts.relocation.command(path_files) != path_files:
            mounts.substitute(folder, mounts.mirrors / hashlib.sha256(os.fsencode(folder)).hexdigest()[:8])
    return [*map(source.virtualenv, sorted({*paths_of(mounts.dependencies, VIRTUALENV), *outside}))]


def python_variables(
    mounts: DependencyMounts, virtualenvs: Sequence[Virtualenv], variables: Mapping[str, str]
) -> dict[str, str]:
    """Return the variables that make Python load the redirecting `sitecustomize`, where it is needed."""
    added = {}
    if any(each.kind == VIRTUALENV and Path(each.place).name == ".venv" for each in mounts.dependencies):
        added["UV_NO_SYNC"] = variables.get("UV_NO_SYNC", "1")  # keeps `uv run` from changing it
    if rules := [*_moves(mounts), *_copies(mounts, virtualenvs)]:
        added["JUMAR_REDIRECT"] = "\n".join("\t".join(map(str, rule)) for rule in rules)
        added["PYTHONPATH"] = ":".join(filter(None, (str(REDIRECT), variables.get("PYTHONPATH"))))
    return added


def _moves(mounts: DependencyMounts) -> Iterator[tuple[str, Path, Path]]:
    """Yield rules that move imports. The first match decides, so a move to itself exempts a folder."""
    if not mounts.mounted:
        staying = paths_of(mounts.dependencies, VIRTUALENV, TOOLCHAIN)
        staying += paths_of(mounts.source.dependencies, VIRTUALENV)
        yield from (("move", folder, folder) for folder in dict.fromkeys(staying))
        yield "move", mounts.source.checkout, mounts.root


def _copies(mounts: DependencyMounts, virtualenvs: Sequence[Virtualenv]) -> Iterator[tuple[str, str, Path]]:
    checkout = mounts.source.checkout
    for virtualenv in virtualenvs:
        for root in {checkout, *(dependency.root for dependency in mounts.dependencies)}:
            for name, project in virtualenv.copied_from(root):
                for folder in (project / "src", project / "lib", project):
                    if any((checkout / folder / source).exists() for source in (name, f"{name}.py")):
                        yield "copy", name, mounts.root / folder
                        break
