"""`evolve score`: one harness against gold. And the same for the proxies, on answers known to be right."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from jumar.errors import Abstention, Halt
from jumar.evolve.context import EvolveContext, EvolveHost
from jumar.evolve.domains import ProxyStatus, Task
from jumar.evolve.evaluation import Evaluator, HarnessTrial, traces_file
from jumar.evolve.events import START, EvolveBegan
from jumar.evolve.grading import Grader
from jumar.evolve.plan import Caps, ScoringJob
from jumar.stats import share
from jumar.store.runs import Journal, Result, Run, Watcher, unwatched
from jumar.text import count
from jumar.verdict import Reason, Verdict

SCORE, PROXIES = "evolve-score", "evolve-proxies"
FOLDER = "score"

Found = tuple[Reason, dict[str, Any]]


def measure(host: EvolveHost, method: str, job: ScoringJob, watch: Watcher = unwatched) -> Result:
    """`method` is SCORE or PROXIES."""
    goal = f"{f'Score {job.harness}' if method == SCORE else 'Try the proxies'} on {job.tasks.name}"
    with (
        EvolveContext(host, job) as context,
        context.start(method, goal, context.starting_source(), watch) as journal,
    ):
        return _drive(context, journal, _WORK[method])


def resume(host: EvolveHost, run: Run, watch: Watcher, caps: Caps | None) -> Result:
    job = ScoringJob.model_validate(run.started.revealed_plan())
    with EvolveContext(host, job) as context, context.resume(run.id, watch, caps) as journal:
        return _drive(context, journal, _WORK[run.started.method])


def _drive(context: EvolveContext, journal: Journal, work: Callable[[Evaluator], Found]) -> Result:
    meter, verdict = context.meter(journal), Verdict.ADMITTED
    try:
        with context.evaluators(journal, meter) as (evaluator, _):
            reason, details = work(evaluator)
    except Halt as halt:
        verdict, reason, details = halt.verdict, halt.reason, {}
    details["sandbox"] = context.sandbox.name
    usage, seconds = meter.usage, meter.seconds
    return journal.record(
        Result(run=journal.run, verdict=verdict, reason=reason, usage=usage, seconds=seconds, details=details)
    )


def _score(evaluator: Evaluator) -> Found:
    journal, tasks, grader = evaluator.journal, evaluator.domain.tasks, Grader(evaluator, "score")
    grader.required()
    evaluator.stage = "solving"
    traces = evaluator.evaluate(FOLDER, {START: HarnessTrial(journal.read(EvolveBegan)[0].source)}, tasks)
    evaluator.stage = "grading"
    grades = grader.grades(tasks, traces)[START]
    marks = [grade.correct for grade in grades if grade.correct is not None]
    if not marks:
        raise Abstention("no-gold", f"No task has usable gold. The first: {grades[0].detail}")
    rows = [
        {"id": trace.task, "correct": grade.correct, "detail": grade.detail}
        | trace.model_dump(mode="json", include={"fault", "error"})
        for trace, grade in zip(traces[START], grades, strict=True)
    ]
    details = {
        "correct": sum(marks),
        "total": len(marks),
        "ungraded": len(grades) - len(marks),
        "share": asdict(share(sum(marks), len(marks))),
        "traces": str(journal.folder / traces_file(FOLDER, START)),
        "tasks": rows,
    }
    if predictions := evaluator.export(FOLDER, traces[START]):
        details["predictions"] = str(predictions)
    return Reason("scored", f"{sum(marks):,} of {count(len(marks), 'task')} correct."), details


def _try_proxies(evaluator: Evaluator) -> Found:
    """A proxy that fails right answers would mislead the judge."""
    domain, gold = evaluator.domain, Grader(evaluator, "proxies").required()
    known = [(task, answer) for task in domain.tasks if (answer := gold.reference(task))]

    def findings(pair: tuple[Task, str]) -> list[tuple[str, ProxyStatus]]:
        return [(proxy.name, proxy.finding) for proxy in domain.observe(*pair, evaluator.solver).proxies]

    evaluator.stage = "observing"
    tallies: defaultdict[str, Counter[ProxyStatus]] = defaultdict(Counter)
    for found in evaluator.each(findings, known):
        for name, finding in found:
            tallies[name][finding] += 1
    proxies = {
        name: {finding.value: tally[finding] for finding in ProxyStatus} for name, tally in tallies.items()
    }
    reason = Reason("scored", f"The proxies were tried on {count(len(known), 'right answer')}.")
    return reason, {"total": len(known), "proxies": proxies}


_WORK = {SCORE: _score, PROXIES: _try_proxies}
