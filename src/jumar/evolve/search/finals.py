"""Chooses between the incumbent and each branch's last harness, on tasks that their proposers never saw."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from jumar.agents.protocol import Action, Choose, Keep
from jumar.evolve.domains import Task
from jumar.evolve.events import Committed, HarnessProposed, Marks
from jumar.evolve.harness.evaluation import Evaluator
from jumar.evolve.harness.files import candidate_files
from jumar.evolve.harness.traces import Trace
from jumar.evolve.plan import TASKS_PER_JUDGE
from jumar.evolve.search.blind import Case, marked, presumed, unshown_fields
from jumar.evolve.search.judge import Judge, choice_of, named_by, probe_fields, unopposed
from jumar.evolve.search.margin import Comparison, Merits, standing
from jumar.evolve.search.pool import MATRIX_FILE, CandidatePool
from jumar.evolve.search.proposals import Branch, Search
from jumar.guest import Harness
from jumar.text import printable

UNSEEN, REPLAYED = "unseen", "replayed"  # the folders of their traces
FIELDS_FILE = "fields.md"
# Takes an evaluator, a batch, a folder, tasks, a harness's id and its traces.
Label = Callable[[Evaluator, int, str, Sequence[Task], str, Sequence[Trace]], Marks]


class _Unusable(Exception):
    """The judge's answer marks nothing and names nothing. The message says why."""


