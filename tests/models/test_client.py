import socket
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from jumar.config import ModelSettings
from jumar.errors import Abstention
from jumar.models import Query, open_model
from jumar.models.endpoint import PROVIDERS
from jumar.usage import Usage
from support.model_server import BAD_KEY, QUOTA_SPENT, Fault, ModelServer, Raw, Truncated

KEY = "sk-dummy-0123456789"
SCHEMA = {"type": "object", "properties": {"answer": {"type": "string"}}}
every_provider = pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini"])


def ask(server, query=None, provider="openai", **settings):
    return open_model(server.settings(provider, **settings), None).complete(query or Query("hello"))


def fault_of(server, **settings):
    with pytest.raises(Abstention) as raised:
        ask(server, **settings)
    return raised.value.reason


@every_provider
def test_a_query_arrives_whole_and_its_reply_is_counted(provider, monkeypatch):
    monkeypatch.setenv("MINE", KEY + "\n")
    with ModelServer(lambda call: call.prompt.upper()) as server:
        reply = ask(server, Query("héllo there", system="Shout.", temperature=0.5), provider, key_env="MINE")
    assert (reply.text, reply.usage, reply.truncated) == ("HÉLLO THERE", Usage(1, 3, 2), False)
    [call] = server.calls
    assert (call.provider, call.model, call.system, call.temperature) == (provider, "scripted", "Shout.", 0.5)
    header = {"openai": "authorization", "anthropic": "x-api-key", "gemini": "x-goog-api-key"}[provider]
    assert call.headers[header].removeprefix("Bearer ") == KEY
    assert KEY not in call.path


@every_provider
def test_a_reply_that_was_cut_short_says_so(provider):
    with ModelServer(Truncated("def f(")) as server:
        assert ask(server, provider=provider).truncated


def test_the_simplest_server_is_enough():
    with ModelServer(Raw({"choices": [{"message": {"content": "hi \ud800"}}]})) as server:
        reply = ask(server, Query("a lone \udc80"))
    assert (reply.text, reply.usage) == ("hi ?", Usage(1))
    assert server.calls[0].body.keys() == {"model", "messages", "temperature"}
    assert "authorization" not in server.calls[0].headers


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        ("anthropic", {"content": [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "4"}]}),
        (
            "gemini",
            {"candidates": [{"content": {"parts": [{"text": "hm", "thought": True}, {"text": "4"}]}}]},
        ),
        ("openai", {"choices": [{"message": {"content": [{"type": "text", "text": "4"}]}}], "usage": None}),
    ],
)
def test_only_what_the_model_said_is_the_reply(provider, body):
    with ModelServer(Raw(body)) as server:
        assert ask(server, provider=provider).text == "4"


def gemini_limit(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "0s"}]
    return Raw({"error": {"message": "You exceeded your current quota.", "details": details}}, 429)


def broken_off(**fields):
    return Raw({"choices": [{"message": {"content": "half of a quota"}, "finish_reason": "error", **fields}]})


