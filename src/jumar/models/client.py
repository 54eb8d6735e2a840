"""Call a model over HTTP. Retry the errors that may be transient, and drop what its server refuses."""

import json
import random
import re
import time
from collections.abc import Set
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from functools import cached_property

from jumar.config import ModelSettings
from jumar.errors import Abstention
from jumar.models.cli_errors import LONGEST_WAIT
from jumar.models.dialects import (
    ANTHROPIC_THINKING_TOKENS,
    DIALECTS,
    MALFORMED,
    OLLAMA_CONTEXT,
    Json,
    context_size,
)
from jumar.models.endpoint import Endpoint
from jumar.models.faults import diagnose, needs_responses_api, quotable, reported_error, retry_after
from jumar.models.protocol import Completion, Query
from jumar.models.transport import RateLimiter, Response, Transport

FIRST_BACKOFF = 0.5  # seconds; it doubles
LONGEST_BACKOFF = 30
PROBE_SECONDS = 10
SMALLEST_REPLY_LIMIT = 4096  # every Anthropic model allows this much

_TRANSIENT = ("model-unreachable", "model-unavailable", "rate-limited")
_RETRIED_ONCE = ("model-timeout", "malformed-reply")  # each try may be paid for, and a second rarely helps


class Fallback(Enum):
    """A way to simplify a request. Each value is the pattern of the errors that call for it."""

    NEWER_LIMIT_NAME = "max_completion_tokens"
    NO_LIMIT = r"max_?(completion|output|new)?_?tokens"
    NO_TEMPERATURE = "temperature"
    NO_SYSTEM = r"\bsystem\b|developer instruction|roles must alternate"
    NO_STOP = "stop"
    NO_SCHEMA = ""  # any error: servers word this one in too many ways


class HttpModel:
    def __init__(self, endpoint: Endpoint, settings: ModelSettings) -> None:
        self.name = endpoint.model
        self._endpoint, self._settings = endpoint, settings
        self._limiter = RateLimiter(settings.requests_per_minute)
        self._fallbacks: frozenset[Fallback] = frozenset()  # for every request
        self._by_options: dict[str, frozenset[Fallback]] = {}  # for those with the same options
        self._limits_replies = True  # until a query's limit proves too low, or to rest on a guess

    @cached_property
    def context_tokens(self) -> int:
        size = self._settings.context_tokens or context_size(self._endpoint, self._get)
        if size is None:
            self._limits_replies = False
        return size or OLLAMA_CONTEXT

    def complete(self, query: Query) -> Completion:
        """Return the reply. If thinking used up a limit that the user did not set, ask again without it."""
        reply = self._retry(limited := self._limited(query))
        if reply.truncated and not (reply.has_answer or reply.refusal):
            self._limits_replies = False
            if self._limited(query) != limited:
                again = self._retry(self._limited(query))
                return replace(again, usage=reply.usage + again.usage)
        return reply

    def _limited(self, query: Query) -> Query:
        highest = ANTHROPIC_THINKING_TOKENS if self._endpoint.provider == "anthropic" else None
        limit = query.max_tokens if self._limits_replies else highest
        limits = filter(None, (self._settings.reply_tokens or limit, query.cut_at))
        return replace(query, max_tokens=min(limits, default=None))

    def _retry(self, query: Query) -> Completion:
        failures = 0
        while True:
            try:
                return self._negotiate(query)
            except Abstention as error:
                code = error.reason.code
                retry = code in _TRANSIENT or (code in _RETRIED_ONCE and not failures)
                if not retry or failures == self._settings.retries:
                    raise
            time.sleep(min(FIRST_BACKOFF * 2**failures, LONGEST_BACKOFF) * random.uniform(0.75, 1))
            failures += 1

    def _negotiate(self, query: Query) -> Completion:
        """Send the query. Drop each part that the server refuses, here and in later requests."""
        options = _options(query)
        endpoint, fallbacks = self._endpoint, self._fallbacks | self._by_options.get(repr(options), set())
        while True:
            response = self._post(endpoint, body := _body(endpoint, query, fallbacks))
            if completion := _completion(endpoint, response):
                self._endpoint = endpoint
                self._fallbacks |= fallbacks.difference(options)
                if fallbacks.intersection(options):
                    self._by_options[repr(options)] = fallbacks
                return completion
            if needs_responses_api(endpoint, response):
                endpoint = replace(endpoint, api="responses")
                continue
            error = diagnose(endpoint, response)
            if error.reason.code in _TRANSIENT and (wait := retry_after(response)):
                self._limiter.hold(min(wait, LONGEST_WAIT))
            # Some servers answer 500 to a field that they do not know.
            negotiable = response.status in (400, 422, 500, 501)
            if not negotiable or error.reason.code not in ("model-refused", "model-unavailable"):
                raise error
            tries = (fallbacks | {new} for new in Fallback if re.search(new.value, response.text, re.I))
            if not (simpler := next((each for each in tries if _body(endpoint, query, each) != body), None)):
                raise error
            fallbacks = simpler

    def _post(self, endpoint: Endpoint, body: Json) -> Response:
        seconds = self._settings.request_timeout
        self._limiter.wait_turn()
        try:
            return self._transport.request(DIALECTS[endpoint.api].route(endpoint), body, seconds)
        except TimeoutError:
            problem = f"{self.name} at {endpoint.address} gave no reply in {seconds:g} seconds."
            raise Abstention("model-timeout", f"{problem} Raise `request_timeout`.") from None
        except ConnectionError as error:
            problem = f"Cannot reach the model at {endpoint.address} ({quotable(endpoint, str(error))})."
            raise Abstention("model-unreachable", f"{problem} Check the URL and its server.") from None

    def _get(self, path: str, body: Json | None = None) -> Json:
        limit = self._settings.request_timeout  # to load a model may take as long as to ask it
        with suppress(OSError, *MALFORMED):
            response = self._transport.request(path, body, limit if body else min(PROBE_SECONDS, limit))
            if response.status == 200:
                return dict(json.loads(response.text))
        return {}

    @cached_property
    def _transport(self) -> Transport:
        endpoint = self._endpoint
        if endpoint.needs_key and not endpoint.key:
            raise Abstention("key-missing", f"{self.name} needs a key. Set {endpoint.key_variable}.")
        try:
            return Transport(endpoint, DIALECTS[endpoint.api].headers(endpoint.key))
        except (ImportError, OSError, ValueError) as error:
            problem = f"The proxy or certificate settings are unusable ({quotable(endpoint, str(error))})."
            raise Abstention("bad-proxy", f"{problem} Check HTTPS_PROXY and SSL_CERT_FILE.") from None


