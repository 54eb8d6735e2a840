"""A reused folder that holds exactly one tree at a time."""

import hashlib
import os
from pathlib import Path

from jumar.errors import Abstention
from jumar.folders import overwrite, remove
from jumar.workspace.checkout import Checkout
from jumar.workspace.git import Git, GitFailed
from jumar.workspace.inventory import Inventory
from jumar.workspace.slot_repository import write_repository
from jumar.workspace.trees import SUBMODULE, Trees
from jumar.workspace.worktree import Worktree

_MOST_PATHSPECS = 100  # past this, one walk of the whole slot is cheaper than naming each path


class Slot:
    def __init__(self, home: Path, trees: Trees, checkout: Checkout | None) -> None:
        self.home = home
        self.files = home / "work" / (checkout.root.name if checkout else "tree")
        self._trees = trees
        self._checkout = checkout
        self._worktree = Worktree(self.files, home / "index", trees, checkout.git if checkout else trees.git)
        self._inventory = Inventory(self.files)
        self._given = ""
        self._holds: str | None = None  # the tree that the files are known to equal
        self._prepared = False

    def move(self, tree: str, *, forget: bool = True) -> None:
        """Make the files equal `tree`, with nothing beside them."""
        holds, self._holds = self._holds, None
        prepared, self._prepared = self._prepared, False
        if prepared and holds == tree and not forget:
            return
        try:
            if holds is None or self._has_submodules():
                self._reset(tree)
            elif holds != tree:
                self._advance(holds, tree)
            if holds != tree and self._attributes_changed(tree):
                self._rebuild(tree)
            self._complete(tree, forget)
        except (GitFailed, PermissionError):
            self._rebuild(tree)  # whatever the last user left, such as a folder that cannot be read
            self._complete(tree, forget)
        overwrite(self.home / "tree", tree)
        self._given = tree

    def prepare(self, tree: str) -> None:
        """Do the work of a move that is yet to be asked for. Nobody uses the slot until then."""
        self.move(tree, forget=False)
        self._holds, self._prepared = tree, True

    def capture(self, *, new_files: bool = True) -> str:
        """The tree that the files now make. Whatever is not part of it is removed."""
        worktree, tree = self._worktree, self._given
        if self.files.is_symlink() or not self.files.is_dir():
            return self._trees.empty
        changed, strays = worktree.touched(), list(self._inventory.newcomers())
        below = strays if len(strays) <= _MOST_PATHSPECS else []
        if strays and new_files:
            changed |= dict.fromkeys(worktree.added(below), True)
        if changed:
            worktree.require_within_limits(changed)
            worktree.update(changed)
            few = len(changed) <= _MOST_PATHSPECS
            tree = self._trees.edit(tree, worktree.entries(changed)) if few else worktree.tree()
        if not strays or worktree.git.attempt("clean", "-ffdxq", "--", *below).returncode == 0:
            self._holds = tree if all(changed.values()) else None
        return tree

    def _advance(self, holds: str, tree: str) -> None:
        """`read-tree` visits every file, so where only a few plain ones change, git is told which."""
        changes = self._trees.changes(holds, tree)
        entries = (entry for change in changes for entry in (change.old, change.new) if entry)
        if 0 < len(changes) <= _MOST_PATHSPECS and all(entry.is_file for entry in entries):
            self._worktree.apply(changes)
        else:
            self._worktree.git.run("read-tree", "-m", "-u", holds, tree)

    def _complete(self, tree: str, forget: bool) -> None:
        if self._checkout and self._has_submodules():
            commits = {p: e.id for p, e in self._trees.files(tree).items() if e.mode == SUBMODULE}
            self._fill_submodules(self._checkout.root, self.files, commits)
        self._inventory.take()
        write_repository(self._worktree, tree, self.home / "objects", forget=forget)

    def _reset(self, tree: str) -> None:
        for beside in self.files.parent.glob("*"):
            if beside != self.files or beside.is_symlink():
                remove(beside)
        self.files.mkdir(parents=True, exist_ok=True)
        _reset(self._worktree, self._worktree.git, tree)

    def _rebuild(self, tree: str) -> None:
        remove(self.files)
        remove(self._worktree.index)
        self._reset(tree)

    def _attributes_changed(self, tree: str) -> bool:
        """Attributes decide a file's bytes on disk, and git does not rewrite files for a change in them."""
        marker = self.home / "tree"
        try:
            changes = self._trees.changes(marker.read_text(), tree) if marker.exists() else []
        except GitFailed:
            return True
        return any(change.path.endswith(".gitattributes") for change in changes)

    def _has_submodules(self) -> bool:
        return (self.files / ".gitmodules").exists()

    def _fill_submodules(self, source: Path, target: Path, commits: dict[str, str]) -> None:
        for path, commit in commits.items():
            if not (source / path / ".git").exists():
                continue  # not initialised in the checkout either
            folder = target / path
            index = self.home / f"index-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]}"
            git = Git(folder).using(
                GIT_DIR=source / path / ".git", GIT_WORK_TREE=folder, GIT_INDEX_FILE=index
            )
            folder.mkdir(parents=True, exist_ok=True)
            if git.attempt("cat-file", "-e", commit).returncode != 0:
                raise Abstention("missing-submodule", f"The submodule {path} lacks {commit[:12]}. Fetch it.")
            _reset(Worktree(folder, index, self._trees, git), git, commit)
            rows = (record.split("\t", 1) for record in git.records("ls-files", "-z", "--stage"))
            inner = {name: header.split()[1] for header, name in rows if header.startswith(SUBMODULE)}
            self._fill_submodules(source / path, folder, inner)


def _reset(worktree: Worktree, git: Git, tree: str) -> None:
    worktree.claim_index()
    remove(worktree.root / ".git")
    git.run("read-tree", "-u", "--reset", tree)
    git.run("clean", "-ffdxq")
