"""The loop. It can stop after any event: an open batch is gone through again from the ledger, at no cost."""

from collections.abc import Sequence

from jumar.agents.calls import AgentCalled, call_agent
from jumar.agents.protocol import Agent, Patch, Request
from jumar.errors import Abstention
from jumar.evolve.audit import MemorisationAudit
from jumar.evolve.batch_files import write_batch
from jumar.evolve.domains import Task
from jumar.evolve.evaluation import Evaluator
from jumar.evolve.events import (
    START,
    AgentFailed,
    BatchClosed,
    BatchOpened,
    Committed,
    HarnessProposed,
    Reviewed,
    record_once,
)
from jumar.evolve.history import Batch, Evolution
from jumar.evolve.judge import Judge
from jumar.evolve.measurement import Measurer, PolicyReviewer
from jumar.evolve.pool import CandidatePool
from jumar.evolve.search import AgentBrief, Branch, Search
from jumar.folders import write_atomically
from jumar.runs.budget import AGENT, MODEL
from jumar.workspace.workspaces import Workspaces


class EvolveLoop:
    def __init__(
        self, evaluator: Evaluator, held_out: Evaluator | None, agent: Agent, workspaces: Workspaces
    ) -> None:
        self._evaluator, self._workspaces = evaluator, workspaces
        self._journal, domain, trees = evaluator.journal, evaluator.domain, workspaces.trees
        self._agent = agent
        self._past = past = Evolution(self._journal)
        self._plan = plan = past.plan
        self._ids = {source: name for name, source in past.sources.items()}
        audit = MemorisationAudit(domain.tasks, [domain.guide, past.began.source, *domain.starters.values()])
        self._search = Search(plan, evaluator, self._consult, audit, trees, self._ids)
        self._judge = Judge(evaluator, self._consult, trees, plan.budget)
        self._reviewer = PolicyReviewer(plan.policy, held_out)
        self._measurer = Measurer(plan, evaluator, held_out)

    def run(self) -> None:
        done = [batch for batch in self._past.batches if batch.closed]
        last = done[-1] if done else None
        good = last.reviewed.good if last and last.reviewed else START
        latest = (last and last.committed) or self._journal.last(AgentFailed)
        revision = latest.last_revision if latest else 0
        incumbent = last.reviewed.harness if last and last.reviewed else START
        stream = self._plan.batches(self._evaluator.domain.tasks)
        for number, tasks in enumerate(stream[len(done) :], len(done) + 1):
            where = f"batch {number} of {len(stream)}"
            pool, commit = self._adapt(number, tasks, incumbent, revision, where)
            self._evaluator.stage = f"{where}: measuring"
            reviewed = self._close(pool, commit, good)
            incumbent, good, revision = reviewed.harness, reviewed.good, commit.last_revision

    def _adapt(
        self, number: int, tasks: Sequence[Task], incumbent: str, revision: int, where: str
    ) -> tuple[CandidatePool, Committed]:
        """Observe, propose, judge and commit. No label is in reach of any of it."""
        pool = CandidatePool(number, tasks, incumbent, self._workspaces.trees)
        record_once(self._journal, BatchOpened(batch=number, incumbent=incumbent, tasks=pool.statements))
        self._evaluator.stage = f"{where}: observing"
        self._search.observe(pool, self._sources[incumbent])
        branches = [Branch(branch, incumbent) for branch in range(1, self._plan.branches + 1)]
        for turn in range(1, self._plan.rounds + 1):
            self._evaluator.stage = f"{where}: round {turn} of {self._plan.rounds}"
            branches = self._search.round(pool, turn, branches, revision)
            revision += len(branches)
        if number == 1:
            self._require_working_agent(revision)
        self._evaluator.stage = f"{where}: judging"
        return pool, record_once(self._journal, self._judge.decide(pool, revision))

    def _require_working_agent(self, revision: int) -> None:
        """Or the whole stream would be paid for, and the run would pass for one that found nothing better."""
        calls = self._journal.read(AgentCalled)
        if all(call.crashed and not isinstance(call.action, Patch) for call in calls):
            self._journal.record(AgentFailed(batch=1, last_revision=revision))
            raise Abstention("agent-failed", f"Every call of the agent failed. {calls[-1].action.reason}")

    def _close(self, pool: CandidatePool, commit: Committed, good: str) -> Reviewed:
        journal, budget, sources = self._journal, self._evaluator.budget, self._sources
        reviewed = record_once(journal, self._reviewer.review(pool, commit, good, sources))
        write_atomically(self._past.harness_file, sources[reviewed.harness])
        if measured := self._measurer.measure(pool, reviewed.harness, sources):
            measured = record_once(journal, measured)
        opened = BatchOpened(batch=pool.batch, incumbent=pool.incumbent, tasks=pool.statements)
        proposals = journal.ledger.entries(
            HarnessProposed, run=journal.run, newest_first=True, limit=self._plan.branches * self._plan.rounds
        )
        batch = Batch(opened, [entry.event for entry in reversed(proposals)], commit, reviewed, measured)
        write_batch(journal.folder, batch, pool, sources)
        self._evaluator.export(pool.folder, pool.traces[commit.candidate])
        solver, agent = budget.spent[MODEL], budget.spent[AGENT]
        journal.record(BatchClosed(batch=pool.batch, solver=solver, agent=agent, seconds=budget.seconds))
        return reviewed

    @property
    def _sources(self) -> dict[str, str]:
        return {name: source for source, name in self._ids.items()}

    def _consult(self, briefs: Sequence[AgentBrief]) -> list[AgentCalled]:
        def call(brief: AgentBrief) -> AgentCalled:
            request = Request(
                self._journal.run, brief.role, brief.revision, brief.prompt, brief.focus, brief.editable
            )
            return call_agent(
                self._agent, request, brief.tree, self._workspaces, self._journal, with_dependencies=False
            )

        return self._evaluator.each(call, briefs)
