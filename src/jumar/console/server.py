"""Serves the console's pages on loopback."""

import socket
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from jumar.console.background import Background
from jumar.console.guard import Guard
from jumar.console.pulse import Pulse
from jumar.console.rendering import prepare_run_page, render
from jumar.console.repeats import Repeats, stamped
from jumar.console.request import PageRequest, Redirect, View
from jumar.console.routes import PAGES, Handler
from jumar.errors import JumarError, UsageError
from jumar.project import Project

MAX_FORM_BYTES = 4 << 20


class Console:
    def __init__(self, project: Project, guard: Guard) -> None:
        self.project, self.guard = project, guard
        self.background, self.repeats, self.pulse = Background(), Repeats(), Pulse(project.store)

    def application(self) -> Starlette:
        pages = [self._route(path, *handlers) for path, handlers in PAGES.items()]
        pulse = Route("/pulse", lambda http: PlainTextResponse(self._pulse()))
        static = Mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
        return Starlette(
            routes=[*pages, pulse, static], middleware=[Middleware(BaseHTTPMiddleware, self.guard)]
        )

    def link(self, path: str, **query: object) -> str:
        return f"{quote(path)}?{urlencode({**query, 'token': self.guard.token}, errors='replace')}"

    def _route(self, path: str, show: Handler, act: Handler | None) -> Route:
        async def endpoint(http: Request) -> Response:
            body = b""
            async for chunk in http.stream():
                if len(body := body + chunk) > MAX_FORM_BYTES:
                    return PlainTextResponse("The form is over the limit of 4 MiB.", 413)
            form = {k: v.replace("\r\n", "\n") for k, v in parse_qsl(body.decode(errors="replace"))}
            request = PageRequest(self.project, http.query_params, form, self.background)
            handlers = [show]
            if act and http.method == "POST":
                handlers.insert(0, partial(self._once, act, http.url.path))
            return await run_in_threadpool(self._answer, http, request, handlers)

        return Route(path, endpoint, methods=["GET", "POST"] if act else ["GET"])

    def _once(self, act: Handler, path: str, request: PageRequest, /, **names: object) -> View | Redirect:
        return self.repeats.once(path, request.form, partial(act, request, **names))

    def _answer(self, http: Request, request: PageRequest, handlers: list[Handler]) -> Response:
        """Try the handlers in turn, so that a form that fails shows its page again, with what was typed."""
        pulse, problem = self._pulse(), ""
        outcome: View | Redirect = View("missing.html", {})
        for handler in handlers:
            try:
                outcome = handler(request, **http.path_params)
                break
            except (JumarError, OSError) as error:
                problem = problem or str(error)
        if isinstance(outcome, Redirect):
            return RedirectResponse(self.link(outcome.path, notice=outcome.notice), 303)
        frame = {
            "project": self.project.root.name,
            "token": self.guard.token,
            "path": http.url.path,
            "pulse": pulse,
            "done": "notice" in request.query and http.method == "GET",
            "answer": http.method == "POST" and not problem,
            "waiting": len(self.project.store.inbox.pending()),
            "notice": "" if problem else request.query.get("notice", ""),
            "problem": problem,
            "form": request.form,
        }
        status = 200 if not problem else 409 if http.method == "POST" else 404
        return HTMLResponse(stamped(render(outcome, self.link, **frame)), status)

    def _pulse(self) -> str:
        """Return a value that changes whenever a page may have changed."""
        return f"{self.pulse()}.{self.background.changes}"


def serve(project: Project, port: int, ready: Callable[[Guard], None]) -> None:
    """Listen on loopback until interrupted. `ready` is called once connections are taken."""
    project.runs(1)  # raises outside a project
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UsageError(
            "bad-usage", f"Cannot listen on port {port}: {error.strerror}. Try --port 0."
        ) from error
    with listener:
        guard = Guard(listener.getsockname()[1])
        application = Console(project, guard).application()
        # No access log: each URL holds the token.
        config = uvicorn.Config(application, log_level="warning", access_log=False, lifespan="off", ws="none")
        ready(guard)
        threading.Thread(target=prepare_run_page, daemon=True).start()  # while the browser starts
        uvicorn.Server(config).run([listener])
