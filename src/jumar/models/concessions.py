"""What a request gives up when a server refuses part of it."""

import re
from collections.abc import Set
from dataclasses import replace
from enum import Enum, auto

from jumar.models.dialects import DIALECTS, Json
from jumar.models.endpoint import Endpoint
from jumar.models.protocol import Query

SMALLEST_REPLY_LIMIT = 4096  # every Anthropic model allows this much


class Concession(Enum):
    NEWER_LIMIT_NAME = auto()
    NO_LIMIT = auto()
    NO_TEMPERATURE = auto()
    NO_SYSTEM = auto()
    NO_SCHEMA = auto()


_COMPLAINTS = {
    Concession.NEWER_LIMIT_NAME: "max_completion_tokens",
    Concession.NO_LIMIT: r"max_?(completion|output|new)?_?tokens",
    Concession.NO_TEMPERATURE: "temperature",
    Concession.NO_SYSTEM: r"\bsystem\b|developer instruction|roles must alternate",
    Concession.NO_SCHEMA: "",  # servers refuse a schema in too many ways to list, and it is only a wish
}


def request(endpoint: Endpoint, query: Query, concessions: Set[Concession]) -> Json:
    if Concession.NO_SCHEMA in concessions:
        query = replace(query, schema=None)
    if Concession.NO_SYSTEM in concessions and query.system:
        query = replace(query, system="", prompt=f"{query.system}\n\n{query.prompt}")
    if Concession.NO_LIMIT in concessions:
        query = replace(query, max_tokens=SMALLEST_REPLY_LIMIT if endpoint.provider == "anthropic" else None)
    body = DIALECTS[endpoint.provider].request(endpoint, query)
    if Concession.NO_TEMPERATURE in concessions:
        del body.get("generationConfig", body)["temperature"]
    if Concession.NEWER_LIMIT_NAME in concessions and endpoint.provider == "openai" and "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")
    return body


def concede(endpoint: Endpoint, query: Query, made: Set[Concession], complaint: str) -> Concession | None:
    """The next concession that answers the server's complaint and changes the request."""
    refused = request(endpoint, query, made)
    for concession, pattern in _COMPLAINTS.items():
        if re.search(pattern, complaint, re.I) and request(endpoint, query, {*made, concession}) != refused:
            return concession
    return None
