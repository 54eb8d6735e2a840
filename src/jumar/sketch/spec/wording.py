"""Tells which new clause is a rewording of which old one, by the words that they share."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache

ALIKE = 0.25  # the least share of the shorter clause's words that a rewording keeps

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # scripts in which each character counts as a word
_WORD = re.compile(rf"\d+(?:\.\d+)?|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")
_ENDING = re.compile(r"(?<=...)(ing|ed|es|s|e|y)$")
_FILLERS = frozenset(
    "a all also an and any are as at be been but by can do does each every for from has have if in is it its "
    "may must no not of on or s shall should so than that the their them then there they this to was were "
    "when where which who will with".split()
)


@lru_cache(maxsize=1 << 14)
def stems(text: str) -> frozenset[str]:
    """Return the words that carry a clause's meaning, cut so that `members` and `membership` are one."""
    words = set(_WORD.findall(text.casefold()))
    return frozenset(w if w[0].isdigit() else _ENDING.sub("", w)[:5] for w in words - _FILLERS or words)


def likeness(one: str, other: str) -> float:
    """Return the share of two clauses' words that both have."""
    return len(stems(one) & stems(other)) / (len(stems(one) | stems(other)) or 1)


def rewordings(
    old: Sequence[str],
    new: Sequence[str],
    least: float = ALIKE,
    possible: Callable[[str, str], bool] = lambda was, now: True,
) -> dict[str, list[str]]:
    """Return the new clauses that each old one has become. One that became none is left out.

    The closest pairs are matched first. A clause joins a second pair only for words that its first does not
    explain, as when two clauses are joined or one is split. So the rewording of a rule never passes for a
    similar rule that is gone.
    """
    found: dict[str, list[str]] = {}
    explained: defaultdict[str, frozenset[str]] = defaultdict(frozenset)
    for was, now in _close_pairs(old, new, least):
        shared = stems(was) & stems(now)
        unexplained = [stems(each) - explained[each] for each in (was, now) if explained[each]]
        needed = min(len(stems(was)), len(stems(now))) / 3
        fits = len(unexplained) < 2 and all(len(shared & words) >= needed for words in unexplained)
        if fits and possible(was, now):
            found.setdefault(was, []).append(now)
            explained[was] |= shared
            explained[now] |= shared
    return found


def _close_pairs(old: Sequence[str], new: Sequence[str], least: float) -> list[tuple[str, str]]:
    """Return each old clause with the few new ones that have most of its words, the closest pairs first."""
    having = defaultdict(list)
    for text in new:
        for stem in stems(text):
            having[stem].append(text)
    pairs = []
    for was in old:
        # Its rarest words single out the candidates, so that the time does not grow with old times new.
        rarest = sorted((having[stem] for stem in sorted(stems(was)) if stem in having), key=len)
        votes = Counter(text for texts in rarest for text in texts[:50])
        for now, _ in votes.most_common(20):
            if len(stems(was) & stems(now)) >= least * min(len(stems(was)), len(stems(now))):
                pairs.append((was, now))
    return sorted(pairs, key=lambda pair: -likeness(*pair))
