"""What waits, and what has run."""

from jumar.console.visit import View, Visit

METHODS = {"run": "Runs", "verify": "Verifications", "sketch": "Sketches", "evolve": "Evolutions"}


def show(visit: Visit) -> View:
    method = visit.query.get("method") if visit.query.get("method") in METHODS else None
    runs = visit.fetched(visit.project.store.runs.newest(method=method, **visit.window))
    return View(
        "home.html", {"runs": runs, "pending": visit.project.inbox(), "methods": METHODS, "method": method}
    )
