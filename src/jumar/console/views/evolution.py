"""The pages below an evolution: each batch, harness and trace."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from markupsafe import Markup

from jumar.agents.calls import AgentCalled
from jumar.agents.protocol import Patch
from jumar.console.diffs.painting import paint
from jumar.console.diffs.patch import Line
from jumar.console.request import PageRequest, View
from jumar.errors import UsageError
from jumar.evolve.domains import Mark
from jumar.evolve.events import START
from jumar.evolve.harness.files import texts_of
from jumar.evolve.harness.traces import Trace, traces_file
from jumar.evolve.history import Batch, Evolution
from jumar.evolve.pages.evolution import RULING_TONES, standings
from jumar.evolve.report import EvolveReport
from jumar.evolve.scoring.labels import LABEL
from jumar.evolve.scoring.scores import out_of
from jumar.evolve.search.drafts import PROBE_FILE
from jumar.evolve.search.finals import REPLAYED, UNSEEN
from jumar.evolve.search.pool import MatrixRow, matrix
from jumar.text import clip

_MOST_COLOURED = 100_000  # characters
OWN = ""  # the batch's own tasks, beside the unseen and the replayed ones


class Experiment(NamedTuple):
    """A judge's probe, or a proposer's trial or probe, on one set of tasks."""

    name: str
    tasks: str


@dataclass(frozen=True)
class BatchView:
    report: EvolveReport
    batch: Batch

    @property
    def past(self) -> Evolution:
        return self.report.past

    def folders(self, tasks: str) -> list[str]:
        """Return where the traces on a set of tasks are. A manual agent may not see the unseen ones."""
        own = self.past.folder_of(self.batch.number)
        others = (
            {}
            if self.report.is_agents_turn
            else {UNSEEN: [f"{own}/{UNSEEN}", UNSEEN], REPLAYED: [f"{own}/{REPLAYED}"]}
        )
        return [own] if tasks == OWN else others.get(tasks, [])

    def traces(self, name: str, tasks: str) -> list[Trace]:
        return next(filter(None, (self.past.traces_in(folder, name) for folder in self.folders(tasks))), [])

    def statement(self, task: str, tasks: str) -> str:
        """Return the task without its gold. Of an unseen task, the ledger has only the id."""
        known = (batch.opened.tasks.get(task) for batch in self.past.batches if tasks != UNSEEN)
        return next(filter(None, known), f"Unseen task {task}").partition(LABEL)[0].strip()

    def marks(self, name: str, tasks: str = OWN) -> dict[str, Mark | None]:
        measured = self.batch.measured.marks if self.batch.measured and tasks == OWN else {}
        return dict(zip(self.batch.opened.tasks, measured.get(name, ()), strict=False))

    def finals(self, tasks: str) -> list[MatrixRow]:
        """Return the tasks of the comparison on which the incumbent and the finalists differ."""
        if not (comparison := self.batch.comparison):
            return []
        names = [self.batch.opened.incumbent, *(each.candidate for each in comparison.standings)]
        traces = {name: own for name in names if (own := self.traces(name, tasks))}
        ids = dict.fromkeys((trace.task for trace in next(iter(traces.values()), [])), "")
        return [row for row in matrix(ids, traces) if len(row.answers) > 1]

    def roles(self, name: str) -> Iterator[str]:
        batch = self.batch
        yield from ["baseline"] * (name == START) + ["incumbent"] * (name == batch.opened.incumbent)
        yield from ["★ winner"] if batch.committed and name == batch.committed.candidate else []

    def experiments(self, calls: Sequence[AgentCalled]) -> dict[int, list[Experiment]]:
        """Return what each call asked Jumar to run, by the call's number."""
        trees, found, probes = self.report.context.trees, dict[int, list[Experiment]](), 0
        for call in calls:
            names = [f"trial-{call.revision}", f"trial-{call.revision}-probe"]
            if call.role == "judge" and isinstance(call.action, Patch):
                # Once `jumar gc` has removed the tree, take it that the judge edited nothing but a probe.
                is_probe = not trees.has(call.tree) or trees.read(call.tree, PROBE_FILE) is not None
                names = [f"probe-{(probes := probes + 1)}"] if is_probe else []
            found[call.revision] = [
                Experiment(name, tasks)
                for name in names
                for tasks in (OWN, UNSEEN, REPLAYED)
                if any(traces_file(folder, name) in self.past.evaluated for folder in self.folders(tasks))
            ]
        return found


