"""Proposes a run's change as a pull request, whose body is the run's findings and evidence."""

import re

from jumar.folders import write_atomically
from jumar.repair import committing
from jumar.repair.applied import Applied
from jumar.repair.delivery import Delivery
from jumar.repair.report import RepairReport, VerifyReport
from jumar.runs import markdown
from jumar.runs.blocks import Block, Facts, Output
from jumar.runs.private import Private
from jumar.store import Note, Watcher
from jumar.text import clip
from jumar.workspace.remote import Remote

_LONGEST_BODY = 55_000  # GitHub refuses one of over 65,536 characters
_LONGEST_GOAL = 10_000
_WORDS_IN_BRANCH = 5


def propose(delivery: Delivery, remote: Remote, branch: str | None, watch: Watcher) -> Applied:
    """Commit the change to a branch, push it and open its pull request. A repeat does what is left."""
    title, earlier = committing.subject_of(delivery.run.started.goal), delivery.earlier
    if branch is None:
        branch = next((each.branch for each in earlier if each.branch), _branch_name(title, delivery.run.id))
    applied = committing.to_branch(delivery, branch, watch)
    watch(Note(f"Pushing {branch} to {remote.name}", may_prompt=True))
    remote.push(branch)
    same = (each for each in earlier if (each.branch, each.commit) == (branch, applied.commit))
    if not (address := next((each.pull_request for each in same if each.pull_request), None)):
        body = delivery.journal.folder / "pull-request.md"
        write_atomically(body, _body(delivery, applied))
        address = remote.open_pull_request(branch, title, body)
    return delivery.journal.record(applied.model_copy(update={"pull_request": address}))


def _branch_name(title: str, run: str) -> str:
    words = re.findall("[a-z0-9]+", title.lower())[:_WORDS_IN_BRANCH]
    return "jumar/" + "-".join([*words, run[:6]])


def _body(delivery: Delivery, applied: Applied) -> str:
    context, run = delivery.context, delivery.run
    assert run.result
    report = RepairReport(context, run)
    blocks: list[Block] = [*report.summary(), report.proof()]
    if applied.verified_by:
        commit = VerifyReport(context, context.store.runs.find(applied.verified_by))
        why = "The commit's files differ from the tree below, so they were checked again."
        blocks.insert(0, Facts([("This commit", [why, f"Tree {applied.tree}", *commit.evidence()])]))
    goal = Output(clip(run.started.goal, _LONGEST_GOAL), "Goal")
    page = markdown.page(run.state, run.result.reason, [goal, *blocks], run.id, limit=_LONGEST_BODY)
    return "".join(Private(context, run).blanked([page]))
