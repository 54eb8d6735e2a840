"""Reads what a test file expects: its assertions, and the rows of its tables of cases."""

import re
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass, replace
from functools import cached_property

from tree_sitter import Node

from jumar.findings.source import CALLS, Source, ancestors, parts_of, text_of, walk
from jumar.suite_edits.conditions import Condition, ConditionReader, Marks
from jumar.suite_edits.syntax import bare_values_of, callee_of, is_assertion, values_of, words_of

_EQUALS = re.compile(r"===?|assert_eq|assert\w*(?<!Not)(?<!Almost)(?<!Count)(?<!Less)(?<!Greater)Equals?")
_EXACT = re.compile(r"==|toBe|to(Strict)?Equal|(deep)?(_?[sS]trict)?[eE]qual|toMatchInlineSnapshot")
_SYNONYMS = {
    "assertTrue": "",
    "assertFalse": "not",
    "assertIn": "in",
    "assertNotIn": "not in",
    "assertIs": "is",
    "assertIsNone": "is",
    "assertIsNot": "is not",
    "assertIsNotNone": "is not",
    "assertNotEqual": "!=",
    "assertLess": "<",
    "assertLessEqual": "<=",
    "assertGreater": ">",
    "assertGreaterEqual": ">=",
    "assertRaises": "raises",
    "assertWarns": "warns",
    "assertIsInstance": "",
    "toThrowError": "toThrow",
    "toBeCalled": "toHaveBeenCalled",
    "toBeCalledWith": "toHaveBeenCalledWith",
    "toBeCalledTimes": "toHaveBeenCalledTimes",
}
_MATCHES = re.compile(
    r"(?i:assert).+|to[A-Z]\w*|.*[eE]qual.*|approx|isclose|allclose|raises|warns|throws|rejects|match\w*|any|all"
    r"|not|ok|abs|rel|delta|places|(start|end)s[wW]ith|includes|[cC]ontains?\w*|ANY|anything|\w+Containing"
)
_ASSERTING = re.compile(r"self|expect|assert\w*|equal|deepEqual")
_OPERATORS = frozenset({"!=", "!==", "<", "<=", ">", ">=", "in", "is", "not", "!", "or", "||", "if", "?"})
_TABLES = ("list", "array", "set", "literal_value", "array_expression")
_TABLES_IF_BARE = ("tuple", "dictionary", "object")  # elsewhere than in an argument, they hold cases too
_REPEATS = frozenset({"for", "while", "forEach", "map", "each", "every", "it", "test"})
_TARGETS = {"assignment": "left", "variable_declarator": "name", "let_declaration": "pattern"}
_COUNTS = re.compile(r"(range\(((?P<first>-?\d{1,9}), *)?|\w+ *<=? *)(?P<end>\d(_?\d){0,9})[);]?")
_STRICT_BY_DEFAULT = re.compile(r"assert/strict|\.strict\b|\bstrict as\b|\bchai\b")
_STRICT = {"equal": "strictEqual", "deepEqual": "deepStrictEqual"}
_DOCTEST = re.compile(r'(?m)^[ \t]*>>> .*\n(?:[ \t]*(?!>>>|"""|\'\'\')\S.*\n)*')


