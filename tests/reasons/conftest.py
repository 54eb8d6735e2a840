import socket

import pytest

from reasons.shop import Shop
from release import snapshot
from release.driver import Driver, answer
from support.model_server import ModelServer
from support.repos import JUMAR


@pytest.fixture
def shop(tmp_path, private_user):
    """Start from a release's stored runs, since restoring them is far quicker than making them."""
    root, release = tmp_path.resolve() / "shop", snapshot.RELEASES[0]
    snapshot.restore(release, root)
    snapshot.relocate(root)
    snapshot.install_key(private_user / "config")
    with ModelServer(lambda call: answer(call.prompt)) as server:
        yield Shop(root, Driver(JUMAR, root, server), snapshot.load(release, "runs"))


@pytest.fixture
def closed_port():
    """Return a loopback port that this test holds, and that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
