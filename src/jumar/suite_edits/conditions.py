"""Finds what can keep an assertion from running or failing: a skip, a branch, an exit, a handler, a retry.

Mutants miss such a loss where another assertion fails them too, or where it shows only on another machine.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile

from tree_sitter import Node

from jumar.findings.source import Source, ancestors, parts_of, text_of, walk
from jumar.suite_edits.platforms import where_true
from jumar.suite_edits.syntax import callee_of, is_assertion, words_of

_BRANCHES = ("if_statement", "if_expression", "elif_clause", "while_statement")
_LOOPS = ("for_statement", "for_in_statement")
_HANDLERS = ("except_clause", "catch_clause")
_EXITS = re.compile(r"(return|continue|break)_(statement|expression)")
_SKIPS = re.compile(r"(raise )?(\w+\.)*(skip|[sS]kipTest|importorskip|xfail|Skip|Skipf|SkipNow)")
_SKIPS_IF = re.compile(r"(\w+\.)*(skip_?[iI]f|skipUnless|xfail|runIf)")
_MENTIONS_SKIP = re.compile(r"skip|xfail|todo|runIf|expectedFailure", re.IGNORECASE)
# A mark, an option or a call that runs a failed test again, or lets its warnings pass.
_FORGIVES = re.compile(r"(\w+\.)*(flaky\b|retry\(|filterwarnings\(\s*.(?!error)\w)|(?s:\{.*\bretr(y|ies) ?:)")
_RETRIES = ("this.retries", "jest.retryTimes")
_ASSIGNMENTS = {"assignment": ("left", "right"), "variable_declarator": ("name", "value")}
_MARKS = ("call", "attribute", "conditional_expression", "call_expression", "ternary_expression")
MOST_NAMES = 3  # that are followed from a skip, one to the next


@dataclass(frozen=True)
class Condition:
    meaning: str  # the same for conditions that differ only in their words
    text: str = field(compare=False)
    skips_test: bool = field(default=False, compare=False)  # so the runner reports whether it held


Marks = Mapping[str, frozenset[Condition]]  # by name, with the conditions under which each skips its test


class ConditionReader:
    """Reads one file, which may import the `imported` marks."""

    def __init__(self, source: Source, imported: Marks) -> None:
        self.source, self.imported = source, dict(imported)
        for alias in (
            node for node in walk(source.root) if node.type in ("aliased_import", "import_specifier")
        ):
            own, given = (text_of(alias.child_by_field_name(field)) for field in ("name", "alias"))
            self.imported |= {given: imported[own]} if own in imported else {}
        self.functions = source.language.functions
        self.assigned: dict[str, list[Node]] = defaultdict(list)  # the values given to each name
        self.exits: dict[int, list[Node]] = defaultdict(list)  # by the id of the function or file they leave
        mentions = Counter(words_of(source.root))
        nested = (each for each in source.functions if each.nested)
        self.uncalled = {each.node.id for each in nested if mentions[each.name.rpartition(".")[2]] == 1}
        for node in walk(source.root):
            self.uncalled |= _redefined_in(node)
            if node.type in _ASSIGNMENTS:
                name, value = map(node.child_by_field_name, _ASSIGNMENTS[node.type])
                self.assigned[text_of(name)] += [value] if value else []
            elif self._may_leave(node):
                self.exits[(self._function_around(node) or source.root).id].append(node)

    def of(self, node: Node) -> frozenset[Condition]:
        """Return the conditions of an assertion, or of a call that asserts."""
        found = [each for mark in self.assigned.get("pytestmark", ()) for each in self._skips(mark)]
        for inner, outer in pairwise([node, *ancestors(node)]):
            found += self._imposed(outer, inner)
            for leaving in self.exits.get(outer.id, ()):
                found += self._left_by(leaving, node) if leaving.end_byte <= node.start_byte else ()
        return frozenset(found)

    def of_row(self, row: Node) -> frozenset[Condition]:
        """Return the conditions of a case in a table: its own marks."""
        given = (each for each in walk(row) if each.type == "keyword_argument")
        marks = (parts_of(each)[-1] for each in given if text_of(parts_of(each)[0]) == "marks")
        return frozenset(condition for mark in marks for condition in self._skips(mark))

    def marks(self) -> Marks:
        """Return the constants that skip a test, and the decorators and fixtures that may."""
        values = {name: self.assigned[name] for name, _ in self.source.constants if name != "pytestmark"}
        for function in (each for each in self.source.functions if not each.nested and "." not in each.name):
            if not re.match(r"(?i)test", function.name):
                calls = (each for each in walk(function.body) if _SKIPS_IF.fullmatch(callee_of(each)))
                exits = (each for each in walk(function.body) if _SKIPS.fullmatch(callee_of(each)))
                values[function.name] = [*calls, *exits]
        marks = {
            name: frozenset(c for node in nodes if node.type in _MARKS for c in self._skips(node))
            for name, nodes in values.items()
        }
        return {name: conditions for name, conditions in marks.items() if conditions}

    def _may_leave(self, node: Node) -> bool:
        """Return whether it bears on the statements after it, and not only on a test that it marks."""
        callee, arguments = callee_of(node), node.child_by_field_name("arguments")
        if not (_is_exit(node) or callee in _RETRIES or callee.rpartition(".")[2] in self.imported):
            return False
        declares_test = arguments and any(each.type in self.functions for each in arguments.named_children)
        is_mark = "mark." in callee or (node.parent and node.parent.type == "decorator")
        return not (declares_test or is_mark)

    def _imposed(self, outer: Node, inner: Node) -> Iterator[Condition]:
        """Yield the conditions that a node imposes on one of its children."""
        in_body = inner == outer.child_by_field_name("body")
        if outer.type in _BRANCHES and not self._chooses_assertion(outer):
            test, is_else = outer.child_by_field_name("condition"), inner.type.startswith("el")
            yield from self._when(test, holds=is_else, text=_heading(outer)) if test else ()
        elif outer.type == "try_statement" and in_body:
            handlers = (each for each in outer.named_children if each.type in _HANDLERS)
            yield from (_worded(_heading(each)) for each in handlers if not _raises(each))
        elif in_body and (_suppresses(outer) or _loops_over_part(outer)):
            yield _worded(_heading(outer))
        elif in_body and outer.type == "with_statement" and "raises" in _heading(outer).lower():
            yield Condition("raises", _heading(outer))  # nothing runs after the statement that raises
        elif outer.id in self.uncalled:
            yield Condition("uncalled", f"{_heading(outer)} (never run)")
        elif outer.type == "binary_expression" and inner == outer.child_by_field_name("right"):
            yield _worded(" ".join(map(text_of, outer.children[:2])))  # as `ready &&`
        elif outer.type == "decorated_definition":
            for decorator in (each for each in outer.named_children if each.type == "decorator"):
                yield from self._skips(parts_of(decorator)[0])
        elif outer.type == "call_expression" and inner.type == "arguments" and inner.named_child_count > 1:
            options = (each for each in parts_of(inner) if each.type == "object")
            for each in (outer.named_children[0], *options):
                yield from self._skips(each)

    def _left_by(self, leaving: Node, node: Node) -> Iterator[Condition]:
        """Yield the conditions under which an earlier exit passes over `node`."""
        around = list(takewhile(lambda each: each.end_byte < node.end_byte, ancestors(leaving)))
        if leaving.type.startswith(("continue", "break")) and any(each.type in _LOOPS for each in around):
            return
        branches = [each for each in around if each.type in _BRANCHES]
        if any(is_assertion(each) or self._chooses_assertion(each) for each in branches):
            return
        if not branches:
            yield Condition(self._spelled_out(leaving) if callee_of(leaving) else "exit", _heading(leaving))
        for branch in branches[:1]:
            test, is_else = branch.child_by_field_name("condition"), any("else" in e.type for e in around)
            text = f"{_heading(branch)} {_heading(leaving)}"
            yield from self._when(test, holds=not is_else, text=text) if test else ()

    def _skips(self, mark: Node) -> Iterator[Condition]:
        """Yield the conditions under which a decorator, an option or an alias of `it` skips its test."""
        return (replace(each, skips_test=True) for each in self._read_mark(mark, 0))

    def _read_mark(self, mark: Node, depth: int) -> Iterator[Condition]:
        callee, arguments = callee_of(mark), mark.child_by_field_name("arguments")
        name = (callee or text_of(mark)).rpartition(".")[2]
        if name in self.imported and name not in self.assigned:
            yield from (Condition(each.meaning, name) for each in self.imported[name])
        elif mark.type in ("identifier", "list") and depth < MOST_NAMES:
            for each in self.assigned.get(text_of(mark)) or parts_of(mark):
                yield from self._read_mark(each, depth + 1)
        elif _SKIPS_IF.fullmatch(callee) and arguments and (test := _first_argument(arguments)):
            holds = not callee.endswith(("Unless", "runIf"))
            yield from self._when(test, holds=holds, text=f"{callee}({text_of(test)})")
        elif _MENTIONS_SKIP.search(callee or text_of(mark)):
            yield Condition(callee or self._spelled_out(mark), callee or text_of(mark))
        elif _FORGIVES.match(text_of(mark)):
            yield Condition(self._spelled_out(mark), text_of(mark))

    def _when(self, test: Node, *, holds: bool, text: str) -> Iterator[Condition]:
        """Yield a condition for each case in which `test` holds, or else for each in which it does not."""
        expression = f"{'' if holds else 'not '}({self._spelled_out(test)})"
        cases = where_true(expression)
        yield from (Condition(case, text) for case in ([expression] if cases is None else cases))

    def _spelled_out(self, node: Node, depth: int = 0) -> str:
        """Return its text in one layout, with each name that is assigned once replaced by its value."""
        values = self.assigned.get(text_of(node), ()) if node.type == "identifier" else ()
        if len(values) == 1 and depth < MOST_NAMES and not self._function_around(values[0]):
            return self._spelled_out(values[0], depth + 1)
        if "string" in node.type or not node.child_count:
            return text_of(node).replace("'", '"')
        return " ".join(self._spelled_out(each, depth) for each in node.children if not each.is_extra)

    def _chooses_assertion(self, branch: Node) -> bool:
        """Return whether a parameter selects one of several assertions, as a helper's new one may."""
        function, test = self._function_around(branch), branch.child_by_field_name("condition")
        parameters = function.child_by_field_name("parameters") if function else None
        if not (parameters and test and {*words_of(test)} & {*words_of(parameters)} - {"self"}):
            return False
        arms = [each for each in parts_of(branch) if each != test]
        returns = any(each.type == "return_statement" for each in walk(arms[0]))
        return (len(arms) > 1 or returns) and all(any(map(is_assertion, walk(arm))) for arm in arms)

    def _function_around(self, node: Node) -> Node | None:
        return next((each for each in ancestors(node) if each.type in self.functions), None)


