"""Runs real test runners on small projects, in a real execution environment."""

import os
import shutil
import sys
import textwrap
from pathlib import Path

import pytest

from jumar.admission.command import run_tests
from jumar.config import CheckSettings, EnvironmentSettings
from jumar.sandbox import choose_sandbox
from jumar.workspace.execution import EnvironmentFactory

TOOLS = Path(__file__).parents[2] / ".tools"
PATH = os.pathsep.join(
    [
        str(Path(sys.executable).parent),
        os.environ["PATH"],
        str(TOOLS / "runners-node/node_modules/.bin"),
        str(TOOLS / "runners-python/bin"),
    ]
)
# Taken before any test is given a home of its own.
TOOLCHAINS = {"RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program, path=PATH), reason=f"{program} is not installed")


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text).lstrip("\n"))


def run_check(folder, files, command, *, sandbox="process", env=None, **settings):
    write(folder / "slot", files)
    (folder / "slot").mkdir(parents=True, exist_ok=True)
    (folder / "slot-home").mkdir(exist_ok=True)
    env = {"PATH": PATH, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **TOOLCHAINS, **(env or {})}
    check = CheckSettings(name="tests", run=command, env=env, **settings)
    factory = EnvironmentFactory(choose_sandbox(sandbox), EnvironmentSettings(), None, [])
    with factory.open(folder / "slot", folder / "slot-home") as environment:
        return run_tests(check, command, environment)
