"""One batch's candidates and their traces, and the tree in which agents read them."""

import re
from collections.abc import Mapping, Sequence

from jumar.evolve.domains import Task
from jumar.evolve.matrix import matrix, tally
from jumar.evolve.traces import Trace
from jumar.templates import render
from jumar.text import clip, printable
from jumar.workspace.trees import Trees

MATRIX_FILE = "matrix.md"


def batch_folder(batch: int) -> str:
    return f"batches/{batch:03}"


class CandidatePool:
    """Nothing that an agent is shown holds a time or a temporary path, so equal batches give equal trees."""

    def __init__(self, batch: int, tasks: Sequence[Task], incumbent: str, trees: Trees) -> None:
        self.batch, self.tasks, self.incumbent = batch, tasks, incumbent
        self.folder = batch_folder(batch)
        self.statements = {task.id: task.statement for task in tasks}
        self.sources: dict[str, str] = {}
        self.traces: dict[str, list[Trace]] = {}
        self._trees = trees
        self._reports: dict[str, str] = {}
        self._matrix = ""

    def add(self, candidate: str, source: str, traces: list[Trace]) -> None:
        self.sources[candidate], self.traces[candidate] = source, traces
        self._reports[candidate], self._matrix = self.report(candidate, traces), ""

    def report(self, name: str, traces: Sequence[Trace]) -> str:
        return page("traces", name=name, traces=traces, statements=self.statements)

    def matrix(self) -> str:
        if not self._matrix:
            self._matrix = page("matrix", rows=matrix(self.statements, self.traces), **self.overview())
        return self._matrix

    def overview(self) -> dict[str, object]:
        tallies = {candidate: tally(traces) for candidate, traces in self.traces.items()}
        return {"tallies": tallies, "incumbent": self.incumbent}

    def tree(self, own: Mapping[str, str]) -> str:
        """What every agent may read, and `own` files beside it."""
        files = {f"candidates/{name}.py": source for name, source in self.sources.items()}
        files |= {f"traces/{name}.md": report for name, report in self._reports.items()}
        files |= {MATRIX_FILE: self.matrix(), **own}
        return self._trees.edit(self._trees.empty, {path: text.encode() for path, text in files.items()})


def page(template: str, /, **values: object) -> str:
    return printable(render(f"evolve/prompts/{template}.md", fenced=_fenced, clip=clip, **values))


def _fenced(text: str) -> str:
    """Text from a model cannot close its own fence, and so cannot pass for Jumar's words."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"
