"""What challenger.py and withheld_tests.py share: runs that pause for the agent `manual`, and go on later.

Each entry has a folder under --work, with a clone and the file state.json, so either step can be repeated.
"""

import argparse
import json
import sys
from hashlib import sha256
from itertools import zip_longest
from pathlib import Path

from findings_history import commits
from findings_patches import patches
from findings_replay import clone

from jumar import Project
from jumar.agents.manual import latest_workspace
from jumar.config import AgentSettings
from jumar.folders import remove, write_atomically

MANUAL = AgentSettings(name="manual")


def parser_for(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["prepare", "finish"])
    parser.add_argument("list", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="a folder for the clones and the results")
    parser.add_argument("--only", action="append", metavar="TEXT", help="take those whose id has this text")
    parser.add_argument("--count", type=int, metavar="N", help="prepare N in all, from each project in turn")
    parser.add_argument("--findings-seconds", type=float, metavar="N", help="as for `jumar run`")
    parser.add_argument("--unanswered", action="store_true", help="finish those with no edit or answer too")
    return parser


def entries_of(options):
    """Return the listed patches, or the commits of the listed projects, taking from each project in turn."""
    listed, by_project = json.loads(options.list.read_text()), {}
    for entry in (patches if "patch" in listed[0] else commits)(listed, options.list.resolve().parent):
        if any(text in entry["id"] for text in options.only or [""]):
            by_project.setdefault(entry["path"], []).append(entry)
    return [entry for row in zip_longest(*by_project.values()) for entry in row if entry]


class Case:
    """One entry's clone and state. The state has `run` once that began, and `row` once it is over."""

    def __init__(self, work, entry):
        # The model sees this path, and an id may say whether the change is wrong.
        self.entry, self.folder = entry, work.resolve() / sha256(entry["id"].encode()).hexdigest()[:10]
        self.copy, self._file = self.folder / entry["path"].name, self.folder / "state.json"
        self.state = json.loads(self._file.read_text()) if self._file.exists() else {}

    def save(self, **state):
        self.state |= state
        write_atomically(self._file, json.dumps(self.state, indent=1))

    def begin(self, start):
        """Call `start` in a new clone. It returns a run's result, or why the entry is of no use."""
        remove(self.folder)
        self.folder.mkdir(parents=True)
        with Project.open(clone(self.entry["path"], self.copy)) as project:
            result = start(project, self.entry)
        if isinstance(result, str):
            print(f"{self.entry['id']} is left out: {result}", file=sys.stderr)
            self.save(left_out=result)
        else:
            self.save(run=result.run)

    def advance(self, describe, *, resume, unanswered):
        """Print the turn that the run waits for, or else save its row. With `resume`, first let it go on."""
        with Project.open(self.copy) as project:
            result, journal = (
                project.find_run(self.state["run"]).result,
                project.store.runs.journal(self.state["run"]),
            )
            work = latest_workspace(journal)
            is_idle = _is_turn(result) and not (unanswered or work.action_file.exists() or work.changes())
            if result is None or (resume and not is_idle):
                result = project.resume(journal.run)
            if _is_turn(result):
                work = latest_workspace(journal)
                print(self.entry["id"], work.prompt_file, work.workspace, sep="\t", flush=True)
            elif result.verdict == "abstained":
                print(f"{self.entry['id']} abstained: {result.reason.message}", file=sys.stderr)
            else:
                self.save(row=describe(project, self.entry, result))


def _is_turn(result):
    return result is not None and result.reason.code == "manual-turn"


def take_step(options, entries, start, describe):
    """Prepare or finish each entry. Return the rows of those that are over, by id."""
    begun = []
    for case in (Case(options.work, entry) for entry in entries):
        if options.step == "prepare" and len(begun) == options.count:
            break
        if options.step == "prepare" and not case.state:
            case.begin(start)
        if "run" in case.state:
            begun.append(case)
            if "row" not in case.state:
                case.advance(describe, resume=options.step == "finish", unanswered=options.unanswered)
    rows = {case.entry["id"]: case.state["row"] for case in begun if "row" in case.state}
    print(f"{len(rows)} of {len(begun)} are over", file=sys.stderr)
    return rows
