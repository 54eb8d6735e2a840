import hashlib
import json
import sqlite3

import pytest

from jumar.guest import ToolError
from jumar.guest.llm import llm_tool, plain_llm_tool
from jumar.models import Query, open_model
from jumar.models.cache import CachedModel
from support.model_server import Fault, ModelServer

CHAT = [
    {"role": "system", "content": "Route it."},
    {"role": "user", "content": "One"},
    {"role": "assistant", "content": "billing"},
    {"role": "user", "content": "Two"},
]
SCHEMA = {"type": "object", "properties": {"queue": {"enum": ["billing", "sales"]}}}


@pytest.mark.parametrize(
    ("provider", "turns", "limit", "stop"),
    [
        ("openai", "messages", "max_tokens", "stop"),
        ("anthropic", "messages", "max_tokens", "stop_sequences"),
        ("gemini", "contents", "maxOutputTokens", "stopSequences"),
    ],
)
def test_messages_and_options_reach_each_api(provider, turns, limit, stop):
    with ModelServer('Sure:\n```json\n{"queue": "sales"}\n```\nEND {"queue": 1}') as server:
        llm = llm_tool(open_model(server.settings(provider, reply_tokens=50), None).complete)
        assert llm(messages=CHAT, max_tokens=7, stop="END", schema=SCHEMA) == '{"queue": "sales"}'
        llm(CHAT, max_tokens=9000)
    first, second = (call.body | call.body.get("generationConfig", {}) for call in server.calls)
    roles = [turn["role"] for turn in first[turns]][-3:]
    assert roles == ["user", "model" if provider == "gemini" else "assistant", "user"]
    assert (server.calls[0].system, first[stop], stop in second) == ("Route it.", ["END"], False)
    assert json.dumps(SCHEMA) in json.dumps(first)
    assert (first[limit], second[limit]) == (7, 50)  # a harness can lower the user's limit, and not raise it


def test_an_option_that_is_refused_for_one_harness_is_still_sent_for_another():
    def script(call):
        if call.body.get("stop") == [" "]:
            return Fault(400, "stop may not be blank")
        return Fault(400, "Invalid schema") if "nonsense" in json.dumps(call.body) else "a b"

    with ModelServer(script) as server:
        llm = llm_tool(open_model(server.settings(), None).complete)
        assert [llm("x", stop=" ", schema={"type": "nonsense"}) for _ in range(2)] == ["a", "a"]
        assert len(server.calls) == 4  # the second time, nothing was refused
        llm("x", stop="b", schema=SCHEMA)
    assert {"stop", "response_format"} <= server.calls[-1].body.keys()


def test_the_cache_tells_options_apart_and_keeps_the_keys_of_the_release(tmp_path):
    with ModelServer("ok") as server:
        model = CachedModel(open_model(server.settings(), None), tmp_path / "cache", [])
        for _ in range(2):
            llm = llm_tool(model.complete)
            llm("Two"), llm(CHAT[1:]), llm("Two", max_tokens=3), llm("Two", stop=["."])
        assert len(server.calls) == 4
    fields = {"prompt": "Two", "system": "", "temperature": 0.0, "max_tokens": None, "schema": None}
    released = json.dumps([["scripted"], fields | {"sample": ""}], sort_keys=True)
    keys = sqlite3.connect(tmp_path / "cache").execute("SELECT key FROM replies_v1").fetchall()
    assert (hashlib.sha256(released.encode()).digest(),) in keys


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ({}, "either"),
        ({"prompt": "a", "messages": CHAT}, "either"),
        ({"messages": []}, "last message"),
        ({"messages": CHAT[:3]}, "last message"),
        ({"messages": [{"role": "tool", "content": "a"}]}, "each message"),
        ({"messages": ["a"]}, "each message"),
        ({"prompt": "a", "max_tokens": 0}, "max_tokens"),
        ({"prompt": "a", "max_tokens": True}, "max_tokens"),
        ({"prompt": "a", "stop": [""]}, "stop"),
        ({"prompt": "a", "stop": list("abcde")}, "at most 4"),
        ({"prompt": "a", "schema": "object"}, "schema"),
    ],
)
def test_a_wrong_call_names_its_cause(call, cause):
    with pytest.raises(ToolError, match=cause):
        llm_tool(Query)(**call)


def test_a_sketchs_code_gets_only_what_the_users_own_function_will_take():
    with pytest.raises(ToolError, match="must be a string"):
        plain_llm_tool(Query)(CHAT)
