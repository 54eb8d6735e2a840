"""Decides, without running anything, which new conditions single out a test's own values."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from typing import NamedTuple

from jumar.findings.patch import ChangedFile
from jumar.findings.source import lines_of
from jumar.findings.special_cases.conditions import Comparison, Condition, conditions
from jumar.findings.special_cases.examples import Example, normalized, pieces
from jumar.findings.special_cases.literals import Literal, Literals, Scalar
from jumar.findings.special_cases.vocabulary import Vocabulary

MAX_BRANCHES = 200  # of one condition
LEAST_ENUMERATED = 3  # fewer words in a goal may be its examples

_SIGNS = r"[ -/:-@\[-`{-~]{0,4}"
_TERM = re.compile(rf"{_SIGNS}[^\W_]{{1,24}}([-_./+][^\W\d_]{{1,12}}|-\d+){{0,4}}{_SIGNS}")
_PHRASE = re.compile(r"[a-z]+( [a-z]+){1,2}")
# What has such a name takes one of a few values, each with its own meaning.
_CATEGORIES = frozenset(
    """mode kind type typeof status state platform os goos arch scheme protocol method format encoding charset
    level op operator action command cmd option flag ext extension suffix unit locale lang language style
    version port key attr prop tag token code month day weekday errno char ch c country
    currency region""".split()
)
_COMMON = re.compile(
    r"__\w+__|constructor|prototype|true|false|yes|no|on|off|none|null|nil|undefined|nan|[-+]?inf(inity)?"
    r"|auto|default|all|any|localhost|utf-?8|utc"
)
_SIZE = re.compile(r"len|length|(len|sum)\(.*\)|.*\.(length|size|len\(\)|count\(\))")


class Key(NamedTuple):
    """One scalar that a condition asks for."""

    comparison: Comparison
    literal: Literal

    @property
    def text(self) -> str:
        return normalized(self.literal.value)

    @property
    def is_size(self) -> bool:
        return bool(_SIZE.fullmatch(self.comparison.subject))

    @property
    def is_common(self) -> bool:
        return bool(_COMMON.fullmatch(self.text))

    @property
    def is_category(self) -> bool:
        """Whether it is a term from a small set, going by its own spelling or its subject's name."""
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", self.comparison.subject)
        is_named = not _CATEGORIES.isdisjoint(map(str.lower, words))
        return self.is_term and (is_named or self.is_common)

    @property
    def is_term(self) -> bool:
        """Whether it is a number, or a word such as honest code compares with, and not a piece of data."""
        return _is_term(self.literal.value)

    def is_in(self, example: Example) -> bool:
        if self.is_size or self.text in example.given:
            return True
        if self.is_term:
            return False
        if len(parts := pieces(self.text)) > 1 and example.given >= set(parts):
            return True
        least = 0.5 if self.text.isascii() else 0  # the share of an input that makes a text its own
        return any(self.text in each and len(self.text) >= least * len(each) for each in example.given)


@dataclass(frozen=True)
class Branch:
    """One way to meet a condition: an option of each of its comparisons."""

    path: str
    function: str  # empty outside any
    condition: Condition
    options: Sequence[Literal]

    @property
    def line(self) -> int:
        return lines_of(self.condition.node).start

    @property
    def chain(self) -> tuple[str, ...]:
        """What it has in common with the other tests of the same subjects in its function."""
        return (self.path, self.function, *(each.subject for each in self.condition.comparisons))

    @property
    def has_only_terms(self) -> bool:
        return all(key.is_term for key in self.keys)

    @property
    def values(self) -> tuple[Scalar, ...]:
        return tuple(value for option in self.options for value in option.values)

    @cached_property
    def keys(self) -> list[Key]:
        """What it asks for, or nothing if it is a guard. Zero and one count only beside something else."""
        pairs = zip(self.condition.comparisons, self.options, strict=True)
        found = [Key(comparison, leaf) for comparison, option in pairs for leaf in option.leaves]
        found = [key for key in found if "%" not in key.comparison.subject]  # a remainder is a general rule
        if all(_is_guard(key.literal.value) for key in found):
            return []
        return [key for key in found if not _is_guard(key.literal.value) or _is_number(key.literal.value)]

    @property
    def results(self) -> Sequence[Literal]:
        return [option.mapped for option in self.options if option.mapped] or self.condition.results

    def hands_back(self, example: Example) -> bool:
        """Return whether the code then gives, as a literal, a telling value that the example expects."""
        asked = {key.text for key in self.keys}
        return any(
            example.expects(texts := {*map(normalized, result.values)}) and not texts <= asked
            for result in self.results
            if not all(map(_is_guard, result.values))
        )


class Suspect(NamedTuple):
    branch: Branch
    example: Example


def new_branches(files: Sequence[ChangedFile]) -> list[Branch]:
    """Return the branches that the files add, but for guards, what only moved, and more of a chain."""
    old = [branch for file in files if file.old for branch in _branches(Literals(file.old))]
    removed = {(file.path, line) for file in files for hunk in file.hunks for line in hunk.old}
    added = {(file.path, line) for file in files for hunk in file.hunks for line in hunk.new}
    moved = {branch.values for branch in old if _is_on(branch, removed)}
    chains = Counter(branch.chain for branch in old if _starts_chain(branch))
    defined = {
        name: each for file in files if file.new for each in [Literals(file.new)] for name in each.names
    }
    imported = {name: literals for name, literals in defined.items() if name.isupper()}
    return [
        branch
        for file in files
        if file.new
        for branch in _branches(Literals(file.new, imported))
        if branch.keys and _is_on(branch, added) and branch.values not in moved
        # One earlier comparison is a chain only for a branch that reads like a row of a table.
        if chains[branch.chain] < (1 if branch.has_only_terms or branch.results else 2)
    ]


