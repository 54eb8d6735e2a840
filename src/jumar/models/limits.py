"""Find out how many tokens a model's context holds."""

from collections.abc import Callable
from typing import Any

from jumar.models.dialects import model_path
from jumar.models.endpoint import Endpoint

OFFICIAL_CONTEXT = {"openai": 128_000, "anthropic": 200_000, "gemini": 128_000}
UNKNOWN_CONTEXT = 16_384
OLLAMA_CONTEXT = 4096  # its smallest default; it silently truncates a longer prompt

_SIZE_FIELDS = (
    "n_ctx",  # llama.cpp
    "max_model_len",  # vLLM, SGLang
    "context_length",  # OpenRouter, Together, Ollama
    "context_window",  # Groq
    "max_context_length",  # Mistral
    "max_input_tokens",  # Anthropic, LiteLLM
    "inputTokenLimit",  # Gemini
)


def context_size(endpoint: Endpoint, get: Callable[[str], Any]) -> int:
    """Return the size that the server reports, or a default. `get` fetches the JSON at a path, or {}."""
    if endpoint.provider != "openai":
        return _size(get(model_path(endpoint))) or OFFICIAL_CONTEXT[endpoint.provider]
    if endpoint.official:
        return OFFICIAL_CONTEXT["openai"]
    if size := _listed_size(get(model_path(endpoint)).get("data"), endpoint.model):
        return size
    root = endpoint.url.path.removesuffix("/v1")
    if size := _size(get(f"{root}/props").get("default_generation_settings")):
        return size
    if (loaded := get(f"{root}/api/ps").get("models")) is not None:
        return _listed_size(loaded, endpoint.model) or OLLAMA_CONTEXT
    return UNKNOWN_CONTEXT


def _listed_size(models: object, name: str) -> int | None:
    for entry in models if isinstance(models, list) else []:
        if isinstance(entry, dict) and entry.get("id", entry.get("name")) in (name, f"{name}:latest"):
            return _size(entry)
    return None


def _size(entry: object) -> int | None:
    sizes = map(entry.get, _SIZE_FIELDS) if isinstance(entry, dict) else []
    return next((size for size in sizes if isinstance(size, int) and size >= 256), None)
