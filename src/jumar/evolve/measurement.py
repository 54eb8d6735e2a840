"""What comes after a commit, outside the label-free loop: the operator's review, and the scores."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from jumar.evolve.domains.paraphrases import paraphrases
from jumar.evolve.evaluation import CheckLevel, Evaluator, HarnessTrial
from jumar.evolve.events import START, BatchMeasured, Committed, Leak, Reviewed, record_once
from jumar.evolve.grading import Grader, score_of
from jumar.evolve.matrix import vote
from jumar.evolve.plan import EvolvePlan
from jumar.evolve.policy import Metrics, Policy, review
from jumar.evolve.pool import CandidatePool
from jumar.evolve.traces import Trace
from jumar.guest import Fault

HELD_OUT_FOLDER = "held-out"
VOTED = "best-of-n"


class PolicyReviewer:
    def __init__(self, policy: Policy, held_out: Evaluator | None) -> None:
        self._policy, self._held_out = policy, held_out
        self._grader = held_out and Grader(held_out, "rollback")
        if self._grader:
            self._grader.required()  # before anything is paid for

    def review(
        self, pool: CandidatePool, commit: Committed, good: str, sources: Mapping[str, str]
    ) -> Reviewed:
        """`good` is the last good harness. Labels come from the held-out tasks, and never from the stream."""
        name, traces = commit.candidate, pool.traces[commit.candidate]
        scores: dict[str, float | None] = {}
        if self._held_out and self._grader and name != good:
            tasks = self._held_out.domain.tasks
            self._held_out.stage = f"batch {pool.batch}: held-out tasks"
            held = self._held_out.evaluate(
                HELD_OUT_FOLDER, {n: HarnessTrial(sources[n]) for n in (good, name)}, tasks
            )
            scores = {n: score_of(marks) for n, marks in self._grader.marks(tasks, held, pool.batch).items()}
            traces = [*traces, *held[name]]
        timeouts = sum(trace.fault is Fault.TIMEOUT for trace in traces) / len(traces)
        metrics = Metrics(timeouts, scores.get(name), scores.get(good), commit.claimed_score)
        ruling, why = (
            ("held", "It is the last good harness.") if name == good else review(metrics, self._policy)
        )
        return Reviewed.model_validate(
            {
                "batch": pool.batch,
                "ruling": ruling,
                "why": why,
                "standing": metrics,
                "harness": good if ruling == "rolled-back" else name,
                "good": name if ruling == "promoted" else good,
            }
        )


class Measurer:
    def __init__(self, plan: EvolvePlan, evaluator: Evaluator, held_out: Evaluator | None) -> None:
        self._plan, self._evaluator = plan, evaluator
        self._grader = Grader(evaluator, "measurement")
        self._held_out = held_out
        self._has_gold = True

    def measure(self, pool: CandidatePool, harness: str, sources: Mapping[str, str]) -> BatchMeasured | None:
        """The pool, the baseline, and `harness`, which goes on from this batch. None without gold."""
        self._has_gold = self._has_gold and self._grader.gold(pool.batch) is not None
        if not self._has_gold:
            return None
        if pool.batch == 1 and self._held_out:
            self._warn_of_leaks(self._held_out)
        others = {name: HarnessTrial(sources[name]) for name in (START, harness) if name not in pool.traces}
        traces = pool.traces | self._evaluator.evaluate(pool.folder, others, pool.tasks, CheckLevel.PROXIES)
        draws = None
        if self._plan.best_of_n:
            draws = equal_draws(list(pool.traces.values()), traces[START])
            traces[VOTED] = self._voted(pool, sources[START], traces[START], draws)
        marks = self._grader.marks(pool.tasks, traces, pool.batch)
        voted = marks.pop(VOTED, None)
        return BatchMeasured(batch=pool.batch, marks=marks, best_of_n=voted, draws=draws)

    def _warn_of_leaks(self, held_out: Evaluator) -> None:
        ours, theirs = self._grader.gold(1), Grader(held_out, "measurement").gold(1)
        tasks = self._evaluator.domain.tasks
        if ours and theirs and (shared := paraphrases(held_out.domain.tasks, theirs, tasks, ours)):
            record_once(held_out.journal, Leak(tasks=[task.id for task in shared]))

    def _voted(self, pool: CandidatePool, source: str, first: Sequence[Trace], draws: int) -> list[Trace]:
        trials = {f"draw-{draw}": HarnessTrial(source, draw) for draw in range(1, draws)}
        drawn = self._evaluator.evaluate(pool.folder, trials, pool.tasks, CheckLevel.PROXIES)
        return [vote(answers) for answers in zip(first, *drawn.values(), strict=True)]


def equal_draws(pool: Sequence[Sequence[Trace]], baseline: Sequence[Trace]) -> int:
    """How often the baseline can run for the solver calls that the pool needed, counting shared ones once."""
    needed: Counter[str] = Counter()
    for traces in pool:
        for trace in traces:
            needed |= Counter(repr((trace.task, step.args, step.kwargs)) for step in trace.solver_steps)
    each = sum(len(trace.solver_steps) for trace in baseline)
    return max(math.ceil(needed.total() / each), 1) if each else 1
