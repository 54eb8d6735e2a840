"""One batch's search: in each round, the agent proposes a harness on each branch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, get_args

from jumar.agents.calls import AgentCalled, call_agent
from jumar.agents.protocol import Agent, Keep, Patch, Request
from jumar.evolve.domains import Task
from jumar.evolve.events import START, HarnessProposed, Role
from jumar.evolve.harness.evaluation import CheckLevel, Evaluator
from jumar.evolve.harness.files import changed, changes_between, diff
from jumar.evolve.harness.source import HARNESS_FILE, InvalidHarness, libraries_of, source_of
from jumar.evolve.harness.traces import Trace
from jumar.evolve.plan import EvolvePlan
from jumar.evolve.search.audit import MemorisationAudit
from jumar.evolve.search.drafts import NOTES_FILE, PROBE_FILE, TRY_FILE, Draft, Editable
from jumar.evolve.search.pool import MATRIX_FILE, CandidatePool
from jumar.evolve.search.preflight import require_whole
from jumar.guest import Fault, Harness
from jumar.text import redact, some
from jumar.workspace.workspaces import Workspaces

ROLES: tuple[Role, ...] = get_args(Role)
PROPOSALS_SHOWN = 12  # the latest, of all branches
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


@dataclass
class _Work:
    """A branch's way to one proposal: one call of the agent, and one more after each trial."""

    branch: Branch
    draft: Draft
    calls: list[AgentCalled] = field(default_factory=list)
    reports: dict[str, str] = field(default_factory=dict)  # of its trials, by path
    tried: list[tuple[Harness, list[Trace]]] = field(default_factory=list)  # drafts that passed the audit