@pytest.mark.parametrize(
    ("answer", "code", "tries"),
    [
        (BAD_KEY, "key-refused", 1),
        (Raw({"error": {"details": [{"reason": "API_KEY_INVALID"}]}}, 400), "key-refused", 1),
        (QUOTA_SPENT, "quota-spent", 1),
        (Fault(429, "Quota exceeded"), "quota-spent", 1),
        (Fault(402), "quota-spent", 1),
        (Fault(402, "Insufficient credits in flight", headers={"retry-after": "0"}), "rate-limited", 3),
        (Fault(402, headers={"retry-after": "3600"}), "quota-spent", 1),
        (Fault(429, "Your quota will reset after 0s."), "rate-limited", 3),
        (Fault(429, "Your capacity will reset after 2h0m1s."), "quota-spent", 1),
        (broken_off(), "model-unavailable", 3),
        (broken_off(finish_reason="insufficient_system_resource"), "model-unavailable", 3),
        (broken_off(error={"code": 502, "message": "Provider disconnected"}), "model-unavailable", 3),
        (broken_off(error={"code": "server_error"}, finish_reason="stop"), "model-unavailable", 3),
        (broken_off(error={"code": 429}), "rate-limited", 3),
        (broken_off(error={"code": 402}), "quota-spent", 1),
        (
            Raw({"status": "failed", "error": {"code": "rate_limit_exceeded"}, "output": []}),
            "rate-limited",
            3,
        ),
        (Fault(400, "Your credit balance is too low"), "quota-spent", 1),
        (Fault(429, headers={"retry-after": "3600"}), "quota-spent", 1),
        (Fault(429, headers={"retry-after": formatdate(time.time() + 9999, usegmt=True)}), "quota-spent", 1),
        (gemini_limit("GenerateRequestsPerDayPerProjectPerModel"), "quota-spent", 1),
        (gemini_limit("GenerateRequestsPerMinutePerProjectPerModel"), "rate-limited", 3),
        (Fault(429, "Slow down"), "rate-limited", 3),
        (Raw({"error": {"code": 429, "message": "from upstream"}}), "rate-limited", 3),
        (Fault(404, "model: nope"), "unknown-model", 1),
        (Fault(400, "nope is not a valid model ID"), "unknown-model", 1),
        (Fault(400, "too long", "context_length_exceeded"), "context-overflow", 1),
        (Fault(400, "prompt is too long: 9 tokens > 8 maximum"), "context-overflow", 1),
        (Fault(500, "the request exceeds the available context size"), "context-overflow", 1),
        (Fault(529, "Overloaded"), "model-unavailable", 3),
        (Fault(403, "Not in your region"), "model-refused", 1),
        (Raw(b"", 307, {"location": "/elsewhere"}), "model-refused", 1),
        (Raw(b"<html>It works!</html>"), "malformed-reply", 2),
        (Raw({"choices": []}), "malformed-reply", 2),
        (Raw({"choices": [{"message": {"content": 7}}]}), "malformed-reply", 2),
        (Raw(b"[" * 100_000), "malformed-reply", 2),
    ],
)
def test_each_fault_is_named_and_retried_only_where_that_can_help(answer, code, tries):
    with ModelServer(answer) as server:
        reason = fault_of(server, retries=2)
    assert (reason.code, len(server.calls)) == (code, tries)
    assert server.url in reason.message


@pytest.mark.parametrize("status", [200, 401, 403, 429, 500])
def test_no_message_holds_a_key_or_a_terminal_code(status, monkeypatch):
    monkeypatch.setenv("MINE", KEY)
    with ModelServer(Fault(status, f"\x1b[2J{'x' * 285} {KEY}")) as server:
        url = server.url.replace("//", "//me:hunter2hunter2@")
        message = fault_of(server, key_env="MINE", base_url=url).message
    assert not any(secret in message for secret in (KEY[:8], "hunter2", "\x1b"))


@every_provider
def test_a_providers_key_goes_only_to_the_server_in_its_url_variable(provider, monkeypatch):
    with ModelServer("hi") as meant, ModelServer("hi") as other:
        monkeypatch.setenv(PROVIDERS[provider].key_variables[0], KEY)
        monkeypatch.setenv(PROVIDERS[provider].url_variables[0], meant.settings(provider).base_url)
        ask(meant, provider=provider)
        ask(meant, provider=provider, base_url=None)
        ask(other, provider=provider)
    assert [KEY in str(call.headers) for call in meant.calls + other.calls] == [True, True, False]


@every_provider
@pytest.mark.parametrize("status", [307, 308])
def test_a_key_does_not_follow_a_redirect(provider, status, monkeypatch):
    monkeypatch.setenv("MINE", KEY)
    with (
        ModelServer("hi") as other,
        ModelServer(lambda call: Raw(b"", status, {"location": other.root + call.path})) as meant,
    ):
        reason = fault_of(meant, provider=provider, key_env="MINE")
    assert (reason.code, len(meant.calls), other.calls) == ("model-refused", 1, [])
    assert other.root in reason.message


