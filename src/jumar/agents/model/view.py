"""Choose which parts of the workspace a model is shown, within a budget of characters."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import PurePosixPath

from jumar.agents.model.files import Files
from jumar.agents.model.relevance import Passage, Relevance
from jumar.text import fenced

UNASKED_CHARACTERS = 80_000  # beyond this, a model is shown only what it asks to read
BRIEF_CHARACTERS = 5000
LIKELY_FILES = 20
WEAK_SCORE = 0.1  # of the best passage's score
_HEADING_CHARACTERS = 40
_TARGET = re.compile(r"(.*?)(?::+(?:(\d{1,7})(?:-(\d{1,7}))?|([\w.]+)))?", re.DOTALL)


class FileView:
    def __init__(self, files: Files, relevance: Relevance, budget: int) -> None:
        self._files, self._relevance = files, relevance
        self._budget = budget  # in characters
        self.shown: dict[str, set[int]] = {}

    def is_whole(self, path: str) -> bool:
        return path in self.shown and len(self.shown[path]) == len(self._files.lines(path))

    def show_target(self, target: str) -> bool:
        """Show `path`, `path:10-40`, `path:name` or a name's definitions. Return False if none fits."""
        match = _TARGET.fullmatch(target.strip())
        assert match
        name, first, last, symbol = match.groups()
        path = self._files.find(name)
        if path is None:
            word = re.split(r"\W", symbol or name)[-1]
            found = [passage for passage in self._relevance.ranked if word in passage.names]
            return any([self._show(passage.path, passage.lines) for passage in found[:40]])  # noqa: C419
        if first:
            return self._show(path, range(max(int(first) - 1, 0), int(last or int(first) + 60)))
        word = (symbol or "").rpartition(".")[2]
        named = [passage for passage in self._relevance.passages(path) if word in passage.names]
        if not named and self._show(path):
            return True
        return any([self._show(path, passage.lines) for passage in named or self._best_of(path)])  # noqa: C419

    def fill(self, first: Sequence[str], focus: Sequence[str], *, brief: bool) -> None:
        """Show `first` whole, then the best passages, then their files, then weaker passages.

        A `brief` view omits the weaker ones, since small models read slowly and are easily distracted.
        """
        for path in first:
            self._show(path)
        self._budget = min(self._budget, BRIEF_CHARACTERS if brief else UNASKED_CHARACTERS)
        ranked = self._relevance.ranked
        best, strong = max(ranked.values(), default=0), self._relevance.strong
        for passage in strong:
            self._show(passage.path, passage.lines)
        for path in dict.fromkeys([*focus, *(passage.path for passage in strong)]):
            self._show(path)
        for passage in ranked:
            if passage.path in first:
                self._show(passage.path, passage.lines)
        if brief and self.shown:
            return
        for path in list(self._relevance.paths)[:LIKELY_FILES]:
            self._show(path)
        for passage, score in ranked.items():
            if score > best * WEAK_SCORE or passage.path in focus:
                self._show(passage.path, passage.lines)

    def excerpts(self) -> Iterator[tuple[str, str]]:
        """Yield a heading and a code block for each file, or run of lines, that is shown."""
        for path, shown in self.shown.items():
            lines = self._files.lines(path)
            if self.is_whole(path):
                yield path, _fenced(path, "".join(lines))
                continue
            for wanted, run in groupby(range(len(lines)), lambda n: n in shown or not lines[n].strip()):  # noqa: B023
                if wanted and (filled := [number for number in run if lines[number].strip()]):
                    start, stop = filled[0], filled[-1] + 1
                    yield f"{path}, lines {start + 1}-{stop}", _fenced(path, "".join(lines[start:stop]))

    def other_paths(self, budget: int) -> list[str]:
        others = []
        for path in self._relevance.paths:
            if path not in self.shown:
                if (budget := budget - len(path) - 1) < 0:
                    break
                others.append(path)
        return sorted(others)

    def _best_of(self, path: str) -> list[Passage]:
        ranked = self._relevance.ranked
        return sorted(self._relevance.passages(path), key=lambda passage: -ranked.get(passage, 0))

    def _show(self, path: str, span: range | None = None) -> bool:
        if self._files.text(path) is None:
            return False
        lines = self._files.lines(path)
        every = range(len(lines))
        new = set(every if span is None else every[span.start : span.stop]) - self.shown.get(path, set())
        if path in self.shown and not new:
            return True
        cost = sum(len(lines[number]) for number in new) + len(path) + _HEADING_CHARACTERS
        if cost > self._budget or (span is not None and not new):
            return False
        self._budget -= cost
        self.shown.setdefault(path, set()).update(new)
        return True


def _fenced(path: str, text: str) -> str:
    suffix = PurePosixPath(path).suffix[1:]
    return fenced(text, "python" if suffix == "py" else suffix)
