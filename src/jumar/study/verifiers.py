"""How often verifiers accept a wrong program when each accepts as many, and whether they err alike."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from statistics import fmean

from pydantic import BaseModel, Field

from jumar.models import Model, Query
from jumar.models.replies import code_blocks, parse_reply, without_thoughts
from jumar.study.bench import Bench
from jumar.study.estimates import Figure, StudyEstimates, compare, figure
from jumar.study.evidence import source_rows
from jumar.study.tasks import RepairTask, is_python
from jumar.templates import render
from jumar.usage import Usage

VISIBLE = "visible tests"
MOST_REPLY_TOKENS = 1000


class Opinion(BaseModel):
    confidence: float = Field(ge=0, le=100)


class Program(BaseModel):
    right: bool
    scores: dict[str, float]  # by verifier, from 0 to 1


class VerifierRow(BaseModel):
    task: str
    programs: list[Program]
    unusable: dict[str, list[bool]]  # by verifier, for each of its replies


def study(bench: Bench) -> StudyEstimates:
    plan, trees = bench.lab.plan, dict[RepairTask, dict[str, None]]()
    models = [bench.lab.context.model(judge.with_quota_wait_of(plan.agent)) for judge in plan.judges]
    for task, row in source_rows(bench):
        states = (state for arm in row.arms.values() for state in (arm.states[0], *arm.attempts))
        trees.setdefault(task, {}).update(dict.fromkeys(state.tree for state in states))
    units = {task.task_id: partial(_measure, bench, models, task, list(own)) for task, own in trees.items()}
    return findings(
        bench.lab.measure(VerifierRow, units, len(models) * sum(len(own) + 1 for own in trees.values()))
    )


def _measure(
    bench: Bench, models: Sequence[Model], task: RepairTask, trees: Sequence[str]
) -> tuple[VerifierRow, Usage]:
    """Each model serves twice: it judges each program, and it writes tests without seeing any."""
    scores = {VISIBLE: [float(not any(bench.visible(task, tree).values())) for tree in trees]}
    unusable, usage = {}, Usage()
    for model in models:
        prompts = [render("study/judge.md", task=task, solution=bench.solution(tree)) for tree in trees]
        replies = [model.complete(Query(prompt, schema=Opinion.model_json_schema())) for prompt in prompts]
        opinions = [parse_reply(reply.text, Opinion) for reply in replies]
        scores[f"{model.name} as judge"] = [each.confidence / 100 if each else 0 for each in opinions]
        unusable[f"{model.name} as judge"] = [each is None for each in opinions]
        written = model.complete(
            Query(render("study/write_tests.md", task=task), max_tokens=MOST_REPLY_TOKENS)
        )
        tests = _assertions(written.text)
        scores[f"{model.name}'s tests"] = [_share_passed(bench, task, tree, tests) for tree in trees]
        unusable[f"{model.name}'s tests"] = [not tests]
        usage += sum((reply.usage for reply in replies), written.usage)
    programs = [
        Program(right=bench.is_right(task, tree), scores={name: own[place] for name, own in scores.items()})
        for place, tree in enumerate(trees)
    ]
    return VerifierRow(task=task.task_id, programs=programs, unusable=unusable), usage


def _assertions(reply: str) -> str:
    """Only these, since a model may also write the function, which would stand in for the program."""
    text = without_thoughts(reply)
    lines = map(str.strip, ("\n".join(block.code for block in code_blocks(text)) or text).splitlines())
    return "\n".join(line for line in lines if line.startswith("assert ") and is_python(line))


def _share_passed(bench: Bench, task: RepairTask, tree: str, tests: str) -> float:
    found = bench.tester.against(task, bench.solution(tree), tests)
    return fmean([why is None for test, why in found.items() if test != "loading"] or [0])


def acceptance(scores: Sequence[float], accepted: int) -> list[float]:
    """The chance of each to be among the `accepted` best, where lots are drawn between equals."""
    if not accepted:
        return [0.0] * len(scores)
    bar = sorted(scores, reverse=True)[accepted - 1]
    lot = (accepted - sum(score > bar for score in scores)) / scores.count(bar)
    return [lot if score == bar else float(score > bar) for score in scores]


def findings(rows: Sequence[VerifierRow]) -> StudyEstimates:
    programs = [(row.task, program) for row in rows for program in row.programs]
    accepted = round(sum(program.scores[VISIBLE] for _, program in programs))
    wrong, figures = dict[str, Sequence[tuple[str, float]]](), []
    for name in programs[0][1].scores:
        chances = acceptance([program.scores[name] for _, program in programs], accepted)
        seen = [(task, each.right, chance) for (task, each), chance in zip(programs, chances, strict=True)]
        wrong[name] = [(task, chance) for task, right, chance in seen if not right]
        figures += [
            figure(name, "wrong_accepted", wrong[name]),
            figure(name, "right_accepted", [(task, chance) for task, right, chance in seen if right]),
            figure(name, "unusable", [(row.task, bad) for row in rows for bad in row.unusable.get(name, [])]),
        ]
    details = {"programs": len(programs), "coverage": accepted / len(programs)}
    return StudyEstimates([*figures, *_overlaps(wrong)], compare({"wrong_accepted": wrong}, VISIBLE), details)


def _overlaps(wrong: Mapping[str, Sequence[tuple[str, float]]]) -> Iterator[Figure]:
    """Of the wrong programs, those that two verifiers both accept, beside what independence would give."""
    for one, other in combinations(wrong if wrong[VISIBLE] else (), 2):
        pair, both = f"{one} + {other}", zip(wrong[one], wrong[other], strict=True)
        yield figure(pair, "both_accept", [(task, ours * theirs) for (task, ours), (_, theirs) in both])
        product = fmean(chance for _, chance in wrong[one]) * fmean(chance for _, chance in wrong[other])
        yield Figure(pair, "if_independent", None, product * len(wrong[one]), len(wrong[one]), product)
