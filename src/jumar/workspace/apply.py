"""Write a change to the user's work tree, completely or not at all."""

import os
import shutil
import signal
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from jumar.errors import Abstention
from jumar.folders import remove, write_atomically
from jumar.store import locked
from jumar.text import some
from jumar.workspace.checkout import Checkout
from jumar.workspace.git import nul_separated
from jumar.workspace.merge import Conflict, merge, merge_what_fits
from jumar.workspace.trees import SUBMODULE, Change, Trees
from jumar.workspace.worktree import Worktree, read_index

_STAGING = ".jumar-draft"  # inside the checkout, since a rename is atomic only within one file system


@dataclass(frozen=True)
class Written:
    tree: str  # the checkout after the change
    paths: list[str]
    deleted: list[str]  # those of `paths` that are gone
    copied: list[str]  # those of `paths` whose earlier content is in `copies`
    copies: str | None  # a folder


def apply_change(checkout: Checkout, base: str, target: str) -> Written:
    """Make the change from `base` to `target` in the work tree, around any edits made there since."""
    with applying(checkout, base, target) as written:
        return written


@contextmanager
def applying(checkout: Checkout, base: str, target: str, *, copy_unsaved: bool = False) -> Iterator[Written]:
    """Make the change as `apply_change` does, and take it back if the block raises.

    A replaced file is copied if a git filter trims it, or with `copy_unsaved` if git lacks its content.
    """
    intent = checkout.private_folder / "applying"
    with locked(checkout.private_folder / "apply.lock"), ExitStack() as cleanup:
        cleanup.callback(intent.unlink, missing_ok=True)
        cleanup.callback(remove, checkout.root / _STAGING)
        with _naming_write_errors("Nothing was changed."):
            tree, changes = _prepare(checkout, base, target)
            unsaved = _unsaved(checkout, changes) if copy_unsaved else []
            copied = sorted({*_filtered(checkout, changes), *unsaved})
            copies = _copy(checkout, copied)
            write_atomically(intent, f"{base} {target}")
        deleted = [change.path for change in changes if change.new is None]
        with _uninterrupted(), ExitStack() as undo:
            with _naming_write_errors("Nothing was changed."):
                _swap(checkout.root, changes, undo)
            yield Written(tree, [change.path for change in changes], deleted, copied, copies)
            undo.pop_all()


def apply_to_folder(trees: Trees, root: Path, base: str, target: str, earlier: str) -> Written:
    """Make a change in a folder that git need not know, around any edits made there since `base`.

    `earlier` is the version that was written before, which `target` replaces. The trees hold the files'
    own bytes. After a kill, a second call finishes the change.
    """
    paths = {change.path for version in (earlier, target) for change in trees.changes(base, version)}
    files = {path: root / path for path in sorted(paths)}
    with locked(trees.folder.with_name("apply.lock")), ExitStack() as cleanup:
        with _naming_write_errors("Nothing was changed."):
            if linked := [path for path, file in files.items() if file.resolve() != root.resolve() / path]:
                raise Conflict.over(linked)
            seen = {path: _signature(file) for path, file in files.items()}
            current = trees.edit(base, {p: f.read_bytes() if f.is_file() else None for p, f in files.items()})
            # What the user has taken back of the earlier version is missing already, and is no conflict.
            restored, edited = merge_what_fits(trees, earlier, current, base)
            merged = (
                merge(trees, earlier, current, target) if edited else merge(trees, base, restored, target)
            )
            changes = trees.changes(current, merged)
            _refuse_obstacles(root, changes)
            cleanup.callback(remove, root / _STAGING)
            remove(root / _STAGING)
            for path, _, new in changes:
                if new:
                    write_atomically(root / _STAGING / "new" / path, trees.blob(new))
            _back_up(root, changes)
            if edited := [path for path, file in files.items() if _signature(file) != seen[path]]:
                raise Conflict.over(edited)
        with _uninterrupted(), ExitStack() as undo, _naming_write_errors("Nothing was changed."):
            _swap(root, changes, undo)
            undo.pop_all()
    return Written(merged, [c.path for c in changes], [c.path for c in changes if c.new is None], [], None)


def finish_interrupted(checkout: Checkout) -> None:
    """Complete an `apply_change` that was killed between two of its renames."""
    intent = checkout.private_folder / "applying"
    if not intent.exists():
        return
    with locked(checkout.private_folder / "apply.lock"):  # waits for an apply that is still running
        trees = intent.read_text().split() if intent.exists() else []
    if trees:
        try:
            apply_change(checkout, *trees)
        except Conflict as conflict:
            problem = "An earlier apply was killed part-way and cannot be finished; see `jumar diff`."
            raise Conflict("conflict", f"{problem} {conflict}") from conflict


