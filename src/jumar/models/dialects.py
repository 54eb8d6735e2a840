"""Write requests, read responses and find a context's size, in the format of each API.

A response may lack ids and usage. One that lacks its text raises one of `MALFORMED`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from jumar.models.endpoint import Endpoint
from jumar.models.protocol import Completion, Query
from jumar.usage import Usage

Json = dict[str, Any]
MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)
ANTHROPIC_REPLY_TOKENS = 16_384  # its API has no default
ANTHROPIC_THINKING_TOKENS = 64_000  # every model of theirs that thinks allows this much
OFFICIAL_CONTEXT = {"openai": 128_000, "anthropic": 200_000, "gemini": 128_000}
UNKNOWN_CONTEXT = 16_384
OLLAMA_CONTEXT = 4096  # its smallest default; it silently truncates a longer prompt

_REFUSALS = (
    *("content_filter", "refusal"),
    *("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE"),  # Gemini
)
_SIZE_FIELDS = (
    "n_ctx",  # llama.cpp
    "max_model_len",  # vLLM, SGLang
    "context_length",  # OpenRouter, Together, Ollama
    "context_window",  # Groq
    "max_context_length",  # Mistral
    "max_input_tokens",  # Anthropic, LiteLLM
    "inputTokenLimit",  # Gemini
)


@dataclass(frozen=True)
class Dialect:
    headers: Callable[[str], dict[str, str]]  # from the key
    route: Callable[[Endpoint], str]
    request: Callable[[Endpoint, Query], Json]
    completion: Callable[[Json], Completion]


def _model_path(endpoint: Endpoint) -> str:
    """Return the path at which the provider describes the model, or lists all models."""
    base = endpoint.url.path
    if endpoint.provider == "anthropic":
        return f"{base.removesuffix('/v1')}/v1/models/{quote(endpoint.model)}"
    if endpoint.provider == "gemini":
        version = "" if base.endswith(("/v1", "/v1beta")) else "/v1beta"  # as Gemini's own CLI asks
        return f"{base}{version}/models/{quote(endpoint.model.removeprefix('models/'))}"
    return f"{base}/models"


def _present(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _bearer(key: str) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


def _tokens(usage: object, *names: str) -> int:
    counts = [usage.get(name) for name in names] if isinstance(usage, dict) else []
    return sum(count for count in counts if isinstance(count, int) and count > 0)


def _text(blocks: list[Json]) -> str:
    """Join the blocks' text, without the model's reasoning."""
    texts = (block for block in blocks if block.get("type", "text") in ("text", "output_text"))
    return "".join(block.get("text", "") for block in texts if not block.get("thought"))


def _filtered(stop_reason: object) -> str:
    """Return the reason if it means that the model or a filter declined to go on, or else ""."""
    return str(stop_reason) if stop_reason in _REFUSALS else ""


def _openai_request(endpoint: Endpoint, query: Query) -> Json:
    system = [{"role": "system", "content": query.system}] if query.system else []
    schema = {"type": "json_schema", "json_schema": {"name": "reply", "schema": query.schema}}
    return _present(
        model=endpoint.model,
        messages=[*system, *query.messages],
        stop=list(query.stop) or None,
        temperature=query.temperature,
        response_format=schema if query.schema else None,
        **{"max_completion_tokens" if endpoint.official else "max_tokens": query.max_tokens},
    )


def _openai_completion(response: Json) -> Completion:
    choice, usage = response["choices"][0], response.get("usage")
    content = choice["message"].get("content") or ""
    return Completion(
        content if isinstance(content, str) else _text(content),
        Usage(1, _tokens(usage, "prompt_tokens"), _tokens(usage, "completion_tokens")),
        truncated=choice.get("finish_reason") in ("length", "content_filter"),
        refusal=str(choice["message"].get("refusal") or _filtered(choice.get("finish_reason"))),
    )


def _responses_request(endpoint: Endpoint, query: Query) -> Json:
    schema = {"type": "json_schema", "name": "reply", "schema": query.schema, "strict": False}
    return _present(
        model=endpoint.model,
        instructions=query.system or None,
        input=query.messages,
        temperature=query.temperature,
        max_output_tokens=query.max_tokens,
        text={"format": schema} if query.schema else None,
        store=False,  # by default the server keeps the prompt
    )


def _responses_completion(response: Json) -> Completion:
    usage = response.get("usage")
    parts = [part for item in response["output"] if item["type"] == "message" for part in item["content"]]
    refusal = "".join(part.get("refusal") or "" for part in parts)
    return Completion(
        _text(parts),
        Usage(1, _tokens(usage, "input_tokens"), _tokens(usage, "output_tokens")),
        truncated=response.get("status") == "incomplete",
        refusal=refusal or _filtered((response.get("incomplete_details") or {}).get("reason")),
    )


def _anthropic_request(endpoint: Endpoint, query: Query) -> Json:
    return _present(
        model=endpoint.model,
        system=query.system or None,
        messages=query.messages,
        stop_sequences=list(query.stop) or None,
        temperature=query.temperature,
        max_tokens=query.max_tokens or ANTHROPIC_REPLY_TOKENS,
        output_config={"format": {"type": "json_schema", "schema": query.schema}} if query.schema else None,
    )


def _anthropic_completion(response: Json) -> Completion:
    usage = response.get("usage")
    read = _tokens(usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return Completion(
        _text(response["content"]),
        Usage(1, read, _tokens(usage, "output_tokens")),
        truncated=response.get("stop_reason") not in (None, "end_turn", "stop_sequence"),
        refusal=_filtered(response.get("stop_reason")),
    )


def _gemini_request(endpoint: Endpoint, query: Query) -> Json:
    return _present(
        systemInstruction={"parts": [{"text": query.system}]} if query.system else None,
        contents=[
            {
                "role": "user" if message["role"] == "user" else "model",
                "parts": [{"text": message["content"]}],
            }
            for message in query.messages
        ],
        generationConfig=_present(
            temperature=query.temperature,
            maxOutputTokens=query.max_tokens,
            stopSequences=list(query.stop) or None,
            responseMimeType="application/json" if query.schema else None,
            responseJsonSchema=query.schema or None,
        ),
    )


def _gemini_completion(response: Json) -> Completion:
    usage = response.get("usageMetadata")
    blocked = response.get("promptFeedback", {}).get("blockReason")
    candidate = {} if blocked else response["candidates"][0]
    wrote = _tokens(usage, "candidatesTokenCount", "thoughtsTokenCount")
    return Completion(
        _text(candidate.get("content", {}).get("parts", [])),
        Usage(1, _tokens(usage, "promptTokenCount"), wrote),
        truncated=candidate.get("finishReason") not in (None, "STOP"),
        refusal=str(blocked or _filtered(candidate.get("finishReason"))),
    )


DIALECTS = {
    "openai": Dialect(
        _bearer,
        lambda endpoint: f"{endpoint.url.path}/chat/completions",
        _openai_request,
        _openai_completion,
    ),
    "responses": Dialect(
        _bearer,
        lambda endpoint: f"{endpoint.url.path}/responses",
        _responses_request,
        _responses_completion,
    ),
    "anthropic": Dialect(
        lambda key: _present(**{"x-api-key": key or None, "anthropic-version": "2023-06-01"}),
        lambda endpoint: f"{endpoint.url.path.removesuffix('/v1')}/v1/messages",
        _anthropic_request,
        _anthropic_completion,
    ),
    "gemini": Dialect(
        lambda key: _present(**{"x-goog-api-key": key or None}),
        lambda endpoint: f"{_model_path(endpoint)}:generateContent",
        _gemini_request,
        _gemini_completion,
    ),
}


def context_size(endpoint: Endpoint, get: Callable[..., Json]) -> int | None:
    """Return the size that the server reports, or a default, or None if Ollama does not say.

    `get` returns the JSON at a path, or {}. Given a body too, it posts that.
    """
    if endpoint.provider != "openai":
        return _size(get(_model_path(endpoint))) or OFFICIAL_CONTEXT[endpoint.provider]
    if endpoint.official:
        return OFFICIAL_CONTEXT["openai"]
    if size := _listed_size(get(_model_path(endpoint)).get("data"), endpoint.model):
        return size
    root = endpoint.url.path.removesuffix("/v1")
    if size := _size(get(f"{root}/props").get("default_generation_settings")):
        return size
    if (loaded := get(f"{root}/api/ps").get("models")) is None:
        return UNKNOWN_CONTEXT
    if size := _listed_size(loaded, endpoint.model):
        return size
    get(f"{root}/api/generate", {"model": endpoint.model, "stream": False})  # with no prompt, it only loads
    return _listed_size(get(f"{root}/api/ps").get("models"), endpoint.model)


def _listed_size(models: object, name: str) -> int | None:
    for entry in models if isinstance(models, list) else []:
        if isinstance(entry, dict) and entry.get("id", entry.get("name")) in (name, f"{name}:latest"):
            return _size(entry)
    return None


def _size(entry: object) -> int | None:
    sizes = map(entry.get, _SIZE_FIELDS) if isinstance(entry, dict) else []
    return next((size for size in sizes if isinstance(size, int) and size >= 256), None)
