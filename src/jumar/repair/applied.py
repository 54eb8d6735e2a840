"""What became of a run's change: where it was written, or that a person declined it."""

from jumar.store import Event
from jumar.text import count, some


class Applied(Event):
    type = "run.applied"

    run: str
    tree: str  # what the work tree, or the commit, now holds
    certified: bool  # whether a receipt is about that very tree
    paths: list[str]  # empty where the change was there already
    commit: str | None = None
    branch: str | None = None
    copies: str | None = None  # the folder with the replaced files that a git filter trims
    delivered: str = ""  # the run's tree at the time: a resumed run may come to another
    verified_by: str | None = None  # the `verify` that admitted a commit whose tree is not the run's
    pull_request: str | None = None  # its address

    @property
    def subject(self) -> str:
        return self.delivered


class Declined(Event):
    """A person rejected an admitted change. It is then applied only if its run is named."""

    type = "run.declined"

    by: str


def describe_applied(change: Applied) -> list[str]:
    """Return sentences that say what `apply` wrote, and whether that is a certified tree."""
    opened = [f"Pull request: {change.pull_request}"] if change.pull_request else []
    if not change.paths:
        return opened or ["The change was made already; nothing was written."]
    where = f"branch {change.branch}" if change.branch else "the work tree"
    committed = f", as commit {change.commit[:10]}" if change.commit else ", uncommitted"
    lines = [f"Wrote {count(len(change.paths), 'file')} to {where}{committed}: {some(change.paths, 5)}."]
    if change.copies:
        lines.append(f"A git filter trims some of them, so the files as they were are in {change.copies}.")
    if change.verified_by:
        lines.append(f"The commit's files differ from the run's, so run {change.verified_by} certified them.")
    elif change.commit and not change.certified:
        lines.append(
            "That commit is not the tree that was checked: the run began with uncommitted files, "
            "or there are commits since. Check it out, and `jumar verify` judges it."
        )
    elif not change.certified:
        lines.append(
            "With your other changes this is not the tree that was certified. `jumar verify` judges it."
        )
    return [*lines, *opened]
