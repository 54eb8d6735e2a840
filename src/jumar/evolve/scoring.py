"""`evolve score`: one harness against gold. And the same for the proxies, on answers known to be right."""

from collections import Counter, defaultdict

from jumar.errors import Abstention
from jumar.evolve.domains import ProxyStatus, Task
from jumar.evolve.evaluation import Evaluator, HarnessTrial, traces_file
from jumar.evolve.events import START, EvolveBegan
from jumar.evolve.grading import Grader
from jumar.evolve.report import GradedTask, ScoreDetails
from jumar.stats import share
from jumar.text import count
from jumar.verdict import Reason

FOLDER = "score"


def score(evaluator: Evaluator) -> tuple[Reason, ScoreDetails]:
    journal, tasks, grader = evaluator.journal, evaluator.domain.tasks, Grader(evaluator, "score")
    grader.required()
    evaluator.stage = "solving"
    traces = evaluator.evaluate(FOLDER, {START: HarnessTrial(journal.read(EvolveBegan)[0].source)}, tasks)
    evaluator.stage = "grading"
    grades = grader.grades(tasks, traces)[START]
    marks = [grade.correct for grade in grades if grade.correct is not None]
    if not marks:
        raise Abstention("no-gold", f"No task has usable gold. The first: {grades[0].detail}")
    details = ScoreDetails(
        correct=sum(marks),
        total=len(marks),
        ungraded=len(grades) - len(marks),
        share=share(sum(marks), len(marks)),
        traces=journal.folder / traces_file(FOLDER, START),
        tasks=[
            GradedTask(
                id=trace.task,
                correct=grade.correct,
                detail=grade.detail,
                fault=trace.fault,
                error=trace.error,
            )
            for trace, grade in zip(traces[START], grades, strict=True)
        ],
    )
    if predictions := evaluator.export(FOLDER, traces[START]):
        details = details.model_copy(update={"predictions": predictions})
    return Reason("scored", f"{sum(marks):,} of {count(len(marks), 'task')} correct."), details


def try_proxies(evaluator: Evaluator) -> tuple[Reason, ScoreDetails]:
    """Run the proxies on answers known to be right. One that fails them would mislead the judge."""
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
    return reason, ScoreDetails(total=len(known), proxies=proxies)
