"""How `why`, `audit` and `curate` grow with the archive. Each time is of the whole command.

python benchmarks/sketch_archive.py [--counterexamples 500]

The sketch gains one counterexample, clause and branch in each generation, with every generation on record, as
after that many cycles. Every tenth cycle also rewords an earlier clause. No agent takes part.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from jumar import Project
from jumar.sketch.events import Generation, Writing
from jumar.sketch.history import clauses_added
from jumar.sketch.method import SketchCommand
from jumar.sketch.spec.archive import Approval, Counterexample
from jumar.sketch.spec.lineage import Lineage

TEXT = "sketches/fees/SKETCH.md"
FILES = {
    TEXT: "- The fee is 1.\n",
    "sketches/fees/sketch.toml": 'projection = ["fees.py"]\nentry = "fees:fee"\n',
    "fees.py": "def fee(region):\n    return {'fee': 1}\n",
}


def learned(sketch, n):
    """Return the sketch after the cycle for region `n`, and the key of its counterexample."""
    rule = f"An order from region {n} costs a flat fee of {n + 2}, whatever its weight."
    text = f"{sketch.text}- {rule}\n"
    if n % 10 == 9:
        text = text.replace(f"An order from region {n - 5} costs", f"Region {n - 5} is always charged")
    clauses, revision = Lineage(sketch).revised(text, rule)
    case = {"id": f"region-{n}", "input": {"region": n}, "expected": {"fee": n + 2}, "rule": rule}
    approved = Approval(by="benchmark", at=f"{n:06}")
    entry = Counterexample(**case, clauses=clauses, revision=revision, approved=approved, generation=n + 1)
    *branches, last = sketch.texts(["fees.py"])["fees.py"].splitlines(keepends=True)
    code = "".join([*branches, f"    if region == {n}:\n        return {{'fee': {n + 2}}}\n", last])
    key = entry.new_key()
    edits = {TEXT: text.encode(), "fees.py": code.encode(), sketch.archive_path(key): entry.serialised()}
    return sketch.edited(edits), key


def build(root, size):
    def write(files):
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(content)

    def work(run):
        sketch = run.context.read("fees")
        run.history.record_state(sketch, run.journal)
        for n in range(size):
            before, (sketch, key) = sketch, learned(sketch, n)
            generation = Generation(
                number=n + 1,
                origin="counterexample",
                tree=sketch.trees.keep(run.journal.run, sketch.tree),
                before=before.tree,
                head=None,
                changed=["fees.py", TEXT, sketch.archive_path(key)],
                added=clauses_added(sketch, [(before.tree, sketch.tree)])[0],
                case=f"region-{n}",
                counterexample=key,
                **run.history.about,
            )
            run.journal.record(Writing(generation=generation, **run.history.about))
            run.journal.record(generation)
        write(sketch.texts(list(sketch.files)))
        return run.admit("green", "The archive is built.")

    write(FILES)
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    with Project.open(root) as project:
        SketchCommand("add", project.workshop, work).start("fees")
        project.repository.git.commit_all("Learn the regions")


def processor_seconds():
    return os.times().children_user + os.times().children_system


def timed(root, *arguments):
    """Return the command's elapsed and processor seconds, and its output."""
    command = [Path(sys.executable).with_name("jumar"), "sketch", *arguments]
    began, before = time.perf_counter(), processor_seconds()
    output = subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout
    return (time.perf_counter() - began, processor_seconds() - before), output


def measure(size):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        build(root, size)
        origin = json.loads(timed(root, "why", "fees", "Region 4 is always", "--json")[1])
        assert [entry["id"] for entry in origin["counterexamples"]] == ["region-4"]
        quick = {"--help": ["--help"], "why LINE": ["why", "fees", "6"], "why": ["why", "fees"]}
        seconds = {name: sorted(timed(root, *quick[name])[0] for _ in range(5))[2] for name in quick}
        return seconds | {verb: timed(root, verb, "fees")[0] for verb in ("audit", "curate")}


def main(size):
    small, large = measure(size // 4), measure(size)
    for column, title in enumerate(("Elapsed", "Processor")):
        print(f"{title:10}{size // 4:>10}{size:>10}  counterexamples")
        for name in large:
            few, many = small[name][column], large[name][column]
            print(f"{name:10}{few:>8.2f} s{many:>8.2f} s  {many / few:.1f} times as long")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counterexamples", type=int, default=500)
    main(parser.parse_args().counterexamples)
