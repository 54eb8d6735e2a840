"""Rank files and their passages by relevance to a prompt.

Scores come from the paths, lines and functions that the prompt names, the functions that those call, the
modules that named files import, and rare words that it shares with a passage.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import PurePosixPath

from jumar.agents.model.files import Files
from jumar.agents.model.outline import DEFINITION, IDENTIFIER, Block, outline

SEARCHED_CHARACTERS = 16 << 20  # in a larger repository, the files with the likeliest paths are searched
OUTLINED_FILES = 40
LONGEST_PASSAGE = 80  # lines
CALL_DEPTH = 3
NEAR_CALL_SCORE = 1.5  # a name with one definition, two calls from the prompt, scores above this
STRONG_SCORE = 0.3  # of the best passage's score

_LOCATION = re.compile(r"(?<![\w./@+-])([\w./@+-]{1,300}\.\w{1,10})(?:(?::|\", line |\()(\d{1,7}))?")
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
_CODE_NAME = re.compile(r"\b(\w+)\(|(?:`|::|\w\.|, in |: in )(\w+)|\b([A-Za-z]\w*?(?:_|[a-z][A-Z])\w+)")
_IMPORT_LINE = re.compile(r"^.{0,200}\b(?:import|require|include|use)\b.*", re.MULTILINE)
_TEST = re.compile(r"(^|[/_.])(tests?|specs?|conftest)([/_.]|$)")
_INSTALLED = re.compile(r"site-packages/|node_modules/|/lib/python")


@dataclass(frozen=True)
class Passage:
    path: str
    lines: range
    names: tuple[str, ...] = ()  # its own name, then its class's


class Relevance:
    def __init__(self, files: Files, prompt: str, focus: Sequence[str]) -> None:
        self._files = files
        self._words = _words(prompt)
        self._names = {"".join(groups) for groups in _CODE_NAME.findall(prompt)}
        self._locations: dict[str, set[int]] = {path: set() for path in focus if path in files.paths}
        for name, line in dict.fromkeys(_LOCATION.findall(prompt)):
            if not _INSTALLED.search(name) and (path := files.find(name)):
                self._locations.setdefault(path, set()).update([int(line) - 1] if line else [])
        self._definers: defaultdict[str, list[str]] = defaultdict(list)
        self._rarity: dict[str, float] = {}
        self.passages = cache(lambda path: list(_passages(path, outline(path, files.text(path) or ""), ())))
        self.paths = self._rank_files()  # every file, with its score, best first

    @cached_property
    def ranked(self) -> dict[Passage, float]:
        """Passages with their scores, best first."""
        scores = defaultdict(float, self._called)
        for path in list(self.paths)[:OUTLINED_FILES]:
            for passage in self.passages(path):
                shared = self._overlap(self._text(passage)) + self._overlap(" ".join(passage.names))
                scores[passage] += 2 * shared + self.paths[path] / 10
        return dict(sorted(scores.items(), key=lambda item: -item[1]))

    @property
    def strong(self) -> list[Passage]:
        """The passages that score near the best, or that a short, unambiguous chain of calls reaches."""
        bar = STRONG_SCORE * max(self.ranked.values(), default=0)
        near = {passage for passage, score in self._called.items() if score >= NEAR_CALL_SCORE}
        return [passage for passage, score in self.ranked.items() if score > bar or passage in near]

    def _rank_files(self) -> dict[str, float]:
        imported = set()
        for path in self._locations:
            imported |= set(IDENTIFIER.findall(" ".join(_IMPORT_LINE.findall(self._files.text(path) or ""))))
            imported.add(_TEST.sub("", _module(path)))
        scores = {
            path: 4.0 * (path in self._locations)
            + 2 * (_module(path) in imported)
            + min(len(_words(path) & self._words), 3) / 3
            for path in self._files.paths
        }
        shared = self._search(sorted(scores, key=lambda path: -scores[path]))
        for path, words in shared.items():
            scores[path] += 2 * self._weight(words)
        for name in sorted(self._names & self._definers.keys()):
            for path in self._definers[name]:
                scores[path] += 2 / len(self._definers[name])
        return dict(sorted(scores.items(), key=lambda item: -item[1]))

    def _search(self, paths: Iterable[str]) -> dict[str, set[str]]:
        """Record what each file defines, and return which of the prompt's words it has."""
        shared, budget = {}, SEARCHED_CHARACTERS
        for path in paths:
            text = self._files.text(path) or ""
            shared[path] = _words(text) & self._words
            for name in {header["name"] or header["method"] for header in DEFINITION.finditer(text)}:
                self._definers[name].append(path)
            if (budget := budget - len(text) - 1000) < 0:
                break
        frequency = Counter(word for words in shared.values() for word in words)
        self._rarity = {word: math.log(1 + len(shared) / count) for word, count in frequency.items()}
        return shared

    def _weight(self, words: Iterable[str]) -> float:
        """Return a score from 0 towards 1 that grows with the number and rarity of the words."""
        total = math.fsum(self._rarity.get(word, 0) for word in words)
        return total / (total + 10)

    def _text(self, passage: Passage) -> str:
        return "".join(self._files.lines(passage.path)[passage.lines.start : passage.lines.stop])

    def _overlap(self, text: str) -> float:
        return self._weight(_words(text) & self._words)

    @cached_property
    def _called(self) -> dict[Passage, float]:
        """Scores for the passages that the prompt names and for their callees, lower with each call."""
        scores = self._defining(self._names, 5)
        for path, lines in self._locations.items():
            for passage in self.passages(path) if lines else []:
                if any(line in passage.lines for line in lines):
                    scores[passage] = scores.get(passage, 0) + 5
        callers = dict(scores)
        for _ in range(CALL_DEPTH):
            reached: dict[Passage, float] = {}
            for caller in sorted(callers, key=lambda passage: -callers[passage])[:12]:
                names = set(IDENTIFIER.findall(self._text(caller))) - set(caller.names[:1])
                for passage, score in self._defining(names, min(callers[caller], 6) * 0.6).items():
                    if not _TEST.search(passage.path) or passage.path == caller.path:
                        reached[passage] = max(reached.get(passage, 0), score)
            callers = {passage: score for passage, score in reached.items() if passage not in scores}
            scores |= {passage: scores.get(passage, 0) + score for passage, score in reached.items()}
        return scores

    def _defining(self, names: set[str], score: float) -> dict[Passage, float]:
        """Split `score` among the passages that define each name. A class counts as its first passage."""
        scores = {}
        for name in sorted(names & self._definers.keys()):
            paths = self._definers[name] if len(self._definers[name]) <= 8 else []
            found = [each for path in paths for each in self.passages(path) if name in each.names[:1]]
            for passage in found:
                in_named_class = len(found) > 1 and not names.isdisjoint(passage.names[1:])
                scores[passage] = score if in_named_class else score / len(found)
        return scores


def _passages(path: str, blocks: Sequence[Block], owner: tuple[str, ...]) -> Iterator[Passage]:
    """Yield a passage for each function and assignment, and one for each run of other statements."""
    run: range | None = None
    for block in blocks:
        if not block.names or block.kind == "import":
            run = range((run or block.lines).start, block.lines.stop)
            continue
        yield from _pieces(path, run or range(0), ())
        run = None
        methods = [member for member in block.members if member.is_definition]
        head = range(block.lines.start, methods[0].lines.start) if methods else block.lines
        yield from _pieces(path, head, block.names + owner)
        yield from _passages(path, [m for m in block.members if m.lines.start >= head.stop], block.names)
    yield from _pieces(path, run or range(0), ())


def _pieces(path: str, lines: range, names: tuple[str, ...]) -> Iterator[Passage]:
    for start in range(0, len(lines), LONGEST_PASSAGE):
        yield Passage(path, lines[start : start + LONGEST_PASSAGE], names)


def _module(path: str) -> str:
    file = PurePosixPath(path)
    return file.parent.name if file.stem in ("__init__", "index", "mod") else file.stem


def _words(text: str) -> set[str]:
    return {word.lower().removesuffix("s") for word in set(_WORD.findall(text))}
