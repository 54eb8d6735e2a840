import pytest

from support.sandboxes import open_sandbox


@pytest.fixture(scope="session")
def sandbox(request):
    return open_sandbox(getattr(request, "param", "process"))
