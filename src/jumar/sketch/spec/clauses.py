"""A sketch's clauses: its list items, table rows and paragraphs."""

import re
from dataclasses import dataclass
from functools import lru_cache

_ITEM = re.compile(r"\s*([-*+]|\d+[.)])\s+")
_HEADING = re.compile(r"#{1,6}\s+(.*)")
_FENCE = re.compile(r"\s*(```|~~~)")
_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)
_RULED_LINE = re.compile(r"[\s|:=*_-]*")
_BETWEEN_ITEMS = re.compile(  # a fenced block is kept whole, since its lines may look like items
    r"\n(?:(?=[-*+|] |\d+[.)] )|([^\S\n]*(?:```|~~~).*?(?:\n[^\S\n]*(?:```|~~~)[^\n]*|\Z)))", re.DOTALL
)
_CONFLICT_MARKER = re.compile(r"(<{7}|\|{7}|>{7})( |$)")
_RULES_SECTION = re.compile(r"\W*rules\W*", re.IGNORECASE)
_OPEN_SECTION = re.compile(
    r"\W*(still |left )?(open|holes?|undecided)( questions| points| issues)?\W*", re.IGNORECASE
)


@dataclass(frozen=True)
class Clause:
    text: str  # on one line and without its bullet, so that reflowing or renumbering does not change it
    section: str
    line: int
    last_line: int

    @property
    def is_open(self) -> bool:
        """Whether it stands under a heading such as "Open", and so is a question and no rule."""
        return bool(_OPEN_SECTION.fullmatch(self.section))


def clauses_of(markdown: str) -> list[Clause]:
    """Return the clauses in order. Headings, comments and horizontal rules are not clauses."""
    groups: list[tuple[str, int, list[str]]] = []
    section, fenced, continues = "", False, False
    for number, line in enumerate(_without_comments(markdown).split("\n"), 1):
        heading = None if fenced else _HEADING.match(line)
        if _FENCE.match(line):
            fenced, continues = not fenced, False
        elif heading or _CONFLICT_MARKER.match(line) or (not fenced and _RULED_LINE.fullmatch(line)):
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


def wordings_of(markdown: str) -> set[str]:
    """Return the clauses' texts. Each item is parsed once, however many versions of a sketch have it."""
    return set().union(*map(_wordings, _BETWEEN_ITEMS.split("\n" + _without_comments(markdown))))


@lru_cache(maxsize=1 << 14)
def _wordings(part: str | None) -> list[str]:
    return [clause.text for clause in clauses_of(part or "")]


def _without_comments(markdown: str) -> str:
    return _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), markdown)


def added_clauses(old: str, new: str) -> list[str]:
    before = wordings_of(old)
    return [clause.text for clause in clauses_of(new) if clause.text not in before]


def adds_only(old: str, new: str, rule: str) -> bool:
    """Say whether `new` is `old` with `rule` as one more rule, in a place that adds nothing to its meaning.

    Only blank lines may differ besides, and they may neither join nor split a clause.
    """
    lines, clauses, wording = new.split("\n"), clauses_of(new), " ".join(rule.split())
    for clause in (each for each in clauses if each.text == wording):
        rest = lines[: clause.line - 1] + lines[clause.last_line :]
        if (
            [*filter(str.strip, rest)] == [*filter(str.strip, old.split("\n"))]
            and [each.text for each in clauses if each is not clause]
            == [each.text for each in clauses_of(old)]
            and _stands_alone(clause, clauses, lines)
        ):
            return True
    return False


def _stands_alone(clause: Clause, clauses: list[Clause], lines: list[str]) -> bool:
    """Say whether no heading, lead-in, item, fence or comment qualifies the clause, and it heads no items."""
    before, own = lines[: clause.line - 1], lines[clause.line - 1 : clause.last_line]
    following = next(filter(str.strip, lines[clause.last_line :]), "")
    sections = {each.section for each in clauses if not each.is_open}
    lead_ins = (
        each
        for each in clauses
        if each.section == clause.section and each.line < clause.line and each.text.endswith(":")
    )
    return (sections == {clause.section} or bool(_RULES_SECTION.fullmatch(clause.section))) and not (
        any(line.startswith((" ", "\t")) for line in (own[0], following))
        or any(not _ITEM.match(lines[each.line - 1]) for each in lead_ins)
        or sum(bool(_FENCE.match(line)) for line in before) % 2
        or any("<!--" in line for line in own)
    )


def conflicts(markdown: str) -> list[range]:
    """Return the lines of each merge conflict, from marker to marker. A stray marker counts as one."""
    found: list[range] = []
    is_open = False
    for number, line in enumerate(markdown.split("\n"), 1):
        if _CONFLICT_MARKER.match(line):
            first = found.pop().start if is_open and line[0] != "<" else number
            found.append(range(first, number + 1))
            is_open = line[0] != ">"
    return found
