"""Turns lines of a diff into HTML, with syntax colours and with the changed words marked."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from html import escape
from itertools import accumulate, groupby, pairwise
from pathlib import PurePosixPath

from markupsafe import Markup
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class, get_all_lexers

from jumar.console.diffs.patch import Line

LONGEST_PAINTED = 500  # a longer line is data, and can take a lexer very long
LONGEST_SHOWN = 20_000

_Piece = tuple[str, str]  # a CSS class, which may be empty, and text
_CLASSES = {
    token.Comment: "comment",
    token.Comment.Preproc: "keyword",
    token.Keyword: "keyword",
    token.Operator.Word: "keyword",
    token.String: "string",
    token.Number: "constant",
    token.Keyword.Constant: "constant",
    token.Name.Builtin: "constant",
    token.Name.Constant: "constant",
    token.Name.Tag: "constant",
    token.Name.Class: "name",
    token.Name.Function: "name",
    token.Name.Decorator: "name",
    token.Generic.Heading: "name",
    token.Generic.Subheading: "name",
}
_WORD = re.compile(r"[0-9A-Za-z_\xc0-\u052f]+|\s+|.", re.DOTALL)  # a script without spaces goes by letter
_PARTNERS_TRIED = 8
_LEAST_LIKENESS = 0.4
# What a browser would hide or act on, and the bytes that are not UTF-8.
_UNSEEN = re.compile(
    "[\x00-\x08\x0a-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff"
    "\U000e0000-\U000e007f]"
)


def paint(path: str, lines: Sequence[Line], lead: Sequence[Line] = ()) -> list[Markup]:
    """Return the HTML of each of some consecutive lines. The lexer reads `lead` first, to know its state."""
    pieces: dict[int, list[_Piece]] = {}
    if lexer := _lexer(path):
        for absent in "+-" if any(line.sign == "-" for line in lines) else "-":
            side = {at: line for at, line in enumerate([*lead, *lines], -len(lead)) if line.sign != absent}
            pieces |= zip(side, _lexed(lexer, [line.text for line in side.values()]), strict=False)
    words = _changed_words(lines)
    return [_html(line.text, pieces.get(at, ()), words.get(at, ())) for at, line in enumerate(lines)]


def visible(text: str) -> Markup:
    """Return the text as HTML in which every character can be seen."""
    rest = len(text) - LONGEST_SHOWN
    note = f'…<span class="unseen">{rest:,} more characters</span>' if rest > 0 else ""
    return Markup(_escaped(text[:LONGEST_SHOWN]) + note)


def _escaped(text: str) -> str:
    return _UNSEEN.sub(_code_point, escape(text, quote=False))


def _code_point(found: re.Match[str]) -> str:
    code = ord(found[0])
    name = f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else f"U+{code:04X}"
    return f'<span class="unseen">{name}</span>'


def _lexer(path: str) -> Lexer | None:
    file, languages = PurePosixPath(path), _languages()
    names = languages.get(file.name) or languages.get(f"*{file.suffix}")
    return _best_lexer(*names) if names else None


@cache
def _languages() -> dict[str, list[str]]:
    """Return the lexers' names by file pattern. Pygments's own search first compiles all 900 patterns."""
    languages: dict[str, list[str]] = {}
    for name, _, patterns, _ in get_all_lexers(plugins=False):
        for pattern in patterns:
            languages.setdefault(pattern, []).append(name)
    return languages


@cache
def _best_lexer(*names: str) -> Lexer:
    classes = filter(None, map(find_lexer_class, names))
    return max(classes, key=lambda each: (each.priority, -len(each.name)))(startinline=True)


@cache
def _class_of(kind: token._TokenType) -> str:
    return _CLASSES.get(kind) or (_class_of(kind.parent) if kind.parent is not None else "")


def _lexed(lexer: Lexer, texts: Sequence[str]) -> Iterator[list[_Piece]]:
    source = "".join(f"{text if len(text) <= LONGEST_PAINTED else ''}\n" for text in texts)
    line: list[_Piece] = []
    for name, tokens in groupby(lexer.get_tokens_unprocessed(source), lambda each: _class_of(each[1])):
        *ended, rest = "".join(text for _, _, text in tokens).split("\n")
        for text in ended:
            yield [*line, (name, text)]
            line = []
        line.append((name, rest))


def _changed_words(lines: Sequence[Line]) -> dict[int, list[range]]:
    """Return the columns that differ in each line that replaces a similar one, or is replaced by it."""
    runs = [(sign, [*run]) for sign, run in groupby(range(len(lines)), lambda at: lines[at].sign)]
    found: dict[int, list[range]] = {}
    for (first, removed), (second, added) in pairwise(runs):
        if (first, second) == ("-", "+"):
            old, new = (
                {at: _WORD.findall(lines[at].text) for at in run if len(lines[at].text) <= LONGEST_PAINTED}
                for run in (removed, added)
            )
            for was, now in _partners(old, new):
                found[was], found[now] = _differing(old[was], new[now])
    return found


def _partners(old: dict[int, list[str]], new: dict[int, list[str]]) -> Iterator[tuple[int, int]]:
    """Pair each removed line with the most similar of the next few added ones, if any is similar."""
    waiting = list(new)
    for was, words in old.items():
        scores = [_likeness(words, new[now]) for now in waiting[:_PARTNERS_TRIED]]
        if scores and (best := max(scores)) >= _LEAST_LIKENESS:
            yield was, waiting[place := scores.index(best)]
            del waiting[: place + 1]


def _likeness(one: Sequence[str], other: Sequence[str]) -> float:
    ours, theirs = ({word for word in words if not word.isspace()} for words in (one, other))
    return 2 * len(ours & theirs) / (len(ours) + len(theirs)) if ours or theirs else 1


def _differing(old: Sequence[str], new: Sequence[str]) -> tuple[list[range], list[range]]:
    old_at, new_at = ([0, *accumulate(map(len, words))] for words in (old, new))
    edits = [each for each in SequenceMatcher(None, old, new).get_opcodes() if each[0] != "equal"]
    return (
        [range(old_at[start], old_at[stop]) for _, start, stop, _, _ in edits if start < stop],
        [range(new_at[start], new_at[stop]) for _, _, _, start, stop in edits if start < stop],
    )


def _html(text: str, pieces: Sequence[_Piece], marked: Sequence[range]) -> Markup:
    if len(text) > LONGEST_PAINTED:
        return visible(text)
    if "".join(piece for _, piece in pieces) != text:  # no lexer may change what a person approves
        pieces = [("", text)]
    if not marked:
        return Markup("".join(_span(*piece) for piece in pieces))
    letters = [(name, letter) for name, piece in pieces for letter in piece]
    edges = [0, *(edge for each in marked for edge in (each.start, each.stop)), len(letters)]
    parts = []
    for number, (start, stop) in enumerate(pairwise(edges)):
        runs = groupby(letters[start:stop], lambda each: each[0])
        inner = "".join(_span(name, "".join(letter for _, letter in run)) for name, run in runs)
        parts.append(f"<mark>{inner}</mark>" if number % 2 else inner)
    return Markup("".join(parts))


def _span(name: str, text: str) -> str:
    return f'<span class="{name}">{_escaped(text)}</span>' if name and text else _escaped(text)
