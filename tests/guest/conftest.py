import pytest

from support.sandboxes import open_sandbox


@pytest.fixture(params=["bubblewrap", "landlock", "process"], scope="session")
def each_sandbox(request):
    return open_sandbox(request.param)
