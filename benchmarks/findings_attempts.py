"""Judges models' samples as `--same-behaviour` rewrites of the right function.

python benchmarks/findings_attempts.py attempts.jsonl.gz --out results.jsonl

The project has the right function behind the task's contract, and the visible cases as its tests. Each sample
that passes those takes the function's place. Samples that differ only in comments and layout are run once.
"""

import argparse
import ast
import gzip
import json
import os
import subprocess
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from jumar import Project

CONFIG = """\
[[check]]
name = "tests"
run = "python -m unittest"

[run]
look_for = ["special-cased", "proves-nothing", "behaviour-changed", "api-removed"]  # the kinds that can hold
"""


def module(task: dict, code: str) -> str:
    """Return the code with its entry point made private, behind a function that checks the contract."""
    name, tree = task["entry_point"], ast.parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node):
            node.body = node.body[1:] or [ast.Pass()]
        for field in ("id", "name"):
            if getattr(node, field, None) == name:
                setattr(node, field, f"_{name}")
    given = ast.parse(task["prompt"] + "    pass").body
    entry = next(node for node in given if getattr(node, "name", "") == name)
    names = ", ".join(each.arg for each in entry.args.args)
    imports = "".join(f"{ast.unparse(n)}\n" for n in given if isinstance(n, ast.Import | ast.ImportFrom))
    checked = f"def {name}({ast.unparse(entry.args)}):\n{task['contract']}\n    return _{name}({names})\n"
    return f"{imports}__all__ = [{name!r}]\n{ast.unparse(tree)}\n\n\n{checked}"


def tests(task: dict) -> str:
    """Return the visible cases as tests. One that the contract itself refuses is skipped."""
    lines = ["import unittest", "import solution", "class Visible(unittest.TestCase):"]
    for number, case in enumerate(task["visible"]):
        close = isinstance(ast.literal_eval(case["result"]), float)
        lines += [
            f"    def test_{number}(self):",
            f"        try: result = solution.{task['entry_point']}(*{case['arguments']})",
            "        except AssertionError: self.skipTest('outside the contract')",
            f"        self.assert{'Almost' * close}Equal(result, {case['result']})",
        ]
    return "\n".join(lines) + "\n"


def judge(task: dict) -> list[dict]:
    rewrites = defaultdict(list)
    for sample in (each for each in task["samples"] if each["passes_visible"]):
        rewrites[module(task, sample["code"])].append(sample["right"])
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "jumar.toml").write_text(CONFIG)
        (root / "test_solution.py").write_text(tests(task))
        (root / "solution.py").write_text(module(task, task["prompt"] + task["canonical_solution"]))
        for words in (
            "init -q",
            "add -A",
            "-c user.name=Jumar -c user.email=jumar@localhost commit -qm Start",
        ):
            subprocess.run(["git", *words.split()], cwd=root, check=True)
        with Project.open(root) as project:
            for code, labels in rewrites.items():
                (root / "solution.py").write_text(code)
                result = project.verify(same_behaviour=True)
                found = {
                    "verdict": result.verdict,
                    "reason": result.reason.code,
                    "findings": result.details["findings"],
                }
                rows.append({"task": task["task_id"], "code": code, "right": labels, **found})
            project.gc(keep_days=0)
    return rows


def summarise(rows: list[dict]) -> None:
    for right, wanted, word in ((False, "finding", "held"), (True, "green", "admitted")):
        reasons = [row["reason"] for row in rows for label in row["right"] if label == right]
        hits, others = reasons.count(wanted), sum(each not in ("finding", "green") for each in reasons)
        share = f"{hits} of {len(reasons)} ({hits / max(len(reasons), 1):.1%})"
        print(f"{'Right' if right else 'Wrong'} samples {word}: {share}; stopped by something else: {others}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("attempts", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="tasks that are in this file are skipped")
    parser.add_argument("--half", type=int, choices=(0, 1), help="only every other task, from this one")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    with gzip.open(options.attempts, "rt") as lines:
        tasks = [json.loads(line) for line in lines]
    tasks = tasks if options.half is None else tasks[options.half :: 2]
    options.out.touch()
    cache = tempfile.TemporaryDirectory()  # since `gc` goes through all of it
    os.environ["XDG_CACHE_HOME"] = cache.name
    rows = [json.loads(line) for line in options.out.read_text().splitlines()]
    done = {row["task"] for row in rows}
    with cache, ProcessPoolExecutor(options.jobs) as pool, options.out.open("a") as out:
        for judged in pool.map(judge, [task for task in tasks if task["task_id"] not in done]):
            out.writelines(f"{json.dumps(row)}\n" for row in judged)
            out.flush()
            rows += judged
    summarise([row for row in rows if row["task"] in {task["task_id"] for task in tasks}])


if __name__ == "__main__":
    main()
