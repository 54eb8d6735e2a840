"""Forces revisions of one task, with the same loop and gate as `jumar run`."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from pydantic import BaseModel

from jumar.admission.gate import Gate
from jumar.agents.calls import AgentCalled, call_agent
from jumar.agents.protocol import Agent, Escalate, Keep, Request
from jumar.config import RunSettings, SuiteSettings
from jumar.errors import Abstention, Halt
from jumar.evolve.domains.hiding import places_of_gold
from jumar.repair.briefing import Briefing
from jumar.repair.events import Progress, Step
from jumar.repair.loop import RepairLoop, Rollback
from jumar.repair.plan import RepairPlan
from jumar.runs import lifecycle
from jumar.runs.lifecycle import ActiveRun, Ending, Loop
from jumar.store import Journal
from jumar.study.events import SharedCall, TrajectoryBegan
from jumar.study.loop import agent_environment
from jumar.study.method import TrajectoryMethod
from jumar.study.plan import Condition, StudyRun
from jumar.study.repairs.tasks import SOLUTION, RepairTask, read_tasks
from jumar.study.repairs.tester import Tester, VisibleTests, open_tester
from jumar.templates import render
from jumar.text import count
from jumar.usage import Usage
from jumar.workspace.workspaces import Workspaces

_MOST_FAILURES = 3
MOST_FAILED_CALLS = 8  # if an agent fails in all of its first calls, the study stops after this many


@dataclass(frozen=True)
class TrialSpec:
    """One trajectory to run. Trials of one `sample` share the calls that they have in common."""

    task: RepairTask
    sample: str
    start: str
    revisions: int
    evidence: Condition
    rollback: Rollback


class State(BaseModel):
    tree: str
    right: bool  # by the hidden tests
    passes: list[str]  # the visible tests that it passes


class Arm(BaseModel):
    run: str
    states: list[State]  # what the arm would deliver after each revision; the start comes first
    attempts: list[State]  # what the agent left at each revision
    actions: list[str]

    @property
    def ever(self) -> list[bool]:
        return list(accumulate((state.right for state in self.states), max))


class TrialRunner:
    def __init__(self, study: StudyRun, workspaces: Workspaces, tester: Tester) -> None:
        self.study, self.workspaces, self.tester = study, workspaces, tester
        self.tasks = read_tasks(study.plan.tasks, study.plan.limit)
        self.solution = cache(self._solution)

    def _state(self, task: RepairTask, tree: str) -> State:
        solution = self.solution(tree)
        passes = sorted(test for test, why in self.tester.visible(task, solution).items() if why is None)
        return State(tree=tree, right=self.tester.flaw(task, solution) is None, passes=passes)

    def run(self, spec: TrialSpec, agent: Agent) -> Arm:
        """Make the trial's revisions, or read those that an earlier session made."""
        self.require_working_agent(MOST_FAILED_CALLS)
        context, trial = self.study.context, _Trial(self, spec, agent)
        began = self.study.journal.last(TrajectoryBegan, subject=trial.plan.goal)
        if began and (arm := self._arm(began.run, spec)):
            return arm
        if began:
            result = lifecycle.reopen(context, trial, began.run)
        else:
            result = lifecycle.start(context, trial, trial.plan)
        if arm := self._arm(result.run, spec):
            return arm
        raise trial.halt or Abstention(result.reason.code, result.reason.message)

    def require_working_agent(self, fewest_calls: int = 1) -> None:
        journal = self.study.journal
        first = journal.ledger.entries(SharedCall, run=journal.run, limit=MOST_FAILED_CALLS)
        calls = [entry.event.call for entry in first]
        if len(calls) >= fewest_calls and all(call.crashed for call in calls):
            problem = f"The agent failed in its first {count(len(calls), 'call')}."
            said = calls[-1].action.reason.strip()
            raise Abstention("agent-failed", f"{problem} {said} Fix it, and start a new study.")

    def _arm(self, run: str, spec: TrialSpec) -> Arm | None:
        """Return what a trial's run did, or None if it has revisions left to make."""
        steps = self.study.context.store.runs.journal(run).read(Step)[: spec.revisions + 1]
        if len(steps) <= spec.revisions:
            return None
        checkpoints = [Progress(steps[: number + 1], {}).checkpoint for number in range(len(steps))]
        delivered = steps if spec.rollback is Rollback.NEVER else checkpoints
        return Arm(
            run=run,
            states=[self._state(spec.task, step.tree) for step in delivered],
            attempts=[self._state(spec.task, step.tree) for step in steps[1:]],
            actions=[step.action.action for step in steps[1:]],
        )

    def _solution(self, tree: str) -> str:
        return (self.workspaces.trees.read(tree, SOLUTION) or b"").decode("utf-8-sig", errors="replace")


