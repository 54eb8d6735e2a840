"""Write a slot's own `.git`, so that git answers agents and checks as it would in the user's checkout.

Any process in the slot can change it, so Jumar rewrites it before each use, and never runs git with it.
"""

import hashlib
import os
import shutil
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jumar.folders import FileTree, remove, sync_folder
from jumar.workspace.git import GitFailed
from jumar.workspace.history import History
from jumar.workspace.trees import TreeEntry, Trees
from jumar.workspace.worktree import TEMP_FILES, Worktree

_MAX_PACKS = 100
_FEW_OBJECTS = 50
_IDENTITY = "Jumar <jumar@localhost> 1000000000 +0000"
_SETTINGS = (
    ("user.name", "Jumar"),
    ("user.email", "jumar@localhost"),
    ("gc.auto", "0"),
    ("core.bare", "false"),
)
_SHA256 = (("core.repositoryformatversion", "1"), ("extensions.objectformat", "sha256"))
_NO_TRANSPORT = "is-not-reachable-from-a-jumar-workspace"  # git names it when it finds no such helper


class SlotRepository:
    """The `.git` of one slot. It reads commits in place, and has its own refs, index and new objects."""

    def __init__(self, worktree: Worktree, home: Path) -> None:
        self._worktree, self._trees, self._home = worktree, worktree.trees, home
        self._tree = ""
        self.history = History("")
        self._layout: dict[str, FileTree] = {}
        self._staged = True
        self._unstaged: dict[str, TreeEntry] | None = None  # what the kept unstaged index has in place

    @property
    def own_objects(self) -> list[Path]:
        """The folders with the objects of the slot's tree, and of HEAD's where no history holds those."""
        has_base = not self.history.commit and self.history.tree != self._tree
        return [self._home / "objects", *[self._home / "base-objects"] * has_base]

    @property
    def links(self) -> dict[Path, Path]:
        """The link by which git finds the history, with its target. The slot may lie over that target."""
        return {self._home / "history": self.history.objects} if self.history.objects else {}

    @property
    def state(self) -> str:
        """A name for the slot's tree, whatever its history is."""
        return _loose(self._trees, "commit", _commit_of(self._tree))[0]

    def write(self, tree: str, history: History | None, *, forget: bool) -> None:
        """Make `tree` a staged change to `history`, or the only commit if there is none.

        With `forget`, remove the objects of earlier trees.
        """
        history = history or History(tree)
        is_other = history is not self.history
        self._tree, self.history = tree, history
        for published, objects in zip((tree, history.tree), self.own_objects, strict=False):
            _publish(self._trees, published, objects, forget)
        if is_other or not history.commit:
            self._layout = self._describe(history.commit or self._add("commit", _commit_of(history.tree)))
            for link, target in self.links.items():
                remove(link)
                link.symlink_to(target)
        if self._unstaged is not None and (is_other or self._unstaged != self._unstaged_entries()):
            self.discard_unstaged_index()
        self._reset(self._worktree.index)
        self._staged = True

    def stage(self, staged: bool) -> None:
        """Make the slot's change staged or unstaged. An unstaged new file is in the index, but empty."""
        if staged == self._staged or self.history.tree == self._tree:
            return
        self._reset(self._worktree.index if staged else self._unstaged_index())
        self._staged = staged

    def discard_unstaged_index(self) -> None:
        """Have the next unstaged index made afresh, as files were written whose times it holds."""
        self._unstaged = None

    def set_aside(self, *, branches: bool) -> list[str]:
        """Return the stash, and with `branches` the branches, that a process has made in the slot."""
        git = self._worktree.root / ".git"
        stash = ["refs/stash"] * os.path.lexists(git / "refs/stash")
        folders = os.walk(git / "refs/heads") if branches else []
        made = (os.path.relpath(f"{folder}/{name}", git) for folder, _, names in folders for name in names)
        return [*stash, *(name for name in made if name != self.history.branch)]

    def copy_to(self, git: Path) -> None:
        """Write a `.git` that outlasts the slot. It reads only the history in place."""
        sync_folder(git, self._layout)
        shutil.copy(self._worktree.index, git / "index")
        for objects in self.own_objects:
            shutil.copytree(objects, git / "objects", dirs_exist_ok=True)
        alternates = "".join(f"{folder}\n" for folder in self.links.values())
        (git / "objects/info/alternates").write_bytes(os.fsencode(alternates))

    def _reset(self, index: Path) -> None:
        sync_folder(self._worktree.root / ".git", self._layout)
        shutil.copy2(index, self._worktree.root / ".git" / "index")

    def _unstaged_index(self) -> Path:
        """Return an index with HEAD's version of each changed file. It lasts while the same files differ."""
        copy = replace(self._worktree, index=self._home / "unstaged-index")
        self._add("blob", b"")
        if self._unstaged is None:
            copy.unlock_index()
            shutil.copy2(self._worktree.index, copy.index)
            copy.set_entries(entries := self._unstaged_entries())
            self._unstaged = entries
        return copy.index

    def _unstaged_entries(self) -> dict[str, TreeEntry]:
        empty, entries = _loose(self._trees, "blob", b"")[0], {}
        for path, old, new in self._trees.changes(self.history.tree, self._tree):
            if entry := old or new:
                entries[path] = entry if old or not entry.is_file else TreeEntry(entry.mode, empty)
        return entries

    def _add(self, kind: str, content: bytes) -> str:
        name, compressed = _loose(self._trees, kind, content)
        _add_object(self._home / "objects", name, compressed)
        return name

    def _describe(self, head: str) -> dict[str, FileTree]:
        """Return the files of `.git`, but for its index."""
        history = self.history
        loose = {name: value for name, value in history.refs.items() if value.startswith("ref: ")}
        loose |= (
            {"HEAD": f"ref: {history.branch}", history.branch: head} if history.branch else {"HEAD": head}
        )
        packed = (f"{value} {name}\n" for name, value in history.refs.items() if name not in loose)
        sha256 = _SHA256 if self._trees.object_format == "sha256" else ()
        texts = {name: f"{value}\n" for name, value in loose.items()} | {
            "packed-refs": "# pack-refs with: sorted \n" + "".join(packed),
            "config": _config([*_SETTINGS, *sha256, *history.settings, *_cut_off(history.settings)]),
            "objects/info/alternates": "".join(f"{folder}\n" for folder in [*self.own_objects, *self.links]),
            "info/exclude": "\n".join([os.fsdecode(history.files.get("info/exclude", b"")), *TEMP_FILES]),
        }
        return {"refs": {}} | _nested({**history.files} | {n: os.fsencode(text) for n, text in texts.items()})


