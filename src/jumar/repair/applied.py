"""What became of a run's change: where it was written, or that a person declined it."""

from collections.abc import Iterator

from jumar.store import Event
from jumar.text import count, some


class Applied(Event):
    type = "run.applied"

    run: str
    tree: str  # what the work tree, or the commit, now holds
    certified: bool  # whether a receipt is about that very tree
    paths: list[str]  # empty where nothing was left to write
    deleted: list[str] = []  # those of `paths` that are gone
    edited: list[str] = []  # the files in which the user has rewritten a part that was applied earlier
    checkout: str | None = None  # the worktree that was written to
    commit: str | None = None
    committed_before: bool = False  # whether HEAD had the change already
    branch: str | None = None
    copied: list[str] = []  # the replaced files that git could not bring back
    copies: str | None = None  # the folder that has them
    delivered: str = ""  # the run's tree at the time: a resumed run may come to another
    verified_by: str | None = None  # the `verify` that admitted a commit whose tree is not the run's
    pull_request: str | None = None  # its address
    judged: bool = True  # whether checks judged the change, as they do not an evolved harness

    @property
    def subject(self) -> str:
        return self.delivered


class Declined(Event):
    """A person rejected an admitted change. It is then applied only if its run is named."""

    type = "run.declined"

    by: str


def describe_applied(change: Applied) -> list[str]:
    """Return sentences that say what `apply` wrote and deleted, and whether that is a certified tree."""
    opened = [f"Pull request: {change.pull_request}"] if change.pull_request else []
    edited = [_edited_since(change)] if change.edited else []
    if not change.paths:
        return opened or (["Nothing was written.", *edited] if edited else [_nothing_to_do(change)])
    lines = [*_written(change), *edited]
    if change.copies:
        lost = f"Git cannot bring back what was in {some(change.copied, 5)}"
        lines.append(f"{lost}, so there is a copy in {change.copies}.")
    if change.verified_by:
        lines.append(f"The commit's files differ from the run's, so run {change.verified_by} certified them.")
    elif change.commit and not change.certified:
        lines.append(
            "That commit is not the tree that was checked: the run began with uncommitted files, "
            "or there are commits since. Check it out, and `jumar verify` judges it."
        )
    elif not (change.certified or change.judged):
        lines.append("With your own edits these are not the files that the run measured.")
    elif not change.certified:
        lines.append(
            "With your other changes this is not the tree that was certified. `jumar verify` judges it."
        )
    return [*lines, *opened]


def _written(change: Applied) -> Iterator[str]:
    where = f"branch {change.branch}" if change.branch else "the work tree"
    how = "to match" if change.committed_before else "as"
    where += f", {how} commit {change.commit[:10]}" if change.commit else ", uncommitted"
    if kept := sorted({*change.paths} - {*change.deleted}):
        yield f"Wrote {count(len(kept), 'file')} to {where}: {some(kept, 5)}."
    if change.deleted:
        yield f"Deleted {count(len(change.deleted), 'file')} from {where}: {some(change.deleted, 20)}."


def _edited_since(change: Applied) -> str:
    return (
        f"Since the change was applied, you have edited its lines in {some(change.edited, 5)}, "
        f"and your version stays. `jumar diff {change.run}` shows the run's."
    )


def _nothing_to_do(change: Applied) -> str:
    holder = f"Commit {change.commit[:10]}" if change.commit else "The work tree"
    return f"{holder} has the whole change already; nothing was written."
