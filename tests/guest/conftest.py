import pytest

from jumar.sandbox import choose_sandbox, sandbox_problems


@pytest.fixture(params=["bubblewrap", "landlock", "process"], scope="session")
def each_sandbox(request):
    if problem := sandbox_problems()[request.param]:
        pytest.skip(f"{request.param}: {problem}")
    return type(choose_sandbox(request.param))()
