"""How a run of evolution starts, goes on, ends, and is rolled back by hand."""

import os

from jumar.admission.receipts import conclude
from jumar.agents.protocol import Agent
from jumar.config import AgentSettings
from jumar.errors import Halt, UsageError
from jumar.evolve import scoring
from jumar.evolve.context import EvolveContext, EvolveHost
from jumar.evolve.events import START, GoldRead, RolledBack
from jumar.evolve.history import METHOD, Evolution
from jumar.evolve.loop import EvolveLoop
from jumar.evolve.meter import Meter
from jumar.evolve.plan import Caps, Estimate, EvolvePlan, estimate
from jumar.evolve.scores import Scores, scores
from jumar.evolve.search import HARNESS_FILE
from jumar.folders import write_atomically
from jumar.store import Store
from jumar.store.runs import Journal, Result, Run, Watcher, unwatched
from jumar.text import count, some
from jumar.verdict import Reason, Verdict

METHODS = (METHOD, scoring.SCORE, scoring.PROXIES)


def dry_run(host: EvolveHost, plan: EvolvePlan) -> Estimate:
    """Check the input and estimate the calls. Nothing is recorded or paid for."""
    with EvolveContext(host, plan, plan.held_out) as context:
        host.agent(plan.agent)
        context.starting_source()
        return _estimate(plan, context)


def evolve(
    host: EvolveHost, plan: EvolvePlan, watch: Watcher = unwatched, source: str | None = None
) -> Result:
    """Start a run. `source` stands in for the harness that the plan names."""
    with _open_context(host, plan, plan.agent) as context:
        agent = host.agent(plan.agent)
        source = source or context.starting_source()
        goal = f"Evolve a {context.domain.name} harness on {plan.tasks.name}"
        with context.start(METHOD, goal, source, watch, _estimate(plan, context)) as journal:
            return _drive(host, context, journal, agent)


def resume(
    host: EvolveHost,
    run: Run,
    watch: Watcher = unwatched,
    *,
    caps: Caps | None = None,
    agent: AgentSettings | None = None,
) -> Result:
    """Go on with an evolution or a scoring. What is set in `caps` and `agent` replaces the run's own."""
    if run.started.method not in METHODS:
        raise UsageError("no-run", f"Run {run.id} is no evolution. Go on with it by `jumar resume`.")
    if run.result and run.result.final:
        return run.result
    host.store.ledger.verify(since_run=run.id)
    if run.started.method != METHOD:
        return scoring.resume(host, run, watch, caps)
    plan = EvolvePlan.model_validate(run.started.revealed_plan())
    agent = host.agent_settings(agent, plan.agent)
    proposer = host.agent(agent)
    with _open_context(host, plan, agent) as context, context.resume(run.id, watch, caps) as journal:
        return _drive(host, context, journal, proposer)


def control(host: EvolveHost, run: str | None, seed: int, watch: Watcher = unwatched) -> Result:
    """Repeat a run from its starting harness with the tasks shuffled, to see what it owes to their order."""
    past = Evolution.open(host.store, run)
    if run is None and past.plan.control_of:
        past = Evolution.open(host.store, past.plan.control_of)
    changes = {"shuffle": seed, "control_of": past.run, "best_of_n": False}
    plan = EvolvePlan.model_validate(host.store.runs.find(past.run).started.revealed_plan() | changes)
    return evolve(host, plan, watch, past.began.source)


def roll_back(host: EvolveHost, run: str | None = None, to: str | None = None, *, by: str) -> Result:
    """Put a good version back in force; by default the one before the present. It gets a new receipt."""
    if "JUMAR_ROLE" in os.environ:
        raise UsageError("agent-cannot-decide", "An agent that Jumar runs cannot roll a harness back.")
    past = Evolution.open(host.store, run)
    result = host.store.runs.find(past.run).result
    if not (result and result.final):
        problem = f"Run {past.run} is not finished. Resume it, or take any of its harnesses"
        raise UsageError("run-unfinished", f"{problem} with `jumar evolve export --harness ID`.")
    versions, present = past.versions, past.harness
    earlier = versions[: versions.index(present)] if present in versions else versions
    target = to or next(reversed(earlier), None)
    if target is None or target not in versions:
        problem = f"{to} is not a good version" if to else f"There is no version before {present}"
        raise UsageError("no-version", f"{problem}. The run keeps: {some(versions, len(versions))}.")
    with host.store.runs.resume(past.run) as journal:
        journal.record(RolledBack(harness=target, by=by))
        reason = Reason("rolled-back", f"{by} rolled the harness back from {present} to {target}.")
        return _conclude(host, journal, Verdict.ADMITTED, reason, result.details["sandbox"], result)


