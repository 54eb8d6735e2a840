"""Saves trees of the checkout, and restores them."""

import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from jumar.errors import UsageError
from jumar.project import Project
from jumar.store import Entry, Event
from jumar.workspace.apply import apply_change
from jumar.workspace.checkout import Checkout
from jumar.workspace.git import nul_separated

LATEST = "latest"
Kind = Literal["green", "suite-change", "finding", "start", "before-restore"]

_ALWAYS_KEPT = 50
_KEPT_SECONDS = 30 * 86_400


class Saved(Event):
    type = "checkpoint.saved"

    checkout: str  # linked worktrees share one ledger
    tree: str
    kind: Kind
    run: str | None = None  # the `verify` that judged it

    @property
    def id(self) -> str:
        return self.tree[:10]

    @property
    def subject(self) -> str:
        return self.checkout


@dataclass(frozen=True)
class Restored:
    checkpoint: str
    undo: str | None  # the id of the state that it replaced
    paths: list[str]
    spared: list[str]  # files that the checkpoint lacks only because it ignored them
    copies: str | None = None  # the folder with the replaced files that a git filter trims


class Checkpoints:
    """The checkpoints of one worktree."""

    def __init__(self, project: Project) -> None:
        self._checkout = project.repository
        self._ledger = project.store.ledger
        self._owner = self._checkout.private_folder.name
        self._ref_owner = f"checkpoints-{self._owner}"
        self._references = self._checkout.trees.folder / "refs" / "runs" / self._ref_owner

    def save(self, tree: str, kind: Kind, run: str | None = None) -> Saved:
        saved = Saved(checkout=self._owner, tree=tree, kind=kind, run=run)
        self.keep(tree)
        self._ledger.append("", saved)
        return saved

    def keep(self, tree: str) -> None:
        """Keep a tree from `jumar gc`, and release those that are both old and not among the newest."""
        self._checkout.trees.keep(self._ref_owner, tree)
        os.utime(self._references / tree)
        ages = sorted((time.time() - each.stat().st_mtime, each) for each in self._references.glob("[!.]*"))
        for age, reference in ages[_ALWAYS_KEPT:]:
            if age > _KEPT_SECONDS:
                reference.unlink(missing_ok=True)

    def newest(self) -> list[Entry[Saved]]:
        """Return each saved tree once, newest first. One that was ever green is listed as green."""
        kept = {reference.name for reference in self._references.glob("*")}
        by_tree: dict[str, Entry[Saved]] = {}
        for entry in self._ledger.entries(Saved, subject=self._owner):
            tree, earlier = entry.event.tree, by_tree.get(entry.event.tree)
            if tree in kept and (
                earlier is None or entry.event.kind == "green" or earlier.event.kind != "green"
            ):
                by_tree[tree] = entry
        return sorted(by_tree.values(), key=lambda entry: -entry.seq)

    def find(self, name: str) -> Saved:
        """Return the checkpoint whose id begins with `name`; `latest` is the newest green one."""
        saved = [entry.event for entry in self.newest()]
        if name == LATEST:
            matches = [each for each in saved if each.kind == "green"][:1]
        else:
            matches = [each for each in saved if name and each.tree.startswith(name.lower())]
        if len(matches) != 1:
            problem = "Several checkpoints match" if matches else "No checkpoint matches"
            raise UsageError("no-checkpoint", f"{problem} {name!r}. `jumar restore` lists them.")
        return matches[0]

    def restore(self, name: str) -> Restored:
        """Make the work tree that of a checkpoint. The index, branches and ignored files stay."""
        checkout, trees = self._checkout, self._checkout.trees
        with trees.in_use():
            wanted, present = self.find(name), checkout.snapshot()
            newer = {c.path: c.old for c in trees.changes(present, wanted.tree) if c.new is None}
            spared = _ignored_in(checkout, wanted.tree, list(newer))
            target = trees.edit(wanted.tree, {path: newer[path] for path in spared})
            if target == present:
                return Restored(wanted.id, None, [], spared)
            self.keep(wanted.tree)
            undo = self.save(present, "before-restore")
            written = apply_change(checkout, present, target)
            return Restored(wanted.id, undo.id, written.paths, spared, written.copies)


def _ignored_in(checkout: Checkout, tree: str, paths: list[str]) -> list[str]:
    """Return the paths that the `.gitignore` files of `tree` ignore, whatever today's say."""
    if not paths:
        return []
    trees = checkout.trees
    rules = {p: e for p, e in trees.files(tree).items() if Path(p).name == ".gitignore" and e.is_file}
    with tempfile.TemporaryDirectory() as folder:
        for path, content in zip(rules, trees.blobs(list(rules.values())), strict=True):
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(content)
        # check-ignore refuses literal pathspecs; after ./ no name is taken for magic.
        git = checkout.git.using(Path(folder), GIT_WORK_TREE=folder, GIT_LITERAL_PATHSPECS="0")
        asked = nul_separated(f"./{path}" for path in paths)
        found = git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=asked)
    return [path.removeprefix("./") for path in os.fsdecode(found.stdout).split("\0")[:-1]]
