"""How often an agent's fix of a real bug passes the maintainers' tests, which it never sees.

python benchmarks/withheld_tests.py prepare LIST.json --work FOLDER [--count N] [--challenge] [--only TEXT]...
python benchmarks/withheld_tests.py finish LIST.json --work FOLDER

LIST.json is that of findings_history.py, of which the commits whose message speaks of a fix are taken. Or it
is that of findings_patches.py, where each entry names the maintainers' `commit`, and its patch is not used.
A commit counts if its parent is green, and its tests fail there and pass on the commit.

`prepare` starts `jumar run --agent manual` on the parent, and prints the id, the prompt and the workspace, on
one line with tabs between. Give each prompt to a fresh model that has `jumar` on its PATH. `finish` resumes
the runs that were answered, and prints the next turn of each that needs one. Repeat that until all are over.
"""

import re

from findings_replay import HOLDING, config_of, git, is_code
from manual_turns import MANUAL, entries_of, parser_for, take_step

from jumar.findings.finding import Code
from jumar.repair.events import Step, revisions_of
from jumar.repair.method import VERIFY
from jumar.repair.plan import RepairPlan
from jumar.runs import lifecycle

FIX = re.compile(r"(?i)\b(fix(e[sd])?|bug)\b")
TESTS = re.compile(r"(^|/)(tests?|__tests__|spec)/|(^|/)test_|[._](test|spec)\.")


def fixes(entries):
    """Yield the entries whose commit may be a fix, and changes both code and tests."""
    for entry in entries:
        paths = git(entry["path"], "diff", "--name-only", entry["parent"], entry["commit"]).splitlines()
        is_fix = "patch" in entry or FIX.search(entry["goal"].partition("\n")[0])
        if is_fix and any(map(is_code, paths)) and any(map(TESTS.search, paths)):
            yield entry


def failure(project, entry, tree):
    """Return why the check fails on the tree, or None if it passes."""
    plan = RepairPlan.of(config_of(entry), goal="Grade", checkout=project.root, start=tree, candidate=tree)
    result = lifecycle.start(project, VERIFY, plan)
    if result.verdict == "abstained":
        raise RuntimeError(result.reason.message)
    return None if result.verdict == "admitted" else result.reason.message


def withheld_failure(project, entry, tree):
    """Return why the tree's code fails the check, with the commit's tests in place of its own."""
    changes = project.trees.changes(tree, project.repository.tree_of(entry["commit"]))
    tests = {change.path: change.new for change in changes if TESTS.search(change.path)}
    return failure(project, entry, project.trees.edit(tree, tests))


def start(project, entry):
    git(project.root, "checkout", "--quiet", "--force", "--detach", entry["parent"])
    parent, fixed = map(project.repository.tree_of, (entry["parent"], entry["commit"]))
    try:
        if not withheld_failure(project, entry, parent):
            return "its tests pass without the fix."
        if failure(project, entry, parent) or failure(project, entry, fixed):
            return "the check fails on it, or on its parent."
    except RuntimeError as fault:
        return str(fault)
    look_for = [*HOLDING, Code.REGRESSION, Code.INCOMPLETE]
    config = config_of(entry, look_for=look_for, findings_seconds=OPTIONS.findings_seconds, max_revisions=4)
    return project.using(config).run(entry["goal"], MANUAL, challenge=OPTIONS.challenge, challenge_rounds=2)


def describe(project, entry, result):
    journal = project.store.runs.journal(result.run)
    first = journal.read(Step)[1]
    graded = {tree: withheld_failure(project, entry, tree) for tree in {first.tree, result.tree}}
    return {
        "first": {"admitted": first.done, "failure": graded[first.tree], "reason": first.reason.code},
        "loop": {
            "admitted": result.verdict == "admitted",
            "failure": graded[result.tree],
            "reason": result.reason.code,
        },
        "revisions": len(revisions_of(journal)),
    }


def summarise(rows):
    def shown(end):
        return f"{end['reason']}, {'fails' if end['failure'] else 'passes'}"

    for name, row in sorted(rows.items()):
        print(f"{name}: first {shown(row['first'])}; after {row['revisions']}: {shown(row['loop'])}")
        if row["loop"]["failure"]:
            print(f"  {row['loop']['failure']}")
    for key, title in (("first", "The first answer, by its checks alone"), ("loop", "The whole loop")):
        ends = [row[key] for row in rows.values()]
        admitted, others = (
            [not end["failure"] for end in ends if end["admitted"] is each] for each in (True, False)
        )
        print(
            f"{title}: {len(admitted)} of {len(ends)} admitted, of which {sum(admitted)} pass the "
            f"maintainers' tests. So do {sum(others)} of the other {len(others)}"
        )


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--challenge", action="store_true", help="give the loop a challenger, also manual")
    OPTIONS = parser.parse_args()
    finished = take_step(OPTIONS, fixes(entries_of(OPTIONS)), start, describe)
    if OPTIONS.step == "finish":
        summarise(finished)
