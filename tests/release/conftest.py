import pytest

from release import snapshot
from release.driver import Driver, answer
from support.model_server import ModelServer
from support.repos import JUMAR


@pytest.fixture
def moved(release, tmp_path, private_user):
    """Return the present Jumar in a copy of the release's repository, with its store unchanged."""
    root = tmp_path.resolve() / "shop"
    snapshot.restore(release, root)
    snapshot.install_key(private_user / "config")
    with ModelServer(lambda call: answer(call.prompt)) as server:
        yield Driver(JUMAR, root, server)


@pytest.fixture
def in_place(moved):
    """Return the same, with a ledger that says that its runs began in this folder."""
    snapshot.relocate(moved.root)
    return moved
