"""An evolution: its scores and lineage, each batch, and each harness and trace."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from jumar.console.charts import Lineage, Plot
from jumar.console.request import PageRequest, View
from jumar.errors import UsageError
from jumar.evolve.history import Batch, Evolution
from jumar.evolve.runs import roll_back, scores_of
from jumar.evolve.scores import ARMS, DIFFERENCES, batch_arms
from jumar.store.runs import Run
from jumar.usage import Usage

_BATCHES_PER_PAGE = 10
_PLOTTED = ("baseline", "prequential", "committed")


def overview(request: PageRequest, run: Run) -> dict[str, Any]:
    past = Evolution.open(request.project.store, run.id)
    batches = request.page_of(past.batches, _BATCHES_PER_PAGE)
    shown, arms = batches.items, {batch.number: batch_arms(batch) for batch in batches.items}
    lines = {
        name: [fmean(own[name].values()) if own.get(name) else None for own in arms.values()]
        for name in _PLOTTED
    }
    return {
        "past": past,
        "batches": batches,
        "arms": arms,
        "costs": _costs(past.batches),
        "scores": scores_of(request.project.store, past),
        "meanings": ARMS,
        "differences": DIFFERENCES,
        "plot": Plot(list(arms), lines, 1) if any(arms.values()) else None,
        "lineage": Lineage.of(shown, past.plan.rounds, past.plan.branches) if shown else None,
    }


def roll_back_to(request: PageRequest, run: Run) -> str:
    return roll_back(
        request.project, run.id, request.form.get("harness"), by=request.project.user
    ).reason.message


def batch(request: PageRequest, run: str, number: int) -> View:
    past, found = _batch(request, run, number)
    measured = found.measured.marks if found.measured else {}
    marks = {name: dict(zip(found.opened.tasks, own, strict=True)) for name, own in measured.items()}
    values = {"past": past, "batch": found, "rows": request.page_of(past.matrix(number)), "marks": marks}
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


def _costs(batches: Sequence[Batch]) -> dict[int, tuple[Usage, float]]:
    """Each batch's own, from the running totals."""
    costs, usage, seconds = {}, Usage(), 0.0
    for closed in (batch.closed for batch in batches if batch.closed):
        total = closed.solver + closed.agent
        costs[closed.batch] = total - usage, closed.seconds - seconds
        usage, seconds = total, closed.seconds
    return costs
