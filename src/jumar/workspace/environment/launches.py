"""Gives a process the checkout's dependencies, and hides its other files."""

import os
from dataclasses import replace
from pathlib import Path

from jumar.sandbox import Access, Launch
from jumar.workspace.environment.inventory import FOLDER, TOOLCHAIN, VIRTUALENV, paths_of
from jumar.workspace.environment.mounts import DependencyMounts
from jumar.workspace.environment.python import REDIRECT, mirror_external, python_variables
from jumar.workspace.environment.relocation import absolute_paths
from jumar.workspace.environment.source import DependencySource

_PYTHON_LOCATIONS = ("PATH", "VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")


def redirect(launch: Launch, mounts: DependencyMounts) -> Launch:
    """Return the launch for a slot with dependencies: any path into the checkout leads to the slot."""
    if managed := mounts.source.managed:
        launch = replace(launch, env={"VIRTUAL_ENV": str(managed), **launch.env})  # Poetry and Pipenv read it
    virtualenvs = mirror_external(mounts, [*launch.argv, *(launch.env.get(n, "") for n in _PYTHON_LOCATIONS)])
    relocated = mounts.relocation.command
    env = {name: relocated(value) for name, value in launch.env.items()}
    env |= python_variables(mounts, virtualenvs, env)
    argv = [relocated(os.fspath(word)) for word in launch.argv]
    access = replace(launch.access, readable=[*launch.access.readable, REDIRECT, mounts.mirrors])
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
        moved={mounts.root: mounts.files},
        overlaid={**access.overlaid, **mounts.overlaid},
    )
