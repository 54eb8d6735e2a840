"""Forced revisions of one task, by the very loop and gate of `jumar run`."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial

from jumar.admission.gate import Gate
from jumar.agents.calls import AgentCalled, call_agent, subject_of, total_usage
from jumar.agents.protocol import Agent, Escalate, Keep, Request
from jumar.config import RunSettings, SuiteSettings
from jumar.errors import Abstention, Halt
from jumar.evolve.domains.hiding import places_of_gold
from jumar.repair.briefing import Briefing
from jumar.repair.events import Step
from jumar.repair.loop import RepairLoop, Rollback
from jumar.repair.plan import RepairPlan
from jumar.runs import lifecycle
from jumar.runs.lifecycle import ActiveRun, Ending, Loop
from jumar.store.runs import Journal
from jumar.study.lab import Lab
from jumar.study.method import TrajectoryMethod
from jumar.study.plan import Condition, Paid, TrajectoryBegan
from jumar.study.tasks import SOLUTION, RepairTask
from jumar.study.tester import Failures, Tester, VisibleTests, open_tester
from jumar.templates import render
from jumar.text import count
from jumar.usage import Usage
from jumar.workspace.workspaces import Workspaces

_MOST_FAILURES = 3
CALLS_ON_TRIAL = 8  # an agent that fails in all of its first calls is not called hundreds of times more


@dataclass(frozen=True)
class TrialSpec:
    """What a trajectory is to be. Trials of one `sample` share the calls that they have in common."""

    task: RepairTask
    sample: str
    start: str
    revisions: int
    evidence: Condition
    rollback: Rollback


@dataclass(frozen=True)
class Trajectory:
    run: str
    steps: Sequence[Step]
    usage: Usage  # what it paid for itself


class Bench:
    def __init__(self, lab: Lab, tasks: Sequence[RepairTask], workspaces: Workspaces, tester: Tester) -> None:
        self.lab, self.tasks, self.tester = lab, tasks, tester
        self.workspaces, self._trees = workspaces, workspaces.trees
        self.solution = cache(self._solution)
        self.start = cache(self._start)

    def visible(self, task: RepairTask, tree: str) -> Failures:
        return self.tester.visible(task, self.solution(tree))

    def is_right(self, task: RepairTask, tree: str) -> bool:
        return self.tester.flaw(task, self.solution(tree)) is None

    def follow(self, spec: TrialSpec, agent: Agent) -> Trajectory:
        """Make the trial's revisions, or read those that an earlier session made."""
        self.require_working_agent(CALLS_ON_TRIAL)
        context, study = self.lab.context, self.lab.journal
        goal = f"{spec.sample}, evidence {spec.evidence}, rollback {spec.rollback.name.lower()}"
        trial, began = _Trial(self, spec, agent), study.last(TrajectoryBegan, subject=goal)
        if not (began and (done := self._trajectory(began.run, spec))):
            plan = trial.plan(goal)
            result = (
                lifecycle.reopen(context, trial, began.run)
                if began
                else lifecycle.start(context, trial, plan)
            )
            if not (done := self._trajectory(result.run, spec)):
                raise trial.calls.halt or Abstention(result.reason.code, result.reason.message)
        return done

    def require_working_agent(self, fewest_calls: int = 1) -> None:
        first = self.lab.context.store.ledger.entries(Paid, run=self.lab.journal.run, limit=CALLS_ON_TRIAL)
        calls = [entry.event.call for entry in first]
        if len(calls) >= fewest_calls and all(call.crashed for call in calls):
            problem = f"The agent failed in its first {count(len(calls), 'call')}."
            said = calls[-1].action.reason.strip()
            raise Abstention("agent-failed", f"{problem} {said} Mend it, and start a new study.")

    def prompt(self, spec: TrialSpec, briefing: Briefing) -> str:
        """It says nothing of the arm, so that arms differ only in the trees that they keep."""
        about = self.start(spec.task) if spec.evidence == "stale" else briefing.current.tree
        failures = list(filter(None, self.visible(spec.task, about).values()))[:_MOST_FAILURES]
        return render(
            "study/revise.md", entry=spec.task.entry_point, evidence=spec.evidence, failures=failures
        )

    def _trajectory(self, run: str, spec: TrialSpec) -> Trajectory | None:
        """Return what a trial's run did, or None if it has revisions left to make."""
        journal = self.lab.context.store.runs.journal(run)
        steps = journal.read(Step)
        return (
            Trajectory(run, steps, total_usage(journal.read(AgentCalled)))
            if len(steps) > spec.revisions
            else None
        )

    def _solution(self, tree: str) -> str:
        return (self._trees.read(tree, SOLUTION) or b"").decode("utf-8-sig", errors="replace")

    def _start(self, task: RepairTask) -> str:
        tree = self._trees.edit(self._trees.empty, {SOLUTION: task.start.encode()})
        return self._trees.keep(self.lab.journal.run, tree)