class _TrialPlan(RepairPlan):
    study: str  # the run that it is a part of


class _Trial(TrajectoryMethod):
    def __init__(self, runner: TrialRunner, spec: TrialSpec, agent: Agent) -> None:
        self._runner, self._spec, self._agent, self._study = runner, spec, agent, runner.study.journal
        self._check = VisibleTests(lambda tree: runner.tester.visible(spec.task, runner.solution(tree)))
        self.halt: Halt | None = None  # a loop that has done work delivers it, and hides why it stopped
        revisions = spec.revisions
        self.plan = _TrialPlan(
            goal=f"{spec.sample}, evidence {spec.evidence}, rollback {spec.rollback.name.lower()}",
            study=self._study.run,
            checkout=runner.study.context.root,
            start=spec.start,
            checks=[self._check.settings],
            suite=SuiteSettings(allow=["*"]),  # the tests are in no tree, so no file can weaken them
            run=RunSettings(min_revisions=revisions, max_revisions=revisions, refactor=True, reruns=0),
        )

    @contextmanager
    def prepare(self, run: ActiveRun[RepairPlan]) -> Iterator[Loop]:
        plan, workspaces, agent = run.plan, self._runner.workspaces, run.context.agent(self._agent)
        gate = Gate(workspaces, run.journal, plan.start, [self._check], plan.suite, plan.criteria)
        loop = RepairLoop(run, gate, agent, self._spec.rollback, self._prompt, self._call)

        def revise() -> Ending:
            self._study.record_once(TrajectoryBegan(trajectory=plan.goal, run=run.journal.run))
            return loop.run()

        yield Loop(plan.goal, revise, loop.halted)

    def _prompt(self, briefing: Briefing) -> str:
        """Return a prompt that says nothing of the arm, so that arms differ only in the trees they keep."""
        task, evidence, runner = self._spec.task, self._spec.evidence, self._runner
        solution = task.start if evidence == "stale" else runner.solution(briefing.current.tree)
        failures = list(filter(None, runner.tester.visible(task, solution).values()))[:_MOST_FAILURES]
        return render("study/repairs/revise.md", entry=task.entry_point, evidence=evidence, failures=failures)

    def _call(
        self, agent: Agent, request: Request, tree: str, workspaces: Workspaces, journal: Journal, **_: object
    ) -> AgentCalled:
        """Call the agent, unless another arm has asked the same. So arms never differ by chance alone."""
        asked = "\n".join([self._spec.sample, str(request.revision), tree, request.prompt])
        question = hashlib.sha256(asked.encode()).hexdigest()
        if shared := self._study.last(SharedCall, subject=question):
            call = journal.record_once(shared.call.model_copy(update={"usage": Usage(), "seconds": 0.0}))
        else:
            try:
                # The slot forgets earlier trees: another trajectory's repair must not lie in its git objects.
                call = call_agent(agent, request, tree, workspaces, journal, forget=True)
            except Halt as halt:
                self.halt = halt
                raise
            self._study.record(SharedCall(question=question, call=call))
        if isinstance(call.action, Escalate):  # no person answers in a study
            return call.model_copy(update={"action": Keep(reason=call.action.reason)})
        return call


@contextmanager
def open_trials(study: StudyRun) -> Iterator[TrialRunner]:
    context, sandbox = study.context, study.context.sandbox
    hidden = [*places_of_gold(study.plan.tasks, ["canonical_solution"]), context.store.folder]
    with (
        Workspaces(context.trees, None, sandbox, agent_environment(study, hidden)) as workspaces,
        open_tester(sandbox, hidden, study.plan.scheduler) as tester,
    ):
        yield TrialRunner(study, workspaces, tester)