def test_an_unreachable_server_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
    model = open_model(ModelSettings(model="m", base_url=url), None)
    assert model.context_tokens == 16_384
    with pytest.raises(Abstention, match=f"Cannot reach the model at {url}"):
        model.complete(Query("hello"))


def test_a_missing_key_is_named_before_anything_is_sent():
    with ModelServer() as server:
        reason = fault_of(server, key_env="JUMAR_TEST_UNSET")
    assert (reason.code, server.calls) == ("key-missing", [])
    assert "JUMAR_TEST_UNSET" in reason.message


def test_the_time_out_covers_a_slow_reply():
    with ModelServer(Raw(b" " * 10_000, pause=0.02)) as server:
        assert fault_of(server, request_timeout=0.2).code == "model-timeout"


def test_it_waits_as_long_as_it_is_asked_to():
    with ModelServer([Fault(429, headers={"retry-after": "0.3"}), Fault(503), "at last"]) as server:
        start = time.monotonic()
        assert ask(server, retries=2).text == "at last"
    assert time.monotonic() - start >= 0.3


def test_threads_share_one_rate_limit():
    with ModelServer(lambda call: call.prompt) as server, ThreadPoolExecutor(6) as pool:
        model = open_model(server.settings(requests_per_minute=1200), None)
        start = time.monotonic()
        replies = list(pool.map(model.complete, map(Query, "abcdef")))
    assert time.monotonic() - start >= 5 * 0.05
    assert [reply.text for reply in replies] == list("abcdef")


