"""The pages below an evolution: each batch, harness and trace."""

from jumar.console.request import PageRequest, View
from jumar.errors import UsageError
from jumar.evolve.history import Batch, Evolution


def batch(request: PageRequest, run: str, number: int) -> View:
    past, found = _batch(request, run, number)
    measured = found.measured.marks if found.measured else {}
    marks = {name: dict(zip(found.opened.tasks, own, strict=True)) for name, own in measured.items()}
    values = {"past": past, "batch": found, "rows": request.paging.of(past.matrix(number)), "marks": marks}
    return View("batch.html", values | {"run": request.project.find_run(run)})


def trace(request: PageRequest, run: str, number: int, harness: str) -> View:
    past, found = _batch(request, run, number)
    traces = past.traces(number, harness) if harness in found.pool else []
    own = next((each for each in traces if each.task == request.query.get("task")), None)
    if own is None:
        raise UsageError("bad-usage", f"Batch {number} has no trace of {harness} on that task.")
    values = {"batch": found, "harness": harness, "trace": own}
    return View("trace.html", values | {"run": request.project.find_run(run)})


def source(request: PageRequest, run: str, harness: str) -> View:
    past = Evolution.open(request.project.store, run)
    values = {"past": past, "harness": harness, "source": past.source(harness)}
    return View("harness.html", values | {"run": request.project.find_run(run)})


def _batch(request: PageRequest, run: str, number: int) -> tuple[Evolution, Batch]:
    past = Evolution.open(request.project.store, run)
    if not 1 <= number <= len(past.batches):
        raise UsageError("bad-usage", f"Run {past.run} has no batch {number}.")
    return past, past.batches[number - 1]
