"""Read the scripts that a check's command names, for what they expect of the slot."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_LONGEST_SCRIPT = 1 << 20
_READ_BY = {"make": "Makefile", "just": "justfile"} | dict.fromkeys(("npm", "pnpm", "yarn"), "package.json")
_READS_INDEX = re.compile(
    r"\bgit\b.* diff\b[^;&|\n]* --(cached|staged|exit-code|quiet)\b|\b(lint-staged|pre-commit run)\b"
)
_UNCOMMITTED_DIFF = re.compile(  # one that names no commit but HEAD
    r"\bgit\b.* diff(?P<words>( +(-[\w=-]+|HEAD))*)( +-- [^;&|)\n]*)? *(?P<end>\|\||[;&|)`\"'>\n]|$)"
)


def named_scripts(argv: Sequence[str], cwd: Path) -> Iterator[tuple[Path, str]]:
    """Yield the scripts that a command line names, but not the launchers of installed programs."""
    for word in {*argv, *re.findall(r"[^\s\"';&|()<>=]+", " ".join(argv))}:
        with suppress(OSError, ValueError):
            path = cwd / _READ_BY.get(word, word)
            if path.is_file() and path.stat().st_size < _LONGEST_SCRIPT:
                text = os.fsdecode(path.read_bytes())
                if word in _READ_BY or text.startswith("#!") or path.suffix in (".sh", ".py", ".js", ".mjs"):
                    yield path, text


def needs_staged_change(argv: Sequence[str], cwd: Path) -> bool:
    """Return whether a command examines what is staged, or fails on whatever is not.

    `make generate && git diff --exit-code` asks what the generator changed, and not what the candidate did.
    """
    texts = _texts(argv, cwd)
    unstaged = any(words.isdisjoint(("HEAD", "--cached", "--staged")) for words in _examined_diffs(texts))
    return any(map(_READS_INDEX.search, texts)) and not unstaged


def examines_uncommitted_change(argv: Sequence[str], cwd: Path) -> bool:
    """Return whether a command checks what differs from HEAD, and so sees nothing of a committed change."""
    return bool([*_examined_diffs(_texts(argv, cwd))])


def _texts(argv: Sequence[str], cwd: Path) -> list[str]:
    return [" ".join(argv), *(text for _, text in named_scripts(argv, cwd))]


def _examined_diffs(texts: Sequence[str]) -> Iterator[set[str]]:
    """Yield the arguments of each diff of uncommitted work that is checked or passed on, not just printed."""
    for diff in (diff for text in texts for diff in _UNCOMMITTED_DIFF.finditer(text)):
        words = set(diff["words"].split())
        if "--check" in words or (diff["end"] == "|" and "--exit-code" not in words):
            yield words
