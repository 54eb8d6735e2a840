"""Rewrite the paths in a text that name one folder, so that they name another."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

_ABSOLUTE_PATH = re.compile(r"(?<![\w.~/}-])/(?!/)[^\s\"'`:;,=&|<>()$*]{1,1024}")
_MOST_PATHS = 200  # a prompt on a command line may hold any number


class Relocation:
    def __init__(self, moves: Mapping[Path, Path]) -> None:
        self.moves = {old: new for old, new in moves.items() if old != new}
        self._new = {spelling: str(new) for old, new in self.moves.items() for spelling in _spellings(old)}
        names = "|".join(map(re.escape, sorted(self._new, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?:(?<![\w.~}}-])|(?<=\s-[A-Z])|(?<=^-[A-Z]))(?:{names})(?![\w.+@~-])")

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._new[found[0]], text) if self.moves else text

    def script(self, content: bytes) -> bytes:
        return os.fsencode(self.text(os.fsdecode(content)))

    def command(self, text: str) -> str:
        """Rewrite as `text` does, and also the paths that reach an old folder through a link."""
        if not self.moves:
            return text
        return self.text(_ABSOLUTE_PATH.sub(lambda found: self._unlinked(found[0]), text, _MOST_PATHS))

    def _unlinked(self, path: str) -> str:
        walked, parts = Path("/"), Path(path).parts[1:]
        for depth, part in enumerate(parts, 1):
            walked = Path(os.path.realpath(walked / part))
            if any(walked.is_relative_to(old) for old in self.moves):
                return str(walked.joinpath(*parts[depth:])) + "/" * path.endswith("/")
            if not os.access(walked, os.X_OK):
                break
        return path


def absolute_paths(texts: Iterable[str]) -> list[Path]:
    """Return each path that a command line may name: whole arguments, quoted words, and plain ones."""
    found: list[str] = []
    for text in texts:
        text = re.sub(r"(?<![\w/])(~|\$HOME|\$\{HOME\})/", lambda _: f"{Path.home()}/", text)
        found += [text, *re.findall(r"[\"'](/[^\"'\n]+)[\"']", text), *_ABSOLUTE_PATH.findall(text)]
    paths = (path for path in dict.fromkeys(found) if path.startswith("/") and len(path) < 1024)
    return [Path(path) for path in paths][:_MOST_PATHS]


def _spellings(folder: Path) -> set[str]:
    plain = {str(folder), re.sub(r"^/private(?=/(tmp|var)/)", "", str(folder))}  # macOS links these
    if folder.is_relative_to(Path.home()) and folder != Path.home():
        plain |= {f"{home}/{folder.relative_to(Path.home())}" for home in ("~", "$HOME", "${HOME}")}
    return plain | {spelling.replace(" ", "\\ ") for spelling in plain}
