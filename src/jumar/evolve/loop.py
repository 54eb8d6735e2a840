"""The loop over batches. It can stop after any event: a resume replays the open batch at no cost."""

import json
from dataclasses import asdict
from itertools import chain, zip_longest
from pathlib import Path

from jumar.agents.calls import AgentCalled
from jumar.agents.protocol import Agent, Patch
from jumar.errors import Abstention
from jumar.evolve.domains import BUILT_IN
from jumar.evolve.events import START, AgentFailed, BatchClosed, BatchOpened
from jumar.evolve.harness.evaluation import Evaluator
from jumar.evolve.harness.files import texts_of, write_harness
from jumar.evolve.history import Batch, Evolution
from jumar.evolve.scoring.labels import Labels
from jumar.evolve.scoring.measurement import Measurer
from jumar.evolve.scoring.scores import arms_of, counts
from jumar.evolve.search.audit import MemorisationAudit
from jumar.evolve.search.drafts import Editable
from jumar.evolve.search.finals import Finals
from jumar.evolve.search.judge import choose_in_batch
from jumar.evolve.search.pool import MATRIX_FILE, CandidatePool
from jumar.evolve.search.proposals import Search
from jumar.evolve.search.unseen import repeats, split
from jumar.guest import Harness
from jumar.runs.budget import AGENT, MODEL
from jumar.store import Journal
from jumar.workspace.workspaces import Workspaces


def run_batches(
    agent: Agent,
    workspaces: Workspaces,
    evaluator: Evaluator,
    held_out: Evaluator | None = None,
    unseen: Evaluator | None = None,
) -> None:
    """Take each batch that is not closed: propose, judge and commit, then measure."""
    journal, domain, budget = evaluator.journal, evaluator.domain, evaluator.budget
    past = Evolution(journal)
    plan, sources = past.plan, past.sources
    parts = split(plan, domain.tasks, unseen.domain.tasks if unseen else (), domain)
    # It does not know the unseen tasks, so that no refusal tells a proposer of one.
    common = [domain.guide, *texts_of(sources[START]).values(), *domain.starters.values()]
    audit = MemorisationAudit(parts.stream, common, classes=plan.domain not in BUILT_IN)
    editable = Editable(plan.edit, past.began.left_out)
    search = Search(plan, evaluator, agent, workspaces, audit, editable, sources)
    measurer = Measurer(plan, sources, evaluator, held_out, parts.unseen)
    labels = Labels(evaluator) if plan.learn_from_labels else None
    finals = Finals(search, unseen or evaluator, parts.unseen, labels.marks if labels else None)
    stream = plan.batches(parts.stream)
    repeated = repeats(stream)

    def take(number: int, begun: Batch | None, incumbent: str, good: str, revision: int) -> Batch:
        stage, tasks = f"batch {number} of {len(stream)}", stream[number - 1]
        attempt = begun.opened.attempt if begun else past.attempts[number] + 1
        shown, graded = (labels.revealed(tasks), labels.graded) if labels else (tasks, None)
        pool = CandidatePool(number, shown, incumbent, attempt, graded)
        opened = BatchOpened(batch=number, incumbent=incumbent, tasks=pool.statements, attempt=attempt)
        begun = begun or Batch(journal.record(opened), [])
        proposals = search.propose(pool, revision, stage)
        if number == 1:
            _require_working_agent(journal, proposals[-1].revision)
        evaluator.stage = f"{stage}: judging"
        commit = begun.committed or journal.record(
            finals.choose(pool, proposals, list(chain(*stream[: number - 1])))
            if parts.unseen
            else choose_in_batch(search, pool, proposals[-1].revision)
        )

        evaluator.stage = f"{stage}: measuring"
        if (reviewed := begun.reviewed) is None:
            reviewed = journal.record(measurer.review(pool, commit, good))
            write_harness(past.folder, sources[reviewed.harness])
        measured = measurer.measure(pool, reviewed.harness, repeated[number - 1])
        batch = Batch(opened, proposals, commit, reviewed, measured and journal.record_once(measured))
        _write_batch(journal.folder / pool.folder, batch, pool, sources[reviewed.harness])
        evaluator.export(pool.folder, pool.traces[commit.candidate])
        calls = {name: sum(len(trace.solver_steps) for trace in own) for name, own in pool.traces.items()}
        solver, agents, seconds = budget.spent[MODEL], budget.spent[AGENT], budget.seconds
        journal.record(BatchClosed(batch=number, solver=solver, agent=agents, seconds=seconds, calls=calls))
        return batch

    failed = journal.last(AgentFailed)
    incumbent, good, revision = START, START, failed.last_revision if failed else 0
    for number, batch in zip_longest(range(1, len(stream) + 1), past.batches):
        if back := past.restarts.get(number):
            incumbent, good, revision = back.harness, back.harness, max(revision, back.last_revision)
        if not (batch and batch.closed):
            batch = take(number, batch, incumbent, good, revision)
        assert batch.committed
        assert batch.reviewed
        incumbent, good, revision = batch.reviewed.harness, batch.reviewed.good, batch.committed.last_revision


def _require_working_agent(journal: Journal, revision: int) -> None:
    """Raise `Abstention` if every call crashed, so that the run does not pass for one that found nothing."""
    calls = journal.read(AgentCalled)
    if all(call.crashed and not isinstance(call.action, Patch) for call in calls):
        journal.record(AgentFailed(batch=1, last_revision=revision))
        raise Abstention("agent-failed", f"Every call of the agent failed. {calls[-1].action.reason}")


def _write_batch(folder: Path, batch: Batch, pool: CandidatePool, harness: Harness) -> None:
    """Write a batch's files, for people and their scripts. Jumar reads only the ledger."""
    assert batch.committed
    assert batch.reviewed
    proxies = {
        name: {trace.task: list(map(asdict, trace.proxies)) for trace in traces}
        for name, traces in pool.traces.items()
    }
    files = {
        MATRIX_FILE: pool.files()[MATRIX_FILE],
        "proposals.json": _json(
            proposals=[each.model_dump(exclude={"source", "changes"}) for each in batch.proposals]
        ),
        "proxies.json": _json(candidates=proxies),
        "judge.json": _json(**batch.committed.model_dump(exclude={"last_revision"})),
        "rollback.json": _json(**batch.reviewed.model_dump()),
        **{path: text for path, text in pool.files().items() if path.startswith("candidates/")},
    }
    if batch.measured:
        arms = {name: counts(arm) for name, arm in arms_of(batch).items()}
        files["scores.json"] = _json(**arms, tasks=list(pool.statements), marks=batch.measured.marks)
    write_harness(folder, harness)
    for name, text in files.items():  # the batch is still open, so after a kill they are written again
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def _json(**fields: object) -> str:
    return json.dumps({"version": 1, **fields}, indent=1) + "\n"
