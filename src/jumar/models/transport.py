"""Send HTTP requests, with a deadline for each and a rate limit that threads share."""

import json
import threading
import time
import weakref
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache

import httpx2

from jumar.models.endpoint import Endpoint

MAX_RESPONSE_BYTES = 32 << 20
CONNECT_SECONDS = 15

_certificates = cache(httpx2.create_ssl_context)


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    text: str


class Transport:
    def __init__(self, endpoint: Endpoint, headers: Mapping[str, str]) -> None:
        self._url = endpoint.url
        # Redirects are not followed, since the key would go with them. A proxy cannot reach our loopback.
        self._client = httpx2.Client(
            headers={"user-agent": "jumar", "content-type": "application/json", **headers},
            limits=httpx2.Limits(max_connections=None),
            trust_env=not endpoint.local,
            verify=_certificates(),
        )
        weakref.finalize(self, self._client.close)

    def request(self, path: str, body: object, seconds: float) -> Response:
        """POST `body`, or GET if it is None. Raise `TimeoutError` after `seconds`, or `ConnectionError`."""
        outcome: Future[Response] = Future()

        def work() -> None:
            try:
                outcome.set_result(self._request(path, body, seconds))
            except Exception as error:
                outcome.set_exception(error)

        # A socket's timeout restarts with each byte, so another thread reads while this one waits.
        threading.Thread(target=work, daemon=True).start()
        try:
            return outcome.result(seconds)
        except (httpx2.ReadTimeout, httpx2.WriteTimeout):
            raise TimeoutError from None
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            raise ConnectionError(str(error) or type(error).__name__) from None

    def _request(self, path: str, body: object, seconds: float) -> Response:
        deadline = time.monotonic() + seconds
        with self._client.stream(
            "GET" if body is None else "POST",
            self._url._replace(path=path).geturl(),
            content=None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace"),
            timeout=httpx2.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS)),
        ) as response:
            content = bytearray()
            for chunk in response.iter_bytes():
                content += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(content) > MAX_RESPONSE_BYTES:
                    raise ConnectionError("the response is larger than the limit of 32 MiB")
        return Response(response.status_code, response.headers, content.decode("utf-8-sig", "replace"))


class RateLimiter:
    """Spaces the requests of all threads evenly."""

    def __init__(self, requests_per_minute: int | None) -> None:
        self._interval = 60 / requests_per_minute if requests_per_minute else 0
        self._next = 0.0
        self._lock = threading.Lock()

    def wait_turn(self) -> None:
        while True:
            with self._lock:
                now = time.monotonic()
                remaining = self._next - now
                if remaining <= 0:
                    self._next = now + self._interval
                    return
            time.sleep(remaining)

    def hold(self, seconds: float) -> None:
        """Delay every thread's next request by `seconds`."""
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)
