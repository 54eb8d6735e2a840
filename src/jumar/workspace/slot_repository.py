"""The git directory inside a slot, so that `git diff` and `git status` work for agents and checks.

It holds one commit and no history. Whoever works in the slot can change it, so Jumar only ever writes it
afresh, and never runs git with it.
"""

import hashlib
import shutil
import zlib
from pathlib import Path

from jumar.folders import remove
from jumar.workspace.worktree import DROPPINGS, Worktree

_MOST_PACKS = 100
_IDENTITY = "Jumar <jumar@localhost> 1000000000 +0000"
_CONFIG = "[user]\nname = Jumar\nemail = jumar@localhost\n[gc]\nauto = 0\n[core]\nbare = false\n"
_SHA256 = "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"


def write_repository(worktree: Worktree, tree: str, objects: Path, *, forget: bool) -> None:
    """With `forget`, nothing of the trees that the slot held before stays in its objects."""
    _publish(worktree, tree, objects, forget)
    body = f"tree {tree}\nauthor {_IDENTITY}\ncommitter {_IDENTITY}\n\nThe tree as given\n"
    commit = f"commit {len(body)}\0{body}".encode()
    object_format = worktree.trees.object_format
    name = hashlib.new(object_format, commit).hexdigest()
    folder = worktree.root / ".git"
    remove(folder)
    for path, content in {
        "HEAD": b"ref: refs/heads/main\n",
        "config": (_CONFIG + (_SHA256 if object_format == "sha256" else "")).encode(),
        "info/exclude": "\n".join(DROPPINGS).encode(),
        "refs/heads/main": f"{name}\n".encode(),
        "objects/info/alternates": bytes(objects) + b"\n",
        f"objects/{name[:2]}/{name[2:]}": zlib.compress(commit),
    }.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    shutil.copy2(worktree.index, folder / "index")


def _publish(worktree: Worktree, tree: str, objects: Path, forget: bool) -> None:
    marker, packs = objects / "published", objects / "pack"
    known = marker.read_text() if marker.exists() else ""
    if known == tree:
        return
    marker.unlink(missing_ok=True)
    if not known or forget or not worktree.trees.has(known) or len(list(packs.glob("*.pack"))) > _MOST_PACKS:
        remove(objects)
        packs.mkdir(parents=True)
        known = ""
    # Git drafts a pack in the object folder and then renames it, so that folder must be the slot's own.
    git = worktree.trees.git.using(GIT_OBJECT_DIRECTORY=objects).borrowing(worktree.trees.objects)
    wanted = f"{tree}\n^{known}\n" if known else f"{tree}\n"
    git.run(
        "pack-objects",
        "--revs",
        "--non-empty",
        "--window=0",
        "-q",
        str(packs / "pack"),
        stdin=wanted.encode(),
    )
    marker.write_text(tree)