def _options(query: Query) -> dict[Fallback, object]:
    """Return the parts that a server may refuse for their value alone, so that other requests keep theirs."""
    parts = {
        Fallback.NO_LIMIT: query.cut_at,
        Fallback.NO_TEMPERATURE: query.temperature > 1,
        Fallback.NO_SYSTEM: [role for role, _ in query.earlier],
        Fallback.NO_STOP: query.stop,
        Fallback.NO_SCHEMA: query.schema,
    }
    return {fallback: value for fallback, value in parts.items() if value}


def _body(endpoint: Endpoint, query: Query, fallbacks: Set[Fallback]) -> Json:
    if Fallback.NO_SCHEMA in fallbacks:
        query = replace(query, schema=None)
    if Fallback.NO_SYSTEM in fallbacks and query.system:
        query = replace(query, system="", earlier=(), prompt=f"{query.system}\n\n{query.transcript}")
    if Fallback.NO_STOP in fallbacks:
        query = replace(query, stop=())
    if Fallback.NO_LIMIT in fallbacks:
        query = replace(query, max_tokens=SMALLEST_REPLY_LIMIT if endpoint.api == "anthropic" else None)
    body = DIALECTS[endpoint.api].request(endpoint, query)
    if Fallback.NO_TEMPERATURE in fallbacks:
        del body.get("generationConfig", body)["temperature"]
    if Fallback.NEWER_LIMIT_NAME in fallbacks and endpoint.api == "openai" and "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")
    return body


def _completion(endpoint: Endpoint, response: Response) -> Completion | None:
    if response.status != 200 or reported_error(response):
        return None
    try:
        completion = DIALECTS[endpoint.api].completion(json.loads(response.text))
    except MALFORMED:
        return None
    text = completion.text.encode(errors="replace").decode()
    return replace(completion, text=text, refusal=quotable(endpoint, completion.refusal))
