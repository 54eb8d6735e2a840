"""Keep a reusable folder that holds exactly one tree at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pathspec import GitIgnoreSpec

from jumar.errors import Abstention
from jumar.folders import overwrite, remove, short_hash, sync_folder
from jumar.workspace.checkout import Checkout
from jumar.workspace.dropped import Dropped
from jumar.workspace.git import Git, GitFailed
from jumar.workspace.history import History
from jumar.workspace.inventory import Inventory
from jumar.workspace.slot_repository import SlotRepository
from jumar.workspace.trees import SUBMODULE, Change, TreeEntry, Trees
from jumar.workspace.worktree import TEMP_FILES, Worktree, read_index

_MAX_PATHSPECS = 100  # past this, one walk of the whole slot is cheaper than naming each path
_is_temp_file = GitIgnoreSpec.from_lines(TEMP_FILES).match_file


class Slot:
    def __init__(self, home: Path, trees: Trees, checkout: Checkout | None) -> None:
        self.home = home
        self.files = home / "work" / (checkout.root.name if checkout else "tree")
        self._trees = trees
        self._checkout = checkout
        self._worktree = Worktree(self.files, home / "index", trees, checkout.git if checkout else trees.git)
        # See mode changes in the slot, even if the checkout is on a disk without modes.
        strict = self._worktree.configured_by.using(GIT_CONFIG_PARAMETERS="'core.fileMode=true'")
        self._strict = replace(self._worktree, configured_by=strict)
        self.repository = SlotRepository(self._worktree, home)
        self._inventory = Inventory(self.files)
        self._marker = home / "tree"  # a tree with the attributes by which the files were written
        self.dropped = Dropped()  # by the last capture of new files
        self._submodules: dict[Path, Git | None] = {}  # None for one that is not initialised
        self._given = ""
        self._history: History | None = None
        self._holds: str | None = None  # the tree that the files are known to equal
        self._prepared = False
        self._unindexed: dict[str, TreeEntry] = {}  # captured, but not yet in the index

    def move(self, tree: str, history: History | None = None, *, forget: bool = True) -> None:
        """Make the files equal `tree`, with nothing beside them, as an uncommitted change to `history`."""
        holds, self._holds, self.dropped = self._holds, None, Dropped()
        prepared, self._prepared = self._prepared, False
        if prepared and holds == tree and history is self._history and not forget:
            return
        unindexed, self._unindexed, self._history = self._unindexed, {}, history
        try:
            self._remove_siblings()
            if holds:
                self._worktree.add(unindexed)
            if holds != tree and self._attributes_changed(tree):
                self._rebuild(tree)
            elif holds is None or self._has_submodules():
                if b".gitattributes" in self._reset(tree):  # git used an untracked one before removing it
                    self._rebuild(tree)
            elif holds != tree:
                self._advance(holds, tree)
            self._complete(tree, forget)
        except (GitFailed, PermissionError):
            self._rebuild(tree)  # the last user may have left an unreadable folder
            self._complete(tree, forget)
        overwrite(self._marker, tree)
        self._given = tree

    def prepare(self, tree: str, history: History | None) -> None:
        """Do a move ahead of time. Nobody may use the slot until that move is asked for."""
        self.move(tree, history, forget=False)
        self._holds, self._prepared = tree, True

    def capture(self, *, new_files: bool = True) -> str:
        """Store the files, and return their tree. Remove whatever is not part of it."""
        worktree = self._worktree
        self._holds = None
        if self.files.is_symlink() or not self.files.is_dir():
            return self._trees.empty
        worktree.set_entries(self._unindexed)
        self._unindexed = {}
        changed, untracked = self._strict.touched(), list(self._inventory.new_paths())
        if changed:
            self.repository.discard_unstaged_index()
        # First, or under `core.ignoreCase` a file's old name would hide its new one.
        worktree.set_entries({path: None for path, present in changed.items() if not present})
        below = untracked if len(untracked) <= _MAX_PATHSPECS else []
        added = worktree.added(below) if untracked and new_files else []
        changed |= dict.fromkeys(added, True)
        worktree.require_within_limits(changed)
        tree = (new_files and not added and self._store_plain_edits(changed)) or self._store(changed)
        if new_files:
            self.dropped = self._find_dropped(untracked, below, unchanged=tree == self._given)
        clean = not untracked or worktree.git.attempt("clean", "-ffdxq", "--", *below).returncode == 0
        changes, self._given = self._trees.changes(self._given, tree), tree
        written = [path for path, present in changed.items() if present and path not in self._unindexed]
        # Rewrite every file that a check wrote, or its bytes could affect the evidence on another tree.
        if _affect_attributes(changes) or not self._restore(written, changes if new_files else []):
            self._marker.unlink(missing_ok=True)
        elif clean and all(changed.values()):
            self._holds = tree
        return tree

    def _find_dropped(self, untracked: Sequence[str], below: Sequence[str], *, unchanged: bool) -> Dropped:
        ignored, repositories = self._worktree.untracked(below) if untracked else ([], [])
        return Dropped(
            ignored,
            repositories,
            sorted({*self._changed_in_submodules(untracked)}),
            self.repository.set_aside(branches=unchanged),
        )

    def _changed_in_submodules(self, untracked: Sequence[str]) -> Iterator[str]:
        for folder, git in self._submodules.items():
            place = f"{folder.relative_to(self.files)}/"
            if folder.is_symlink() or not folder.is_dir():
                yield place
            elif git:
                yield from (place + path for path in git.records("ls-files", "-z", "--modified"))
            yield from (path for path in untracked if path.startswith(place) and not _is_temp_file(path))

    def _store(self, changed: Mapping[str, bool]) -> str:
        if not changed:
            return self._given
        self._worktree.add(path for path, present in changed.items() if present)
        if len(changed) > _MAX_PATHSPECS:
            return self._worktree.tree()
        return self._trees.edit(self._given, self._worktree.entries(changed))

    def _store_plain_edits(self, changed: Mapping[str, bool]) -> str | None:
        """Store a few edited files, and leave the slow write of the index to the next move."""
        few = 0 < len(changed) <= _MAX_PATHSPECS and all(changed.values())
        if not (few and (entries := self._worktree.store_verbatim(changed))):
            return None
        tree = self._trees.edit(self._given, entries)
        changes = self._trees.changes(self._given, tree)
        if entries.keys() != {path for path, old, new in changes if old and new and old.mode == new.mode}:
            return None
        self._unindexed = entries
        return tree

    def _restore(self, paths: Sequence[str], keep: Sequence[Change]) -> bool:
        """Rewrite files that may hold bytes that git does not store, such as a notebook's output."""
        entries = {change.path: change.new for change in keep}

        def is_exact(path: str) -> bool:
            return path in entries and entries[path] == self._worktree.verbatim(path)

        try:
            self._worktree.restore([path for path in paths if not is_exact(path)])
        except (GitFailed, OSError):
            return False
        return True

    def _advance(self, holds: str, tree: str) -> None:
        """Move between two trees. If few files differ, name them, since `read-tree` visits every file."""
        changes = self._trees.changes(holds, tree)
        entries = (entry for change in changes for entry in (change.old, change.new) if entry)
        if 0 < len(changes) <= _MAX_PATHSPECS and all(entry.is_file for entry in entries):
            self._worktree.apply(changes)
        else:
            self._worktree.git.run("read-tree", "-m", "-u", holds, tree)

    def _complete(self, tree: str, forget: bool) -> None:
        self._submodules = {}
        if self._checkout and self._has_submodules():
            self._fill_submodules(self._checkout.root, self.files, self._trees.files(tree))
        self._inventory.take()
        self.repository.write(tree, self._history, forget=forget)

    def _remove_siblings(self) -> None:
        for sibling in self.files.parent.glob("*"):
            if sibling != self.files or sibling.is_symlink():
                remove(sibling)

    def _reset(self, tree: str) -> bytes:
        self.files.mkdir(parents=True, exist_ok=True)
        self.repository.discard_unstaged_index()
        return _reset(self._strict, self._strict.git, tree)

    def _rebuild(self, tree: str) -> None:
        self._marker.unlink(missing_ok=True)
        self._remove_siblings()
        remove(self.files)
        remove(self._worktree.index)
        self._reset(tree)

    def _attributes_changed(self, tree: str) -> bool:
        """Return whether `.gitattributes` changed, after which git does not rewrite files itself."""
        try:
            known = self._marker.read_text()
            return not known or _affect_attributes(self._trees.changes(known, tree))
        except (FileNotFoundError, GitFailed):
            return True

    def _has_submodules(self) -> bool:
        return (self.files / ".gitmodules").exists()

    def _fill_submodules(self, source: Path, target: Path, entries: Mapping[str, TreeEntry]) -> None:
        for path, (mode, commit) in entries.items():
            if mode != SUBMODULE:
                continue
            folder = target / path
            if not (source / path / ".git").exists():  # it is not initialised in the checkout either
                self._submodules[folder] = None
                sync_folder(folder, {})
                continue
            index = self.home / f"index-{short_hash(folder)}"
            git = Git(folder).using(
                GIT_DIR=source / path / ".git", GIT_WORK_TREE=folder, GIT_INDEX_FILE=index
            )
            folder.mkdir(parents=True, exist_ok=True)
            if git.attempt("cat-file", "-e", commit).returncode != 0:
                raise Abstention("missing-submodule", f"The submodule {path} lacks {commit[:12]}. Fetch it.")
            self._submodules[folder] = git
            _reset(Worktree(folder, index, self._trees, git), git, commit)
            self._fill_submodules(source / path, folder, read_index(git)[0])


def _affect_attributes(changes: Iterable[Change]) -> bool:
    return any(change.path.endswith(".gitattributes") for change in changes)


def _reset(worktree: Worktree, git: Git, tree: str) -> bytes:
    """Make the files equal `tree`. Return git's list of the untracked files that it removed."""
    worktree.unlock_index()
    remove(worktree.root / ".git")
    git.run("read-tree", "-u", "--reset", tree)
    return git.run("clean", "-ffdx")
