"""What a request gives up when a server refuses part of it."""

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
    Fallback.NO_SCHEMA: "",  # servers refuse a schema in too many ways to list, and it is only a wish
}


def request(endpoint: Endpoint, query: Query, fallbacks: Set[Fallback]) -> Json:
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


def next_fallback(endpoint: Endpoint, query: Query, made: Set[Fallback], complaint: str) -> Fallback | None:
    """The next concession that answers the server's complaint and changes the request."""
    refused = request(endpoint, query, made)
    for fallback, pattern in _TRIGGERS.items():
        if re.search(pattern, complaint, re.I) and request(endpoint, query, {*made, fallback}) != refused:
            return fallback
    return None
