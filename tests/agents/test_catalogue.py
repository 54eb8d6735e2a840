"""Choosing and defining agents. No CLI is started."""

import json
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jumar.agents import open_agent, survey_agents
from jumar.agents.catalogue import define, definitions
from jumar.agents.reading import OutputReader
from jumar.config import AgentSettings, Config, parse_toml
from jumar.errors import Abstention, UsageError


@pytest.fixture
def install(tmp_path, monkeypatch):
    """A machine with no agent and no login, and the way to put an agent's name on its PATH."""
    idle = shutil.which("true")
    monkeypatch.setattr("os.environ", {"PATH": str(tmp_path), "HOME": str(tmp_path)})
    return lambda name: (tmp_path / name).symlink_to(idle)


def defined(toml):
    return parse_toml(Config, toml.encode(), "jumar.toml").agents


def opened(toml="", **settings):
    return open_agent(AgentSettings(**settings), None, defined(toml))


def test_finds_an_installed_agent_and_prefers_one_with_a_login(install, tmp_path):
    with pytest.raises(UsageError, match=r"none of claude, codex.*--agent-command"):
        opened()
    install("codex")
    assert opened().name == "codex"
    install("claude")
    (tmp_path / ".claude.json").write_text("{}")
    (tmp_path / ".codex").mkdir()
    (tmp_path / ".codex/auth.json").write_text("{}")
    assert opened().name == "codex"
    (tmp_path / ".claude.json").write_text('{"oauthAccount": {}}')
    assert opened().name == "claude"


def test_the_survey_says_how_to_fix_each(install):
    install("codex")
    install("own")

    found = {status.name: status for status in survey_agents(defined("[agents.own]\nrun = 'own --go'"))}

    assert list(found) == ["own", "claude", "codex", "gemini", "opencode", "aider", "mini"]
    assert (found["own"].logged_in, found["own"].fix) == (None, "")
    assert (found["codex"].logged_in, found["claude"].program) == (False, None)
    assert "codex login" in found["codex"].fix
    assert "npm install" in found["claude"].fix


@pytest.mark.parametrize("field", ["temp_files", "droppings"])
def test_temp_files_may_go_by_its_released_name(field):
    own = defined(f"[agents.codex]\n{field} = ['*.log']")

    assert define("codex", own).temp_files == [".codex", "*.log"]


def test_a_table_changes_a_known_agent_and_keeps_its_login():
    own = defined("[agents.codex]\npass_env = ['MY_KEY']\n[agents.deep]\nlike = 'codex'\nmodel = 'big'")

    assert {"MY_KEY", "CODEX_*"} <= set(define("codex", own).pass_env)
    assert (define("deep", own).run, define("deep", own).model) == (define("codex", {}).run, "big")
    adapter = define("acp:codex-acp", own)
    assert (adapter.run, adapter.confined, "MY_KEY" in adapter.pass_env) == (["codex-acp"], [], True)


@pytest.mark.parametrize(
    ("toml", "settings", "words"),
    [
        ("", {"name": "clod"}, "no agent 'clod'. Choose one of claude"),
        ("", {"name": "acp:"}, "Give a command"),
        ("", {"name": "acp:a 'b"}, "Give a command"),
        ("", {"name": "codex", "model": "big"}, r"goes in \[agents.codex\]"),
        ("[agents.own]\nargs = []", {"name": "own"}, "needs `run`"),
        ("[agents.own]\nlike = 'clod'", {"name": "own"}, "`like` with one of"),
        ("[agents.codex.output]\nerror = ['^(']", {"name": "codex"}, "agents.codex.output.error"),
        ("[agents.codex.output]\nerror = ['a ==']", {"name": "codex"}, "agents.codex.output.error"),
        ("[agents.codex]\ntemp_files = ['a**']", {"name": "codex"}, "temp_files"),
        ('[agents.codex]\nargs = ["\\u0000"]', {"name": "codex"}, "args"),
    ],
)
def test_a_bad_choice_or_definition_names_its_cause(toml, settings, words):
    with pytest.raises(UsageError, match=words):
        opened(toml, **settings)


def test_says_how_to_get_the_acp_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "acp", None)

    with pytest.raises(Abstention, match="extra `acp`"):
        opened(name="acp:gemini --acp")


FIELDS = st.sampled_from(["type", "item", "message", "error", "usage", "part", "info", "permission_denials"])
KINDS = st.sampled_from(["result", "error", "assistant", "tool_use", "step_finish", "item.completed"])
VALUES = st.recursive(
    st.none() | st.floats() | st.integers() | KINDS,
    lambda inner: st.lists(inner) | st.dictionaries(FIELDS, inner),
    max_leaves=8,
)


@given(st.text() | st.dictionaries(FIELDS, VALUES).map(json.dumps))
def test_no_line_of_output_breaks_a_reader(line):
    for definition in definitions({}).values():
        reader = OutputReader(definition.output, str)
        reader.read(line)
        assert reader.usage.tokens >= 0
