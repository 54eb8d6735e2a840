"""What a checkout adds to a launch: the ways to its dependencies, and no way to the rest of it."""

import os
from dataclasses import replace
from pathlib import Path

from jumar.sandbox.protocol import Access, Launch
from jumar.workspace.environment.inventory import DependencyKind
from jumar.workspace.environment.mounts import DependencyMounts
from jumar.workspace.environment.python import REDIRECT, mirror_outsiders, python_variables
from jumar.workspace.environment.relocation import absolute_paths
from jumar.workspace.environment.source import DependencySource

_NAME_PYTHONS = ("PATH", "VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")
_IN_PLACE = (DependencyKind.VIRTUALENV, DependencyKind.TOOLCHAIN)  # these are read where they lie


def redirect(launch: Launch, mounts: DependencyMounts) -> Launch:
    """For a furnished slot: whatever names the checkout reaches the slot."""
    if managed := mounts.source.managed:
        launch = replace(launch, env={"VIRTUAL_ENV": str(managed), **launch.env})  # both managers heed it
    virtualenvs = mirror_outsiders(mounts, [*launch.argv, *(launch.env.get(n, "") for n in _NAME_PYTHONS)])
    relocated = mounts.relocation.command
    env = {name: relocated(value) for name, value in launch.env.items()}
    env |= python_variables(mounts, virtualenvs, env)
    argv = [relocated(os.fspath(word)) for word in launch.argv]
    access = replace(launch.access, readable=[*launch.access.readable, REDIRECT, mounts.mirrors])
    if mounts.mounted:
        access = _mounted(access, mounts)
    else:
        lent = [dependency.path for dependency in mounts.dependencies if dependency.kind in _IN_PLACE]
        access = replace(
            access, readable=[*access.readable, *lent], writable=[*access.writable, mounts.mirrors]
        )
    return Launch(argv, launch.cwd, env, access)


def admit_to_checkout(launch: Launch, source: DependencySource) -> Launch:
    """For a bare slot: an agent's program may live in the checkout, as a script or among the dependencies."""
    withheld = [path.resolve() for path in launch.access.hidden if path.resolve() != source.checkout]
    named = (Path(os.path.realpath(path)) for path in absolute_paths(map(os.fspath, launch.argv)))
    scripts = [path for path in named if path.is_relative_to(source.checkout) and _is_script(path)]
    programs = [
        *scripts,
        *(dependency.path for dependency in source.dependencies if dependency.kind != DependencyKind.SMALL),
    ]
    programs = [path for path in programs if not any(map(path.is_relative_to, withheld))]
    return replace(launch, access=replace(launch.access, readable=[*launch.access.readable, *programs]))


def _is_script(path: Path) -> bool:
    runnable = path.suffix in (".py", ".sh", ".js", ".mjs") or os.access(path, os.X_OK)
    return runnable and os.access(path, os.R_OK) and path.is_file()


def _mounted(access: Access, mounts: DependencyMounts) -> Access:
    """The checkout's path now leads to the slot, so nothing of the real one is mounted below it."""

    def outside(path: Path) -> bool:
        return not f"{os.path.realpath(path)}/".startswith(f"{mounts.root}/")

    return replace(
        access,
        readable=list(filter(outside, access.readable)),
        writable=list(filter(outside, access.writable)),
        moved={mounts.root: mounts.files},
        overlaid={**access.overlaid, **mounts.overlaid},
    )
