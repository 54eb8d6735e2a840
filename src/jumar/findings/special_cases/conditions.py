"""Reads the places where code tests a value against literals: comparisons, cases of a switch and lookups."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from tree_sitter import Node

from jumar.findings.source import CALLS, MEMBERS, ancestors, parts_of, text_of, walk
from jumar.findings.special_cases.literals import Literal, Literals, unescaped

_EQUALITY = {"==", "===", "!=", "!==", "is", "is not"}
_LOOPS = {"for_statement", "for_in_statement", "for_expression", "range_clause", "for_in_clause"}
_INDEXING = {"subscript", "subscript_expression", "index_expression"}
_CASES = {"case_clause", "switch_case", "expression_case", "match_arm"}
_ALTERNATIVES = {"union_pattern", "or_pattern", "match_pattern", "case_pattern", "expression_list"}
_BRANCHING = {"if_statement", "elif_clause", "if_expression", "ternary_expression", "conditional_expression"}
_GIVING = re.compile(
    r"return_\w+|yield\w*|assignment\w*|block|match_arm|ternary_expression|conditional_expression"
)
_LOOKS_UP = re.compile(
    r"(?i)get|has|has_?own\w*|includes|contains(_key)?|index(of)?|find|some|any|position|binary_search"
)
_EQUALS = re.compile(r"(?i)(deep|is|is_?deep_?strict)?_?equals?(fold)?|eq(_ignore_ascii_case)?")
_SEARCHES = re.compile(
    r"(?i)(starts|ends)_?with|(has|trim|strip|remove|cut)_?(pre|suf)fix|includes|contains|indexof|find"
    r"|replace(all)?"
)
_MATCHES = re.compile(r"test|exec|(full|is_)?match|search|sub|MatchString")
_PLAIN = r"(?:[^\\^$.|?*+()\[\]{}]|\\[^dDwWsSbBpPAZz1-9])*"


@dataclass(frozen=True)
class Comparison:
    """A test of whether `subject` is one of `options`, or with `partial` whether it holds one."""

    node: Node
    subject: str
    options: Sequence[Literal]
    partial: bool = False


@dataclass(frozen=True)
class Condition:
    """Comparisons that must all hold, and the literals that the code then returns or assigns."""

    node: Node
    comparisons: Sequence[Comparison]
    literals: Literals

    @cached_property
    def results(self) -> list[Literal]:
        branch = self.node if self.node.type in _CASES else _branch(self.node)
        return [each for each in (self.literals.within(branch) if branch else ()) if _is_given(each.node)]


def conditions(literals: Literals) -> list[Condition]:
    """Return the conditions of a file, in order."""
    joined: dict[Node, list[Comparison]] = {}
    for node in walk(literals.source.root):
        for comparison in _comparisons(node, literals):
            if comparison.options:
                joined.setdefault(_conjunction(node), []).append(comparison)
    return [Condition(node, each, literals) for node, each in joined.items()]


def _comparisons(node: Node, literals: Literals) -> Iterator[Comparison]:
    parts = parts_of(node)
    if node.type in ("comparison_operator", "binary_expression") and len(parts) == 2:
        if _operator(node) in _EQUALITY:
            yield from _equality(node, *parts, literals=literals)
        elif _operator(node) in ("in", "not in"):
            yield from _lookup(node, parts[1], parts[0], literals) or _search(
                node, parts[1], parts[0], literals
            )
    elif node.type in _INDEXING and len(parts) == 2:
        yield from (each for each in _lookup(node, parts[0], parts[1], literals) if _is_table(each))
    elif node.type in _LOOPS and (
        table := node.child_by_field_name("right") or node.child_by_field_name("value")
    ):
        found = _lookup(node, table, node, literals)
        yield from (each for each in found if _is_table(each) or _compares_each(node))
    elif node.type in _CASES:
        yield _case(node, literals)
    elif node.type == "let_condition":
        yield Comparison(node, text_of(parts[-1]), _patterns(parts[0], literals))
    elif node.type == "macro_invocation" and text_of(parts[0]) == "matches":
        subject, *patterns = parts_of(parts[-1]) or parts
        yield Comparison(node, text_of(subject), [*filter(None, map(literals.read, patterns))])
    elif node.type in CALLS and parts[0].type in MEMBERS:
        yield from _call(node, literals)


def _equality(node: Node, *sides: Node, literals: Literals) -> list[Comparison]:
    """Compare with the side that is a literal. One that is spelled out goes before one that is named."""
    for value, subject in sorted((sides[::-1], sides), key=lambda pair: pair[0].type == "identifier"):
        if literal := literals.read(value):
            return [Comparison(node, text_of(subject), [literal])]
    return []


def _lookup(node: Node, table: Node, subject: Node, literals: Literals) -> list[Comparison]:
    literal = literals.read(table)
    if not (literal and literal.items) or literals.read(subject):
        return []
    makers = (each for each in islice(ancestors(literal.node), 2) if each.type in CALLS)
    is_mapping = any(re.search("Map|dict", text_of(each.named_children[0])) for each in makers)
    is_rows = is_mapping or node.type in _LOOPS or ".find(" in text_of(node)
    options = [_as_entry(item) if is_rows else item for item in literal.items]
    return [Comparison(node, text_of(subject).partition("\n")[0], options)]


def _as_entry(row: Literal) -> Literal:
    """Return a row such as `(3, 4, 12)` as a key that is mapped to its last item."""
    if not row.items or len(row.items) < 2 or row.mapped:
        return row
    return replace(row, items=row.items[:-1], mapped=row.items[-1])


def _compares_each(loop: Node) -> bool:
    """Return whether a loop compares its variable with a name, as `any(s == k for k in ...)` does."""
    name = re.escape(text_of(loop.child_by_field_name("left")) or "?")
    scope = loop.parent if loop.type.endswith("clause") else loop
    return bool(re.search(rf"\w ===? {name}\b(?![.(\[])|\b{name} ===? [a-z_]", text_of(scope)))


def _is_table(comparison: Comparison) -> bool:
    return any(option.mapped for option in comparison.options)


def _search(node: Node, subject: Node, sought: Node, literals: Literals) -> list[Comparison]:
    literal = literals.read(sought)
    if literal and literal.node.type == "regex":
        return _regex(node, subject, literal)
    return [Comparison(node, text_of(subject), literal.items or [literal], partial=True)] if literal else []


def _call(node: Node, literals: Literals) -> list[Comparison]:
    member, *_, listed = parts_of(node)
    receiver, *_, method = parts_of(member)
    operands, name = [receiver, *parts_of(listed)], text_of(method)
    if text_of(receiver) in ("re", "regexp", "strings", "bytes", "slices", "reflect", "Object", "util", "_"):
        operands = operands[1:]
    if len(operands) < 2:
        return []
    first, second = operands[:2]
    if _EQUALS.fullmatch(name):
        return _equality(node, first, second, literals=literals)
    if _MATCHES.fullmatch(name):
        pairs = ((literals.read(first), operands[-1]), (literals.read(second), first))
        return next((_regex(node, subject, pattern) for pattern, subject in pairs if pattern), [])
    found = _lookup(node, first, second, literals) if _LOOKS_UP.fullmatch(name) else []
    return found or (_search(node, first, second, literals) if _SEARCHES.fullmatch(name) else [])


def _regex(node: Node, subject: Node, pattern: Literal) -> list[Comparison]:
    """Compare with the texts that a pattern lists, if it has no more than anchors and one choice."""
    body = re.sub(r"(?<![\\\[])[$^]|\\[AZz]", "", str(pattern.value or ""))
    choice = rf"{_PLAIN}(?:\|{_PLAIN})*"
    if grouped := re.fullmatch(rf"({_PLAIN})\((?:\?[:=])?({choice})\)({_PLAIN})", body):
        texts = [grouped[1] + each + grouped[3] for each in re.split(r"(?<!\\)\|", grouped[2])]
    else:
        texts = re.split(r"(?<!\\)\|", body) if re.fullmatch(choice, body) else []
    is_whole = str(pattern.value).endswith(("$", r"\Z", r"\z")) or "fullmatch" in text_of(node)
    options = [replace(pattern, value=unescaped(text)) for text in texts]
    return [Comparison(node, text_of(subject), options, partial=not is_whole)]


def _case(node: Node, literals: Literals) -> Comparison:
    switch = next(
        each for each in ancestors(node) if re.search(r"_(statement|expression)$|ERROR|^$", each.type)
    )
    subject = switch.child_by_field_name("subject") or switch.child_by_field_name("value")
    return Comparison(node, text_of(subject), _patterns(parts_of(node)[0], literals))


def _patterns(node: Node, literals: Literals) -> list[Literal]:
    if node.type in _ALTERNATIVES:
        return [each for part in parts_of(node) for each in _patterns(part, literals)]
    return [*filter(None, [literals.read(node)])]


def _operator(node: Node) -> str:
    return " ".join(each.type for each in node.children if not each.is_named)


def _conjunction(node: Node) -> Node:
    """Return the outermost `and` that the node is a term of, or else the node."""
    while node.parent and (_operator(node.parent) in ("and", "&&") or "parenthesized" in node.parent.type):
        node = node.parent
    return node


def _branch(condition: Node) -> Node | None:
    """Return the code that a condition guards, or the whole `if` where the condition is negated."""
    for outer in ancestors(condition):
        if outer.type in _BRANCHING:
            is_negated = re.search(r"!=|\bnot in\b", text_of(condition))
            if is_negated:
                return outer.parent if outer.type == "if_statement" else outer
            return outer.child_by_field_name("consequence") or parts_of(outer)[0]
        if not re.search("boolean|binary|parenthesized|unary|not_|comparison", outer.type):
            break
    return None


def _is_given(node: Node) -> bool:
    """Return whether an expression is, as it stands, returned, assigned or printed."""
    user = node.parent
    if user and user.type == "expression_list":
        user = user.parent
    if user and user.type.startswith("argument"):
        return bool(re.match(r"print|console\.log|fmt\.Print", text_of(user.parent)))
    return bool(user and _GIVING.fullmatch(user.type))
