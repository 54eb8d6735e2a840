"""Put a candidate in an execution environment, as the gate does."""

import os
import subprocess
from contextlib import contextmanager

from jumar.config import EnvironmentSettings, arguments
from jumar.workspace.checkout import Checkout
from jumar.workspace.environment.copies import signatures
from jumar.workspace.history import History
from jumar.workspace.workspaces import Workspaces
from support.repos import Repo


def shell(command, cwd, **env):
    done = subprocess.run(command, shell=True, cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


@contextmanager
def opened(repo, sandbox, changes=None, with_dependencies=True, for_agent=False, **settings):
    """Also asserts that the checkout is as it was, to the last ignored file."""
    checkout, before = Checkout.around(repo.root), signatures(repo.root)
    history = checkout.head and History.of(checkout, checkout.head)
    with (
        Workspaces(checkout.trees, checkout, sandbox, EnvironmentSettings(**settings)) as workspaces,
        workspaces.slot(checkout.snapshot(), "check", history=history) as slot,
    ):
        Repo(slot.files).write(changes or {})
        with workspaces.environment(
            slot, with_dependencies=with_dependencies, for_agent=for_agent
        ) as environment:
            yield environment
    assert signatures(repo.root) | {".git": ""} == before | {".git": ""}


def say(environment, command, **options):
    """What the command prints."""
    launch = environment.launch(arguments(command), **options)
    return environment.sandbox.run(launch, timeout=300).output.strip()