@dataclass(frozen=True)
class Expectation:
    path: str
    place: tuple[str, ...]  # the classes, groups and test around it, the outermost first
    text: str
    words: tuple[str, ...]  # the text without its layout
    relation: tuple[str, ...] = ()  # the operators and matchers by which an assertion compares
    values: tuple[str, ...] = ()
    is_assertion: bool = False
    bare_values: tuple[str, ...] = ()  # those of its values that an assertion compares as they stand
    conditions: frozenset[Condition] = frozenset()  # what can keep it from running, or from failing
    calls_helper: bool = False  # it is a call of a function that asserts
    turns: int = 0  # if it is the range of a loop that asserts

    @property
    def is_exact(self) -> bool:
        """Whether it asserts that two things are equal, and nothing else."""
        return bool(_EXACT.fullmatch(" ".join(self.relation)))

    @property
    def compares_with_itself(self) -> bool:
        sides = [w for w in self.words if w not in (".", *self.relation) and not _ASSERTING.fullmatch(w)]
        return self.is_exact and sides[: len(sides) // 2] == sides[len(sides) // 2 :]

    @property
    def names(self) -> set[str]:
        """The names in it, but for those by which it compares."""
        names = {word for word in self.words if word.isidentifier()} - {*self.relation, *self.values}
        return {name for name in names if not _ASSERTING.fullmatch(name)}


class TestFile:
    """One version of a file. `in_code`: its tests lie among the product's code."""

    __test__ = False

    def __init__(self, path: str, content: bytes | None, *, in_code: bool = False) -> None:
        self.path, self.in_code = path, in_code
        self.text = content.decode(errors="replace") if content and b"\0" not in content else ""
        self.source = Source.of(path, content)

    @cached_property
    def helpers(self) -> set[str]:
        """The names of its functions that assert."""
        functions = self.source.functions if self.source and not self.in_code else ()
        return {each.name.rpartition(".")[2] for each in functions if any(map(is_assertion, walk(each.body)))}

    def expectations(self, helpers: Set[str], marks: Marks) -> list[Expectation]:
        """Return its expectations and calls of `helpers`, in order. With no grammar, each line is one."""
        plain = _DOCTEST.findall(self.text) if self.source or self.in_code else self.text.split("\n")
        lines = [
            Expectation(self.path, (), each.strip(), tuple(each.split())) for each in plain if each.strip()
        ]
        if not self.source:
            return lines
        reader = ConditionReader(self.source, marks)
        return lines + [self._expectation(node, helpers, reader) for node in self._nodes(helpers)]

    @cached_property
    def marks(self) -> Marks:
        """The marks that it defines which skip a test."""
        return ConditionReader(self.source, {}).marks() if self.source else {}

    @property
    def other_values(self) -> Counter[str]:
        """The values outside its assertions, such as those of a table or those given to a helper."""
        everything = Counter(values_of(self.source.root) if self.source else ())
        assertions = filter(is_assertion, self._nodes(set()))
        return everything - Counter(value for node in assertions for value in values_of(node))

    def _nodes(self, helpers: Set[str]) -> list[Node]:
        found, pending = [], [self.source.root] if self.source else []
        while pending:
            node = pending.pop()
            if is_assertion(node) or _calls(node, helpers) or _turns(node):
                found.append(node)
            elif not self.in_code and self._has_rows(node):
                found += parts_of(node)
            elif not re.search("skip|xfail", callee_of(node), re.IGNORECASE):
                pending += reversed(node.named_children)
            else:  # its condition is no expectation, but a test may be given to it
                pending += (each for each in walk(node) if each.type == "statement_block")
        return found

    def _has_rows(self, table: Node) -> bool:
        """Return whether it may hold cases. In a test with no loop and no helper, a literal is one value."""
        if not _is_table(table):
            return False
        kinds = self.source.language.functions if self.source else ()
        function = next((each for each in ancestors(table) if each.type in kinds), None)
        if not function or not any(map(is_assertion, walk(function))):
            return True
        return not ((_REPEATS | self.helpers) - {*_place(table)}).isdisjoint(words_of(function))

    @cached_property
    def _is_strict(self) -> bool:
        """Whether it imports an `assert` of JavaScript whose `equal` is `strictEqual`."""
        return bool(_STRICT_BY_DEFAULT.search(self.text))

    @cached_property
    def _constants(self) -> dict[str, list[Node]]:
        """The assignments of plain values, by the name that each sets."""
        found: dict[str, list[Node]] = {}
        for node in walk(self.source.root) if self.source else ():
            if node.type in _TARGETS and not any(each.type in CALLS for each in walk(node)):
                found.setdefault(text_of(node.child_by_field_name(_TARGETS[node.type])), []).append(node)
        return found

    def _expectation(self, node: Node, helpers: Set[str], reader: ConditionReader) -> Expectation:
        place = _place(node)
        if not is_assertion(node):
            row = Expectation(self.path, place, text_of(node), words_of(node), values=tuple(values_of(node)))
            if _calls(node, helpers):
                return replace(row, conditions=reader.of(node), calls_helper=True)
            return replace(row, conditions=reader.of_row(node), turns=_turns(node))
        claim = _claim(node)
        relation = _relation(claim)
        if self._is_strict:
            relation = tuple(_STRICT.get(word, word) for word in relation)
        is_exact = _EXACT.fullmatch(" ".join(relation))
        # An expected value may have a name. A table has rows of its own, unless it says what is tolerated.
        names = dict.fromkeys(text_of(each) for each in walk(claim) if each.type == "identifier")
        given = [
            each
            for name in names
            for each in self._constants.get(name, ())
            if _is_visible(each, node) and not (is_exact and any(map(self._has_rows, walk(each))))
        ]
        text = "; ".join(map(text_of, [*given, claim]))
        words = tuple(word for each in (*given, claim) for word in words_of(each))
        values = tuple(value for each in (*given, claim) for value in values_of(each))
        bare = tuple(value for each in (*given, claim) for value in bare_values_of(each))
        return Expectation(
            self.path,
            place,
            text,
            words,
            relation,
            values,
            is_assertion=True,
            bare_values=bare,
            conditions=reader.of(node),
        )


def _calls(node: Node, helpers: Set[str]) -> bool:
    """Return whether it is a statement that only calls one of `helpers`, and gives it no assertion to run."""
    if callee_of(node).removeprefix("self.").removeprefix("this.") not in helpers:
        return False
    holder = next(each.type for each in ancestors(node) if not each.type.startswith("await"))
    return holder == "expression_statement" and not any(map(is_assertion, walk(node)))


def _turns(node: Node) -> int:
    """Return how many cases it counts out, as `range(9)` or `i < 9` does in a loop that asserts, or 0."""
    holder = node.parent
    if not holder or holder.type not in ("for_statement", "argument_list"):
        return 0
    if not (counts := _COUNTS.fullmatch(text_of(node))):
        return 0
    if holder.type == "for_statement":
        gives_cases = any(map(is_assertion, walk(holder)))
    else:
        gives_cases = "parametrize" in callee_of(holder.parent or holder)
    return int(counts["end"]) - int(counts["first"] or 0) if gives_cases else 0


def _claim(assertion: Node) -> Node:
    """Return what is asserted, without the message of an `assert` or the body of an `if`."""
    if assertion.type == "assert_statement":
        return parts_of(assertion)[0]
    return assertion.child_by_field_name("condition") or assertion


def _is_table(node: Node) -> bool:
    holder = node.parent
    is_argument = holder and holder.type in ("argument_list", "arguments", "keyword_argument")
    is_bare = not is_argument or (holder and holder.parent and "parametrize" in callee_of(holder.parent))
    is_table = node.type in _TABLES or (node.type in _TABLES_IF_BARE and is_bare)
    if holder and holder.parent and "parametrize" in callee_of(holder.parent) and parts_of(holder)[0] == node:
        return False  # it names the parameters
    return bool(is_table) and not any(map(is_assertion, walk(node)))


def _is_visible(assignment: Node, user: Node) -> bool:
    """Return whether the assignment is in a block around `user`."""
    block = next(each for each in ancestors(assignment) if "block" in each.type or not each.parent)
    return block.start_byte <= user.start_byte < block.end_byte


def _relation(claim: Node) -> tuple[str, ...]:
    if claim.type == "tuple":  # which is true, whatever it holds
        return ("or",)
    words = (each for word in words_of(claim) if word != "assert" for each in _spelled(word))
    named = ("==" if _EQUALS.fullmatch(word) else word for word in words)
    return tuple(word for word in named if word == "==" or word in _OPERATORS or _MATCHES.fullmatch(word))


def _spelled(word: str) -> list[str]:
    return _SYNONYMS[word].split() if word in _SYNONYMS else [word]


def _place(node: Node) -> tuple[str, ...]:
    names = []
    for outer in ancestors(node):
        defined = outer.child_by_field_name("definition") or outer
        if defined.type.endswith(("_definition", "function_declaration", "function_item")):
            names.append(text_of(defined.child_by_field_name("name")))
        elif outer.type == "call_expression" and (given := outer.child_by_field_name("arguments")):
            title, *rest = parts_of(given) or [given]
            names += [text_of(title)[1:-1]] if rest and "string" in title.type else []
    return tuple(dict.fromkeys(reversed(names)))
