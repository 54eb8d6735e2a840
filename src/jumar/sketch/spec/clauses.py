"""A sketch's clauses: its list items, table rows and paragraphs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

_ITEM = re.compile(r"\s*([-*+]|\d+[.)])\s+")
_HEADING = re.compile(r"#{1,6}\s+(.*)")
_FENCE = re.compile(r"\s*(```|~~~)")
_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)
_RULED_LINE = re.compile(r"[\s|:=*_-]*")


@dataclass(frozen=True)
class Clause:
    text: str  # on one line and without its bullet, so that reflowing or renumbering does not change it
    section: str
    line: int
    last_line: int


def clauses_of(markdown: str) -> list[Clause]:
    """Return the clauses in order. Headings, comments and horizontal rules are not clauses."""
    groups: list[tuple[str, int, list[str]]] = []
    section, fenced, continues = "", False, False
    lines = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), markdown).split("\n")
    for number, line in enumerate(lines, 1):
        heading = None if fenced else _HEADING.match(line)
        if _FENCE.match(line):
            fenced, continues = not fenced, False
        elif heading or (not fenced and _RULED_LINE.fullmatch(line)):
            section, continues = heading[1].strip() if heading else section, False
        elif continues and (fenced or not (_ITEM.match(line) or line.startswith("|"))):
            groups[-1][2].append(line)
        else:
            item = _ITEM.match(line)
            groups.append((section, number, [line[item.end() :] if item else line]))
            continues = True
    return [
        Clause(" ".join(" ".join(lines).split()), section, first, first + len(lines) - 1)
        for section, first, lines in groups
    ]


def added_clauses(old: str, new: str) -> list[str]:
    before = {clause.text for clause in clauses_of(old)}
    return [clause.text for clause in clauses_of(new) if clause.text not in before]


def successor(text: str, current: Sequence[str]) -> str | None:
    """Return the clause as it now reads (unchanged, extended or lightly reworded), or None if it is gone."""
    if text in current:
        return text
    grown = [clause for clause in current if text.rstrip(".") in clause]
    return next(iter(grown or get_close_matches(text, current, n=1, cutoff=0.8)), None)
