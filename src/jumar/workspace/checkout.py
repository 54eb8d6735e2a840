"""Read the user's checkout, dirty or not, without changing its index."""

import os
import shutil
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from jumar.errors import Abstention, UsageError
from jumar.folders import short_hash, write_atomically
from jumar.store import locked
from jumar.workspace.git import Git
from jumar.workspace.trees import SUBMODULE, TreeEntry, Trees
from jumar.workspace.worktree import Worktree, read_index


@dataclass(frozen=True)
class Checkout:
    root: Path
    git_folder: Path
    common_folder: Path  # the same for every linked worktree
    object_format: str

    @classmethod
    def around(cls, folder: Path) -> "Checkout | None":
        """Return the checkout that holds `folder`, or None outside a repository."""
        if not folder.is_dir():
            raise UsageError("not-a-repository", f"{folder} is not a folder.")
        options = ("--show-toplevel", "--absolute-git-dir", "--git-common-dir", "--show-object-format")
        found = Git(folder).attempt("rev-parse", *options)
        if found.returncode == 0:
            root, git_folder, common, object_format = os.fsdecode(found.stdout).splitlines()
            return cls(Path(root), Path(git_folder), (folder / common).resolve(), object_format)
        output = found.stderr.decode(errors="replace").strip()
        if "not a git repository" in output:
            return None
        raise UsageError("not-a-repository", f"Git cannot use {folder} as a checkout: {output}")

    @property
    def git(self) -> Git:
        return Git(self.root, {"GIT_DIR": str(self.git_folder), "GIT_WORK_TREE": str(self.root)})

    @property
    def store_folder(self) -> Path:
        return self.common_folder / "jumar"

    @property
    def private_folder(self) -> Path:
        """The folder of Jumar's files for this worktree alone."""
        return self.store_folder / "checkouts" / short_hash(self.git_folder)

    def was_at(self, root: Path) -> bool:
        """Say whether `root` is this worktree, or is where it was. Only the main worktree is followed."""
        if root == self.root:
            return True
        was_main = replace(self, git_folder=root / ".git").private_folder.exists()
        return was_main and self.git_folder == self.common_folder

    @cached_property
    def trees(self) -> Trees:
        return Trees(self.store_folder / "trees.git", self.object_format)

    @property
    def head(self) -> str | None:
        return self.git.optional_line("rev-parse", "--verify", "--quiet", "HEAD^{commit}")

    def resolve(self, reference: str) -> str:
        """Return the hash of the tree of a commit, branch or tag."""
        name = f"{reference}^{{tree}}"
        tree = self.git.optional_line("rev-parse", "--verify", "-q", "--end-of-options", name)
        if tree is None:
            shallow = " This clone is shallow: fetch it." if (self.common_folder / "shallow").exists() else ""
            raise UsageError("unknown-ref", f"{reference!r} names no commit or tree here.{shallow}")
        return tree

    def tree_of(self, reference: str) -> str:
        """Resolve a reference, and copy its tree into Jumar's objects."""
        with locked(self.private_folder / "lock"):
            return self._import(self.resolve(reference))

    def snapshot(self) -> str:
        """Store the tracked files, and the untracked ones that are not ignored, and return their tree."""
        worktree = self._worktree
        with locked(self.private_folder / "lock"):
            worktree.unlock_index()
            tracked, sparse = read_index(self.git)
            known, _ = read_index(worktree.git)
            submodules = {p: self._submodule(p, e) for p, e in tracked.items() if e.mode == SUBMODULE}
            absent = {path: tracked[path] for path in sparse if not os.path.lexists(self.root / path)}
            # Entries are copied without their stat data or flags, which could hide an edit.
            worktree.set_entries(dict.fromkeys(known.keys() - tracked.keys()))
            fresh = {path: e for path, e in tracked.items() if known.get(path) != e}
            worktree.set_entries(fresh | absent | submodules)
            added = worktree.added()
            worktree.require_within_limits(added)
            touched = {path: there for path, there in worktree.touched().items() if path not in absent}
            touched |= dict.fromkeys(added, True)
            worktree.set_entries({path: None for path, there in touched.items() if not there})
            worktree.add(path for path, there in touched.items() if there)
            return self._import(worktree.tree())

    def staged(self) -> str:
        """Return the tree that a commit would hold. A hook of `git commit -a` gets its own index from git."""
        index = self.root / os.environ.get("GIT_INDEX_FILE", self.git_folder / "index")
        with locked(self.private_folder / "lock"), tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "index")  # write-tree writes to the index that it reads
            if index.exists():
                shutil.copy(index, copy)
            return self._import(self._worktree.git.using(GIT_INDEX_FILE=copy).line("write-tree"))

    def export(self, tree: str, known: str | None) -> None:
        """Copy a tree into the user's repository, which already has the tree `known`."""
        self.git.run("unpack-objects", "-q", stdin=self.trees.git.pack(tree, known))

    @property
    def _worktree(self) -> Worktree:
        git = self.git.with_alternates(self.common_folder / "objects")
        return Worktree(self.root, self.private_folder / "index", self.trees, git)

    def _import(self, tree: str) -> str:
        """Copy the objects of `tree` from the user's repository, so that they outlive its `git gc`."""
        marker = self.trees.folder / "refs" / "imported"
        known = marker.read_text().strip() if marker.exists() else None
        if known != tree:
            self._worktree.git.pack(tree, known, self.trees.objects / "pack")
            write_atomically(marker, f"{tree}\n")
        return tree

    def _submodule(self, path: str, recorded: TreeEntry) -> TreeEntry:
        if not (self.root / path / ".git").exists():
            return recorded
        git = Git(self.root / path, {"GIT_OPTIONAL_LOCKS": "0"})
        if git.run("status", "--porcelain", "--untracked-files=no", "--ignore-submodules=untracked"):
            raise Abstention(
                "dirty-submodule",
                f"The submodule {path} has uncommitted changes. Commit them there first.",
            )
        return TreeEntry(SUBMODULE, git.optional_line("rev-parse", "--verify", "-q", "HEAD") or recorded.id)
