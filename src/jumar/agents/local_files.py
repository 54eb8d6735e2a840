"""Give an agent the instructions and settings that git ignores, as it has them in the checkout."""

import filecmp
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from jumar.workspace.environment.source import DependencySource

MAX_FILES, LARGEST_FILE = 1_000, 1 << 20

_FOLDERS = (".claude", ".codex", ".gemini", ".opencode", ".agents", ".cursor")
_FILES = re.compile(
    r"(CLAUDE|AGENTS|GEMINI)(\.local|\.override)?\.md|CONVENTIONS\.md|\.mcp\.json|opencode\.jsonc?"
    r"|\.aider\.(conf\.yml|model\.\w+\.\w+)|\.(aider|gemini|cursor)ignore|\.cursorrules"
)
_NOT_SETTINGS = ("worktrees", "node_modules", ".git", "sessions", "projects", "tmp")


@contextmanager
def local_files(origin: DependencySource, files: Path, hidden: Sequence[Path]) -> Iterator[None]:
    """Copy them into the slot at `files`, but for `hidden` ones. On exit, remove those that are unchanged.

    A changed one is then like any other ignored file that the agent wrote.
    """
    checkout = origin.checkout
    withheld = [path for path in map(Path.resolve, hidden) if not checkout.is_relative_to(path)]
    copied = []
    for name in islice(_find(origin), MAX_FILES):
        source, target = checkout / name, files / name
        with suppress(OSError, RuntimeError):  # RuntimeError: a loop of links
            is_free = target.resolve() == target and not target.exists()
            is_shown = not any(map(source.resolve().is_relative_to, withheld))
            if is_free and is_shown and source.is_file() and source.stat().st_size <= LARGEST_FILE:
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, target)
                copied.append((source, target))
    try:
        yield
    finally:
        for source, target in copied:
            with suppress(OSError, RuntimeError):
                if target.resolve() == target and filecmp.cmp(source, target, shallow=False):
                    target.unlink()
                    os.removedirs(target.parent)  # as far as they are empty; the slot's root holds .git


def _find(origin: DependencySource) -> Iterator[Path]:
    ignored = list(map(Path, sorted(origin.ignored)))
    yield from (path for path in ignored if _FILES.fullmatch(path.name))
    for path in ignored:
        if any(part in _FOLDERS for part in path.parts):
            yield from _files_below(origin.checkout, path)


def _files_below(checkout: Path, path: Path, depth: int = 8) -> Iterator[Path]:
    if not depth or any(part in _NOT_SETTINGS for part in path.parts[1:]):
        return
    try:
        entries = sorted((checkout / path).iterdir(), key=lambda entry: (entry.is_dir(), entry.name))
    except OSError:  # most often because it is a file
        yield path
        return
    for entry in entries:
        yield from _files_below(checkout, path / entry.name, depth - 1)
