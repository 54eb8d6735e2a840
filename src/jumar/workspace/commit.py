"""Commit a change to the user's repository. No hook or filter runs, so a commit holds the planned tree."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from jumar.errors import UsageError
from jumar.text import some
from jumar.workspace.apply import Written, applying
from jumar.workspace.checkout import Checkout
from jumar.workspace.git import Git, GitFailed, nul_separated
from jumar.workspace.merge import Conflict, merge

_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


@dataclass(frozen=True)
class PlannedCommit:
    """A commit whose tree is known, and which is not yet written."""

    checkout: Checkout
    parent: str | None
    parent_tree: str
    tree: str

    @classmethod
    def of(cls, checkout: Checkout, parent: str | None, base: str, target: str) -> "PlannedCommit":
        """Plan a commit on `parent` with the change from `base` to `target`. Raises `Conflict`."""
        parent_tree = checkout.tree_of(parent) if parent else checkout.trees.empty
        try:
            return cls(checkout, parent, parent_tree, merge(checkout.trees, base, parent_tree, target))
        except Conflict as conflict:
            advice = "If it builds on work that is not yet committed, commit that first."
            raise Conflict("conflict", f"{conflict} {advice}") from conflict

    @property
    def paths(self) -> list[str]:
        return [change.path for change in self.checkout.trees.changes(self.parent_tree, self.tree)]

    def write(self, message: str) -> str:
        """Store the commit and return it, or return its parent if it would change nothing. No ref moves."""
        git = self.checkout.git
        if self.parent and self.tree == self.parent_tree:
            return self.parent
        self.checkout.export(self.tree, self.parent and self.parent_tree)
        signs = git.optional_line("config", "--type=bool", "commit.gpgsign") == "true"
        options = [*(["-p", self.parent] if self.parent else []), *(["-S"] if signs else [])]
        return git.line("commit-tree", *options, self.tree, stdin=message.encode(errors="replace"))


def branch_tip(checkout: Checkout, branch: str) -> str | None:
    """Return the branch's commit, if it exists. Raise `UsageError` for a name that no branch can have."""
    reference = f"refs/heads/{branch}"
    if branch.startswith("-") or checkout.git.attempt("check-ref-format", reference).returncode != 0:
        raise UsageError("bad-branch", f"{branch!r} cannot be the name of a branch.")
    return checkout.git.optional_line("rev-parse", "--verify", "-q", reference)


def commit_to_branch(planned: PlannedCommit, message: str, branch: str) -> str:
    """Start `branch` with the commit, or add the commit to it. The work tree, the index and HEAD stay."""
    git, reference = planned.checkout.git, f"refs/heads/{branch}"
    tip, commit = branch_tip(planned.checkout, branch), planned.write(message)
    if commit == tip:
        return commit
    if tip and (folder := git.line("for-each-ref", "--format=%(worktreepath)", reference)):
        problem = f"The branch {branch} is checked out in {folder}. Commit there, or name another branch."
        raise UsageError("bad-branch", problem)
    git.run("update-ref", "-m", "jumar apply", reference, commit, (tip and planned.parent) or "")
    return commit


def require_committable(planned: PlannedCommit) -> None:
    """Raise `UsageError` if moving HEAD to the commit would lose or disturb any of the user's work."""
    checkout = planned.checkout
    if any((checkout.git_folder / name).exists() for name in _UNFINISHED):
        problem = "A merge or rebase is under way. Finish it, or apply the change uncommitted."
        raise UsageError("cannot-commit", problem)
    if checkout.head != planned.parent:
        raise UsageError("cannot-commit", "HEAD moved while the commit was checked. Run the command again.")
    staged = set(checkout.git.records("diff", "--cached", "-z", "--name-only", "--no-renames"))
    if both := staged.intersection(planned.paths):
        differing = [change.path for change in checkout.trees.changes(planned.tree, checkout.staged())]
        if lost := sorted(both.intersection(differing)):
            problem = f"You have staged changes to {some(lost)}. Commit or unstage them."
            raise UsageError("cannot-commit", problem)


@contextmanager
def committing_here(
    planned: PlannedCommit, message: str, base: str, target: str
) -> Iterator[tuple[str, Written]]:
    """Make the change from `base` to `target` in the work tree, move HEAD to the commit, and yield both.

    If a step or the block raises, all is taken back. The user's other edits, staged or not, stay uncommitted.
    """
    git = planned.checkout.git
    require_committable(planned)
    commit = planned.write(message)
    # In this order, a kill between two steps never leaves the reverse of the change to be committed next.
    with applying(planned.checkout, base, target, copy_unsaved=True) as written, ExitStack() as undo:
        try:
            if commit != planned.parent:
                _update_index(git, commit, planned.paths, undo)
                git.run("update-ref", "-m", "jumar apply", "HEAD", commit, planned.parent or "")
                back = ("HEAD", planned.parent) if planned.parent else ("-d", "HEAD")
                undo.callback(git.run, "update-ref", "-m", "jumar apply: taken back", *back, commit)
        except GitFailed as error:
            problem = f"No commit was made, and nothing was changed. {error}"
            raise GitFailed(error.reason.code, problem) from error
        yield commit, written
        undo.pop_all()


def _update_index(git: Git, commit: str, paths: list[str], undo: ExitStack) -> None:
    """Stage `paths` as the commit has them, and add the way back to `undo`."""
    if not paths:
        return
    wanted, listed = set(paths), nul_separated(paths)
    before = [row for row in git.records("ls-files", "-z", "--stage") if row.partition("\t")[2] in wanted]
    git.run("reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul", commit, stdin=listed)
    removals = [f"0 {'0' * len(commit)}\t{path}" for path in paths]
    undo.callback(git.run, "update-index", "-z", "--index-info", stdin=nul_separated([*removals, *before]))
