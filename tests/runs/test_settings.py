"""The one merge of flags over config."""

import pytest

from jumar import AgentSettings, UsageError
from jumar.runs.settings import merge

A = {"model": "m", "base_url": "https://a.example/v1", "key_env": "KEY_A", "provider": "openai", "timeout": 5}
HOSTED = {"model": "gpt-5", "key_env": "KEY_A", "timeout": 5}


@pytest.mark.parametrize(
    ("configured", "flags"),
    [
        (A, {"model": "other"}),
        (A, {"base_url": "https://a.example/v1/"}),
        (A | {"model": None}, {"model": "other"}),
        (HOSTED, {"model": "gpt-4"}),
        ({"key_env": "KEY_A"}, {"model": "m", "base_url": "https://b.example/v1"}),
    ],
)
def test_the_key_stays_with_its_endpoint(configured, flags):
    assert merge(AgentSettings(**configured), AgentSettings(**flags)) == AgentSettings(**configured | flags)


@pytest.mark.parametrize(
    ("configured", "flags", "model"),
    [
        (A, {"base_url": "https://b.example/v1"}, "m"),
        (A, {"base_url": "https://b.example/v1", "key_env": "KEY_B"}, "m"),
        (A, {"command": "true"}, None),
        (HOSTED, {"base_url": "https://b.example/v1"}, "gpt-5"),
        (HOSTED, {"model": "claude-x"}, None),
        (HOSTED, {"model": "gemini:x"}, None),
    ],
)
def test_another_endpoint_or_kind_of_agent_drops_the_key(configured, flags, model):
    expected = AgentSettings(**{"model": model, "timeout": 5} | flags)
    assert merge(AgentSettings(**configured), AgentSettings(**flags)) == expected


def test_a_wrong_value_is_bad_usage():
    with pytest.raises(UsageError, match="timeout"):
        merge(AgentSettings(), timeout=-1)