@dataclass(frozen=True)
class Finals:
    search: Search
    evaluator: Evaluator  # of the unseen tasks
    unseen: Sequence[Task]
    label: Label | None = None  # if the user opted to learn from gold

    def choose(
        self, pool: CandidatePool, proposals: Sequence[HarnessProposed], earlier: Sequence[Task]
    ) -> Committed:
        """Return the batch's commit. `earlier` are the tasks of the batches before it."""
        plan, judge = self.search.plan, Judge(self.search, proposals[-1].revision)
        heads = {proposal.branch: Branch.after(proposal).head for proposal in proposals}
        names = list(dict.fromkeys([pool.incumbent, *heads.values()]))
        if len(names) == 1:
            return judge.commit(pool, unopposed(pool))

        sources = {name: pool.sources[name] for name in names}
        replayed = random.Random(pool.batch).sample(earlier, min(plan.replay, len(earlier)))
        found = self._cases(pool, sources, self.unseen, False) + self._cases(pool, sources, replayed, True)
        settled = [(case, merits) for case, merits in found if merits is not None]
        disputed = [case for case, merits in found if merits is None and case.differs]
        random.Random(pool.batch).shuffle(disputed)
        labelled, actions = len(settled), list[Action]()
        for start in range(0, len(disputed), TASKS_PER_JUDGE):
            cases = dict(enumerate(disputed[start : start + TASKS_PER_JUDGE], start + 1))
            actions.append(self._ask(judge, pool, sources, cases))
            try:
                settled += zip(cases.values(), _merits(actions[-1], cases, names), strict=True)
            except _Unusable as problem:
                failure = {"candidate": pool.incumbent, "outcome": "judge-failed", "reason": str(problem)}
                return judge.commit(pool, failure)

        new, old = ([merits for case, merits in settled if case.replayed is kind] for kind in (False, True))
        calls = {n: sum(len(c.traces[n].solver_steps) for c, _ in found if not c.replayed) for n in names}
        standings = [
            standing(name, pool.incumbent, new, old, calls[name] - calls[pool.incumbent], plan.margin)
            for name in names[1:]
        ]
        comparison = Comparison(
            unseen=len(self.unseen),
            replayed=len(replayed),
            needed=plan.margin.needed(len(self.unseen)),
            standings=sorted(standings, key=lambda each: (-each.lead, each.extra_calls)),
            judged=len(disputed),
            labelled=labelled,
            blind=not any(named_by(action) in names for action in actions),
            remarks=[action.reason for action in actions if action.reason],
        )
        winner = comparison.winner or pool.incumbent
        claims = (choice_of(action, names) for action in actions if named_by(action) == winner)
        outcome = {"outcome": "chosen" if comparison.winner else "kept", "comparison": comparison}
        choice = next(claims, {}) | outcome | {"candidate": winner, "reason": comparison.explain()}
        return judge.commit(pool, choice)

    def _cases(
        self, pool: CandidatePool, sources: Mapping[str, Harness], tasks: Sequence[Task], replayed: bool
    ) -> list[tuple[Case, Merits | None]]:
        """Run the harnesses, and return each task's case, with its merits if gold gives them."""
        if not tasks:
            return []
        # The unseen tasks never change, so one run of a harness on them serves every batch.
        evaluator, folder = self._evaluator(replayed), f"{pool.folder}/{REPLAYED}" if replayed else UNSEEN
        evaluator.stage = f"batch {pool.batch}: {REPLAYED if replayed else UNSEEN} tasks"
        traces = evaluator.evaluate(folder, sources, tasks, "proxies")
        label = self.label and partial(self.label, evaluator, pool.batch, folder, tasks)
        marks = {name: label(name, own) for name, own in traces.items()} if label else {}
        by_effect = getattr(evaluator.domain, "effect_decides_grade", False)
        found: list[tuple[Case, Merits | None]] = []
        for place, task in enumerate(tasks):
            case = Case(task, replayed, {name: own[place] for name, own in traces.items()}, by_effect)
            merits = {name: mark for name, own in marks.items() if (mark := own[place]) is not None}
            found.append((case, merits if len(merits) == len(traces) else None))
        return found

    def _ask(
        self, judge: Judge, pool: CandidatePool, sources: Mapping[str, Harness], cases: Mapping[int, Case]
    ) -> Action:
        # A pool with no candidates, so that none of the batch's traces, tallies or task ids is shown.
        numbered = [replace(case.task, id=str(number)) for number, case in cases.items()]
        empty = CandidatePool(pool.batch, numbered, pool.incumbent)
        answers = {
            str(number): {id: case.traces[names[0]] for id, names in case.answers(number).items()}
            for number, case in cases.items()
        }
        files = {path: text for name in sources for path, text in candidate_files(name, sources).items()}
        files[MATRIX_FILE] = empty.page("answers", statements=empty.statements, answers=answers)
        if fields := unshown_fields(numbered):
            files[FIELDS_FILE] = empty.page("fields", fields=fields)

        def run_probe(name: str, probe: Harness) -> list[Trace]:
            found: dict[int, Trace] = {}
            for replayed in {case.replayed for case in cases.values()}:
                own = {number: case.task for number, case in cases.items() if case.replayed is replayed}
                extra = {task.id: probe_fields(answers[str(number)]) for number, task in own.items()}
                folder, tasks = f"{pool.folder}/{REPLAYED if replayed else UNSEEN}", list(own.values())
                traces = self._evaluator(replayed).evaluate(folder, {name: probe}, tasks, extra=extra)
                found |= zip(own, traces[name], strict=True)
            return [found[number].model_copy(update={"task": str(number)}) for number in cases]

        self.search.evaluator.stage = f"batch {pool.batch}: judging"
        return judge.ask(
            empty, "blind-judge", files, run_probe, [FIELDS_FILE] * bool(fields), has_fields=fields
        )

    def _evaluator(self, replayed: bool) -> Evaluator:
        return self.search.evaluator if replayed else self.evaluator


def _merits(action: Action, cases: Mapping[int, Case], names: Sequence[str]) -> list[Merits]:
    if isinstance(action, Keep):
        return [{} for _ in cases]
    if not isinstance(action, Choose):
        raise _Unusable(action.reason or "It marked no answer.")
    if (name := named_by(action)) in names:
        return presumed(name, list(cases.values()))
    try:
        return marked(action.candidate, cases)
    except KeyError as unknown:
        shown = printable(unknown.args[0][:80])
        raise _Unusable(f"It chose {shown!r}, which is neither an answer nor a candidate.") from None
