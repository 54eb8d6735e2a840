"""`jumar run --model` from the command line, against a scripted server."""

import pytest

from support.model_server import QUOTA_SPENT, ModelServer

KEY = "dummy-key-0123456789"
FIX = "The sign is wrong.\n```python\ndef add(a, b):\n    return a + b\n```"
RUN = ["run", "Fix the sum", "--check", "python -m pytest -q", "--apply", "--json"]


@pytest.fixture
def broken(repo):
    test = "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n"
    repo.commit({"calc.py": "def add(a, b):\n    return a - b\n", "test_calc.py": test})
    return repo


def test_a_provider_is_found_by_the_name_and_its_key_is_stored_nowhere(broken):
    with ModelServer(lambda call: FIX if "return a - b" in call.prompt else "Which code?") as server:
        env = {"ANTHROPIC_BASE_URL": server.root, "ANTHROPIC_API_KEY": KEY}
        ran = broken.jumar(*RUN, "--model", "claude-x", env=env)
    assert (ran.code, broken.read("calc.py")) == (0, "def add(a, b):\n    return a + b\n")
    assert [call.headers["x-api-key"] for call in server.calls] == [KEY]
    assert not any(KEY.encode() in file.read_bytes() for file in broken.root.rglob("*") if file.is_file())


def test_a_spent_quota_abstains_and_the_run_resumes(broken):
    with ModelServer([QUOTA_SPENT, FIX]) as server:
        ran = broken.jumar(*RUN, "--model", "m", "--base-url", server.url)
        assert (ran.code, ran.outcome) == (4, ("abstained", "quota-spent"))
        assert broken.jumar("resume", "--apply").code == 0
    assert "a + b" in broken.read("calc.py")
