"""Grades answers. Only this module reads gold, and it records each use in the ledger first."""

from collections.abc import Mapping, Sequence

from jumar.errors import Abstention
from jumar.evolve.domains import Gold, Grade, Task
from jumar.evolve.domains.own_results import WRONG_SHAPE
from jumar.evolve.events import RIVAL, START, GoldPurpose, GoldRead, Marks
from jumar.evolve.harness.evaluation import Evaluator
from jumar.evolve.harness.traces import Trace
from jumar.text import count
from jumar.workspace.notices import Notice

Traces = Mapping[str, Sequence[Trace]]  # by harness

_UNREADABLE = (
    "`grade` could read no answer of a harness that the run began with, so a gain over it may be "
    "one of form alone. `bare` and `react` give text, unless `grade` is annotated as in `answer: dict`."
)


class Grader:
    def __init__(self, evaluator: Evaluator, purpose: GoldPurpose) -> None:
        self.evaluator, self._purpose = evaluator, purpose
        self._batch: int | None = None
        self._gold: Gold | None = None

    def gold(self, batch: int = 0) -> Gold | None:
        """Return the tasks' gold, or None if they have none. It is read once, and recorded once a batch."""
        first = self._batch is None
        if first or (self._gold is not None and self._batch != batch):
            self.evaluator.journal.record(GoldRead(batch=batch, purpose=self._purpose))
            self._batch, self._gold = batch, self.evaluator.domain.gold() if first else self._gold
        return self._gold

    def require_gold(self, batch: int = 0) -> Gold:
        if (gold := self.gold(batch)) is None:
            problem = f"The {'held-out' if self._purpose == 'rollback' else 'task'} file has no gold."
            if fields := getattr(self.evaluator.domain, "gold_fields", ()):
                problem += f" The domain's fields for it are: {', '.join(fields)}."
            advice = "Only the tasks of `evolve run` need none."
            advice = "Leave out --learn-from-labels." if self._purpose == "learning" else advice
            raise Abstention("no-gold", f"{problem} {advice}")
        return gold

    def grades(self, tasks: Sequence[Task], traces: Traces, batch: int = 0) -> dict[str, list[Grade]]:
        """Return each trace's grade. A lost task is wrong, unless its gold is unusable for every harness."""
        gold, by_id = self.require_gold(batch), {task.id: task for task in tasks}
        distinct = {
            (trace.task, trace.answer, trace.is_json): trace for own in traces.values() for trace in own
        }

        def grade(trace: Trace) -> Grade:
            found = gold.grade(by_id[trace.task], trace.exact_answer or "")
            return Grade(False) if trace.answer is None and found.correct is not None else found

        graded = dict(zip(distinct, self.evaluator.each(grade, list(distinct.values())), strict=True))
        found = {name: [graded[t.task, t.answer, t.is_json] for t in own] for name, own in traces.items()}
        for name in found.keys() & {START, RIVAL}:
            details = [each.detail for each in found[name] if each.correct is not None]
            if details and all(detail.startswith(WRONG_SHAPE) for detail in details):
                self.evaluator.journal.record_once(Notice(message=_UNREADABLE))
        return found

    def marks(self, tasks: Sequence[Task], traces: Traces, batch: int) -> dict[str, Marks]:
        marks = {name: [g.correct for g in own] for name, own in self.grades(tasks, traces, batch).items()}
        if self._purpose == "rollback" and (ungraded := max(own.count(None) for own in marks.values())):
            message = f"Left out of the held-out score, for want of usable gold: {count(ungraded, 'task')}."
            self.evaluator.journal.record_once(Notice(message=message))
        return marks
