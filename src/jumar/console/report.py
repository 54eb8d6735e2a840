"""A run as one HTML file that needs nothing else: the console's own pages, one after another."""

import base64
import hashlib
from collections.abc import Iterator

from markupsafe import Markup, escape

from jumar.console.rendering import render, style_sheets
from jumar.console.request import PageRequest, View
from jumar.console.routes import view_at
from jumar.console.sharing import shareable
from jumar.errors import JumarError
from jumar.project import Project
from jumar.runs.private import Private
from jumar.store import Run


def report(project: Project, run: str | None = None) -> str:
    found = project.find_run(run)
    private, request = Private(project, found), PageRequest(project, whole=True)
    pages = "".join(render(view, None) for view in _views(request, found))
    style = style_sheets()
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    values = {
        "title": shareable(escape(found.started.goal), private).unescape(),
        "pages": shareable(pages, private),
        "style": Markup(style),
        "digest": digest,
    }
    return render(View("report.html", values), None)


def _views(request: PageRequest, run: Run) -> Iterator[View]:
    for path in [f"/runs/{run.id}", *request.project.report(run.id).pages()]:
        yield view_at(request, path)
    if run.result and run.result.receipt:
        try:
            yield view_at(request, f"/runs/{run.id}/receipt")
        except JumarError as error:  # as where the run was made with another key
            yield View("missing.html", {"problem": f"The receipt is left out. {error}"})
