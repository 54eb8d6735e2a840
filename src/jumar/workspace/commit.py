"""Commit a change to the user's repository."""

from jumar.errors import UsageError
from jumar.text import some
from jumar.workspace.apply import apply_change
from jumar.workspace.checkout import Checkout
from jumar.workspace.git import nul_separated
from jumar.workspace.merge import Conflict, merge

_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


def commit_to_branch(checkout: Checkout, base: str, target: str, message: str, branch: str) -> str:
    """Start `branch` with HEAD plus the change. The work tree, the index and HEAD stay as they are."""
    reference = f"refs/heads/{branch}"
    if branch.startswith("-") or checkout.git.attempt("check-ref-format", reference).returncode != 0:
        raise UsageError("bad-branch", f"{branch!r} cannot be the name of a branch.")
    head = checkout.head
    commit = _commit(checkout, head, base, target, message)
    if existing := checkout.git.optional_line("rev-parse", "--verify", "-q", reference):
        if checkout.resolve(existing) == checkout.resolve(commit):
            return existing
        raise UsageError("bad-branch", f"The branch {branch} exists already. Choose another name.")
    checkout.git.run("update-ref", "-m", "jumar apply", reference, commit, "")
    return commit


def commit_here(checkout: Checkout, base: str, target: str, message: str) -> tuple[str, str | None]:
    """Write the change and commit it alone. Return the commit, and `Written.copies`.

    The user's other edits, staged or not, stay uncommitted.
    """
    if any((checkout.git_folder / name).exists() for name in _UNFINISHED):
        problem = "A merge or rebase is under way. Finish it, or apply without --commit."
        raise UsageError("cannot-commit", problem)
    head = checkout.head
    paths = [change.path for change in checkout.trees.changes(base, target)]
    staged = set(checkout.git.records("diff", "--cached", "-z", "--name-only", "--no-renames"))
    if both := [path for path in paths if path in staged]:
        raise UsageError("cannot-commit", f"You have staged changes to {some(both)}. Commit or unstage them.")
    commit = _commit(checkout, head, base, target, message)
    if commit == head:
        return commit, None
    written = apply_change(checkout, base, target)
    checkout.git.run("update-ref", "-m", "jumar apply", "HEAD", commit, head or "")
    listed = nul_separated(paths)
    checkout.git.run("reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=listed)
    return commit, written.copies


def _commit(checkout: Checkout, head: str | None, base: str, target: str, message: str) -> str:
    parent = checkout.tree_of(head) if head else None
    try:
        tree = merge(checkout.trees, base, parent or checkout.trees.empty, target)
    except Conflict as conflict:
        advice = "If it builds on work that is not yet committed, commit that first."
        raise Conflict("conflict", f"{conflict} {advice}") from conflict
    if head and tree == parent:
        return head
    checkout.export(tree, parent)
    signs = checkout.git.optional_line("config", "--type=bool", "commit.gpgsign") == "true"
    options = [*(["-p", head] if head else []), *(["-S"] if signs else [])]
    return checkout.git.line("commit-tree", *options, tree, stdin=message.encode(errors="replace"))