@dataclass(frozen=True)
class Search:
    plan: EvolvePlan
    evaluator: Evaluator
    agent: Agent
    workspaces: Workspaces
    audit: MemorisationAudit
    editable: Editable
    sources: dict[str, Harness]  # of every harness of the run, by id. Equal sources have one id

    def propose(self, pool: CandidatePool, revision: int, stage: str) -> list[HarnessProposed]:
        """Fill the pool, and return the proposals in the order of their last calls, all after `revision`."""
        self.evaluator.stage = f"{stage}: observing"
        incumbent = {pool.incumbent: self.sources[pool.incumbent]}
        pool.add(pool.incumbent, incumbent[pool.incumbent], self._evaluate(pool, incumbent)[pool.incumbent])
        if pool.batch == 1:
            require_whole(self.sources[START], pool.traces[START])
        branches = [Branch(number, pool.incumbent) for number in range(1, self.plan.branches + 1)]
        proposals: list[HarnessProposed] = []
        for number in range(1, self.plan.rounds + 1):
            self.evaluator.stage = f"{stage}: round {number} of {self.plan.rounds}"
            made = self._round(pool, number, branches, proposals[-1].revision if proposals else revision)
            proposals += made
            branches = sorted(map(Branch.after, made))
        return proposals

    def prompt(self, pool: CandidatePool, template: str, /, **values: object) -> str:
        start, solver = self.sources[START], self.evaluator.solver
        values |= {
            "solver": solver,
            "reply_tokens": self.plan.solver.reply_tokens,
            "budget": self.plan.budget,
        }
        values |= {"is_folder": start.is_folder, "libraries": self._libraries}
        return pool.page(template, guide=self.evaluator.domain.guide, **values)

    def ask(self, pool: CandidatePool, calls: Sequence[Call]) -> list[AgentCalled]:
        """Make the calls to the agent at once, each in a workspace that has the pool's files."""
        trees, journal = self.workspaces.trees, self.evaluator.journal
        shared = trees.edit(trees.empty, {path: text.encode() for path, text in pool.files().items()})

        def make(call: Call) -> AgentCalled:
            request, own = call
            tree = trees.edit(shared, {path: text.encode() for path, text in own.items()})
            return call_agent(self.agent, request, tree, self.workspaces, journal, with_dependencies=False)

        return self.evaluator.each(make, calls)

    @cached_property
    def _proposals(self) -> dict[int, HarnessProposed]:
        """The run's proposals, by revision. They are all that a proposer is told of earlier batches."""
        return {proposal.revision: proposal for proposal in self.evaluator.journal.read(HarnessProposed)}

    @cached_property
    def _libraries(self) -> str | None:
        python = self.sources[START].python
        return some(libraries_of(python), 80) if python else None

    def _round(
        self, pool: CandidatePool, number: int, branches: Sequence[Branch], revision: int
    ) -> list[HarnessProposed]:
        works = sorted(self._work(pool, branches, revision), key=lambda work: work.calls[-1].revision)
        proposals = [self._read(pool, number, work) for work in works]
        children = [proposal.candidate or "" for proposal in proposals if proposal.outcome == "child"]
        traces = self._evaluate(
            pool, {name: self.sources[name] for name in children if name not in pool.sources}
        )
        tried = [each for work in works for each in work.tried]
        refusals = {name: self._refusal(pool, self.sources[name], own, tried) for name, own in traces.items()}
        for name, own in traces.items():
            if not refusals[name]:
                pool.add(name, self.sources[name], own)
        proposals = [_refused(proposal, refusals.get(proposal.candidate or "")) for proposal in proposals]
        for proposal in proposals:
            self._proposals[proposal.revision] = proposal
            self.evaluator.journal.record_once(proposal)
        return proposals

    def _work(self, pool: CandidatePool, branches: Sequence[Branch], revision: int) -> list[_Work]:
        """Call each branch's proposer, and again after each trial that it asks for."""
        earlier = [proposal for made, proposal in sorted(self._proposals.items()) if made <= revision]
        notes = {proposal.branch: proposal.notes for proposal in earlier}
        works = active = [_Work(b, Draft(self.sources[b.head], notes.get(b.number, ""))) for b in branches]
        past = {"earlier": [(p, self._edit_of(pool, p)) for p in earlier[-PROPOSALS_SHOWN:]], "notes": notes}
        while active:
            requests = [self._request(pool, work, n, past) for n, work in enumerate(active, revision + 1)]
            revision += len(requests)
            for work, call in zip(active, self.ask(pool, requests), strict=True):
                work.calls.append(call)
                work.draft = work.draft.after(self.workspaces.trees, call.given, call.tree, self.editable)
            active = [w for w in active if w.draft.wants_trial and len(w.calls) <= self.plan.trials]
            for work in active:
                self._try(pool, work)
        return works

    def _edit_of(self, pool: CandidatePool, proposal: HarnessProposed) -> str:
        """Return a proposal's diff, unless it has none or the workspace has its files."""
        if not proposal.candidate or proposal.candidate in pool.sources:
            return ""
        names = proposal.parent, proposal.candidate
        return diff(self.sources[names[0]], self.sources[names[1]], names)

    def _request(self, pool: CandidatePool, work: _Work, revision: int, past: Mapping[str, object]) -> Call:
        branch, harness, trials = work.branch, work.draft.harness, self.plan.trials - len(work.calls)
        own = self.editable.of(harness)
        values = {
            "role": branch.role,
            "parent": branch.head,
            "refusal": branch.refusal,
            "branch": branch.number,
        }
        values |= {"trials": trials, "reports": list(work.reports), "draft": work.draft, **past}
        values["on_unseen"] = self.plan.selects_on_unseen
        prompt = self.prompt(pool, "proposer", tasks=len(pool.tasks), patterns=self.plan.edit, **values)
        focus = [*reversed(work.reports), f"traces/{branch.head}.md", MATRIX_FILE]
        editable: list[str] | None = [*own, NOTES_FILE, *([TRY_FILE, PROBE_FILE] if trials else [])]
        if harness.is_folder:
            focus = [HARNESS_FILE, *focus[:-1], *(path for path in own if path != HARNESS_FILE), MATRIX_FILE]
            editable = editable if self.plan.edit else None  # so that it may add files
        request = Request(self.evaluator.journal.run, "proposer", revision, prompt, focus, editable)
        return request, work.draft.workspace() | work.reports

    def _try(self, pool: CandidatePool, work: _Work) -> None:
        """Run the draft, or the probe, or both, on tasks of the batch. Add their reports to the work."""
        draft, number, revision = work.draft, len(work.calls), work.calls[-1].revision
        named = {word for line in (draft.to_try or "").splitlines() for word in (line.strip(), *line.split())}
        tasks = [task for task in pool.tasks if task.id in named] or pool.tasks
        if draft.to_try is not None:
            refusal, traces = draft.problem or self.audit.pasted_task(*self._texts(draft.harness)), []
            if not refusal:
                [traces] = self._evaluate(pool, {f"trial-{revision}": draft.harness}, tasks).values()
                pool.trials.append(traces)
                refusal = self._refusal(pool, draft.harness, traces, work.tried) or ""
            work.tried += [] if refusal else [(draft.harness, traces)]
            report = (
                f"This draft would be refused. {refusal}\n" if refusal else pool.report("your draft", traces)
            )
            work.reports[f"traces/trial-{number}.md"] = redact(report)
        if draft.probe is not None:
            try:
                probe = {
                    f"trial-{revision}-probe": changed(draft.harness, {HARNESS_FILE: source_of(draft.probe)})
                }
            except InvalidHarness as problem:
                report = f"The probe does not load: {problem}.\n"
            else:
                [traces] = self.evaluator.evaluate(pool.folder, probe, tasks).values()
                pool.trials.append(traces)
                report = pool.report("your probe", traces)
            work.reports[f"traces/probe-{number}.md"] = report

    def _read(self, pool: CandidatePool, number: int, work: _Work) -> HarnessProposed:
        """Return the work's proposal, checked as far as it can be without running it."""
        branch, draft, last = work.branch, work.draft, work.calls[-1]
        # After a trial, a call that adds nothing leaves the draft as the proposal.
        edits = [call.action.reason for call in work.calls if isinstance(call.action, Patch)]
        answered = isinstance(last.action, Keep | Patch)
        reason = (last.action.reason if answered or not edits else "") or next(filter(None, edits[::-1]), "")
        proposal = HarnessProposed(
            batch=pool.batch,
            round=number,
            branch=branch.number,
            role=branch.role,
            parent=branch.head,
            revision=last.revision,
            outcome="unchanged" if answered or edits else "failed",
            reason=f"{reason} {draft.dropped}".strip(),
            notes=draft.notes,
            trials=len(work.calls) - 1,
        )
        if draft.problem:
            return _refused(proposal, draft.problem)
        harness = draft.harness
        name = next((old for old, known in self.sources.items() if known == harness), f"h{len(self.sources)}")
        if name == branch.head:
            return proposal
        self.sources[name] = harness
        changes = changes_between(self.sources[START], harness)
        changes.pop(HARNESS_FILE, None)
        made = {"outcome": "child", "candidate": name, "source": harness.source, "changes": changes}
        child = proposal.model_copy(update=made)
        return (
            child if name in pool.sources else _refused(child, self.audit.pasted_task(*self._texts(harness)))
        )

    def _refusal(
        self,
        pool: CandidatePool,
        harness: Harness,
        traces: Sequence[Trace],
        tried: Sequence[tuple[Harness, list[Trace]]],
    ) -> str | None:
        if all(trace.fault is Fault.LOAD for trace in traces):
            return f"It does not load: {traces[0].error}"
        read = [*zip(pool.sources.values(), pool.traces.values(), strict=True), *tried]
        seen = [trace for _, others in read for trace in others]
        inherited = [text for other, _ in read for text in self._texts(other)]
        return self.audit.pasted_answer(self._texts(harness), traces, seen, inherited)

    def _texts(self, harness: Harness) -> list[str]:
        """Return the files that proposers wrote. The user's own are not audited."""
        return list(filter(None, changes_between(self.sources[START], harness).values()))

    def _evaluate(
        self, pool: CandidatePool, sources: Mapping[str, Harness], tasks: Sequence[Task] = ()
    ) -> dict[str, list[Trace]]:
        checks: CheckLevel = "round-trip" if self.plan.round_trip else "proxies"
        return self.evaluator.evaluate(pool.folder, sources, tasks or pool.tasks, checks)


def _refused(proposal: HarnessProposed, why: str | None) -> HarnessProposed:
    """Return the proposal as refused, if there is a reason."""
    return proposal.model_copy(update={"outcome": "refused", "reason": redact(why)}) if why else proposal
