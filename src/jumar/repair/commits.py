"""Reads a branch's commits, and the goal that each one's message states."""

import re
from dataclasses import dataclass

from jumar.errors import UsageError
from jumar.workspace.checkout import Checkout

# What git or a forge writes above a pull request's title. Git lists a merge's conflicts there too.
_MERGE_LINE = re.compile(r"\AMerge (pull request|(remote-tracking )?branch) .*\n\s*(?!#|Conflicts:)(?=\S)")


@dataclass(frozen=True)
class Commit:
    id: str
    parent: str | None  # the first one; None for a root, and for the oldest commit of a shallow clone
    goal: str

    @property
    def subject(self) -> str:
        return self.goal.partition("\n")[0].strip()


def newest_commits(checkout: Checkout, number: int) -> list[str]:
    """Return the ids of HEAD and its first parents, newest first. Raise `UsageError` if there is none."""
    if (head := checkout.head) is None:
        raise UsageError("no-commits", "This branch has no commit yet, so there is nothing to replay.")
    return checkout.git.line("rev-list", "--first-parent", f"--max-count={number}", head, "--").split()


def read_commit(checkout: Checkout, commit: str) -> Commit:
    options = ("--max-count=1", "--encoding=UTF-8", "--format=%P%n%B")
    listing = checkout.git.run("rev-list", *options, commit, "--").decode(errors="replace")
    _, parents, message = listing.split("\n", 2)
    return Commit(commit, parents.partition(" ")[0] or None, goal_of(message))


def goal_of(message: str) -> str:
    """Return the goal that a commit's message states. That of a merged pull request is in the body."""
    return _MERGE_LINE.sub("", message).strip() or "(no message)"
