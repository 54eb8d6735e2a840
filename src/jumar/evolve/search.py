"""One batch's search: observe the incumbent, then propose on G branches for R rounds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from jumar.agents.calls import AgentCalled
from jumar.agents.protocol import Keep, Patch
from jumar.agents.protocol import Role as AgentRole
from jumar.evolve.audit import MemorisationAudit, Unfit, source_of
from jumar.evolve.evaluation import CheckLevel, Evaluator, HarnessTrial
from jumar.evolve.events import HarnessProposed, Role, record_once
from jumar.evolve.plan import EvolvePlan
from jumar.evolve.pool import MATRIX_FILE, CandidatePool, page
from jumar.evolve.traces import Trace
from jumar.guest import Fault
from jumar.workspace.trees import Trees

HARNESS_FILE = "harness.py"
ROLES: tuple[Role, ...] = ("repair", "exploration", "audit")


@dataclass(frozen=True)
class AgentBrief:
    """One call to the agent."""

    role: AgentRole
    revision: int
    prompt: str
    tree: str
    focus: Sequence[str]
    editable: Sequence[str]


Consult = Callable[[Sequence[AgentBrief]], list[AgentCalled]]


@dataclass(frozen=True)
class Branch:
    number: int
    head: str
    refusal: str = ""

    @property
    def role(self) -> Role:
        return ROLES[(self.number - 1) % len(ROLES)]

    def after(self, proposal: HarnessProposed) -> "Branch":
        if proposal.outcome == "child" and proposal.candidate:
            return Branch(self.number, proposal.candidate)
        return replace(self, refusal=proposal.reason if proposal.outcome == "refused" else "")


@dataclass(frozen=True)
class Search:
    plan: EvolvePlan
    evaluator: Evaluator
    consult: Consult
    audit: MemorisationAudit
    trees: Trees
    ids: dict[str, str]  # by source, for the whole run: the same harness has the same id

    def observe(self, pool: CandidatePool, source: str) -> None:
        pool.add(pool.incumbent, source, self._evaluate(pool, {pool.incumbent: source})[pool.incumbent])

    def round(
        self, pool: CandidatePool, number: int, branches: Sequence[Branch], revision: int
    ) -> list[Branch]:
        """A proposal on each branch. `revision` is that of the last call before them."""
        calls = self.consult([self._brief(pool, branch, revision + branch.number) for branch in branches])
        proposals = [self._read(pool, number, *pair) for pair in zip(branches, calls, strict=True)]
        new = {p.candidate or "": p.source for p in proposals if p.outcome == "child"}
        traces = self._evaluate(pool, {name: new[name] for name in new if name not in pool.sources})
        refusals = {name: self._refusal(pool, new[name], traces[name]) for name in traces}
        for name in traces:
            if not refusals[name]:
                pool.add(name, new[name], traces[name])
        for index, proposal in enumerate(proposals):
            if refusal := refusals.get(proposal.candidate or ""):
                proposals[index] = _refused(proposal, refusal)
            record_once(self.evaluator.journal, proposals[index])
        return [branch.after(proposal) for branch, proposal in zip(branches, proposals, strict=True)]

    def _brief(self, pool: CandidatePool, branch: Branch, revision: int) -> AgentBrief:
        prompt = page(
            "proposer",
            role=branch.role,
            parent=branch.head,
            refusal=branch.refusal,
            tasks=len(pool.tasks),
            guide=self.evaluator.domain.guide,
            budget=self.plan.budget,
            **pool.overview(),
        )
        tree = pool.tree({HARNESS_FILE: pool.sources[branch.head]})
        return AgentBrief(
            "proposer", revision, prompt, tree, [f"traces/{branch.head}.md", MATRIX_FILE], [HARNESS_FILE]
        )

    def _read(self, pool: CandidatePool, number: int, branch: Branch, call: AgentCalled) -> HarnessProposed:
        """The proposal, as far as it can be told without running it."""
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
        if (content := self.trees.read(call.tree, HARNESS_FILE)) is None:
            return _refused(proposal, f"It removed {HARNESS_FILE}.")
        try:
            source = source_of(content)
        except Unfit as problem:
            return _refused(proposal, f"It does not load: {problem}.")
        if source == pool.sources[branch.head]:
            return proposal
        candidate = self.ids.setdefault(source, f"h{len(self.ids)}")
        child = proposal.model_copy(update={"outcome": "child", "candidate": candidate, "source": source})
        pasted = candidate not in pool.sources and self.audit.pasted_task(source)
        return _refused(child, pasted) if pasted else child

    def _refusal(self, pool: CandidatePool, source: str, traces: Sequence[Trace]) -> str | None:
        if all(trace.fault is Fault.LOAD for trace in traces):
            return f"It does not load: {traces[0].error}"
        seen = [trace for others in pool.traces.values() for trace in others]
        return self.audit.pasted_answer(source, traces, seen, pool.sources.values())

    def _evaluate(self, pool: CandidatePool, sources: dict[str, str]) -> dict[str, list[Trace]]:
        check_level = CheckLevel.ROUND_TRIP if self.plan.round_trip else CheckLevel.PROXIES
        trials = {name: HarnessTrial(source) for name, source in sources.items()}
        return self.evaluator.evaluate(pool.folder, trials, pool.tasks, check_level)


def _refused(proposal: HarnessProposed, why: str) -> HarnessProposed:
    return proposal.model_copy(update={"outcome": "refused", "reason": why})