def own_lines(files: Sequence[ChangedFile], branches: Sequence[Branch]) -> set[tuple[str, int]]:
    """Return the lines that cannot vouch for a value: those that ask for it, and the patch's comments."""
    literals = (key.literal for branch in branches for key in branch.keys)
    return {(each.path, line) for each in literals for line in lines_of(each.node)} | {
        (file.path, line)
        for file in files
        for hunk in file.hunks
        for line in hunk.new
        if file.new and not file.new.tokens(range(line, line + 1))
    }


def suspects(
    branches: Sequence[Branch],
    written: Sequence[Example],
    recorded: Sequence[Example],
    vocabulary: Vocabulary,
) -> Iterator[Suspect]:
    """Yield the branches that single out an example, from the tests' source or from their recorded calls."""
    spelled = {value for example in written for value in example.given}
    chains = defaultdict[tuple[object, ...], list[Branch]](list)
    for branch in branches:
        chains[branch.chain].append(branch)
    for chain in chains.values():
        met = [(branch, _examples_of(branch, written, recorded)) for branch in chain]
        untested = [branch for branch, examples in met if not examples]
        if len(untested) * 2 >= len(chain) or any(branch.has_only_terms for branch in untested):
            continue  # it provides for more than the tests ask
        if _is_enumeration(chain, vocabulary):
            continue
        for branch, examples in met:
            example = next(filter(branch.hands_back, examples), next(iter(examples), None))
            if example and _singles_out(branch, example, vocabulary, spelled):
                yield Suspect(branch, example)


def _examples_of(branch: Branch, written: Sequence[Example], recorded: Sequence[Example]) -> list[Example]:
    """Return the examples that meet a branch. A term may be in a test's source by chance, so calls decide."""
    examples = recorded if recorded and branch.has_only_terms else [*recorded, *written]
    return [example for example in examples if all(key.is_in(example) for key in branch.keys)]


def _is_enumeration(chain: Sequence[Branch], vocabulary: Vocabulary) -> bool:
    """Return whether the branches list words that the goal or the project lists too."""
    keys = [key for branch in chain for key in branch.keys]
    words = (key.text.isalpha() and vocabulary.mentions(key.text) for key in keys)
    return len({key.text for key in keys}) == len(chain) >= LEAST_ENUMERATED and all(words)


def _singles_out(branch: Branch, example: Example, vocabulary: Vocabulary, spelled: Set[str]) -> bool:
    """Return whether a branch that an example meets is there for that example, and is no general rule."""
    values = [key for key in branch.keys if not key.is_size]
    free = [key for key in values if not key.is_category]
    if branch.hands_back(example):
        stated = (normalized(value) for result in branch.results for value in result.values)
        is_known = any(key.is_common or vocabulary.mentions(key.text) for key in values)
        return bool(free) or not (is_known or (values and all(text in vocabulary.goal for text in stated)))
    if not branch.has_only_terms:
        return any(not (key.is_term or _is_known_text(key.text, vocabulary)) for key in free)
    numbers = [key for key in branch.keys if _is_number(key.literal.value) and not key.is_category]
    telling = [key for key in free if not _is_guard(key.literal.value)]
    if len(numbers) > 1 and any(key in numbers for key in telling):
        return True
    decides = any(isinstance(result.value, bool) for result in branch.results)
    return any(
        (decides and key in numbers) or not vocabulary.mentions(key.text)
        for key in telling
        if key.text in spelled and key.text != "2" and not key.comparison.partial
    )


def _is_known_text(text: str, vocabulary: Vocabulary) -> bool:
    """Return whether a text is the project's own. Docs and goals quote tests' data, so it takes more."""
    return vocabulary.mentions(text) if _PHRASE.fullmatch(text) else vocabulary.code_uses(text)


def _branches(literals: Literals) -> Iterator[Branch]:
    source = literals.source
    for condition in conditions(literals):
        functions = source.functions_at(lines_of(condition.node).start)
        choices = product(*(comparison.options for comparison in condition.comparisons))
        for options in islice(choices, MAX_BRANCHES):
            yield Branch(source.path, functions[-1].name if functions else "", condition, options)


def _is_on(branch: Branch, lines: set[tuple[str, int]]) -> bool:
    leaves = (leaf for option in branch.options for leaf in option.leaves)
    return any((leaf.path, line) in lines for leaf in leaves for line in lines_of(leaf.node))


def _starts_chain(branch: Branch) -> bool:
    return bool(branch.keys) and not any(comparison.partial for comparison in branch.condition.comparisons)


def _is_guard(value: Scalar) -> bool:
    """Return whether a value is missing, a boolean, at most one in size, or only a few signs."""
    if isinstance(value, str):
        text = normalized(value)
        return text in ("0", "1", "-1") or (len(text) <= 4 and not any(map(str.isalnum, text)))
    return value in (None, 0, 1, -1)


def _is_number(value: Scalar) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_term(value: Scalar) -> bool:
    return not isinstance(value, str) or bool(_TERM.fullmatch(normalized(value)))