def _is_exit(node: Node) -> bool:
    """Return whether it ends a function or a turn of a loop, or skips the test."""
    name = text_of(node) if node.type == "raise_statement" else callee_of(node)
    return bool(_EXITS.fullmatch(node.type) or _SKIPS.fullmatch(name))


def _redefined_in(block: Node) -> set[int]:
    """Return the ids of the Python tests and classes whose name a later definition in the block takes."""
    if block.type not in ("module", "block"):
        return set()
    parts = (each.child_by_field_name("definition") or each for each in block.named_children)
    names = {e.id: text_of(e.child_by_field_name("name")) for e in parts if e.type.endswith("_definition")}
    last = {name: node for node, name in names.items()}
    return {node for node, name in names.items() if node != last[name] and "test" in name.lower()}


def _worded(text: str) -> Condition:
    return Condition(text.replace(" ", ""), text)


def _heading(node: Node) -> str:
    return text_of(node).partition("\n")[0].strip()


def _raises(handler: Node) -> bool:
    """Return whether a handler ends by failing the test after all."""
    last = parts_of(parts_of(handler)[-1])[-1:]
    return any(each.type in ("raise_statement", "throw_statement") for each in last)


def _suppresses(statement: Node) -> bool:
    return statement.type == "with_statement" and "suppress" in _heading(statement)


def _loops_over_part(statement: Node) -> bool:
    """Return whether it is a loop over nothing, or over a slice of something."""
    iterable = statement.child_by_field_name("right")
    if statement.type not in _LOOPS or not iterable:
        return False
    is_slice = any(each.type == "slice" or callee_of(each).endswith("slice") for each in walk(iterable))
    return is_slice or text_of(iterable) in ("[]", "()", "range(0)")


def _first_argument(arguments: Node) -> Node | None:
    """Return the condition that a skip is given, by position or by name."""
    for each in parts_of(arguments):
        if each.type != "keyword_argument":
            return each
        if text_of(each.child_by_field_name("name")) == "condition":
            return each.child_by_field_name("value")
    return None