def batch(request: PageRequest, run: str, number: int) -> View:
    view = _batch(request, run, number)
    rows, calls = view.past.matrix(number), view.past.calls(number)
    comparison = view.batch.comparison
    values = {
        "rows": request.paging.of(rows),
        "totals": {name: _totals(view, name, rows) for name in (rows[0].cells if rows else ())},
        "standings": comparison and standings(view.past, view.batch.opened.incumbent, comparison),
        "calls": calls,
        "experiments": view.experiments(calls),
        "ruling_tones": RULING_TONES,
    }
    return View("batch.html", values | _common(view))


def trace(request: PageRequest, run: str, number: int, harness: str) -> View:
    """Show what a harness or an experiment did on the query's `task`, or else list its tasks."""
    view, tasks, task = _batch(request, run, number), request.query.get("on", OWN), request.query.get("task")
    traces = [each for each in view.traces(harness, tasks) if task in (None, each.task)]
    if not traces:
        raise UsageError(
            "bad-usage", f"Batch {number} has no trace of {harness}{' on that task' * bool(task)}."
        )
    values = _common(view) | {"harness": harness, "on": tasks, "marks": view.marks(harness, tasks)}
    if task is not None:
        return View("trace.html", values | {"trace": traces[0]})
    experiments = view.experiments(view.past.calls(number))
    call = next((call for call, own in experiments.items() if (harness, tasks) in own), None)
    return View("traces.html", values | {"traces": request.paging.of(traces), "call": call})


def source(request: PageRequest, run: str, harness: str) -> View:
    report = _report(request, run)
    past, found = report.past, report.past.find(harness)
    views = [BatchView(report, each) for each in past.batches if harness in past.crashes(each.number)]
    values = {
        "past": past,
        "harness": harness,
        "files": _coloured(texts_of(found)),
        "is_folder": found.is_folder,
    }
    return View("harness.html", values | {"run": report.run, "views": views, "out_of": out_of})


def _coloured(files: Mapping[str, str]) -> dict[str, str]:
    """Return each file as HTML with syntax colours, or as text if all together would take too long."""
    if sum(map(len, files.values())) > _MOST_COLOURED:
        return {path: clip(text, _MOST_COLOURED) for path, text in files.items()}
    lines = {
        path: [Line(" ", 0, 0, line) for line in re.split("\r?\n", text)] for path, text in files.items()
    }
    return {path: Markup("\n").join(paint(path, own)) for path, own in lines.items()}


def _totals(view: BatchView, name: str, rows: Sequence[MatrixRow]) -> Mapping[str, str]:
    traces, marks = [row.cells[name] for row in rows], view.marks(name)
    return {
        **({"By gold": out_of(marks.values())} if marks else {}),
        "Crashed": f"{sum(each.fault is not None for each in traces):,}",
        "Solver calls": f"{sum(len(each.solver_steps) for each in traces):,}",
    }


def _common(view: BatchView) -> dict[str, object]:
    return {"view": view, "past": view.past, "batch": view.batch, "run": view.report.run}


def _report(request: PageRequest, run: str) -> EvolveReport:
    found = Evolution.open(request.project.store, run)  # raises for a run of another method
    return EvolveReport(request.project, request.project.find_run(found.run))


def _batch(request: PageRequest, run: str, number: int) -> BatchView:
    report = _report(request, run)
    if not 1 <= number <= len(report.past.batches):
        raise UsageError("bad-usage", f"Run {report.run.id} has no batch {number}.")
    return BatchView(report, report.past.batches[number - 1])
