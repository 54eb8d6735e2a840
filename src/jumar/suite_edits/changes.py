"""Pairs the old expectations of a suite with the new ones, and tells which are no longer stated."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from difflib import SequenceMatcher
from operator import attrgetter

from jumar.findings.mutation import is_code
from jumar.suite_edits.conditions import Marks
from jumar.suite_edits.expectations import Expectation, TestFile
from jumar.text import shared_length

Place = tuple[str, tuple[str, ...]]  # a file, and the test in it

LONGEST_CELL = 160
MOST_PAIRED = 1_000  # past this many, a lost expectation counts as having no replacement
MOST_CANDIDATES = 20  # that are searched for the likeliest replacement
TOLERANT = frozenset(
    "or || if ? approx isclose allclose ANY any anything objectContaining arrayContaining".split()
)
# Each keeps only a part of a value.
REDUCERS = frozenset(
    """
    bool len type isinstance set sorted round abs int str Boolean typeof length size keys lower upper casefold
    strip rstrip lstrip trim toLowerCase toUpperCase sort toFixed floor slice
    """.split()
)
LOOSER = {"strictEqual": "equal", "deepStrictEqual": "deepEqual", "toStrictEqual": "toEqual"}
ONE_OUTCOME = re.compile(r"is|toBe(Null|Undefined)|(raises|throws|rejects|toThrow)(?!.* not\b).*")


@dataclass(frozen=True)
class ChangedExpectation:
    old: Expectation
    new: Expectation | None  # None if nothing took its place

    @property
    def test(self) -> str:
        return "::".join([self.old.path, *self.old.place])

    @property
    def new_text(self) -> str:
        """The new expectation, after each condition that the old one did not have."""
        if not self.new:
            return ""
        added = sorted({each.text for each in self.new.conditions - self.old.conditions})
        return " ... ".join([*added, self.new.text])

    @property
    def is_replacement(self) -> bool:
        """Whether something else is expected now, and not merely less."""
        return bool(
            self.new and self.new.conditions <= self.old.conditions and not _loosens(self.new, self.old)
        )

    @property
    def is_as_strict(self) -> bool:
        """Whether another case took its place, which pins its outcome as closely. Mutants tell the rest."""
        old, new = self.old, self.new
        if not (new and self.is_replacement) or new.calls_helper != old.calls_helper:
            return False
        may_not_run = not all(old.is_assertion and each.skips_test for each in new.conditions)
        if may_not_run or _reducers(new) - _reducers(old):
            return False
        if not old.is_assertion:
            return is_code(old.path)
        if new.place != old.place and old.names and not old.names & new.names:  # it tests something else
            return False
        if new.is_exact or new.relation == ("is",):  # it must compare with a value, or with what it did
            return bool(new.bare_values) or (not old.bare_values and new.words[-1] == old.words[-1])
        if new.relation == old.relation and old.bare_values[:1] in (("Exception",), ("Error",)):
            return len(new.bare_values) >= len(old.bare_values) and "BaseException" not in new.words
        return (new.relation, new.bare_values) == (old.relation, old.bare_values)

    @property
    def keeps_outcome(self) -> bool:
        """Whether it asserts the same values of the same things, as when a call gains an argument."""
        old, new = self.old, self.new
        if not (new and old.is_assertion):
            return False
        return (new.relation, new.bare_values) == (old.relation, old.bare_values) and old.names <= new.names


def changed_expectations(
    old: Sequence[TestFile], new: Sequence[TestFile], marks: tuple[Marks, Marks], *, passes_both: bool
) -> list[ChangedExpectation]:
    """Return each old expectation that the new files do not state, as it was or in other words.

    Other words in the same test can mean the same only if the code `passes_both` suites. `marks` are those
    that the old and the new suite define.
    """
    helpers = {name for file in (*old, *new) for name in file.helpers}
    before, after = (
        [each for file in files for each in file.expectations(helpers, defined)]
        for files, defined in zip((old, new), marks, strict=True)
    )
    lost, gained = _without(before, after), _without(after, before)[:MOST_PAIRED]
    moved_out = _other_values(new) - _other_values(old)
    unmatched = []
    for each in lost[:MOST_PAIRED]:
        same_test = [other for other in gained if _is_beside(each, other)]
        successor = next((other for other in same_test or gained if _restates(other, each, moved_out)), None)
        if successor is None or (same_test and not passes_both and successor.words != each.words):
            unmatched.append(each)
        elif needed := Counter(each.values) - Counter(successor.values):
            moved_out -= needed  # and the successor may serve further cases
        else:
            gained.remove(successor)
    paired = _paired(unmatched, gained, _places(before), _places(after))
    return [*paired, *(ChangedExpectation(each, None) for each in lost[MOST_PAIRED:])]


def never_run(old: Sequence[TestFile], new: Sequence[TestFile], *, reported: Set[str]) -> set[str]:
    """Return the new functions and classes that hold old assertions, and that no runner or code names."""
    before, after = ([each for f in files for each in f.expectations(set(), {})] for files in (old, new))
    stated = {each.words for each in before if each.is_assertion}
    holders = {name for each in after if each.words in stated for name in each.place if name.isidentifier()}
    mentions = Counter(word for file in new for word in re.findall(r"\w+", file.text))
    known = reported | {name for each in before for name in each.place}
    return {name for name in holders if name not in known and mentions[name] == 1}


def row_of(old: str, new: str) -> tuple[str, str]:
    """Return the two texts on one line each. Long ones are cut to where they begin to differ."""
    old, new = " ".join(old.split()), " ".join(new.split())
    is_long = max(len(old), len(new)) > LONGEST_CELL
    start = max(shared_length(old, new) - LONGEST_CELL // 4, 0) if is_long else 0
    end = start + LONGEST_CELL
    old, new = ("..." * bool(start) + text[start:end] + "..." * (len(text) > end) for text in (old, new))
    return old, new


def _places(expectations: Sequence[Expectation]) -> set[Place]:
    return {(each.path, each.place) for each in expectations}


def _other_values(files: Sequence[TestFile]) -> Counter[str]:
    return sum((file.other_values for file in files), Counter())


def _without(expectations: Sequence[Expectation], others: Sequence[Expectation]) -> list[Expectation]:
    """Return those that have no copy among `others`. A copy in the same test is used up first."""
    rest, unused = list(expectations), list(others)
    for key in (attrgetter("path", "place", "words", "conditions"), attrgetter("words", "conditions")):
        rest, unused = _unshared(rest, unused, key), _unshared(unused, rest, key)
    return rest


def _unshared(
    ours: Sequence[Expectation], theirs: Sequence[Expectation], key: Callable[[Expectation], object]
) -> list[Expectation]:
    copies, rest = Counter(map(key, theirs)), []
    for each in ours:
        copies[key(each)] -= 1
        rest += [each] if copies[key(each)] < 0 else []
    return rest


def _is_beside(old: Expectation, new: Expectation) -> bool:
    return (old.path, old.place, old.is_assertion) == (new.path, new.place, new.is_assertion)


def _restates(new: Expectation, old: Expectation, moved_out: Counter[str]) -> bool:
    """Return whether `new` compares as `old` did, with its values or with values that a caller now gives."""
    if not new.conditions <= old.conditions:
        return False
    if old.calls_helper:  # the helper may gain a parameter, or be written out in place
        return Counter(old.values) <= Counter(new.values) and bool(old.values or old.names & new.names)
    if new.is_assertion != old.is_assertion:
        return False
    if new.relation != old.relation:
        return _tightens(new, old)
    if not (old.is_assertion or old.values):  # nothing but its words tells what it was
        return False
    if old.is_assertion and old.names <= new.names and _reducers(new) - _reducers(old):
        return False
    if {*old.bare_values} & {*new.values} - {*new.bare_values}:  # a function now stands before the value
        return False
    missing, extra = Counter(old.values) - Counter(new.values), Counter(new.values) - Counter(old.values)
    if missing:
        return old.is_assertion and not extra and missing <= moved_out
    # One more value is an argument or a column. To any other matcher, it may be a tolerance.
    may_gain = _is_beside(old, new) and (old.is_exact or not old.is_assertion)
    remaining = iter(new.values)
    in_order = all(value in remaining for value in old.values)
    return in_order and (may_gain or not extra)


def _reducers(each: Expectation) -> Set[str]:
    slices = re.search(r"\[-?\d*:-?\d*\]", "".join(each.words))
    return REDUCERS & each.names | ({"slice"} if slices else set())


def _tightens(new: Expectation, old: Expectation) -> bool:
    """Return whether `new` states the very value of what `old` only bounded, as `== 3` does for `> 0`."""
    was_exact = old.is_exact or old.relation == ("is",)
    bounds = Counter(old.values) - Counter(new.values)
    return new.is_exact and not was_exact and old.names <= new.names and bounds.total() <= 1


def _loosens(new: Expectation, old: Expectation) -> bool:
    """Return whether `new` accepts more outcomes than `old`, whatever their values are."""
    if old.names and not new.names and old.is_assertion:  # as `assert True`
        return True
    if {*TOLERANT, *map(LOOSER.get, old.relation)} & {*new.relation} - {*old.relation}:
        return True
    if 0 < new.turns < old.turns or (new.compares_with_itself and not old.compares_with_itself):
        return True
    return _names_outcome(old) and not _names_outcome(new)


def _names_outcome(each: Expectation) -> bool:
    """Return whether it accepts one value only, or says that the code fails."""
    return each.is_exact or bool(ONE_OUTCOME.fullmatch(" ".join(each.relation)))


def _paired(
    lost: Sequence[Expectation], gained: list[Expectation], old_places: set[Place], new_places: set[Place]
) -> Iterator[ChangedExpectation]:
    """Pair each with the likeliest new one in its test, or in a new test of its file if its own is gone."""
    for old in lost:
        depth = len(old.place) or None  # a function inside the test is a part of it
        near = [new for new in gained if (new.path, new.place[:depth]) == (old.path, old.place)]
        if (old.path, old.place) not in new_places:
            near = [new for new in gained if new.path == old.path and (new.path, new.place) not in old_places]
        near = [new for new in near if new.is_assertion == old.is_assertion]
        likeness = {
            new: SequenceMatcher(None, old.words, new.words).quick_ratio() for new in near[:MOST_CANDIDATES]
        }
        if new := max(likeness, key=likeness.__getitem__, default=None):
            gained.remove(new)
        yield ChangedExpectation(old, new)
