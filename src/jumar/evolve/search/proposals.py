"""One batch's search: in each round, the agent proposes a harness on each branch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

from jumar.agents.calls import AgentCalled, call_agent
from jumar.agents.protocol import Agent, Keep, Patch, Request
from jumar.evolve.events import HarnessProposed, Role
from jumar.evolve.harness.evaluation import Evaluator
from jumar.evolve.harness.source import HARNESS_FILE, InvalidHarness, source_of
from jumar.evolve.harness.traces import Trace
from jumar.evolve.plan import EvolvePlan
from jumar.evolve.search.audit import MemorisationAudit
from jumar.evolve.search.pool import MATRIX_FILE, CandidatePool
from jumar.guest import Fault, Harness
from jumar.text import redact
from jumar.workspace.workspaces import Workspaces

ROLES: tuple[Role, ...] = get_args(Role)
Call = tuple[Request, Mapping[str, str]]  # with the files that only its workspace has


class Branch(NamedTuple):
    number: int
    head: str
    refusal: str = ""  # why its last proposal was refused

    @property
    def role(self) -> Role:
        return ROLES[(self.number - 1) % len(ROLES)]

    @classmethod
    def after(cls, proposal: HarnessProposed) -> "Branch":
        if proposal.outcome == "child" and proposal.candidate:
            return cls(proposal.branch, proposal.candidate)
        return cls(proposal.branch, proposal.parent, proposal.reason if proposal.outcome == "refused" else "")


@dataclass(frozen=True)
class Search:
    plan: EvolvePlan
    evaluator: Evaluator
    agent: Agent
    workspaces: Workspaces
    audit: MemorisationAudit
    sources: dict[str, Harness]  # of every harness of the run, by id. Equal sources have one id

    def propose(self, pool: CandidatePool, revision: int, stage: str) -> list[HarnessProposed]:
        """Fill the pool, and return every proposal. `revision` is that of the agent's last call."""
        self.evaluator.stage = f"{stage}: observing"
        source = self.sources[pool.incumbent]
        pool.add(pool.incumbent, source, self._evaluate(pool, [pool.incumbent])[pool.incumbent])
        branches = [Branch(number, pool.incumbent) for number in range(1, self.plan.branches + 1)]
        proposals: list[HarnessProposed] = []
        for number in range(1, self.plan.rounds + 1):
            self.evaluator.stage = f"{stage}: round {number} of {self.plan.rounds}"
            made = self._round(pool, number, branches, revision + len(proposals))
            proposals += made
            branches = list(map(Branch.after, made))
        return proposals

    def prompt(self, pool: CandidatePool, template: str, /, **values: object) -> str:
        return pool.page(template, guide=self.evaluator.domain.guide, budget=self.plan.budget, **values)

    def ask(self, pool: CandidatePool, calls: Sequence[Call]) -> list[AgentCalled]:
        """Make the calls to the agent at once, each in a workspace that has the pool's files."""
        trees, journal, shared = self.workspaces.trees, self.evaluator.journal, pool.files()

        def make(call: Call) -> AgentCalled:
            request, own = call
            tree = trees.edit(trees.empty, {path: text.encode() for path, text in {**shared, **own}.items()})
            return call_agent(self.agent, request, tree, self.workspaces, journal, with_dependencies=False)

        return self.evaluator.each(make, calls)

    def _round(
        self, pool: CandidatePool, number: int, branches: Sequence[Branch], revision: int
    ) -> list[HarnessProposed]:
        calls = self.ask(pool, [self._request(pool, branch, revision + branch.number) for branch in branches])
        proposals = [self._read(pool, number, *pair) for pair in zip(branches, calls, strict=True)]
        children = [proposal.candidate or "" for proposal in proposals if proposal.outcome == "child"]
        traces = self._evaluate(pool, [name for name in children if name not in pool.sources])
        refusals = {name: self._refusal(pool, name, own) for name, own in traces.items()}
        for name, own in traces.items():
            if not refusals[name]:
                pool.add(name, self.sources[name], own)
        proposals = [_refused(proposal, refusals.get(proposal.candidate or "")) for proposal in proposals]
        for proposal in proposals:
            self.evaluator.journal.record_once(proposal)
        return proposals

    def _request(self, pool: CandidatePool, branch: Branch, revision: int) -> Call:
        values = {"role": branch.role, "parent": branch.head, "refusal": branch.refusal}
        prompt = self.prompt(pool, "proposer", tasks=len(pool.tasks), **values)
        focus = [f"traces/{branch.head}.md", MATRIX_FILE]
        request = Request(self.evaluator.journal.run, "proposer", revision, prompt, focus, [HARNESS_FILE])
        return request, {HARNESS_FILE: self.sources[branch.head].source}

    def _read(self, pool: CandidatePool, number: int, branch: Branch, call: AgentCalled) -> HarnessProposed:
        """Return the call's proposal, checked as far as it can be without running it."""
        proposal = HarnessProposed(
            batch=pool.batch,
            round=number,
            branch=branch.number,
            role=branch.role,
            parent=branch.head,
            revision=call.revision,
            outcome="unchanged" if isinstance(call.action, Keep | Patch) else "failed",
            reason=call.action.reason,
        )
        if not isinstance(call.action, Patch):
            return proposal
        if (content := self.workspaces.trees.read(call.tree, HARNESS_FILE)) is None:
            return _refused(proposal, f"It removed {HARNESS_FILE}.")
        try:
            source = source_of(content)
        except InvalidHarness as problem:
            return _refused(proposal, f"It does not load: {problem}.")
        harness = Harness(source)
        name = next((old for old, text in self.sources.items() if text == harness), f"h{len(self.sources)}")
        if name == branch.head:
            return proposal
        self.sources[name] = harness
        child = proposal.model_copy(update={"outcome": "child", "candidate": name, "source": source})
        return child if name in pool.sources else _refused(child, self.audit.pasted_task(source))

    def _refusal(self, pool: CandidatePool, name: str, traces: Sequence[Trace]) -> str | None:
        if all(trace.fault is Fault.LOAD for trace in traces):
            return f"It does not load: {traces[0].error}"
        seen = [trace for others in pool.traces.values() for trace in others]
        return self.audit.pasted_answer(
            self.sources[name].source, traces, seen, [each.source for each in pool.sources.values()]
        )

    def _evaluate(self, pool: CandidatePool, names: Sequence[str]) -> dict[str, list[Trace]]:
        sources = {name: self.sources[name] for name in names}
        return self.evaluator.evaluate(
            pool.folder, sources, pool.tasks, "round-trip" if self.plan.round_trip else "proxies"
        )


def _refused(proposal: HarnessProposed, why: str | None) -> HarnessProposed:
    """Return the proposal as refused, if there is a reason."""
    return proposal.model_copy(update={"outcome": "refused", "reason": redact(why)}) if why else proposal
