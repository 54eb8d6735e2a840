"""Commits a run's change. A commit says that it is admitted only where a receipt says so of its own tree."""

import hashlib
import re
import textwrap

from jumar.errors import UsageError
from jumar.repair.applied import Applied
from jumar.repair.certification import certify
from jumar.repair.delivery import Delivery, receipt_of
from jumar.store import Run, Watcher
from jumar.text import printable, redact
from jumar.verdict import Verdict
from jumar.workspace.commit import (
    PlannedCommit,
    branch_tip,
    commit_to_branch,
    committing_here,
    require_committable,
)

LONGEST_SUBJECT = 72
_TRAILER = re.compile(r"^\W*Jumar-(Run|Verdict|Tree|Receipt)\s*:.*\n?", re.IGNORECASE | re.MULTILINE)
_END_OF_SENTENCE = re.compile(r"(?<=[^.\s]{2}[.?!]) (?=[A-Z])")


def to_head(delivery: Delivery, watch: Watcher) -> Applied:
    """Commit the change on the current branch, and write it to the work tree."""
    planned = _plan(delivery, delivery.context.repository.head)
    require_committable(planned)  # before the checks, which may take long
    verified = _verified(delivery, planned, watch) if planned.paths else None
    message = _message(delivery, planned, verified)
    update = delivery.work_tree_update()
    with committing_here(planned, message, update.base, update.target) as (commit, written):
        return delivery.record(
            planned.tree,
            sorted({*planned.paths, *written.paths}),
            written,
            commit=commit,
            committed_before=commit == planned.parent,
            verified_by=verified and verified.id,
        )


def to_branch(delivery: Delivery, branch: str, watch: Watcher) -> Applied:
    """Commit the change on a new branch, or on the branch that has an earlier version of it."""
    checkout = delivery.context.repository
    tip = branch_tip(checkout, branch)
    continues = tip and any(each.branch == branch for each in delivery.earlier)
    planned = _plan(delivery, tip if continues else checkout.head)
    if tip and not continues:
        if checkout.resolve(tip) != planned.tree:
            raise UsageError("bad-branch", f"The branch {branch} exists already. Choose another name.")
        planned = PlannedCommit(checkout, tip, planned.tree, planned.tree)
    verified = _verified(delivery, planned, watch)
    commit = commit_to_branch(planned, _message(delivery, planned, verified), branch)
    changes = checkout.trees.changes(planned.parent_tree, planned.tree)
    return delivery.record(
        planned.tree,
        planned.paths,
        deleted=[change.path for change in changes if change.new is None],
        commit=commit,
        branch=branch,
        verified_by=verified and verified.id,
    )


def subject_of(goal: str) -> str:
    """Return the goal's first sentence, cut to `LONGEST_SUBJECT` characters."""
    line = " ".join(_plain(goal).lstrip("#").strip().partition("\n")[0].split())
    sentence = _END_OF_SENTENCE.split(line)[0].removesuffix(".") or "Apply an agent's change"
    if len(sentence) <= LONGEST_SUBJECT:
        return sentence
    return textwrap.wrap(sentence, LONGEST_SUBJECT - 3)[0].rstrip(",;:") + "..."


def _plan(delivery: Delivery, parent: str | None) -> PlannedCommit:
    checkout = delivery.context.repository
    base = delivery.base_in(checkout.tree_of(parent)) if parent else delivery.start
    return PlannedCommit.of(checkout, parent, base, delivery.tree)


def _verified(delivery: Delivery, planned: PlannedCommit, watch: Watcher) -> Run | None:
    """Return the `verify` that admits the commit's tree. None is needed where the run's receipt holds."""
    if planned.tree == delivery.tree or delivery.run.state != Verdict.ADMITTED:
        return None
    for earlier in () if planned.paths else delivery.earlier:
        if earlier.verified_by and earlier.tree == planned.tree:
            return delivery.context.store.runs.find(earlier.verified_by)
    return certify(delivery, planned, watch)


def _message(delivery: Delivery, planned: PlannedCommit, verified: Run | None) -> str:
    path, receipt = receipt_of(delivery.context, verified or delivery.run)
    trailers = {
        "Jumar-Run": delivery.run.id,
        "Jumar-Verdict": receipt.verdict,
        "Jumar-Tree": receipt.tree,
        "Jumar-Receipt": f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}",
    }
    goal = _plain(_goal_of(delivery, planned))
    subject = subject_of(goal)
    first, _, rest = goal.partition("\n")
    body = rest.strip("\n") if first.strip("#. ") == subject else goal
    paragraphs = [subject, body, "\n".join(f"{name}: {value}" for name, value in trailers.items())]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _goal_of(delivery: Delivery, planned: PlannedCommit) -> str:
    """Return the run's goal, without that of an earlier run of the chain whose change the parent has."""
    goal, base = delivery.run.started.goal, delivery.base_in(planned.parent_tree)
    for run in delivery.chain[1:]:
        if run.result and run.state == Verdict.ADMITTED and run.result.tree == base != delivery.start:
            return goal.removeprefix(run.started.goal.rstrip())
    return goal


def _plain(goal: str) -> str:
    """Return the goal without keys, control characters, or trailers copied from another commit."""
    return _TRAILER.sub("", printable(redact(goal))).strip()
