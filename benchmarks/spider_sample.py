"""Twenty Spider questions that a small model can read, chosen by a rule that looks at no answer.

python benchmarks/spider_sample.py SPIDER_FOLDER NEW_FOLDER

It takes the two databases with the shortest schemas, and from each the first ten of every other question,
since Spider asks most questions twice in a row.
"""

import argparse
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

DATABASES, QUESTIONS_EACH = 2, 10


def schema_length(folder):
    with closing(
        sqlite3.connect(f"{(folder / f'{folder.name}.sqlite').as_uri()}?mode=ro", uri=True)
    ) as database:
        return database.execute("SELECT sum(length(sql)) FROM sqlite_master WHERE type = 'table'").fetchone()[
            0
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spider", type=Path)
    parser.add_argument("target", type=Path)
    given = parser.parse_args()
    tasks = json.loads((given.spider / "dev.json").read_text())
    folders = [
        given.spider.resolve() / "database" / name for name in sorted({task["db_id"] for task in tasks})
    ]
    sample = []
    for folder in sorted(folders, key=schema_length)[:DATABASES]:
        shutil.copytree(folder, given.target / "database" / folder.name)
        sample += [task for task in tasks if task["db_id"] == folder.name][::2][:QUESTIONS_EACH]
    (given.target / "dev.json").write_text(json.dumps(sample, indent=1))