def _prepare(checkout: Checkout, base: str, target: str) -> tuple[str, list[Change]]:
    """Stage the change, and return the resulting tree and the files to swap. Raise `Conflict`."""
    trees, root = checkout.trees, checkout.root
    seen = {change.path: _signature(root / change.path) for change in trees.changes(base, target)}
    current = checkout.snapshot()
    merged = merge(trees, base, current, target)
    on_disk = Worktree(root, root / _STAGING / "index", trees, checkout.git).verbatim
    changes, submodules = [], {}
    for change in trees.changes(current, merged):
        if any(entry and entry.mode == SUBMODULE for entry in (change.old, change.new)):
            submodules[change.path] = change.old
        elif change.old or on_disk(change.path) != change.new:  # no snapshot shows an ignored file
            changes.append(change)
    _refuse_obstacles(root, changes)
    _stage(checkout, merged, changes)
    if edited := [c.path for c in changes if _signature(root / c.path) != seen.get(c.path)]:
        raise Conflict.over(edited)
    return trees.edit(merged, submodules), changes


def _signature(path: Path) -> tuple[int, ...] | None:
    try:
        found = path.lstat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns


def _refuse_obstacles(root: Path, changes: Sequence[Change]) -> None:
    if blocked := _obstacles(root, changes):
        problem = f"The change would overwrite your {some(blocked, 10)}. Nothing was changed."
        raise Conflict("conflict", f"{problem} Move that away, and apply again.")


def _obstacles(root: Path, changes: Sequence[Change]) -> list[str]:
    """Return the files that no tree holds, such as ignored ones, and that the change would overwrite."""
    removed = {root / change.path for change in changes if change.new is None}
    removed_files = set(map(_signature, removed))  # on macOS, a name in another case is the same file
    obstacles = []
    for change in changes:
        path = root / change.path
        parents = [root / parent for parent in Path(change.path).parents[:-1]]
        in_the_way = [p for p in parents if p.is_symlink() or (p.exists() and not p.is_dir())]
        if change.old is None and not in_the_way and os.path.lexists(path):
            inside = path.rglob("*") if path.is_dir() and not path.is_symlink() else [path]
            in_the_way = [p for p in inside if p.is_symlink() or not p.is_dir()]
        obstacles += [str(p.relative_to(root)) for p in in_the_way if _signature(p) not in removed_files]
    return sorted(set(obstacles))


def _stage(checkout: Checkout, tree: str, changes: Sequence[Change]) -> None:
    """Write the new files and backups to the staging folder, so that only renames are left."""
    staging = checkout.root / _STAGING
    remove(staging)
    if not changes:
        return
    (staging / "new").mkdir(parents=True)
    git = Worktree(staging / "new", staging / "index", checkout.trees, checkout.git).git
    git.run("read-tree", tree)
    git.run("checkout-index", "-z", "--stdin", stdin=nul_separated(c.path for c in changes if c.new))
    _back_up(checkout.root, changes)


def _back_up(root: Path, changes: Sequence[Change]) -> None:
    """Copy each replaced file to the staging folder, and give its permissions to the staged new one."""
    staging = root / _STAGING
    for path, old, new in changes:
        if old and os.path.lexists(root / path):
            (staging / "old" / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(root / path, staging / "old" / path, follow_symlinks=False)
            if new and new.is_file and new.mode == old.mode:
                (staging / "new" / path).chmod(stat.S_IMODE((root / path).stat().st_mode))


def _filtered(checkout: Checkout, changes: Sequence[Change]) -> list[str]:
    """Return the replaced files that a git filter trims, such as notebooks. No tree holds them whole."""
    paths = nul_separated(change.path for change in changes if change.old)
    fields = checkout.git.records("check-attr", "-z", "--stdin", "filter", stdin=paths)
    filters = zip(fields[::3], fields[2::3], strict=True)
    named = [path for path, name in filters if name not in ("unspecified", "unset", "lfs")]
    return [path for path in named if (checkout.root / path).is_file()]


def _unsaved(checkout: Checkout, changes: Sequence[Change]) -> list[str]:
    """Return the replaced files that are untracked, or have edits that are not staged."""
    staged, _ = read_index(checkout.git)
    return [path for path, old, _ in changes if old and old != staged.get(path)]


def _copy(checkout: Checkout, paths: list[str]) -> str | None:
    if not paths:
        return None
    folder = tempfile.mkdtemp(prefix="replaced-", dir=checkout.private_folder)
    for path in paths:
        Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(checkout.root / path, Path(folder, path), follow_symlinks=False)
    return folder


def _swap(root: Path, changes: Sequence[Change], undo: ExitStack) -> None:
    staging = root / _STAGING
    for change in sorted(changes, key=lambda change: change.new is not None):  # removals make room first
        _put(root, change.path, staging / "new" / change.path if change.new else None)
        undo.callback(_put_back, root, change.path)


def _put_back(root: Path, path: str) -> None:
    backup = root / _STAGING / "old" / path
    with _naming_write_errors("A part of it could not be taken back either; `git status` shows which."):
        _put(root, path, backup if backup.is_symlink() or backup.is_file() else None)


def _put(root: Path, path: str, source: Path | None) -> None:
    target = root / path
    if source is None:
        target.unlink(missing_ok=True)
        with suppress(OSError):  # stops at the first folder that is not empty
            for parent in Path(path).parents[:-1]:
                (root / parent).rmdir()
        return
    if target.is_dir() and not target.is_symlink():
        for folder, _, _ in os.walk(target, topdown=False):
            Path(folder).rmdir()
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


@contextmanager
def _naming_write_errors(outcome: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Abstention("cannot-write", f"Cannot write the change: {error}. {outcome}") from error


@contextmanager
def _uninterrupted() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
