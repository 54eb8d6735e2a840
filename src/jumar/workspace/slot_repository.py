"""Write a slot's own `.git`, so that `git diff` and `git status` work for agents and checks.

It holds one commit. Any process in the slot can change it, so Jumar rewrites it before each use, and never
runs git with it.
"""

import hashlib
import shutil
import zlib
from pathlib import Path

from jumar.folders import FileTree, remove, sync_folder
from jumar.workspace.git import GitFailed
from jumar.workspace.trees import Trees
from jumar.workspace.worktree import TEMP_FILES, Worktree

_MAX_PACKS = 100
_IDENTITY = "Jumar <jumar@localhost> 1000000000 +0000"
_CONFIG = "[user]\nname = Jumar\nemail = jumar@localhost\n[gc]\nauto = 0\n[core]\nbare = false\n"
_SHA256 = "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"


def write_repository(worktree: Worktree, tree: str, objects: Path, *, forget: bool) -> None:
    """Make `tree` the slot's only commit. With `forget`, remove the objects of earlier trees."""
    _publish(worktree.trees, tree, objects, forget)
    body = f"tree {tree}\nauthor {_IDENTITY}\ncommitter {_IDENTITY}\n\nThe tree as given\n"
    commit = f"commit {len(body)}\0{body}".encode()
    object_format = worktree.trees.object_format
    name = hashlib.new(object_format, commit).hexdigest()
    _add_object(objects, name, zlib.compress(commit))
    layout: dict[str, FileTree] = {
        "HEAD": b"ref: refs/heads/main\n",
        "config": (_CONFIG + (_SHA256 if object_format == "sha256" else "")).encode(),
        "info": {"exclude": "\n".join(TEMP_FILES).encode()},
        "refs": {"heads": {"main": f"{name}\n".encode()}},
        "objects": {"info": {"alternates": bytes(objects) + b"\n"}},
    }
    sync_folder(worktree.root / ".git", layout)
    shutil.copy2(worktree.index, worktree.root / ".git" / "index")


def _publish(trees: Trees, tree: str, objects: Path, forget: bool) -> None:
    marker = objects / "published"
    known, _, alone = (marker.read_text() if marker.exists() else "").partition(" ")
    if known == tree and (alone or not forget):
        return
    marker.unlink(missing_ok=True)
    if forget or not known or not _copy_loose(trees, known, tree, objects):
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
