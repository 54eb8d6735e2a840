"""Holds a batch's candidates and traces, and renders the files in which agents read them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from jumar.evolve.domains import Task
from jumar.evolve.harness.files import candidate_files
from jumar.evolve.harness.traces import Trace
from jumar.guest import Harness
from jumar.templates import render
from jumar.text import clip, fenced, printable, redactor

MATRIX_FILE = "matrix.md"


# Takes the batch, its folder, its tasks, a candidate's id and its traces. Returns them with their marks.
Graded = Callable[[int, str, Sequence[Task], str, Sequence[Trace]], list[Trace]]


def batch_folder(batch: int, attempt: int = 1) -> str:
    return f"batches/{batch:03}" + (f"-{attempt}" if attempt > 1 else "")


class CandidatePool:
    """One batch's candidates. Their files hold no time and no temporary path, so a resume gets the same."""

    def __init__(
        self,
        batch: int,
        tasks: Sequence[Task],
        incumbent: str,
        attempt: int = 1,
        graded: Graded | None = None,
    ) -> None:
        self.batch, self.tasks, self.incumbent = batch, tasks, incumbent
        self.folder, self._graded = batch_folder(batch, attempt), graded
        redact = redactor()
        self.statements = {task.id: redact(task.for_agents) for task in tasks}
        self.sources: dict[str, Harness] = {}
        self.traces: dict[str, list[Trace]] = {}
        self.trials: list[list[Trace]] = []  # of proposers' drafts and probes
        self.tallies: dict[str, str] = {}
        self._files: dict[str, str] = {}

    def add(self, name: str, source: Harness, traces: list[Trace]) -> None:
        if self._graded:
            traces = self._graded(self.batch, self.folder, self.tasks, name, traces)
        self.sources[name], self.traces[name], self.tallies[name] = source, traces, _tally(traces)
        self._files |= candidate_files(name, self.sources) | {f"traces/{name}.md": self.report(name, traces)}
        self._files.pop(MATRIX_FILE, None)

    def report(self, name: str, traces: Sequence[Trace]) -> str:
        return self.page("traces", name=name, traces=traces, statements=self.statements)

    def files(self) -> Mapping[str, str]:
        """Return what every agent may read: each candidate's source and traces, and the matrix."""
        if MATRIX_FILE not in self._files:
            self._files[MATRIX_FILE] = self.page("matrix", rows=matrix(self.statements, self.traces))
        return self._files

    def page(self, template: str, /, **values: object) -> str:
        values |= {"tallies": self.tallies, "incumbent": self.incumbent, "fenced": fenced, "clip": clip}
        return printable(render(f"evolve/prompts/{template}.md", labelled=bool(self._graded), **values))


@dataclass(frozen=True)
class MatrixRow:
    task: str
    statement: str
    cells: Mapping[str, Trace]  # by candidate, the incumbent first

    @property
    def groups(self) -> list[list[str]]:
        """The candidates, grouped by how their answers behave. Those that do not work are one group."""
        return self._grouped(lambda trace: trace.fingerprint)

    @property
    def answers(self) -> list[tuple[list[str], Trace]]:
        """Each distinct answer or fault, with the candidates that gave it."""
        return [(names, self.cells[names[0]]) for names in self._grouped(lambda t: (t.answer, t.error))]

    def _grouped(self, key: Callable[[Trace], object]) -> list[list[str]]:
        groups = defaultdict(list)
        for candidate, trace in self.cells.items():
            groups[key(trace)].append(candidate)
        return list(groups.values())


def matrix(statements: Mapping[str, str], traces: Mapping[str, Sequence[Trace]]) -> list[MatrixRow]:
    """Return a row for each task, disagreements first. Traces must be in the order of `statements`."""
    rows = [
        MatrixRow(task, statement, {candidate: own[number] for candidate, own in traces.items()})
        for number, (task, statement) in enumerate(statements.items())
    ]
    return sorted(rows, key=lambda row: (-len(row.groups), -len(row.answers)))


def _tally(traces: Sequence[Trace]) -> str:
    """Return one candidate's evidence in a line."""
    statuses: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for trace in traces:
        for proxy in trace.proxies:
            statuses[proxy.name][proxy.finding] += 1
    parts = [f"answered {sum(trace.fault is None for trace in traces)} of {len(traces)}"]
    for name, counts in statuses.items():
        parts.append(f"{name}: {', '.join(f'{counts[status]} {status}' for status in sorted(counts))}")
    return "; ".join([*parts, f"model calls: {sum(len(trace.solver_steps) for trace in traces)}"])
