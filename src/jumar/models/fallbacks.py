"""Simplify a request when a server refuses part of it."""

import re
from collections.abc import Set
from dataclasses import replace
from enum import Enum

from jumar.models.dialects import DIALECTS, Json
from jumar.models.endpoint import Endpoint
from jumar.models.protocol import Query

SMALLEST_REPLY_LIMIT = 4096  # every Anthropic model allows this much


class Fallback(Enum):
    """A way to simplify a request. Each value is the pattern of the errors that call for it."""

    NEWER_LIMIT_NAME = "max_completion_tokens"
    NO_LIMIT = r"max_?(completion|output|new)?_?tokens"
    NO_TEMPERATURE = "temperature"
    NO_SYSTEM = r"\bsystem\b|developer instruction|roles must alternate"
    NO_SCHEMA = ""  # any error: servers word this one in too many ways


def request_body(endpoint: Endpoint, query: Query, fallbacks: Set[Fallback]) -> Json:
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
    matching = (fallback for fallback in Fallback if re.search(fallback.value, error, re.I))
    return next((new for new in matching if request_body(endpoint, query, {*used, new}) != refused), None)
