"""The work of `evolve score` and `evolve proxies`."""

from collections import defaultdict

from jumar.errors import Abstention
from jumar.evolve.domains import ProxyStatus
from jumar.evolve.events import START, EvolveBegan
from jumar.evolve.harness.evaluation import Evaluator
from jumar.evolve.harness.traces import traces_file
from jumar.evolve.report import GradedTask, ScoreDetails
from jumar.evolve.scoring.grading import Grader
from jumar.evolve.scoring.scores import amount, earned
from jumar.stats import share
from jumar.text import count

FOLDER = "score"


def score(evaluator: Evaluator) -> tuple[str, ScoreDetails]:
    """Grade the starting harness on every task. Return a sentence on the outcome, and its details."""
    journal, tasks, grader = evaluator.journal, evaluator.domain.tasks, Grader(evaluator, "score")
    grader.require_gold()
    evaluator.stage = "solving"
    traces = evaluator.evaluate(FOLDER, {START: journal.read(EvolveBegan)[0].harness}, tasks)
    evaluator.stage = "grading"
    graded = [
        GradedTask.of(trace, grade)
        for trace, grade in zip(traces[START], grader.grades(tasks, traces)[START], strict=True)
    ]
    if not (marks := [task.grade for task in graded if task.grade is not None]):
        raise Abstention("no-gold", f"No task has usable gold. The first: {graded[0].detail}")
    details = ScoreDetails(
        correct=earned(marks),
        total=len(marks),
        ungraded=len(graded) - len(marks),
        share=share(earned(marks), len(marks)),
        traces=journal.folder / traces_file(FOLDER, START),
        tasks=graded,
    )
    if predictions := evaluator.export(FOLDER, traces[START]):
        details = details.model_copy(update={"predictions": predictions})
    return f"{amount(details.correct)} of {count(len(marks), 'task')} correct.", details


def try_proxies(evaluator: Evaluator) -> tuple[str, ScoreDetails]:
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
