"""How often verifiers accept a wrong program when each accepts as many, and whether they err alike."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from statistics import fmean

from pydantic import BaseModel, Field

from jumar.models import Model, Query
from jumar.models.replies import code_blocks, parse_reply, without_thoughts
from jumar.study.figures.estimates import Figure, Samples, compare, figure
from jumar.study.loop import measure_units
from jumar.study.repairs.evidence import source_rows
from jumar.study.repairs.tasks import RepairTask, is_python
from jumar.study.repairs.tester import Failures
from jumar.study.repairs.trials import TrialRunner
from jumar.study.report import StudyDetails
from jumar.templates import render

VISIBLE = "visible tests"
MOST_REPLY_TOKENS = 1000


class Opinion(BaseModel):
    confidence: float = Field(ge=0, le=100)


class ScoredProgram(BaseModel):
    right: bool
    scores: dict[str, float]  # by verifier, from 0 to 1


class VerifierRow(BaseModel):
    task: str
    programs: list[ScoredProgram]
    unusable: dict[str, list[bool]]  # by verifier, for each of its replies


def study(trials: TrialRunner) -> StudyDetails:
    run, trees = trials.study, dict[RepairTask, list[str]]()
    models = [run.context.model(judge.with_quota_wait_of(run.plan.agent)) for judge in run.plan.judges]
    for task, row in source_rows(trials):
        for arm in row.arms.values():
            found = [*trees.get(task, []), *(state.tree for state in (arm.states[0], *arm.attempts))]
            trees[task] = list(dict.fromkeys(found))
    units = {task.task_id: partial(_measure, trials, models, task, own) for task, own in trees.items()}
    calls = len(models) * sum(len(own) + 1 for own in trees.values())
    return summarise(measure_units(run, VerifierRow, units, calls))


def _measure(
    trials: TrialRunner, models: Sequence[Model], task: RepairTask, trees: Sequence[str]
) -> VerifierRow:
    """Score each program. Each model is two verifiers: it judges, and it writes tests for the task alone."""
    solutions, tester, unusable = list(map(trials.solution, trees)), trials.tester, dict[str, list[bool]]()
    scores = {VISIBLE: [float(not tester.visible_flaw(task, solution)) for solution in solutions]}
    for model in models:
        judge, writer = f"{model.name} as judge", f"{model.name}'s tests"
        prompts = [render("study/repairs/judge.md", task=task, solution=solution) for solution in solutions]
        replies = [model.complete(Query(prompt, schema=Opinion.model_json_schema())) for prompt in prompts]
        opinions = [parse_reply(reply.text, Opinion) for reply in replies]
        query = Query(render("study/repairs/write_tests.md", task=task), max_tokens=MOST_REPLY_TOKENS)
        tests = _assertions(model.complete(query).text)
        scores[judge] = [each.confidence / 100 if each else 0 for each in opinions]
        scores[writer] = [_share_passed(tester.against(task, solution, tests)) for solution in solutions]
        unusable |= {judge: [each is None for each in opinions], writer: [not tests]}
    programs = [
        ScoredProgram(
            right=not tester.flaw(task, solution), scores={name: own[n] for name, own in scores.items()}
        )
        for n, solution in enumerate(solutions)
    ]
    return VerifierRow(task=task.task_id, programs=programs, unusable=unusable)


def _assertions(reply: str) -> str:
    """Return only the reply's assertions: a function that it defines would replace the program."""
    text = without_thoughts(reply)
    lines = map(str.strip, ("\n".join(block.code for block in code_blocks(text)) or text).splitlines())
    return "\n".join(line for line in lines if line.startswith("assert ") and is_python(line))


def _share_passed(found: Failures) -> float:
    return fmean([why is None for test, why in found.items() if test != "loading"] or [0])


def acceptance(scores: Sequence[float], accepted: int) -> list[float]:
    """Return each score's chance to be among the `accepted` best, with ties broken at random."""
    if not accepted:
        return [0.0] * len(scores)
    bar = sorted(scores, reverse=True)[accepted - 1]
    lot = (accepted - sum(score > bar for score in scores)) / scores.count(bar)
    return [lot if score == bar else float(score > bar) for score in scores]


def summarise(rows: Sequence[VerifierRow]) -> StudyDetails:
    programs = [(row.task, program) for row in rows for program in row.programs]
    accepted = round(sum(program.scores[VISIBLE] for _, program in programs))
    wrong, figures = dict[str, Samples](), []
    for name in programs[0][1].scores:
        chances = acceptance([program.scores[name] for _, program in programs], accepted)
        seen = [(task, each.right, chance) for (task, each), chance in zip(programs, chances, strict=True)]
        wrong[name] = [(task, chance) for task, right, chance in seen if not right]
        figures += [
            figure(name, "wrong_accepted", wrong[name]),
            figure(name, "right_accepted", [(task, chance) for task, right, chance in seen if right]),
            figure(name, "unusable", [(row.task, bad) for row in rows for bad in row.unusable.get(name, [])]),
        ]
    return StudyDetails(
        figures=[*figures, *_overlaps(wrong)],
        comparisons=compare({"wrong_accepted": wrong}, VISIBLE),
        programs=len(programs),
        coverage=accepted / len(programs),
    )


def _overlaps(wrong: Mapping[str, Samples]) -> Iterator[Figure]:
    """Yield the share of wrong programs that each two verifiers both accept, and would if independent."""
    for one, other in combinations(wrong if wrong[VISIBLE] else (), 2):
        pair, both = f"{one} + {other}", zip(wrong[one], wrong[other], strict=True)
        yield figure(pair, "both_accept", [(task, ours * theirs) for (task, ours), (_, theirs) in both])
        product = fmean(chance for _, chance in wrong[one]) * fmean(chance for _, chance in wrong[other])
        yield Figure(pair, "if_independent", None, product * len(wrong[one]), len(wrong[one]), product)
