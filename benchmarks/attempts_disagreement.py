"""Compares one sample from each model as the attempts of a run, and counts the disagreements.

python benchmarks/attempts_disagreement.py attempts.jsonl.gz --out results.jsonl

Draw N of a task takes each model's Nth sample, the best model first. Those that pass the visible cases are
the admitted attempts on a stub, and go to the comparison that `jumar run --attempts` makes. No agent runs and
no finding is looked for, so the first choice is the first that passes. The project is that of
findings_attempts.py, in which the task's contract refuses invalid inputs.

Only two kinds of draw count, so only they are run: those whose first choice is wrong, and those in which
every passing attempt is right. Draws with the same code, but for comments and layout, are run once.
"""

import argparse
import ast
import gzip
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from findings_attempts import module, tests

from jumar import Project
from jumar.admission.checks import CommandCheck
from jumar.admission.gate import Gate
from jumar.admission.rules import AcceptanceCriteria
from jumar.config import CheckSettings, SuiteSettings
from jumar.findings.finding import Policy
from jumar.repair.attempts.comparison import compare
from jumar.repair.attempts.events import Candidate, Difference
from jumar.text import clip

CHECK = CheckSettings(name="tests", run="python -m unittest")
ANSWERS = 3  # the most that the person gives


def draws(task: dict, right_draws: int) -> Iterator[tuple[int, list[dict]]]:
    """Yield the number and the passing samples of each draw that counts."""
    by_model = defaultdict(list)
    for sample in task["samples"]:
        by_model[sample["model"]].append(sample)
    for number, drawn in enumerate(zip(*by_model.values(), strict=True)):
        passing = [each for each in drawn if each["passes_visible"]]
        all_right = number < right_draws and all(each["right"] for each in passing)
        if passing and (all_right or not passing[0]["right"]):
            yield number, passing


@contextmanager
def gate_on_stub(task: dict) -> Iterator[Gate]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"  # so that the slots go with the folder
        (root := Path(folder, "project")).mkdir()
        (root / "test_solution.py").write_text(tests(task))
        (root / "solution.py").write_text(module(task, task["prompt"] + "    raise NotImplementedError"))
        subprocess.run(["git", "init", "-q"], cwd=root, check=True)
        with Project.open(root) as project, project.workspaces() as workspaces:
            journal, start = project.store.runs.new_journal(), project.repository.snapshot()
            criteria = AcceptanceCriteria(True, [], 0)
            yield Gate(workspaces, journal, start, [CommandCheck(CHECK)], SuiteSettings(), criteria)


def chosen_by_gold(task: dict, differences: list[Difference]) -> int | None:
    """Return the first attempt whose answers are those of the right function, or None if there is none."""
    gold = module(task, task["prompt"] + task["canonical_solution"])
    fitting = [answer.attempt for answer in differences[0].answers]
    for each in differences[:ANSWERS]:
        program = f"{gold}\nprint(repr({each.call}))"
        try:
            done = subprocess.run([sys.executable], input=program, capture_output=True, text=True, timeout=20)
            right = ast.literal_eval(done.stdout)
        except (ValueError, SyntaxError, subprocess.TimeoutExpired):
            continue
        fitting = [number for number in fitting if is_answer(each.of(number).answer, right)]
    return min(fitting, default=None)


def is_answer(shown: str, right: object) -> bool:
    try:
        value = ast.literal_eval(shown)
    except (ValueError, SyntaxError):
        return False
    if isinstance(right, float) and isinstance(value, int | float):
        return abs(value - right) < 1e-6
    return bool(value == right)


def judge(task: dict, wanted: list[tuple[int, list[dict]]]) -> list[dict]:
    rows = []
    with gate_on_stub(task) as gate:

        @cache
        def differences(*codes: str) -> list[Difference]:
            trees = (gate.workspaces.trees.edit(gate.start, {"solution.py": c.encode()}) for c in codes)
            return compare(gate, [Candidate(n, tree) for n, tree in enumerate(trees)], Policy()).differences

        for number, passing in wanted:
            labels = {module(task, each["code"]): each["right"] for each in passing}
            found, right = differences(*labels), list(labels.values())
            chosen = chosen_by_gold(task, found) if found else 0
            shown = {each.call: [clip(a.answer, 60) for a in each.answers] for each in found}
            rows.append(
                {"task": task["task_id"], "draw": number, "right": right, "chosen": chosen, "found": shown}
            )
    return rows


def summarise(rows: list[dict]) -> None:
    def share(part: int, whole: list[dict]) -> str:
        return f"{part} of {len(whole)} ({part / max(len(whole), 1):.1%})"

    wrong, right = [row for row in rows if not row["right"][0]], [row for row in rows if all(row["right"])]
    raised = [row for row in wrong if row["found"]]
    ends = Counter(None if row["chosen"] is None else row["right"][row["chosen"]] for row in raised)
    alone = sum(len(row["right"]) == 1 for row in wrong)
    print(f"Wrong first choices with a disagreement: {share(len(raised), wrong)}; {alone} had no rival")
    print(f"  with gold's answers: {ends[True]} corrected, {ends[None]} stopped, {ends[False]} still wrong")
    print(f"All-right draws with a disagreement: {share(sum(bool(row['found']) for row in right), right)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("attempts", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="draws that are in this file are skipped")
    parser.add_argument(
        "--every", type=int, default=1, metavar="N", help="only every Nth task, from the first"
    )
    parser.add_argument(
        "--right-draws", type=int, default=10, metavar="N", help="all-right ones only among the first N"
    )
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    with gzip.open(options.attempts, "rt") as lines:
        tasks = [json.loads(line) for line in lines][:: options.every]
    options.out.touch()
    rows = {(row["task"], row["draw"]): row for row in map(json.loads, options.out.read_text().splitlines())}
    wanted = {task["task_id"]: dict(draws(task, options.right_draws)) for task in tasks}
    with ProcessPoolExecutor(options.jobs) as pool, options.out.open("a") as out:
        jobs = []
        for task in tasks:
            left = [
                draw for draw in wanted[task["task_id"]].items() if (task["task_id"], draw[0]) not in rows
            ]
            jobs += [pool.submit(judge, task, left)] if left else []
        for job in as_completed(jobs):
            out.writelines(f"{json.dumps(row)}\n" for row in job.result())
            out.flush()
            rows |= {(row["task"], row["draw"]): row for row in job.result()}
    summarise([rows[task, number] for task, numbers in wanted.items() for number in numbers])


if __name__ == "__main__":
    main()