class _TrialPlan(RepairPlan):
    study: str  # the run that it is a part of


class _Trial(TrajectoryMethod):
    def __init__(self, bench: Bench, spec: TrialSpec, agent: Agent) -> None:
        self._bench, self._spec, self._agent = bench, spec, agent
        self._check = VisibleTests(partial(bench.visible, spec.task))
        self.calls = _SharedCalls(bench.lab.journal, spec.sample)

    def plan(self, goal: str) -> RepairPlan:
        revisions = self._spec.revisions
        return _TrialPlan(
            goal=goal,
            study=self._bench.lab.journal.run,
            checkout=self._bench.lab.context.root,
            start=self._spec.start,
            checks=[self._check.settings],
            suite=SuiteSettings(allow=["*"]),  # the tests are in no tree, so no file can weaken them
            run=RunSettings(min_revisions=revisions, max_revisions=revisions, refactor=True, reruns=0),
        )

    @contextmanager
    def prepare(self, run: ActiveRun[RepairPlan]) -> Iterator[Loop]:
        bench, spec, plan = self._bench, self._spec, run.plan
        gate = Gate(bench.workspaces, run.journal, plan.start, [self._check], plan.suite, plan.criteria)
        agent = run.context.agent(self._agent)
        loop = RepairLoop(run, gate, agent, spec.rollback, partial(bench.prompt, spec), self.calls)

        def revise() -> Ending:
            if not run.resumed:
                bench.lab.journal.record(TrajectoryBegan(trajectory=plan.goal, run=run.journal.run))
            return loop.run()

        yield Loop(plan.goal, revise, loop.halted)


@dataclass
class _SharedCalls:
    """Arms that have come to the same tree and prompt at the same revision get one answer between them.

    Each arm still sees answers drawn as it would alone, and a difference between arms is never luck of the
    draw before they part.
    """

    study: Journal
    sample: str
    halt: Halt | None = None  # kept here, since a loop that has done work delivers it and hides the cause

    def __call__(
        self, agent: Agent, request: Request, tree: str, workspaces: Workspaces, journal: Journal, **_: object
    ) -> AgentCalled:
        asked = "\n".join([self.sample, str(request.revision), tree, request.prompt])
        question = hashlib.sha256(asked.encode()).hexdigest()
        if paid := self.study.last(Paid, subject=question):
            free = paid.call.model_copy(update={"usage": Usage(), "seconds": 0.0})
            call = journal.last(AgentCalled, subject=subject_of(request.revision)) or journal.record(free)
        else:
            try:
                # The slot forgets earlier trees: another trajectory's repair must not lie in its git objects.
                call = call_agent(agent, request, tree, workspaces, journal, forget=True)
            except Halt as halt:
                self.halt = halt
                raise
            self.study.record(Paid(question=question, call=call))
        if isinstance(call.action, Escalate):  # no person answers in a study
            return call.model_copy(update={"action": Keep(reason=call.action.reason)})
        return call


@contextmanager
def open_bench(lab: Lab, tasks: Sequence[RepairTask]) -> Iterator[Bench]:
    sandbox = lab.context.sandbox
    hidden = [*places_of_gold(lab.plan.tasks, ["canonical_solution"]), lab.context.store.folder]
    with (
        Workspaces(lab.context.trees, None, sandbox, lab.reach(hidden)) as workspaces,
        open_tester(sandbox, hidden, lab.plan.scheduler) as tester,
    ):
        yield Bench(lab, tasks, workspaces, tester)
