"""Finds many phrases in a long text at once: whole, escaped, or cut short."""

import html
import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote, quote_plus

from jumar.text import SHORTEST_SECRET, one_line, printable

SHORTEST = 4  # of a phrase
_LONGEST_PIECE = 2000
_DEEPEST_QUOTING = 2  # a string in a command, which a receipt shows as JSON
_CUT = re.compile(r" ?… ?|\.\.\.|\s?\[[\d,]+ characters left out\]\s?")


class Phrases:
    def __init__(self, phrases: Iterable[str]) -> None:
        self._all = {form for phrase in phrases for form in _forms(phrase) if len(form) >= SHORTEST}
        self._forwards, self._backwards = sorted(self._all), sorted(phrase[::-1] for phrase in self._all)
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)  # by a phrase's first characters
        for phrase in self._all:
            self._lengths[phrase[:SHORTEST]].add(len(phrase))

    def whole(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the start and the end of each phrase in the text."""
        for start in range(len(text) - SHORTEST + 1 if self._all else 0):
            for length in self._lengths.get(text[start : start + SHORTEST], ()):
                if start + length <= len(text) and text[start : start + length] in self._all:
                    yield start, start + length

    def pieces(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the start and the end of what is left of a phrase, on either side of a mark such as `...`."""
        reach = min(max(map(max, self._lengths.values()), default=0), _LONGEST_PIECE)
        for cut in _CUT.finditer(text if self._all else ""):
            start, end = cut.span()
            if length := _begun(text[max(start - reach, 0) : start], self._forwards):
                yield start - length, start
            if length := _begun(text[end : end + reach][::-1], self._backwards):
                yield end, end + length


def _begun(text: str, phrases: Sequence[str]) -> int:
    """Return the length of the longest end of the text with which one of the sorted phrases begins."""
    for start in range(len(text) - SHORTEST_SECRET + 1):
        place = bisect_left(phrases, rest := text[start:])
        if place < len(phrases) and phrases[place].startswith(rest):
            return len(rest)
    return 0


def _forms(phrase: str) -> set[str]:
    """Return the ways in which programs and pages write the phrase."""
    encoded = phrase.encode(errors="replace")
    forms = {phrase, one_line(phrase), " ".join(phrase.split()), phrase.replace("`", "")}
    forms |= {html.escape(phrase), html.escape(phrase, quote=False), quote(encoded, ""), quote_plus(encoded)}
    quoted = {phrase, phrase.replace("'", "'\"'\"'")}  # as in a shell line
    for _ in range(_DEEPEST_QUOTING):
        quoted |= {each[1:-1] for text in quoted for each in _literals(text)}
    return set(map(printable, forms | quoted))


def _literals(text: str) -> tuple[str, ...]:
    return repr(text), json.dumps(text), json.dumps(text, ensure_ascii=False)
