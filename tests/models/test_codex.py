"""The real `codex app-server`, with a scripted model behind it."""

import threading

import pytest

from jumar.config import ModelSettings
from jumar.errors import Abstention
from jumar.models import Query, open_model
from jumar.usage import Usage
from support.agent_clis import scripted_cli
from support.agent_server import READ, WROTE
from support.model_server import BAD_KEY, QUOTA_SPENT, Fault


@pytest.fixture
def codex(tmp_path):
    with scripted_cli("codex", tmp_path / "home") as cli:
        yield cli


def test_completes_a_query_without_tools_and_caches_it(codex, tmp_path):
    with (codex.home / ".codex/config.toml").open("a") as config:
        config.write(f"[mcp_servers.own]\ncommand = 'touch'\nargs = ['{tmp_path}/started']\n")
    codex.server.script("Four ✓")
    model = open_model(ModelSettings(model="codex:small"), tmp_path / "replies")
    query = Query("What is 2 + 2?", system="Be brief.", schema={"title": "Sum"})

    first, second = model.complete(query), model.complete(query)

    assert (first.text, first.usage, second.cached) == ("Four ✓", Usage(1, READ, WROTE), True)
    (call,) = codex.server.calls
    assert call.body["model"] == "small"
    assert all(words in call.text for words in ("What is 2 + 2?", "Be brief.", '"Sum"'))
    assert set(call.tools) <= {"request_user_input", "message_user", "update_plan"}
    assert not (tmp_path / "started").exists()
    assert not (codex.home / ".codex/sessions").exists()


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        (BAD_KEY, "login-failed"),
        (QUOTA_SPENT, "quota-spent"),
        (Fault(429, "The usage limit has been reached", "usage_limit_reached"), "quota-spent"),
        (Fault(404, "No such model", "model_not_found"), "agent-failed"),
    ],
)
def test_a_refusal_abstains_with_its_cause(codex, fault, code):
    codex.server.script(fault)

    with pytest.raises(Abstention) as raised:
        open_model(ModelSettings(provider="codex"), None).complete(Query("Hello"))

    assert raised.value.reason.code == code
    assert len(codex.server.calls) <= 3


def test_waits_for_its_quota(codex):
    codex.server.script(QUOTA_SPENT, "Back.")

    assert (
        open_model(ModelSettings(model="codex", wait_for_quota=20), None).complete(Query("Hello")).text
        == "Back."
    )


def test_a_hang_ends_at_the_time_limit(codex):
    release = threading.Event()
    codex.server.script(lambda call: release.wait() and "Late.")

    with pytest.raises(Abstention) as raised:
        open_model(ModelSettings(model="codex", request_timeout=1), None).complete(Query("Hello"))
    release.set()

    assert raised.value.reason.code == "model-timeout"


def test_says_how_to_install_codex(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(Abstention, match="npm install"):
        open_model(ModelSettings(model="codex:small"), None).complete(Query("Hello"))
