"""Lets through only the browser of the person who started the console."""

import secrets
from dataclasses import dataclass, field

from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass
class Guard:
    """Requires the token in each URL. A cookie would also be sent to every other server on this host."""

    port: int
    token: str = field(default_factory=secrets.token_urlsafe)
    _ticket: str = field(default_factory=secrets.token_urlsafe)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/?token={self.token}"

    @property
    def one_time_url(self) -> str:
        """A URL that works once, for the browser's command line, which other processes can read."""
        return f"http://127.0.0.1:{self.port}/?ticket={self._ticket}"

    async def __call__(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = self._refusal(request) or await call_next(request)
        response.headers.update(HEADERS)
        return response

    def _refusal(self, request: Request) -> Response | None:
        host = request.headers.get("host")
        if host not in (f"127.0.0.1:{self.port}", f"localhost:{self.port}"):
            return PlainTextResponse("The console answers only at its own address.", 403)
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return PlainTextResponse("The console takes no request from another site.", 403)
        if _same(request.query_params.get("ticket", ""), self._ticket):
            self._ticket = secrets.token_urlsafe()
            return RedirectResponse(self.url, 303)
        if not _same(request.query_params.get("token", ""), self.token):
            return PlainTextResponse("Open the URL that `jumar console` printed, with its token.", 403)
        return None


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
