"""Makes each Python that a command may start import the candidate."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from jumar.workspace.environment.inventory import DependencyKind
from jumar.workspace.environment.mounts import DependencyMounts
from jumar.workspace.environment.relocation import absolute_paths
from jumar.workspace.environment.virtualenvs import Virtualenv, is_virtualenv

REDIRECT = Path(__file__).resolve().with_name("redirect")


def mirror_outsiders(mounts: DependencyMounts, words: Sequence[str]) -> list[Virtualenv]:
    """The virtual environments in use. One outside the checkout that leads into it gets a mirror."""
    source = mounts.source
    named = (folder for path in absolute_paths(words) for folder in (path, *path.parents[:2]))
    outside = {folder.resolve() for folder in set(named) if is_virtualenv(folder)}
    outside = {folder for folder in outside if not folder.is_relative_to(source.checkout)}
    for folder in sorted(outside - mounts.relocation.moves.keys()):
        leads = "\n".join(source.virtualenv(folder).leads.values())
        if mounts.relocation.command(leads) != leads:
            mounts.stand_in(folder, mounts.mirrors / hashlib.sha256(os.fsencode(folder)).hexdigest()[:8])
    lent = {
        dependency.path for dependency in mounts.dependencies if dependency.kind == DependencyKind.VIRTUALENV
    }
    return [source.virtualenv(folder) for folder in sorted(lent | outside)]


def python_variables(
    mounts: DependencyMounts, virtualenvs: Sequence[Virtualenv], variables: Mapping[str, str]
) -> dict[str, str]:
    added = {}
    if any(
        dependency.kind == DependencyKind.VIRTUALENV and Path(dependency.place).name == ".venv"
        for dependency in mounts.dependencies
    ):
        added["UV_NO_SYNC"] = variables.get("UV_NO_SYNC", "1")  # `uv run` takes it as it is
    if rules := [*_moves(mounts), *_copies(mounts, virtualenvs)]:
        added["JUMAR_REDIRECT"] = "\n".join("\t".join(map(str, rule)) for rule in rules)
        added["PYTHONPATH"] = ":".join(filter(None, (str(REDIRECT), variables.get("PYTHONPATH"))))
    return added


def _moves(mounts: DependencyMounts) -> Iterator[tuple[str, Path, Path]]:
    """The first that fits decides, and a folder that moves to itself stays."""
    if not mounts.mounted:
        staying = [
            dependency.path
            for dependency in mounts.dependencies
            if dependency.kind in (DependencyKind.VIRTUALENV, DependencyKind.TOOLCHAIN)
        ]
        staying += [
            dependency.path
            for dependency in mounts.source.dependencies
            if dependency.kind == DependencyKind.VIRTUALENV
        ]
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
