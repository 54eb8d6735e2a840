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
_UNSTAGED_DIFF = re.compile(
    r"\bgit\b.* diff(?P<options>( +-(?!-cached|-staged|-exit-code|-quiet)[\w=-]+)*)"
    r"( +-- [^;&|)\n]*)? *(?P<end>\|\||[;&|)`\"'>\n]|$)"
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
    texts = [" ".join(argv), *(text for _, text in named_scripts(argv, cwd))]
    return any(map(_READS_INDEX.search, texts)) and not any(map(_examines_unstaged, texts))


def _examines_unstaged(text: str) -> bool:
    """Return whether the text checks the unstaged change, or passes it on. Printing it does not count."""
    diffs = _UNSTAGED_DIFF.finditer(text)
    return any("--check" in diff["options"] or diff["end"] == "|" for diff in diffs)
