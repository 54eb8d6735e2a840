"""Makes `repo` tasks from a project's commits, or from the goals in its ledger."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from jumar.admission.results import TestOutcome
from jumar.config import Config
from jumar.errors import UsageError
from jumar.evolve.domains.repo.clone import Clone, with_project_checks
from jumar.folders import write_atomically
from jumar.repair.commits import newest_commits, read_commit
from jumar.repair.planning import no_checks
from jumar.runs.context import Context
from jumar.runs.lifecycle import require_intact
from jumar.store import Run
from jumar.text import count, last_line, redact
from jumar.verdict import Verdict
from jumar.workspace.workspaces import Workspaces

Origin = Literal["commits", "ledger"]

FORMAT = 1
MAX_PATCH = 1 << 20  # characters


@dataclass(frozen=True)
class Work:
    """A goal, the tree that it began from, and the tree that met it if there is one."""

    id: str
    goal: str
    commit: str | None
    start: str | None = None  # by default, the commit's
    result: str | None = None


@dataclass(frozen=True)
class Outcome:
    """What became of one commit or run."""

    id: str
    goal: str  # its first line
    task: bool
    failing_tests: int = 0  # that the known change makes pass. With none, the task has no gold
    why: str = ""  # it is no task, or has no gold
    record: dict[str, Any] = field(default_factory=dict, repr=False)


class _Unfit(Exception):
    """The work makes no task, or no gold. The message says why."""


def make_tasks(
    context: Context, file: Path, origin: Origin, last: int, *, force: bool, note: Callable[[str], None]
) -> list[Outcome]:
    """Write a task for each of the `last` commits or runs that makes one, oldest first."""
    checkout = context.repository
    if file.suffix != ".jsonl":
        raise UsageError("bad-usage", f"Tasks are written as JSON Lines, so {file} should end in .jsonl.")
    if file.exists() and not force:
        raise UsageError(
            "bad-usage", f"{file} exists already. Name another file, or replace it with --force."
        )
    if not file.absolute().parent.is_dir():
        raise UsageError("bad-usage", f"There is no folder {file.parent}.")
    commits = newest_commits(checkout, last)
    config = with_project_checks(context.config, checkout)
    if not config.checks:
        raise no_checks()
    with context.using(config).workspaces([file.absolute()]) as workspaces:
        found = (
            [*_of_ledger(context, last)] if origin == "ledger" else [_of_commit(context, c) for c in commits]
        )
        outcomes = []
        for number, work in enumerate(reversed(found), 1):
            note(f"Running the checks before and after change {number} of {len(found)}")
            outcomes.append(_outcome(workspaces, config, work, needs_gold=origin == "commits"))
    if not any(outcome.task for outcome in outcomes):
        raise UsageError("no-tasks", _why_none(origin, outcomes))
    write_atomically(file, "".join(f"{json.dumps(each.record)}\n" for each in outcomes if each.task))
    return outcomes


def _of_commit(context: Context, name: str) -> Work:
    commit = read_commit(context.repository, name)
    return Work(name[:12], commit.goal, commit.parent, result=context.repository.tree_of(name))


def _of_ledger(context: Context, last: int) -> Iterator[Work]:
    """Yield the work of the newest runs, newest first. Of runs with one goal and start, one is taken."""
    runs = [run for method in ("run", "attempts") for run in context.store.runs.newest(last, method=method)]
    runs = sorted(runs, key=lambda run: run.started_at, reverse=True)[:last]
    if runs:
        require_intact(context, runs[-1].id)
    revised = {run.started.plan.get("revises") for run in runs if _admitted_tree(run)}
    chosen: dict[tuple[str, str], Work] = {}
    for run in (run for run in runs if run.id not in revised):
        plan = run.started.plan
        work = Work(run.id, plan["goal"], plan.get("head"), plan["start"], _admitted_tree(run))
        newer = chosen.get(key := (work.goal, plan["start"]))
        if not newer or (work.result and not newer.result):
            chosen[key] = work
    yield from chosen.values()


def _admitted_tree(run: Run) -> str | None:
    return run.result.tree if run.result and run.result.verdict is Verdict.ADMITTED else None


def _outcome(workspaces: Workspaces, config: Config, work: Work, *, needs_gold: bool) -> Outcome:
    goal, why = redact(work.goal), ""
    subject = goal.partition("\n")[0].strip()
    try:
        clone = _clone(workspaces, config, work)
    except _Unfit as unfit:
        return Outcome(work.id, subject, False, why=str(unfit))
    repo = re.sub(r"^\W+|[^\w.-]+", "_", clone.checkout.root.name)
    record = {"jumar_tasks": FORMAT, "instance_id": f"{repo}-{work.id}", "repo": repo}
    record |= {"base_commit": work.commit, "problem_statement": goal}
    record |= {"uncommitted": clone.uncommitted} if clone.uncommitted else {}
    try:
        gold = _gold(clone, work.result, needs_new_test=needs_gold)
    except _Unfit as unfit:
        gold, why = {}, str(unfit)
    fixed = len(gold.get("FAIL_TO_PASS", ()))
    return Outcome(work.id, subject, bool(gold) or not needs_gold, fixed, why, record | gold)


def _clone(workspaces: Workspaces, config: Config, work: Work) -> Clone:
    checkout, trees = workspaces.checkout, workspaces.trees
    assert checkout
    if not work.commit:
        raise _Unfit("No commit comes before it.")
    if checkout.git.attempt("cat-file", "-e", work.commit).returncode:
        raise _Unfit("The commit that it began from is not here.")
    if work.start and not trees.has(work.start):
        raise _Unfit("`jumar gc` has removed its trees.")
    uncommitted = _patch(workspaces, checkout.tree_of(work.commit), work.start) if work.start else ""
    return Clone(workspaces, config, work.commit, uncommitted)


def _gold(clone: Clone, result: str | None, *, needs_new_test: bool) -> dict[str, Any]:
    """Return the gold's fields, by running the checks on the result with its code and without."""
    trees, base = clone.trees, clone.base
    if not (result and trees.has(result)):
        raise _Unfit("No change was admitted.")
    code_only = clone.without_suite_edits(result)
    code = {change.path: change.old for change in trees.changes(base, code_only)}
    if needs_new_test and code_only == result:
        raise _Unfit("It changes no test.")
    if not code:
        raise _Unfit("It changes only tests.")
    tests_only = trees.edit(result, code)
    patch, test_patch = (_patch(clone.workspaces, base, tree) for tree in (code_only, tests_only))
    after = clone.check(result, True)
    if not (passing := after.having(TestOutcome.PASSED)) or not after.finished:
        raise _Unfit(f"The checks do not run on it with today's packages: {last_line(after.output)}")
    kept = set(clone.check(tests_only, True).having(TestOutcome.PASSED))
    # A test in the changed code itself, such as a doctest, is one that no other right answer would have.
    if not (fixed := [test for test in passing if test not in kept and test.partition("::")[0] not in code]):
        raise _Unfit("No test fails without it and passes with it.")
    both = [test for test in passing if test in kept]
    return {"patch": patch, "test_patch": test_patch, "FAIL_TO_PASS": fixed, "PASS_TO_PASS": both}


def _patch(workspaces: Workspaces, old: str, new: str) -> str:
    patch = workspaces.trees.diff(old, new, binary=True)
    if len(patch) > MAX_PATCH:
        raise _Unfit(f"Its patch is over the limit of {MAX_PATCH:,} characters.")
    if re.search("[\ud800-\udfff]", patch):
        raise _Unfit("It changes text that is not UTF-8.")
    return patch


def _why_none(origin: Origin, outcomes: list[Outcome]) -> str:
    if not outcomes:
        return 'The ledger has no run yet. Start one with `jumar run "GOAL"`, or use --from commits.'
    reasons = [outcome.why for outcome in outcomes]
    counted = "".join(f"\n  {reasons.count(why)}: {why}" for why in dict.fromkeys(reasons))
    looked_at = count(len(outcomes), "commit" if origin == "commits" else "run")
    return f"The last {looked_at} made no task. --last looks further back.{counted}"
