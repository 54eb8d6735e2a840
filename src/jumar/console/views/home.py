"""What waits, and what has run."""

from jumar.console.request import PageRequest, View
from jumar.runs.registry import FAMILIES

METHODS = {name: family.title for name, family in FAMILIES.items() if family.title}


def show(request: PageRequest) -> View:
    method = request.query.get("method") if request.query.get("method") in METHODS else None
    runs = request.fetched(request.project.store.runs.newest(method=method, **request.window))
    return View(
        "home.html", {"runs": runs, "pending": request.project.inbox(), "methods": METHODS, "method": method}
    )
