"""Prints the tasks of the real-model study: the 30 shortest programs whose visible tests fail on the bug.

python benchmarks/study_tasks.py humanevalpack.jsonl > tasks.jsonl
"""

import sys
from itertools import islice
from pathlib import Path

from jumar.sandbox import choose_sandbox
from jumar.study.repairs.tasks import read_tasks
from jumar.study.repairs.tester import open_tester

TASKS = 30


def main(path: Path) -> None:
    shortest_first = sorted(read_tasks(path), key=lambda task: len(task.start))
    with open_tester(choose_sandbox(), ()) as tester:
        failing = (task for task in shortest_first if any(tester.visible(task, task.start).values()))
        for task in islice(failing, TASKS):
            print(task.model_dump_json())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