def _commit_of(tree: str) -> bytes:
    return f"tree {tree}\nauthor {_IDENTITY}\ncommitter {_IDENTITY}\n\nThe tree as given\n".encode()


def _loose(trees: Trees, kind: str, content: bytes) -> tuple[str, bytes]:
    """Return an object's name, and the content of its file."""
    whole = f"{kind} {len(content)}\0".encode() + content
    return hashlib.new(trees.object_format, whole).hexdigest(), zlib.compress(whole)


def _cut_off(settings: Sequence[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Yield the settings that keep git from each remote, and from a push to its address."""
    for key, address in settings:
        if key.endswith(".url"):
            yield f"{key.removesuffix('.url')}.vcs", _NO_TRANSPORT
            yield f"url.{_NO_TRANSPORT}::.pushInsteadOf", address


def _config(settings: Sequence[tuple[str, str]]) -> str:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    lines = []
    for key, value in settings:
        group, _, name = key.rpartition(".")
        section, _, subsection = group.partition(".")
        heading = f"{section} {quoted(subsection)}" if subsection else section
        lines.append(f"[{heading}]\n{name} = {quoted(value)}\n")
    return "".join(lines)


def _nested(files: Mapping[str, bytes]) -> dict[str, FileTree]:
    root: dict[str, Any] = {}
    for path, content in files.items():
        *folders, name = path.split("/")
        folder = root
        for step in folders:
            folder = folder.setdefault(step, {})
        folder[name] = content
    return root


def _publish(trees: Trees, tree: str, objects: Path, forget: bool) -> None:
    marker = objects / "published"
    known, _, alone = (marker.read_text() if marker.exists() else "").partition(" ")
    if known == tree and (alone or not forget):
        return
    marker.unlink(missing_ok=True)
    if forget and (few := trees.raw.loose_tree(tree, _FEW_OBJECTS)):  # quicker than starting git
        files = {f"{name[:2]}/{name[2:]}": content for name, content in few.items()}
        sync_folder(objects, {"pack": {}} | _nested(files))
    elif forget or not known or not _copy_loose(trees, known, tree, objects):
        _pack(trees, "" if forget else known, tree, objects)
    marker.write_text(f"{tree} alone" if forget else tree)


def _copy_loose(trees: Trees, known: str, tree: str, objects: Path) -> bool:
    """Copy a change's objects without git. Return False unless all of them are loose."""
    try:
        for name in trees.objects_added(known, tree):
            _add_object(objects, name, trees.raw.loose(name))
    except (FileNotFoundError, GitFailed):
        return False
    return True


def _add_object(objects: Path, name: str, content: bytes) -> None:
    path = objects / f"{name[:2]}/{name[2:]}"
    if not path.exists() or path.stat().st_size != len(content):  # a kill may have cut it short
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)


def _pack(trees: Trees, known: str, tree: str, objects: Path) -> None:
    packs = objects / "pack"
    if not known or not trees.has(known) or len(list(packs.glob("*.pack"))) > _MAX_PACKS:
        remove(objects)
        packs.mkdir(parents=True)
        known = ""
    # Git drafts a pack in the object folder and then renames it, so that folder must be the slot's own.
    trees.git.using(GIT_OBJECT_DIRECTORY=objects).with_alternates(trees.objects).pack(tree, known, packs)
