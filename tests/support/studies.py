"""Small repair tasks in HumanEvalPack's format, and agents scripted by revision."""

import json
import shlex

SECRET = "73519"  # only the hidden tests and the canonical solution hold it


def task(name="double", **changes):
    return {
        "task_id": f"Tiny/{name}",
        "prompt": f'def {name}(x):\n    """Twice x."""\n',
        "buggy_solution": "    return 0\n",
        "canonical_solution": f"    return 2 * x  # {SECRET}\n",
        "entry_point": name,
        "example_test": f"def check(f):\n    assert f(0) == 0\n    assert f(2) == 4\ncheck({name})\n",
        "test": f"def check(f):\n    assert f(2) == 4\n    assert f({SECRET}) == {SECRET} * 2\ncheck({name})",
    } | changes


def task_file(folder, *tasks):
    path = folder / "tasks.jsonl"
    path.write_text("".join(json.dumps(each) + "\n" for each in tasks or [task()]))
    return path


def returning(expression):
    """A move that keeps the signature, whatever the task."""
    body = shlex.quote(f"    return {expression}")
    return f'head=$(head -n 1 solution.py); printf "%s\\n" "$head" {body} > solution.py'


FIX, BREAK, BREAK_UNSEEN = returning("x + x"), returning("-1"), returning("x * x")
