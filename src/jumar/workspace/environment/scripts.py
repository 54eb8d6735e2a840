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
_CHECKS_UNSTAGED = re.compile(r"\bgit\b.* diff --check\b(?! +(--cached|--staged|[\w$@]))")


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
    return any(map(_READS_INDEX.search, texts)) and not any(map(_CHECKS_UNSTAGED.search, texts))
