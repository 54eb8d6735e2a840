"""Forced revisions of one task, by the very loop and gate of `jumar run`."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache, partial

from jumar.admission.gate import Gate
from jumar.agents.calls import AgentCalled, call_agent, subject_of, total_usage
from jumar.agents.protocol import Agent, Escalate, Keep, Request
from jumar.config import RunSettings, SuiteSettings
from jumar.errors import Abstention, Halt
from jumar.evolve.domains.hiding import places_of_gold
from jumar.repair.briefing import Briefing
from jumar.repair.loop import Repair, Rollback
from jumar.repair.plan import Plan as RepairPlan
from jumar.repair.steps import Step
from jumar.sandbox import choose_sandbox
from jumar.store.runs import Journal, PartStarted
from jumar.study.lab import Lab
from jumar.study.plan import TRAJECTORY, Condition, Paid, TrajectoryBegan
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
        self._workspaces, self._trees = workspaces, workspaces.trees
        self.solution = cache(self._solution)
        self.start = cache(self._start)

    def visible(self, task: RepairTask, tree: str) -> Failures:
        return self.tester.visible(task, self.solution(tree))

    def is_right(self, task: RepairTask, tree: str) -> bool:
        return self.tester.flaw(task, self.solution(tree)) is None

    def follow(self, spec: TrialSpec, agent: Agent) -> Trajectory:
        self.require_working_agent(CALLS_ON_TRIAL)
        check = VisibleTests(partial(self.visible, spec.task))
        forced = RunSettings(
            min_revisions=spec.revisions, max_revisions=spec.revisions, refactor=True, reruns=0
        )
        plan = RepairPlan(
            goal=f"{spec.sample}, evidence {spec.evidence}, rollback {spec.rollback.name.lower()}",
            checkout=self.lab.project.root,
            start=spec.start,
            checks=[check.settings],
            suite=SuiteSettings(allow=["*"]),  # the tests are in no tree, so no file can weaken them
            run=forced,
        )
        with self._journal(plan) as journal:
            if len(journal.read(Step)) <= spec.revisions:
                gate = Gate(self._workspaces, journal, plan.start, [check], plan.suite, plan.criteria)
                calls = _SharedCalls(self.lab.journal, spec.sample)
                prompt, inbox = partial(self._prompt, spec), self.lab.project.store.inbox
                result = Repair(plan, journal, inbox, gate, agent, spec.rollback, prompt, calls).run()
                if len(journal.read(Step)) <= spec.revisions:
                    raise calls.halt or Abstention(result.reason.code, result.reason.message)
            return Trajectory(journal.run, journal.read(Step), total_usage(journal.read(AgentCalled)))

    def require_working_agent(self, fewest_calls: int = 1) -> None:
        first = self.lab.project.store.ledger.entries(Paid, run=self.lab.journal.run, limit=CALLS_ON_TRIAL)
        calls = [entry.event.call for entry in first]
        if len(calls) >= fewest_calls and all(call.crashed for call in calls):
            problem = f"The agent failed in its first {count(len(calls), 'call')}."
            said = calls[-1].action.reason.strip()
            raise Abstention("agent-failed", f"{problem} {said} Mend it, and start a new study.")

    def _prompt(self, spec: TrialSpec, briefing: Briefing) -> str:
        """It says nothing of the arm, so that arms differ only in the trees that they keep."""
        about = self.start(spec.task) if spec.evidence == "stale" else briefing.current.tree
        failures = list(filter(None, self.visible(spec.task, about).values()))[:_MOST_FAILURES]
        return render(
            "study/revise.md", entry=spec.task.entry_point, evidence=spec.evidence, failures=failures
        )

    @contextmanager
    def _journal(self, plan: RepairPlan) -> Iterator[Journal]:
        runs, study = self.lab.project.store.runs, self.lab.journal
        began = study.last(TrajectoryBegan, subject=plan.goal)
        stored = plan.model_dump(mode="json", by_alias=True) | {"study": study.run}
        opened: AbstractContextManager[Journal] = (
            runs.resume(began.run)
            if began
            else runs.start(PartStarted(method=TRAJECTORY, goal=plan.goal, plan=stored))
        )
        with opened as journal:
            if not began:
                study.record(TrajectoryBegan(trajectory=plan.goal, run=journal.run))
            yield journal

    def _solution(self, tree: str) -> str:
        return (self._trees.read(tree, SOLUTION) or b"").decode("utf-8-sig", errors="replace")

    def _start(self, task: RepairTask) -> str:
        tree = self._trees.edit(self._trees.empty, {SOLUTION: task.start.encode()})
        return self._trees.keep(self.lab.journal.run, tree)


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
    sandbox = choose_sandbox(lab.project.config.sandbox)
    hidden = [*places_of_gold(lab.plan.tasks, ["canonical_solution"]), lab.project.store.folder]
    with (
        Workspaces(lab.project.trees, None, sandbox, lab.reach(hidden)) as workspaces,
        open_tester(sandbox, hidden, lab.plan.scheduler) as tester,
    ):
        yield Bench(lab, tasks, workspaces, tester)
