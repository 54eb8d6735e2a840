"""`evolve run`, `score` and `proxies`, as methods of the lifecycle, and the commands that start them."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from jumar.agents.calls import AgentCalled
from jumar.agents.catalogue import MANUAL
from jumar.config import Caps
from jumar.errors import Halt, ManualTurn, UsageError
from jumar.evolve.context import EvolveContext
from jumar.evolve.events import START, BatchMeasured, CapsChanged, ChangeMade, GoldRead, Reviewed, RolledBack
from jumar.evolve.harness.evaluation import Evaluator
from jumar.evolve.harness.files import bytes_of, write_harness
from jumar.evolve.harness.origin import change_to
from jumar.evolve.history import METHOD, Evolution
from jumar.evolve.loop import run_batches
from jumar.evolve.plan import Estimate, EvolvePlan, ScoringJob
from jumar.evolve.report import EvolveDetails, EvolveReport, ScoreDetails, ScoreReport
from jumar.evolve.scoring.commands import harnesses_of, score, try_proxies
from jumar.evolve.scoring.overlap import fitted_warnings
from jumar.evolve.scoring.scores import scores
from jumar.guest import Harness
from jumar.runs import commands, lifecycle
from jumar.runs.context import Context
from jumar.runs.lifecycle import ActiveRun, Ending, Loop
from jumar.runs.method import Method
from jumar.runs.registry import method_of
from jumar.store import Event, Journal, Note, Result, Run, Watcher, unwatched
from jumar.text import count, some
from jumar.verdict import Reason, Verdict
from jumar.workspace.notices import no_history

J = TypeVar("J", bound=ScoringJob)


class _OnTasks(Method[J]):
    def first_release_overrides(self, journal: Journal) -> dict[str, Any]:
        changed = journal.last(CapsChanged)
        return {"caps": changed.caps} if changed else {}


@dataclass
class Evolve(_OnTasks[EvolvePlan]):
    source: Harness | None = None  # of the starting harness, in place of the one that the plan names

    name, plan_type, report = METHOD, EvolvePlan, EvolveReport
    changes_folders = True

    @contextmanager
    def prepare(self, run: ActiveRun[EvolvePlan]) -> Iterator[Loop]:
        plan = run.plan.model_copy(update={"solver": run.plan.solver.with_quota_wait_of(run.plan.agent)})
        with EvolveContext(run.context, plan, plan.held_out, plan.unseen) as context:
            agent, end = run.context.agent(plan.agent), partial(_ending, run, context.sandbox.name)
            events = context.opening_events(run, self.source, context.estimate(plan))

            def until_done() -> Ending:
                past = Evolution(run.journal)
                write_harness(past.folder, past.find(past.harness))
                if run.context.checkout:
                    run.journal.record_once(no_history("the proposers and the judge", "gold answers"))
                shown = _without_scores(run) if plan.agent.name == MANUAL else run
                with run.context.workspaces(context.hidden) as workspaces, context.evaluators(shown) as found:
                    others = found[1] if plan.held_out else None, found[-1] if plan.unseen else None
                    run_batches(agent, workspaces, found[0], *others)
                return end(Verdict.ADMITTED, _outcome(Evolution(run.journal)))

            goal = f"Evolve a {context.domains[0].name} harness on {plan.tasks.name}"
            yield Loop(goal, until_done, lambda halt: end(halt.verdict, halt.reason), events)

    def change(self, run: Run, journal: Journal, revision: int | None) -> tuple[str, str]:
        if revision is None and (made := journal.last(ChangeMade)):
            return made.before, made.after
        problem = f"Run {run.id} ({self.name}) has no patch."
        raise UsageError("nothing-to-apply", f"{problem} See `jumar evolve export --diff`.")

    def changed_folder(self, journal: Journal) -> Path | None:
        made = journal.last(ChangeMade)
        return made.folder if made else None

    def act(self, context: Context, run: Run, form: Mapping[str, str]) -> str:
        if form["action"] != "rollback":
            return super().act(context, run, form)
        return roll_back(context, run.id, form.get("harness"), by=context.user).reason.message


@dataclass
class _RollBack(Evolve):
    """One more session of an evolution, which puts an earlier version in force. A stopped run stays so."""

    to: str | None = None
    by: str = ""

    @contextmanager
    def prepare(self, run: ActiveRun[EvolvePlan]) -> Iterator[Loop]:
        past, result = Evolution(run.journal), run.context.store.runs.find(run.journal.run).result
        versions, present, target = past.versions, past.harness, self.to or past.previous
        finished = bool(result and result.final)
        if not finished and versions == [present]:
            problem = (
                f"Run {past.run} is not finished, and has no version but {present} yet. Resume it, or take"
            )
            raise UsageError(
                "run-unfinished", f"{problem} a harness with `jumar evolve export --harness ID`."
            )
        if target is None or target not in versions or target == present:
            problem = f"{target} is not a good version" if target else f"There is no version before {present}"
            problem = f"{present} is in force already" if target == present else problem
            raise UsageError("no-version", f"{problem}. The run keeps: {some(versions, len(versions))}.")
        message = f"{self.by} rolled the harness back from {present} to {target}."
        message += "" if finished else f" The run is not finished: `jumar resume` goes on from {target}."
        end = partial(_ending, run, result.details["sandbox"] if result else run.context.sandbox.name)
        verdict = Verdict.ADMITTED if finished else Verdict.ABSTAINED
        revision = max((call.revision for call in run.journal.read(AgentCalled)), default=0)
        events = [RolledBack(harness=target, by=self.by, last_revision=revision)]
        roll_back = partial(end, verdict, Reason("rolled-back", message))
        yield Loop("", roll_back, lambda halt: end(halt.verdict, halt.reason), events)

    def on_end(self, *about: object) -> None:
        """Run nothing: the evolution notified when it ended."""


@dataclass
class Measure(_OnTasks[ScoringJob]):
    """Measures something against gold, and changes nothing."""

    name: str
    goal: str  # with a place for the harness
    work: Callable[[Evaluator, ScoringJob], tuple[str, ScoreDetails]]

    plan_type, report = ScoringJob, ScoreReport

    @contextmanager
    def prepare(self, run: ActiveRun[ScoringJob]) -> Iterator[Loop]:
        with EvolveContext(run.context, run.plan) as context:
            sandbox = {"sandbox": context.sandbox.name}
            names = [run.plan.harness, *filter(None, [run.plan.against])]

            def measure() -> Ending:
                with context.evaluators(run) as [evaluator]:
                    message, details = self.work(evaluator, run.plan)
                named = dict(zip(names, harnesses_of(run.journal).values(), strict=True))
                message = " ".join(
                    [message, *fitted_warnings(run.context.store, named, evaluator.domain.tasks)]
                )
                return Ending(Verdict.ADMITTED, Reason("scored", message), details.model_copy(update=sandbox))

            def halted(halt: Halt) -> Ending:
                return Ending(halt.verdict, halt.reason, ScoreDetails.model_validate(sandbox))

            goal = f"{self.goal.format(' against '.join(names))} on {run.plan.tasks.name}"
            yield Loop(goal, measure, halted, context.opening_events(run))


SCORE = Measure("evolve-score", "Score {}", score)
PROXIES = Measure("evolve-proxies", "Try the proxies", try_proxies)
METHODS = [Evolve(), SCORE, PROXIES]


def evolve(context: Context, plan: EvolvePlan, watch: Watcher = unwatched) -> Result:
    return lifecycle.start(context, Evolve(), plan, watch)


def dry_run(context: Context, plan: EvolvePlan) -> tuple[Estimate, list[str]]:
    """Check the input, and return the estimate and any notices. Nothing is recorded or paid for."""
    with EvolveContext(context, plan, plan.held_out, plan.unseen) as opened:
        context.agent(plan.agent)
        notices = opened.notices({plan.harness: opened.starting_source()})
        return opened.estimate(plan), notices


def resume(context: Context, prefix: str | None, caps: Caps, watch: Watcher = unwatched) -> Result:
    """Go on with an evolution or a measurement, by default the latest that waits."""
    run = commands.find_to_resume(context, prefix, METHODS.__contains__)
    if method_of(run) not in METHODS:
        raise UsageError("no-run", f"Run {run.id} is not an evolution. Continue it with `jumar resume`.")
    return commands.resume(context, run, watch, {"caps": caps})


def control(context: Context, run: str | None, seed: int, watch: Watcher = unwatched) -> Result:
    """Repeat a run from its starting harness with the tasks shuffled, to show the effect of their order."""
    past = Evolution.open(context.store, run)
    if run is None and past.plan.control_of:
        past = Evolution.open(context.store, past.plan.control_of)
    plan = lifecycle.plan_in_force(context, Evolve(), context.store.runs.find(past.run))
    plan = plan.model_copy(update={"shuffle": seed, "control_of": past.run, "best_of_n": False})
    return lifecycle.start(context, Evolve(past.began.harness), plan, watch)


def roll_back(context: Context, run: str | None = None, to: str | None = None, *, by: str) -> Result:
    """Put a good version back in force, by default the previous one. It gets a new receipt.

    The result is that of the rollback. A stopped run's own verdict is `abstained`, so that it can go on.
    """
    if "JUMAR_ROLE" in os.environ:
        raise UsageError("agent-cannot-decide", "An agent that Jumar runs cannot roll a harness back.")
    result = lifecycle.reopen(context, _RollBack(to=to, by=by), Evolution.open(context.store, run).run)
    done = result.reason.code == "rolled-back"
    return result.model_copy(update={"verdict": Verdict.ADMITTED}) if done else result


def _without_scores(run: ActiveRun[EvolvePlan]) -> ActiveRun[EvolvePlan]:
    """Return the run with no score in its progress, whose reader is the proposer and the judge."""

    def watch(news: Event | Note) -> None:
        if not isinstance(news, BatchMeasured | Reviewed):
            run.journal.watch(news)

    return replace(run, journal=replace(run.journal, watch=watch))


def _outcome(past: Evolution) -> Reason:
    proposals = [proposal for batch in past.batches for proposal in batch.proposals]
    failures = sum(proposal.outcome == "failed" for proposal in proposals)
    failures += sum(b.committed.outcome == "judge-failed" for b in past.batches if b.committed)
    after = f"After {count(len(past.batches), 'batch', 'batches')}"
    trouble = f" The agent gave no usable answer {count(failures, 'time')}." if failures else ""
    if ungraded := _ungraded(past):
        trouble += f" Left out of the scores, for want of usable gold: {count(ungraded, 'task')}."
    if past.harness == START:
        return Reason("harness-kept", f"{after} the starting harness is still in force.{trouble}")
    lineage = " > ".join(past.lineage(past.harness))
    return Reason("harness-evolved", f"{after} the harness is {past.harness} ({lineage}).{trouble}")


def _ungraded(past: Evolution) -> int:
    return sum(batch.measured.marks[START].count(None) for batch in past.scored if batch.measured)


def _ending(run: ActiveRun[EvolvePlan], sandbox: str, verdict: Verdict, reason: Reason) -> Ending:
    """Write the harness in force to its file, and return an ending with a receipt for it."""
    past = Evolution(run.journal, for_agent=reason.code == ManualTurn.CODE)
    plan, trees = run.plan, run.context.trees
    source = past.find(past.harness)
    write_harness(past.folder, source)
    if origin := past.began.origin:
        folder, versions = change_to(origin, run.context.root, trees, [past.find(START), source])
        before, after = (trees.keep(past.run, tree) for tree in versions)
        run.journal.record(ChangeMade(folder=folder, before=before, after=after))
    details = EvolveDetails(
        harness=past.harness_file,
        folder=past.folder,
        method=METHOD,
        candidate=past.harness,
        lineage=past.lineage(past.harness),
        domain=plan.domain,
        solver=plan.solver.model,
        batches=sum(batch.closed is not None for batch in past.batches),
        sandbox=sandbox,
        unconfined=plan.unconfined,
        labels_used_for_rollback=any(read.purpose == "rollback" for read in run.journal.read(GoldRead)),
        labels_used_for_learning=plan.learn_from_labels,
        unseen=past.began.estimate.unseen if past.began.estimate else 0,
        calls_per_task={"harness": past.calls_per_task(past.harness), "baseline": past.calls_per_task(START)},
        scores=scores(past.scored),
        ungraded=_ungraded(past),
    )
    claims = details.model_dump(exclude_unset=True, exclude={"harness", "folder"})
    claims |= {"tasks_digest": past.began.tasks_digest, "budget": plan.budget.model_dump()}
    return Ending(verdict, reason, details, trees.edit(trees.empty, bytes_of(source)), claims)
