"""A run as one HTML file that needs nothing else: the console's own pages, one after another."""

import base64
import hashlib
from collections.abc import Iterator
from pathlib import Path

from markupsafe import Markup

from jumar.console.rendering import render
from jumar.console.request import PageRequest, View
from jumar.console.views import evolution, runs
from jumar.errors import JumarError
from jumar.project import Project
from jumar.text import redact


def report(project: Project, run: str | None = None) -> str:
    found = project.find_run(run)
    sections = [
        Markup(redact(render(view, None))) for view in _views(PageRequest(project, whole=True), found.id)
    ]
    style = (Path(__file__).with_name("static") / "console.css").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    values = {
        "title": redact(found.started.goal),
        "sections": sections,
        "style": Markup(style),
        "digest": digest,
    }
    return render(View("report.html", values), None)


def _views(request: PageRequest, run: str) -> Iterator[View]:
    yield (first := runs.show(request, run))
    values = first.values
    if past := values.get("past"):
        yield from (evolution.batch(request, run, batch.number) for batch in past.batches)
        yield from (evolution.source(request, run, harness) for harness in past.lineage(past.harness))
    elif "steps" in values:
        yield from (runs.revision(request, run, step.revision) for step in values["steps"].items)
    else:
        yield from (runs.revision(request, run, call.event.revision) for call in values["calls"].items)
    if values["run"].result and values["run"].result.receipt:
        try:
            yield runs.receipt(request, run)
        except JumarError as error:  # as where the run was made with another key
            yield View("missing.html", {"problem": f"The receipt is left out. {error}"})
