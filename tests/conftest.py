import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from jumar.config import EnvironmentSettings
from jumar.sandbox import choose_sandbox
from jumar.store import Store
from jumar.workspace.checkout import Checkout
from jumar.workspace.workspaces import Workspaces
from support.forks import FORKS
from support.repos import PROJECT, Repo, tool_path

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ.setdefault("JUMAR_FINDINGS_SECONDS", "0")  # so that tests of other things stay quick
gc.set_threshold(100_000)  # most objects come from imports, and collecting them often is slow


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Use a worker more than there are cores, since tests often wait for a time limit or for the disk."""
    return (os.cpu_count() or 1) + 1


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def private_user_for_shared_fixtures(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        become_private_user(tmp_path_factory.mktemp("user"), monkeypatch)
        monkeypatch.setenv("PATH", tool_path())
        with FORKS.serving():
            yield


@pytest.fixture(autouse=True)
def private_user(tmp_path_factory, monkeypatch):
    return become_private_user(tmp_path_factory.mktemp("user"), monkeypatch)


def become_private_user(home, monkeypatch):
    """With a signing key, slots and git config of its own, and none of the developer's keys."""
    (home / "gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
    )
    for name in list(os.environ):
        if name.startswith(("GIT_", "OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_")) and "SSL" not in name:
            monkeypatch.delenv(name)
    for meant_for_this_suite in ("PYTEST_ADDOPTS", "MAKEFLAGS", "MAKELEVEL"):
        monkeypatch.delenv(meant_for_this_suite, raising=False)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    # Jumar's own test plug-ins would treble the start-up of every pytest that a test runs.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    return home


@pytest.fixture
def repo(tmp_path):
    return Repo.create(tmp_path / "repo")


@pytest.fixture
def checkout(repo):
    return Checkout.around(repo.root)


@pytest.fixture
def store(checkout):
    store = Store(checkout.store_folder)
    yield store
    store.ledger.close()


@pytest.fixture
def workspaces(checkout):
    with Workspaces(checkout.trees, checkout, choose_sandbox("auto"), EnvironmentSettings()) as workspaces:
        yield workspaces


@pytest.fixture(scope="session")
def shared_data():
    """Public data sets, which are not part of the project."""
    folder = Path(os.environ.get("JUMAR_TEST_DATA", PROJECT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent: set JUMAR_TEST_DATA to their folder")
    return folder
