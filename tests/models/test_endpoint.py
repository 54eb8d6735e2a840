"""Resolving is a pure function: no address here is contacted."""

import pytest

from jumar.config import ModelSettings
from jumar.errors import UsageError
from jumar.models.endpoint import resolve

KEYS = {"OPENAI_API_KEY": "o", "ANTHROPIC_API_KEY": "a", "GOOGLE_API_KEY": "g", "MINE": "m"}
OFFICIAL = "https://api.openai.com/v1"
OTHER = "https://llm.example/v1"


@pytest.mark.parametrize(
    ("settings", "environ", "expected"),
    [
        ({"model": "gpt-5"}, {}, "openai gpt-5 https://api.openai.com/v1 o"),
        ({"model": "claude-x"}, {}, "anthropic claude-x https://api.anthropic.com a"),
        ({"model": "gemini:x"}, {}, "gemini x https://generativelanguage.googleapis.com g"),
        ({"model": "claude-x"}, {"ANTHROPIC_BASE_URL": OTHER}, f"anthropic claude-x {OTHER} a"),
        ({"model": "qwen:7b"}, {"OPENAI_BASE_URL": OTHER}, f"openai qwen:7b {OTHER} o"),
        ({"model": "claude-x", "base_url": OTHER + "/"}, {}, f"openai claude-x {OTHER} "),
        ({"model": "m", "base_url": OTHER + "/chat/completions"}, {}, f"openai m {OTHER} "),
        ({"model": "m", "base_url": OTHER, "key_env": "MINE"}, {}, f"openai m {OTHER} m"),
        ({"model": "m", "base_url": OTHER, "provider": "anthropic"}, {}, f"anthropic m {OTHER} "),
        ({"model": "m", "base_url": "http://localhost:1"}, {}, "openai m http://localhost:1 o"),
        ({"model": "m", "base_url": "http://localhost:1", "key_env": ""}, {}, "openai m http://localhost:1 "),
        ({"model": "m", "base_url": OFFICIAL}, {"OPENAI_BASE_URL": OTHER}, f"openai m {OFFICIAL} "),
    ],
)
def test_provider_model_address_and_key(settings, environ, expected):
    endpoint = resolve(ModelSettings(**settings), KEYS | environ)
    assert f"{endpoint.provider} {endpoint.model} {endpoint.address} {endpoint.key}" == expected


@pytest.mark.parametrize(
    "url",
    [
        "http://api.openai.com/v1",
        "https://api.openai.com.example/v1",
        "https://api.openai.com@llm.example/v1",
        "http://127.0.0.1.example/v1",
    ],
)
def test_a_look_alike_address_gets_no_key(url):
    assert resolve(ModelSettings(model="gpt-5", base_url=url), KEYS).key == ""


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({}, "no-model"),
        ({"model": "openai:"}, "no-model"),
        ({"model": "llama3"}, "unknown-provider"),
        ({"model": "m", "base_url": "localhost:8000"}, "bad-url"),
        ({"model": "m", "base_url": "http://localhost:port"}, "bad-url"),
        ({"model": "gpt-5", "key_env": "sk-the-key"}, "bad-config"),
        ({"model": "gpt-5", "key_env": "PASTED"}, "bad-key"),
    ],
)
def test_wrong_settings_are_named(settings, code):
    with pytest.raises(UsageError) as raised:
        resolve(ModelSettings(**settings), {"PASTED": "“sk-the-key”"})
    assert raised.value.reason.code == code
    assert "sk-the-key" not in str(raised.value)
