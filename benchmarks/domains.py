"""Grades known answers on the public data sets, and tries each proxy on the right ones.

python benchmarks/domains.py DATA [bird] [spider] [humaneval]
python benchmarks/domains.py DATA ds1000 --python PATH [--without LIBRARY]... [--proxies-every N]
"""

import argparse
import json
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

from jumar.evolve.domains import ProxyStatus, Source, open_domain
from jumar.evolve.scoring.measurement import paraphrases
from jumar.sandbox import choose_sandbox

SETS = {
    "bird": ("sql", "bird/mini_dev_sqlite.json"),
    "spider": ("sql", "spider/dev.json"),
    "humaneval": ("code", "humaneval/HumanEval.jsonl.gz"),
    "ds1000": ("ds1000", "ds1000/ds1000.jsonl.gz"),
}


def birds_own_rule(folder, record, answer):
    """With none of Jumar's code: both queries run, and the sets of their rows are equal."""
    name = record["db_id"]
    uri = (folder / "dev_databases" / name / f"{name}.sqlite").resolve().as_uri()
    with closing(sqlite3.connect(f"{uri}?mode=ro", uri=True)) as database:
        try:
            return set(database.execute(answer)) == set(database.execute(record["SQL"]))
        except sqlite3.Error:
            return False


def models(domain, path):
    gold, records, solved = domain.gold(), json.loads(path.read_text()), set()
    for file in sorted(path.parent.glob("predictions/*.json")):
        answers = [text.split("\t----- bird -----\t")[0] for text in json.loads(file.read_text()).values()]
        ours = [gold.grade(task, answer).correct for task, answer in zip(domain.tasks, answers, strict=True)]
        theirs = [birds_own_rule(path.parent, *pair) for pair in zip(records, answers, strict=True)]
        solved |= {number for number, correct in enumerate(ours) if correct}
        differ = sum(one != other for one, other in zip(ours, theirs, strict=True))
        print(f"  {file.stem}: Jumar {sum(ours)}, BIRD's rule {sum(theirs)}, {differ} grades differ")
    print(f"  a perfect choice among them: {len(solved)} of {len(records)}")


def references(domain, without, every):
    gold, grades, findings = domain.gold(), defaultdict(Counter), defaultdict(Counter)
    for number, task in enumerate(domain.tasks):
        if (group := task.fields.get("library", "all")) in without:
            continue
        grade = gold.grade(task, gold.reference(task))
        grades[group][grade.correct] += 1
        if not grade.correct:
            print(f"  {task.id}: {grade.detail[:200]!r}", flush=True)
        if not grade.correct or number % every:
            continue
        for proxy in domain.observe(task, gold.reference(task)).proxies:
            findings[proxy.name][proxy.finding.value] += 1
            if proxy.finding is ProxyStatus.FAILED:
                print(f"  {task.id}: right, but fails {proxy.name}: {proxy.detail[:200]!r}", flush=True)
    for group, counts in grades.items():
        print(f"  gold answers, {group}: {counts[True]} of {counts.total()}")
    for name, counts in findings.items():
        print(f"  the proxy {name} on right answers: {dict(counts)}")
    twins = paraphrases(domain.tasks[1::2], gold, domain.tasks[::2], gold)
    print(
        f"  split alternately, {len(twins)} of {len(domain.tasks) // 2} share their gold with the other half"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=["bird", "spider", "humaneval"])
    parser.add_argument("--python", help="the interpreter that has DS-1000's libraries")
    parser.add_argument("--without", action="append", default=[], help="a DS-1000 library to leave out")
    parser.add_argument("--proxies-every", type=int, default=1, help="try the proxies on every Nth task")
    arguments = parser.parse_args()
    for name in arguments.sets:
        kind, file = SETS[name]
        options = {"python": arguments.python} if name == "ds1000" and arguments.python else {}
        print(name)
        with closing(
            open_domain(kind, Source(arguments.data / file, choose_sandbox(), None, options))
        ) as domain:
            references(domain, arguments.without, arguments.proxies_every)
            if name == "bird":
                models(domain, arguments.data / file)
