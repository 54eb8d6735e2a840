"""Simplify a request when a server refuses part of it."""

import re
from collections.abc import Set
from dataclasses import replace
from enum import Enum, auto

from jumar.models.dialects import DIALECTS, Json
from jumar.models.endpoint import Endpoint
from jumar.models.protocol import Query

SMALLEST_REPLY_LIMIT = 4096  # every Anthropic model allows this much


class Fallback(Enum):
    NEWER_LIMIT_NAME = auto()
    NO_LIMIT = auto()
    NO_TEMPERATURE = auto()
    NO_SYSTEM = auto()
    NO_SCHEMA = auto()


_TRIGGERS = {
    Fallback.NEWER_LIMIT_NAME: "max_completion_tokens",
    Fallback.NO_LIMIT: r"max_?(completion|output|new)?_?tokens",
    Fallback.NO_TEMPERATURE: "temperature",
    Fallback.NO_SYSTEM: r"\bsystem\b|developer instruction|roles must alternate",
    Fallback.NO_SCHEMA: "",  # any error: servers word this one in too many ways
}


def request_body(endpoint: Endpoint, query: Query, fallbacks: Set[Fallback]) -> Json:
    """Return the request's body, with `fallbacks` applied."""
    if Fallback.NO_SCHEMA in fallbacks:
        query = replace(query, schema=None)
    if Fallback.NO_SYSTEM in fallbacks and query.system:
        query = replace(query, system="", prompt=f"{query.system}\n\n{query.prompt}")
    if Fallback.NO_LIMIT in fallbacks:
        query = replace(query, max_tokens=SMALLEST_REPLY_LIMIT if endpoint.provider == "anthropic" else None)
    body = DIALECTS[endpoint.provider].request(endpoint, query)
    if Fallback.NO_TEMPERATURE in fallbacks:
        del body.get("generationConfig", body)["temperature"]
    if Fallback.NEWER_LIMIT_NAME in fallbacks and endpoint.provider == "openai" and "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")
    return body


def next_fallback(endpoint: Endpoint, query: Query, used: Set[Fallback], error: str) -> Fallback | None:
    """Return the first fallback that matches the server's error and changes the request."""
    refused = request_body(endpoint, query, used)
    for fallback, pattern in _TRIGGERS.items():
        if re.search(pattern, error, re.I) and request_body(endpoint, query, {*used, fallback}) != refused:
            return fallback
    return None
