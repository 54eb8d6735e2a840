"""What follows a batch's commit: the policy's review of it, and the marks of its harnesses."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from jumar.evolve.domains import BUILT_IN, Gold, Task
from jumar.evolve.events import START, BatchMeasured, Committed, Leak, Reviewed
from jumar.evolve.harness.evaluation import Evaluator
from jumar.evolve.harness.traces import Trace
from jumar.evolve.plan import EvolvePlan
from jumar.evolve.scoring.grading import Grader
from jumar.evolve.scoring.policy import Metrics, review
from jumar.evolve.search.pool import CandidatePool
from jumar.evolve.search.unseen import content_of
from jumar.guest import Fault, Harness

VOTED = "best-of-n"
LONG_ANSWER, MOST_SHARERS = 8, 2  # gold of fewer words, or of more tasks, may be the name of a class


class Measurer:
    def __init__(
        self,
        plan: EvolvePlan,
        sources: Mapping[str, Harness],
        stream: Evaluator,
        held_out: Evaluator | None,
        unseen: Sequence[Task],
    ) -> None:
        self._plan, self._sources, self._evaluator, self._unseen = plan, sources, stream, unseen
        self._grader = Grader(stream, "measurement")
        self._held_out = held_out and Grader(held_out, "rollback")
        if self._held_out:
            self._held_out.require_gold()  # before anything is paid for

    def review(self, pool: CandidatePool, commit: Committed, good: str) -> Reviewed:
        """Compare the commit with `good`, the last good harness. Only held-out tasks give labels."""
        name, traces = commit.candidate, pool.traces[commit.candidate]
        scores: dict[str, float] = {}
        if self._held_out and name != good:
            evaluator = self._held_out.evaluator
            evaluator.stage, tasks = f"batch {pool.batch}: held-out tasks", evaluator.domain.tasks
            held = evaluator.evaluate("held-out", {each: self._sources[each] for each in (good, name)}, tasks)
            for each, marks in self._held_out.marks(tasks, held, pool.batch).items():
                if graded := [mark for mark in marks if mark is not None]:
                    scores[each] = fmean(graded)
            traces = [*traces, *held[name]]
        timeouts = fmean(trace.fault is Fault.TIMEOUT for trace in traces)
        metrics = Metrics(timeouts, scores.get(name), scores.get(good), commit.claimed_score)
        ruling, why = review(metrics, self._plan.policy)
        if name == good:
            ruling, why = "held", "It is the last good harness."
        harness, good = good if ruling == "rolled-back" else name, name if ruling == "promoted" else good
        return Reviewed(batch=pool.batch, ruling=ruling, why=why, metrics=metrics, harness=harness, good=good)

    def measure(self, pool: CandidatePool, harness: str, repeats: list[str]) -> BatchMeasured | None:
        """Return the marks of the pool, the baseline and `harness`, or None if the tasks have no gold."""
        if (gold := self._grader.gold(pool.batch)) is None:
            return None
        if pool.batch == 1 and self._held_out:
            self._warn_of_leaks(gold, self._held_out.evaluator)
        others = {name: self._sources[name] for name in (START, harness) if name not in pool.traces}
        traces = pool.traces | self._evaluator.evaluate(pool.folder, others, pool.tasks, "proxies")
        spent = [*pool.traces.values(), *pool.trials]
        draws = equal_draws(spent, traces[START]) if self._plan.best_of_n else None
        if draws:
            drawn = self._evaluator.resample(pool.folder, self._sources[START], pool.tasks, draws - 1)
            traces[VOTED] = list(map(vote, zip(traces[START], *drawn, strict=True)))
        marks = self._grader.marks(pool.tasks, traces, pool.batch)
        voted = marks.pop(VOTED, None)
        return BatchMeasured(batch=pool.batch, marks=marks, best_of_n=voted, draws=draws, repeats=repeats)

    def _warn_of_leaks(self, gold: Gold, held_out: Evaluator) -> None:
        theirs = Grader(held_out, "measurement").require_gold(1)
        stream, classes = self._evaluator.domain.tasks, self._plan.domain not in BUILT_IN
        tasks, selected_on = held_out.domain.tasks, set(map(content_of, self._unseen))
        shared = {task.id for task in paraphrases(tasks, theirs, stream, gold, maybe_classes=classes)}
        if leaked := [task.id for task in tasks if task.id in shared or content_of(task) in selected_on]:
            held_out.journal.record_once(Leak(tasks=leaked))


def paraphrases(
    tasks: Iterable[Task], gold: Gold, others: Sequence[Task], their_gold: Gold, maybe_classes: bool = False
) -> list[Task]:
    """Return those of `tasks` that are among `others`, or whose right answer one of `others` has too.

    With `maybe_classes`, unrelated tasks may share an answer, so only a long and rare one counts.
    """
    repeats, sharers = set(map(content_of, others)), Counter(_meaning(task, their_gold) for task in others)

    def shares_gold(task: Task) -> bool:
        found = sharers[meaning] if (meaning := _meaning(task, gold)) else 0
        if found and maybe_classes:
            return found <= MOST_SHARERS and _is_prose(gold.reference(task) or "")
        return found > 0

    return [task for task in tasks if content_of(task) in repeats or shares_gold(task)]


def _is_prose(answer: str) -> bool:
    """Return whether an answer is long, and is no list or record of classes."""
    return len(answer.split()) >= LONG_ANSWER and not answer.lstrip().startswith(("{", "["))


def _meaning(task: Task, gold: Gold) -> tuple[str, str] | None:
    reference = "".join((gold.reference(task) or "").lower().split()).rstrip(";")
    return (str(task.fields.get("database")), reference) if reference else None


def vote(draws: Sequence[Trace]) -> Trace:
    """Return the earliest of the commonest working answers."""
    votes = Counter(trace.fingerprint for trace in draws if trace.fingerprint is not None)
    return max(draws, key=lambda trace: votes[trace.fingerprint or ""])


def equal_draws(pool: Iterable[Sequence[Trace]], baseline: Sequence[Trace]) -> int:
    """Return how many runs of the baseline take as many distinct solver calls as the pool needed."""
    needed: Counter[str] = Counter()
    for traces in pool:
        for trace in traces:
            needed |= Counter(repr((trace.task, step.args, step.kwargs)) for step in trace.solver_steps)
    each = sum(len(trace.solver_steps) for trace in baseline)
    return max(math.ceil(needed.total() / each), 1) if each else 1
