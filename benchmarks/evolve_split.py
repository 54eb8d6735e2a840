"""Split a task file into the tasks that a harness is adapted to, the unseen ones, and the withheld ones.

python benchmarks/evolve_split.py TASKS FOLDER --gold FIELD [--group FIELD] [--seed 1]

TASKS is a JSON list or a CSV file. Tasks with the same value of `--group`, by default their gold, are one
group, of which one task is drawn. So no part has a paraphrase of another's task. The unseen have no gold.
"""

import argparse
import csv
import json
import random
from collections import defaultdict
from pathlib import Path

ADAPTED, UNSEEN, WITHHELD = 16, 20, 60


def drawn(tasks, field, seed):
    """Return the position of one task of each group, in a random order."""
    groups, chance = defaultdict(list), random.Random(seed)
    for position, task in enumerate(tasks):
        groups["".join(task[field].lower().split()).rstrip(";")].append(position)
    return chance.sample([chance.choice(group) for group in groups.values()], ADAPTED + UNSEEN + WITHHELD)


def split(tasks, gold, group, seed):
    positions = drawn(tasks, group, seed)
    # The file's order keeps tasks with a common prompt together, which a model server's cache rewards.
    unseen, withheld = sorted(positions[ADAPTED:-WITHHELD]), sorted(positions[-WITHHELD:])
    answers = {gold, "sql", "query_toks", "query_toks_no_value"}  # Spider repeats its gold in these
    return {
        "tasks": [tasks[n] for n in positions[:ADAPTED]],
        "unseen": [{field: tasks[n][field] for field in tasks[n] if field not in answers} for n in unseen],
        "withheld": [tasks[n] for n in withheld],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gold", required=True)
    parser.add_argument("--group")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    with given.tasks.open(encoding="utf-8-sig", newline="") as file:
        records = list(csv.DictReader(file)) if given.tasks.suffix == ".csv" else json.load(file)
    given.folder.mkdir(parents=True, exist_ok=True)
    for name, part in split(records, given.gold, given.group or given.gold, given.seed).items():
        (given.folder / f"{name}.json").write_text(json.dumps(part, indent=1))
