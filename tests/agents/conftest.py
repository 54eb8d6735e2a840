import pytest

from support.agent_calls import FILES, Bench


@pytest.fixture
def bench(repo, checkout, store, workspaces):
    repo.commit(FILES)
    return Bench(store, workspaces, checkout.snapshot())