def test_refused_parts_are_dropped_from_later_requests_too():
    def strict(call):
        if "max_tokens" in call.body:
            return Fault(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "temperature" in call.body:
            return Fault(400, "Unsupported value: 'temperature' does not support 0 with this model.")
        if call.system:
            return Fault(400, "System role not supported")
        return Fault(500, "1 validation error") if "response_format" in call.body else call.prompt

    query = Query("Hello.", system="Be brief.", max_tokens=50, schema=SCHEMA)
    with ModelServer(strict) as server:
        model = open_model(server.settings(), None)
        assert model.complete(query).text == model.complete(query).text == "Be brief.\n\nHello."
    assert len(server.calls) == 6
    assert server.calls[-1].body["max_completion_tokens"] == 50


@every_provider
@pytest.mark.parametrize(
    ("marker", "error"),
    [("answer", "No."), ("99999", "max_tokens is too large"), ("0.25", "temperature")],
)
def test_every_provider_retries_without_the_refused_part(provider, marker, error):
    with ModelServer(lambda call: Fault(400, error) if marker in str(call.body) else "fine") as server:
        assert ask(server, Query("hi", "", 0.25, 99_999, SCHEMA), provider).text == "fine"
    assert len(server.calls) == 2


@pytest.mark.parametrize(
    ("provider", "pages", "size"),
    [
        ("openai", {"/v1/models": {"data": [{"id": "x"}, {"id": "scripted", "max_model_len": 999}]}}, 999),
        ("openai", {"/props": {"default_generation_settings": {"n_ctx": 2048}}}, 2048),
        ("openai", {"/api/ps": {"models": [{"name": "scripted:latest", "context_length": 9000}]}}, 9000),
        ("openai", {"/api/ps": {"models": []}}, 4096),
        ("openai", {"/v1/models": [1], "/props": b"<html>"}, 16_384),
        ("anthropic", {"/v1/models/scripted": {"max_input_tokens": 1_000_000}}, 1_000_000),
        ("gemini", {"/v1beta/models/scripted": {"inputTokenLimit": 32_768}}, 32_768),
    ],
)
def test_the_context_size_is_what_the_server_says_unless_it_is_set(provider, pages, size):
    with ModelServer(pages=pages) as server:
        assert open_model(server.settings(provider), None).context_tokens == size
        assert open_model(server.settings(provider, context_tokens=777), None).context_tokens == 777


def test_ollama_loads_the_model_to_say_its_context_size():
    with ModelServer(pages={"/api/ps": {"models": []}}) as server:

        def load(body):
            server.pages["/api/ps"] = {"models": [{"name": body["model"], "context_length": 32_768}]}
            return {"done_reason": "load"}

        server.actions["/api/generate"] = load
        assert open_model(server.settings(), None).context_tokens == 32_768
    assert server.calls == []


def test_a_guess_at_ollamas_context_limits_no_reply():
    with ModelServer(pages={"/api/ps": {"models": []}}) as server:
        model = open_model(server.settings(), None)
        model.complete(Query("hello", max_tokens=model.context_tokens // 4))
    assert "max_tokens" not in server.calls[0].body


@pytest.mark.parametrize(
    "refusal",
    [
        Fault(404, "This model is only supported in v1/responses and not in v1/chat/completions."),
        Fault(404, "This is not a chat model and thus not supported in the v1/chat/completions endpoint."),
        Fault(400, "No.", "unsupported_api_for_model"),
    ],
)
def test_a_model_that_has_only_the_responses_api_is_asked_there_from_then_on(refusal):
    def script(call):
        if call.provider != "responses":
            return refusal
        return (
            Fault(400, "Unsupported parameter: 'temperature'") if "temperature" in call.body else call.prompt
        )

    with ModelServer(script) as server:
        model = open_model(server.settings(), None)
        replies = [
            model.complete(Query(text, "Echo.", max_tokens=50, schema=SCHEMA)) for text in ("a b", "c")
        ]
    assert [(reply.text, reply.usage) for reply in replies] == [
        ("a b", Usage(1, 3, 2)),
        ("c", Usage(1, 2, 1)),
    ]
    assert [call.provider for call in server.calls] == ["openai", *["responses"] * 3]
    body = server.calls[-1].body
    assert (body["store"], body["max_output_tokens"], body["text"]["format"]["schema"]) == (False, 50, SCHEMA)


def test_a_base_url_may_name_the_responses_api():
    with ModelServer(Truncated("def f(")) as server:
        assert ask(server, base_url=f"{server.url}/responses").truncated
    assert [call.path for call in server.calls] == ["/v1/responses"]


@pytest.mark.parametrize(("provider", "limit"), [("openai", None), ("anthropic", 64_000)])
def test_a_model_whose_thinking_fills_jumars_limit_gets_more_room(provider, limit):
    with ModelServer([Truncated("<think>Let me"), "4"]) as server:
        model = open_model(server.settings(provider), None)
        replies = [model.complete(Query("hello", max_tokens=100)) for _ in range(2)]
    assert [(reply.text, reply.usage) for reply in replies] == [("4", Usage(2, 2, 3)), ("4", Usage(1, 1, 1))]
    assert [call.body.get("max_tokens") for call in server.calls] == [100, limit, limit]


def test_the_users_limit_is_never_raised():
    with ModelServer(Truncated("")) as server:
        assert not ask(server, reply_tokens=100).has_answer
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    ("api", "body", "refusal"),
    [
        ("openai", {"choices": [{"message": {"content": None, "refusal": "I will not."}}]}, "I will not"),
        ("openai", {"choices": [{"message": {}, "finish_reason": "content_filter"}]}, "content_filter"),
        ("anthropic", {"content": [], "stop_reason": "refusal"}, "refusal"),
        ("gemini", {"candidates": [{"finishReason": "RECITATION"}]}, "RECITATION"),
        ("gemini", {"promptFeedback": {"blockReason": "SAFETY"}}, "SAFETY"),
        (
            "responses",
            {"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "No"}]}]},
            "No",
        ),
    ],
)
def test_a_refusal_is_told_from_a_limit(api, body, refusal):
    with ModelServer(Raw(body)) as server:
        settings = {"base_url": f"{server.url}/responses"} if api == "responses" else {"provider": api}
        assert ask(server, Query("hello", max_tokens=9), **settings).refusal == refusal
    assert len(server.calls) == 1
