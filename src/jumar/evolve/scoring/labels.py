"""Hands gold to the search, which happens only in a run whose user opted to learn from labels."""

from collections.abc import Sequence
from dataclasses import replace

from jumar.evolve.domains import Mark, Proxy, ProxyStatus, Task
from jumar.evolve.events import Labelled, Marks
from jumar.evolve.harness.evaluation import Evaluator
from jumar.evolve.harness.traces import Trace, traces_file
from jumar.evolve.scoring.grading import Grader
from jumar.text import clip

PROXY = "label"
LABEL = "The label, which is a right answer:"  # what follows it in a task is gold
LONGEST_REFERENCE = 2000


class Labels:
    def __init__(self, stream: Evaluator) -> None:
        """Raise `Abstention` if the stream has no gold. A file of unseen tasks needs none."""
        self._stream, self._graders = stream, dict[int, Grader]()
        self._gold = self._grader(stream).require_gold()

    def revealed(self, tasks: Sequence[Task]) -> list[Task]:
        """Return the stream's tasks, with each right answer among what agents read. No harness gets it."""

        def reveal(task: Task) -> Task:
            if not (reference := self._gold.reference(task)):
                return task
            label = f"{LABEL}\n{clip(reference, LONGEST_REFERENCE)}"
            return replace(task, evidence=f"{task.evidence}\n\n{label}".strip())

        return list(map(reveal, tasks))

    def graded(
        self, batch: int, folder: str, tasks: Sequence[Task], name: str, traces: Sequence[Trace]
    ) -> list[Trace]:
        """Return a harness's traces on the stream's tasks, each with its mark as one more proxy."""
        marks = self.marks(self._stream, batch, folder, tasks, name, traces)
        return [
            trace.model_copy(update={"proxies": [*trace.proxies, _proxy(mark)]})
            for trace, mark in zip(traces, marks, strict=True)
        ]

    def marks(
        self,
        evaluator: Evaluator,
        batch: int,
        folder: str,
        tasks: Sequence[Task],
        name: str,
        traces: Sequence[Trace],
    ) -> Marks:
        """Return the marks of the traces in `folder`. They are recorded, so that a resume gets the same."""
        grader, file = self._grader(evaluator), traces_file(folder, name)
        if recorded := evaluator.journal.last(Labelled, subject=file):
            return recorded.marks
        if grader.gold(batch) is None:
            return [None] * len(tasks)
        marks = grader.marks(tasks, {name: traces}, batch)[name]
        return evaluator.journal.record(Labelled(file=file, marks=marks)).marks

    def _grader(self, evaluator: Evaluator) -> Grader:
        return self._graders.setdefault(id(evaluator), Grader(evaluator, "learning"))


def _proxy(mark: Mark | None) -> Proxy:
    if mark is None:
        return Proxy(PROXY, ProxyStatus.UNCHECKED, "The task has no usable label.")
    return Proxy(
        PROXY, ProxyStatus.of(mark is True), "" if isinstance(mark, bool) else f"Graded {mark:.3g} of 1."
    )
