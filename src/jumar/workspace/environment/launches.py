"""Give a process the checkout's dependencies, hide its other files, and make Python import the slot's."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from jumar.folders import short_hash
from jumar.sandbox import Access, Launch, Sandbox
from jumar.workspace.environment.dependencies import FOLDER, TOOLCHAIN, VIRTUALENV, paths_of
from jumar.workspace.environment.mounts import DependencyMounts
from jumar.workspace.environment.relocation import absolute_paths
from jumar.workspace.environment.source import DependencySource
from jumar.workspace.environment.virtualenvs import Virtualenv, is_virtualenv
from jumar.workspace.slot_repository import SlotRepository

_PYTHON_LOCATIONS = ("PATH", "VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")
_REDIRECT = Path(__file__).resolve().with_name("redirect")


def redirect(launch: Launch, mounts: DependencyMounts) -> Launch:
    """Return the launch for a slot with dependencies: any path into the checkout leads to the slot."""
    if managed := mounts.source.managed:
        launch = replace(launch, env={"VIRTUAL_ENV": str(managed), **launch.env})  # Poetry and Pipenv read it
    virtualenvs = _mirror_external(
        mounts, [*launch.argv, *(launch.env.get(n, "") for n in _PYTHON_LOCATIONS)]
    )
    relocated = mounts.relocation.command
    env = {name: relocated(value) for name, value in launch.env.items()}
    env |= _python_variables(mounts, virtualenvs, env)
    argv = [relocated(os.fspath(word)) for word in launch.argv]
    access = replace(launch.access, readable=[*launch.access.readable, _REDIRECT, mounts.mirrors])
    if mounts.mounted:
        access = _mounted(access, mounts)
    else:
        readable = [*access.readable, *paths_of(mounts.dependencies, VIRTUALENV, TOOLCHAIN)]
        access = replace(access, readable=readable, writable=[*access.writable, mounts.mirrors])
    return Launch(argv, launch.cwd, env, access)


def expose_programs(launch: Launch, source: DependencySource) -> Launch:
    """Return the launch for a slot without dependencies, able to read programs in the checkout."""
    withheld = [path.resolve() for path in launch.access.hidden if path.resolve() != source.checkout]
    named = (Path(os.path.realpath(path)) for path in absolute_paths(map(os.fspath, launch.argv)))
    scripts = [path for path in named if path.is_relative_to(source.checkout) and _is_script(path)]
    programs = [*scripts, *paths_of(source.dependencies, VIRTUALENV, FOLDER, TOOLCHAIN)]
    programs = [path for path in programs if not any(map(path.is_relative_to, withheld))]
    return replace(launch, access=replace(launch.access, readable=[*launch.access.readable, *programs]))


def expose_repository(access: Access, repository: SlotRepository, sandbox: Sandbox) -> Access:
    """Return the access that lets git read the objects of the slot's tree and of its history."""
    readable = [*access.readable, *repository.own_objects]
    if sandbox.can_mount:
        return replace(access, readable=readable, moved={**access.moved, **repository.links})
    return replace(access, readable=[*readable, *repository.links.values()])


def _is_script(path: Path) -> bool:
    runnable = path.suffix in (".py", ".sh", ".js", ".mjs") or os.access(path, os.X_OK)
    return runnable and os.access(path, os.R_OK) and path.is_file()


def _mounted(access: Access, mounts: DependencyMounts) -> Access:
    """Mount the slot at the checkout's path, and nothing of the real checkout below it."""

    def outside(path: Path) -> bool:
        return not f"{os.path.realpath(path)}/".startswith(f"{mounts.root}/")

    return replace(
        access,
        readable=list(filter(outside, access.readable)),
        writable=list(filter(outside, access.writable)),
        moved={**access.moved, mounts.root: mounts.files},
        overlaid={**access.overlaid, **mounts.overlaid},
        recorded=mounts.recorded,
    )


def _mirror_external(mounts: DependencyMounts, words: Sequence[str]) -> list[Virtualenv]:
    """Return the virtual environments in use. Mirror each outside one that points into the checkout."""
    source = mounts.source
    named = (folder for path in absolute_paths(words) for folder in (path, *path.parents[:2]))
    outside = {folder.resolve() for folder in set(named) if is_virtualenv(folder)}
    outside = {folder for folder in outside if not folder.is_relative_to(source.checkout)}
    for folder in sorted(outside - mounts.relocation.moves.keys()):
        path_files = "\n".join(source.virtualenv(folder).path_files.values())
        if mounts.relocation.command(path_files) != path_files:
            mounts.substitute(folder, mounts.mirrors / short_hash(folder, 8))
    return [*map(source.virtualenv, sorted({*paths_of(mounts.dependencies, VIRTUALENV), *outside}))]


def _python_variables(
    mounts: DependencyMounts, virtualenvs: Sequence[Virtualenv], variables: Mapping[str, str]
) -> dict[str, str]:
    """Return the variables that make Python load the redirecting `sitecustomize`, where it is needed."""
    added = {}
    if any(each.kind == VIRTUALENV and Path(each.place).name == ".venv" for each in mounts.dependencies):
        added["UV_NO_SYNC"] = variables.get("UV_NO_SYNC", "1")  # keeps `uv run` from changing it
    if rules := [*_moves(mounts), *_copies(mounts, virtualenvs)]:
        added["JUMAR_REDIRECT"] = "\n".join("\t".join(map(str, rule)) for rule in rules)
        added["PYTHONPATH"] = ":".join(filter(None, (str(_REDIRECT), variables.get("PYTHONPATH"))))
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
