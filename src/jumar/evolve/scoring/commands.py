"""The work of `evolve score` and `evolve proxies`."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from jumar.errors import Abstention
from jumar.evolve.domains import ProxyStatus
from jumar.evolve.events import RIVAL, START, EvolveBegan, RivalNamed
from jumar.evolve.harness.evaluation import Evaluator
from jumar.evolve.harness.traces import Trace, traces_file
from jumar.evolve.plan import ScoringJob
from jumar.evolve.report import GradedTask, Rival, ScoreDetails
from jumar.evolve.scoring.grading import Grader
from jumar.evolve.scoring.measurement import vote
from jumar.evolve.scoring.scores import amount, difference, direction, earned
from jumar.guest import Harness
from jumar.stats import share
from jumar.store import Journal
from jumar.text import count

FOLDER = "score"
_VERDICTS = {1: "It is better.", -1: "It is worse.", 0: "These tasks show no difference beyond chance."}


def harnesses_of(journal: Journal) -> dict[str, Harness]:
    """Return the harness that a job measures, and its rival if it has one, by id."""
    named = journal.last(RivalNamed)
    rivals = {RIVAL: named.surroundings.around(named.source)} if named else {}
    return {START: journal.read(EvolveBegan)[0].harness, **rivals}


def score(evaluator: Evaluator, job: ScoringJob) -> tuple[str, ScoreDetails]:
    """Grade the starting harness on every task. Return a sentence on the outcome, and its details."""
    journal, tasks, grader = evaluator.journal, evaluator.domain.tasks, Grader(evaluator, "score")
    grader.require_gold()
    evaluator.stage = "solving"
    sources = harnesses_of(journal)
    traces = evaluator.evaluate(FOLDER, sources, tasks, "proxies" if job.votes > 1 else None)
    draws = [traces[START], *evaluator.resample(FOLDER, sources[START], tasks, job.votes - 1)]
    traces[START] = list(map(vote, zip(*draws, strict=True)))
    evaluator.stage = "grading"
    graded, *others = (
        list(map(GradedTask.of, traces[name], grades))
        for name, grades in grader.grades(tasks, traces).items()
    )
    if not (marks := [task.grade for task in graded if task.grade is not None]):
        raise Abstention("no-gold", f"No task has usable gold. The first: {graded[0].detail}")
    details = ScoreDetails(
        correct=earned(marks),
        total=len(marks),
        ungraded=len(graded) - len(marks),
        share=share(earned(marks), len(marks)),
        traces=journal.folder / traces_file(FOLDER, START),
        tasks=graded,
        calls_per_task=_calls(*draws),
    )
    if predictions := evaluator.export(FOLDER, traces[START]):
        details = details.model_copy(update={"predictions": predictions})
    message = f"{amount(details.correct)} of {count(len(marks), 'task')} correct"
    left_out = f" Left out, for want of usable gold: {details.ungraded:,}." if details.ungraded else ""
    if not others:
        return f"{message}.{left_out}", details
    pairs = [
        (a.grade, b.grade)
        for a, b in zip(graded, others[0], strict=True)
        if a.grade is not None and b.grade is not None
    ]
    if not pairs:
        raise Abstention("no-gold", "No task has gold that is usable for both harnesses.")
    ours, theirs = zip(*pairs, strict=True)
    rival = Rival(
        correct=earned(theirs),
        total=len(theirs),
        share=share(earned(theirs), len(theirs)),
        calls_per_task=_calls(traces[RIVAL]),
        traces=journal.folder / traces_file(FOLDER, RIVAL),
        tasks=others[0],
    )
    found = difference(ours, theirs)
    message = f"{message}, against {amount(rival.correct)}. {_VERDICTS[direction(found)]}{left_out}"
    return message, details.model_copy(update={"against": rival, "difference": found})


def _calls(*runs: Sequence[Trace]) -> float:
    return round(sum(fmean(len(trace.solver_steps) for trace in traces) for traces in runs), 2)


def try_proxies(evaluator: Evaluator, _: ScoringJob) -> tuple[str, ScoreDetails]:
    """Run the proxies on answers known to be right. One that fails them would mislead the judge."""
    domain, gold = evaluator.domain, Grader(evaluator, "proxies").require_gold()
    known = [(task, answer) for task in domain.tasks if (answer := gold.reference(task))]
    evaluator.stage = "observing"
    tallies: dict[str, dict[str, int]] = defaultdict(lambda: dict.fromkeys(map(str, ProxyStatus), 0))
    for observation in evaluator.each(lambda pair: domain.observe(*pair, evaluator.solver), known):
        for proxy in observation.proxies:
            tallies[proxy.name][proxy.finding] += 1
    message = f"The proxies were tried on {count(len(known), 'right answer')}."
    return message, ScoreDetails(total=len(known), proxies=tallies)