def scores_of(store: Store, evolution: Evolution) -> Scores | None:
    """The run's scores, and those of its latest finished control."""
    for run in store.runs.newest(limit=-1, method=METHOD):
        if run.started.plan.get("control_of") == evolution.run and run.result and run.result.final:
            return scores(evolution.batches, Evolution(store.runs.journal(run.id)).batches)
    return scores(evolution.batches)


def _open_context(host: EvolveHost, plan: EvolvePlan, agent: AgentSettings) -> EvolveContext:
    return EvolveContext(
        host, plan.model_copy(update={"solver": plan.solver.with_quota_wait_of(agent)}), plan.held_out
    )


def _drive(host: EvolveHost, context: EvolveContext, journal: Journal, agent: Agent) -> Result:
    past, meter = Evolution(journal), context.meter(journal)
    write_atomically(past.harness_file, past.source(past.harness))
    try:
        with host.workspaces(hidden=context.hidden) as workspaces, context.evaluators(journal, meter) as both:
            EvolveLoop(*both, agent, workspaces).run()
        verdict, reason = Verdict.ADMITTED, _outcome(Evolution(journal))
    except Halt as halt:
        verdict, reason = halt.verdict, halt.reason
    return host.announce(_conclude(host, journal, verdict, reason, context.sandbox.name, meter))


def _outcome(past: Evolution) -> Reason:
    proposals = [proposal for batch in past.batches for proposal in batch.proposals]
    failures = sum(proposal.outcome == "failed" for proposal in proposals)
    failures += sum(b.committed.outcome == "judge-failed" for b in past.batches if b.committed)
    after = f"After {count(len(past.batches), 'batch', 'batches')}"
    trouble = f" The agent gave no usable answer {count(failures, 'time')}." if failures else ""
    if past.harness == START:
        return Reason("harness-kept", f"{after} the starting harness still stands.{trouble}")
    lineage = " > ".join(past.lineage(past.harness))
    return Reason("harness-evolved", f"{after} the harness is {past.harness} ({lineage}).{trouble}")


def _conclude(
    host: EvolveHost, journal: Journal, verdict: Verdict, reason: Reason, sandbox: str, spent: Meter | Result
) -> Result:
    past = Evolution(journal)
    plan, source = past.plan, past.source(past.harness)
    measured = None if past.rollbacks else scores(past.batches)  # they would pass for the older harness's
    write_atomically(past.harness_file, source)
    tree = host.trees.edit(host.trees.empty, {HARNESS_FILE: source.encode()})
    purposes = {read.purpose for read in journal.read(GoldRead)}
    claims = {
        "method": METHOD,
        "candidate": past.harness,
        "lineage": past.lineage(past.harness),
        "domain": plan.domain,
        "solver": plan.solver.model,
        "batches": sum(batch.closed is not None for batch in past.batches),
        "sandbox": sandbox,
        "unconfined": plan.unconfined,
        "labels_used_for_rollback": "rollback" in purposes,
        "scores": measured and measured.as_json(),
    }
    result = Result(
        run=journal.run,
        verdict=verdict,
        reason=reason,
        tree=host.trees.keep(journal.run, tree),
        usage=spent.usage,
        seconds=spent.seconds,
        details={"harness": str(past.harness_file), "folder": str(past.folder), **claims},
    )
    given = {"tasks_digest": past.began.tasks_digest, "budget": plan.budget.model_dump()}
    return conclude(journal, result, claims | given)


def _estimate(plan: EvolvePlan, context: EvolveContext) -> Estimate:
    return estimate(plan, len(context.domain.tasks), len(context.held_out.tasks) if context.held_out else 0)
