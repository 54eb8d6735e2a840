"""The only door to gold. Each use is in the ledger before it happens, and no agent sees what comes of it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal

from jumar.errors import Abstention
from jumar.evolve.domains import Gold, Grade, Task
from jumar.evolve.evaluation import Evaluator
from jumar.evolve.events import GoldRead, Marks
from jumar.evolve.traces import Trace


class Grader:
    def __init__(
        self, evaluator: Evaluator, purpose: Literal["measurement", "rollback", "score", "proxies"]
    ) -> None:
        self._evaluator, self._purpose = evaluator, purpose
        self._recorded: int | None = None

    def gold(self, batch: int = 0) -> Gold | None:
        if self._recorded != batch:
            self._evaluator.journal.record(GoldRead(batch=batch, purpose=self._purpose))
            self._recorded = batch
        return self._gold

    def required(self, batch: int = 0) -> Gold:
        if (gold := self.gold(batch)) is None:
            which = "held-out" if self._purpose == "rollback" else "task"
            raise Abstention(
                "no-gold", f"The {which} file has no gold. Only the tasks of `evolve run` need none."
            )
        return gold

    def grades(
        self, tasks: Sequence[Task], traces: Mapping[str, Sequence[Trace]], batch: int = 0
    ) -> dict[str, list[Grade]]:
        """A lost task is graded as an empty answer, so that a task without usable gold counts for nobody."""
        gold = self.required(batch)
        by_id = {task.id: task for task in tasks}
        answers = list(dict.fromkeys((t.task, t.answer) for own in traces.values() for t in own))

        def grade(pair: tuple[str, str | None]) -> Grade:
            found = gold.grade(by_id[pair[0]], pair[1] or "")
            return Grade(False) if pair[1] is None and found.correct is not None else found

        graded = dict(zip(answers, self._evaluator.each(grade, answers), strict=True))
        return {name: [graded[trace.task, trace.answer] for trace in own] for name, own in traces.items()}

    def marks(
        self, tasks: Sequence[Task], traces: Mapping[str, Sequence[Trace]], batch: int
    ) -> dict[str, Marks]:
        return {name: [g.correct for g in own] for name, own in self.grades(tasks, traces, batch).items()}

    @cached_property
    def _gold(self) -> Gold | None:
        return self._evaluator.domain.gold()


def score_of(marks: Marks) -> float | None:
    graded = [mark for mark in marks if mark is not None]
    return sum(graded) / len(graded) if graded else None
