"""Reads the values that source code spells out, whatever its language, quotes and escapes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from tree_sitter import Node

from jumar.findings.source import CALLS, MEMBERS, Source, is_docstring, parts_of, text_of, walk

MAX_NESTING = 12  # of collections, wrappers and names

Scalar = str | float | bool | None


def _kinds(names: str) -> frozenset[str]:
    return frozenset(names.split())


_STRINGS = _kinds(
    """string template_string interpreted_string_literal raw_string_literal string_literal char_literal
    rune_literal"""
)
_NUMBERS = _kinds("integer float number int_literal float_literal integer_literal")
_CONSTANTS = {"true": True, "false": False} | dict.fromkeys(("none", "null", "nil", "undefined"))
_COLLECTIONS = _kinds(
    """tuple list set dictionary array object literal_value array_expression tuple_expression token_tree
    expression_list argument_list arguments list_pattern tuple_pattern slice_pattern"""
)
_ENTRIES = _kinds("pair keyed_element keyword_argument")
# The value of each of these is that of its part at this index.
_WRAPPERS = dict.fromkeys(
    _kinds("parenthesized_expression as_expression satisfies_expression case_pattern"), 0
)
_WRAPPERS |= dict.fromkeys(
    _kinds(
        """composite_literal literal_element reference_expression negative_literal unary_operator
        unary_expression type_conversion_expression tuple_struct_pattern computed_property_name"""
    ),
    -1,
)
_CONSTRUCTOR = re.compile(
    r"(.*\W)?([A-Z]\w*|set|frozenset|tuple|list|dict|date(time)?|freeze|stringify|from|vec|compile|new)"
)
_CONVERSION = re.compile(r"to_string|to_owned|to_vec|into|iter|as_\w+|encode")
_DEFINITIONS = _kinds(
    """assignment assignment_expression augmented_assignment variable_declarator const_spec var_spec
    short_var_declaration assignment_statement const_item static_item let_declaration"""
)
_QUOTED = re.compile(r"""(?s)([a-zA-Z]*)#*(\"{3}|'{3}|["'`])(.*)\2#*""")
_ESCAPE = re.compile(r"(?s)\\(?:u\{(\w+)\}|u(\w{4})|U(\w{8})|x(\w\w)|([0-7]{1,3})|N\{(.+?)\}|(.))")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "v": "\v", "\n": ""}


@dataclass(frozen=True)
class Literal:
    """A scalar, or a collection. The items of a mapping are its keys, each with what it is `mapped` to."""

    path: str
    node: Node
    value: Scalar = None
    items: "tuple[Literal, ...] | None" = None
    mapped: "Literal | None" = None

    @property
    def leaves(self) -> "list[Literal]":
        """The scalars in it, without those that it is itself mapped to."""
        if self.items is None:
            return [self]
        parts = (part for item in self.items for part in (item, item.mapped) if part)
        return [leaf for part in parts for leaf in part.leaves]

    @property
    def values(self) -> tuple[Scalar, ...]:
        return tuple(leaf.value for leaf in self.leaves)

    def respelled(self) -> bytes:
        """Return code for a scalar of the same type that no test is likely to use."""
        text, other = text_of(self.node), f"XX{self.node.start_byte}"
        if self.node.type in _NUMBERS and isinstance(self.value, int | float):
            text = str(abs(self.value) + 97)
        elif self.node.type == "regex":
            text = f"/{other}/"
        elif (quoted := _QUOTED.fullmatch(text)) and self.node.type not in ("char_literal", "rune_literal"):
            text = text[: quoted.start(3)] + other + text[quoted.end(3) :]
        elif self.node.type == "property_identifier":
            text = other
        return text.encode()


class Literals:
    """The literals of one file. A name that is bound once, to a literal, stands for it."""

    def __init__(self, source: Source, imported: "Mapping[str, Literals] | None" = None) -> None:
        self.source, self._imported = source, imported or {}
        bindings = [_binding(node) for node in walk(source.root) if node.type in _DEFINITIONS]
        times = Counter(name for name, _ in bindings)
        self.names = {name: value for name, value in bindings if value and times[name] == 1}

    def read(self, node: Node, depth: int = 0) -> Literal | None:
        """Return the value of an expression, or None if it is not spelled out."""
        parts = parts_of(node)
        if depth > MAX_NESTING:
            return None
        if node.type in _COLLECTIONS:
            items = [self._item(part, depth + 1) for part in parts]
            return Literal(self.source.path, node, items=(*filter(None, items),)) if all(items) else None
        if node.type in _WRAPPERS and parts:
            return self.read(parts[_WRAPPERS[node.type]], depth + 1)
        if node.type in CALLS:
            return self._constructed(parts[0], parts[-1], depth + 1)
        if node.type == "concatenated_string" or text_of(node.child_by_field_name("operator")) == "+":
            return _joined([self.read(part, depth + 1) for part in parts])
        return self._scalar(node) or self._named(node, depth + 1)

    def within(self, node: Node) -> Iterator[Literal]:
        """Yield the outermost literals in a node, outside docstrings. Each has the node that names it."""
        pending = [node]
        while pending:
            node = pending.pop()
            if node.type not in ("arguments", "argument_list") and (literal := self.read(node)):
                yield replace(literal, node=node)
            elif not is_docstring(node):
                pending += reversed(node.named_children)

    def _item(self, node: Node, depth: int) -> Literal | None:
        if node.type not in _ENTRIES:
            return self.read(node, depth)
        key, *_, value = parts_of(node)
        is_bare = key.type == "property_identifier" or node.type == "keyword_argument"
        literal = Literal(self.source.path, key, text_of(key)) if is_bare else self.read(key, depth)
        return literal and replace(literal, mapped=self.read(value, depth))

    def _constructed(self, callee: Node, arguments: Node, depth: int) -> Literal | None:
        if callee.type in MEMBERS and _CONVERSION.fullmatch(text_of(parts_of(callee)[-1])):
            return self.read(parts_of(callee)[0], depth)
        given = self.read(arguments, depth) if _CONSTRUCTOR.fullmatch(text_of(callee)) else None
        if not (given and given.items):
            return None
        is_wrapper = len(given.items) == 1 and not given.items[0].mapped and arguments.type != "token_tree"
        return given.items[0] if is_wrapper else given

    def _named(self, node: Node, depth: int) -> Literal | None:
        name = text_of(parts_of(node)[-1] if node.type in MEMBERS else node)
        if node.type != "identifier" and not (node.type in MEMBERS and name.isupper()):
            return None
        owner = self if name in self.names else self._imported.get(name)
        return owner.read(owner.names[name], depth) if owner else None

    def _scalar(self, node: Node) -> Literal | None:
        value: Scalar = None
        if node.type in _STRINGS:
            value = _string(node)
        elif node.type in _NUMBERS:
            value = _number(node)
        elif node.type == "regex":
            value = text_of(node.child_by_field_name("pattern"))
        elif node.child_count <= 1 and (word := text_of(node).lower()) in _CONSTANTS:
            return Literal(self.source.path, node, _CONSTANTS[word])
        return None if value is None else Literal(self.source.path, node, value)


def unescaped(text: str) -> str:
    """Return the text with each backslash escape replaced by its character."""

    def character(escape: re.Match[str]) -> str:
        *hexadecimal, octal, name, other = escape.groups()
        with suppress(ValueError, KeyError, OverflowError):
            if digits := "".join(filter(None, hexadecimal)) or octal:
                return chr(int(digits, 8 if octal else 16))
            return unicodedata.lookup(name) if name else _ESCAPED.get(other, other)
        return escape[0]

    return _ESCAPE.sub(character, text)


def _binding(node: Node) -> tuple[str, Node | None]:
    """Return the name that a statement binds, and its value."""
    value = node.child_by_field_name("right") or node.child_by_field_name("value")
    if value and value.type == "expression_list" and value.named_child_count == 1:
        value = value.named_children[0]
    return text_of(parts_of(node)[0]), value


def _joined(pieces: list[Literal | None]) -> Literal | None:
    texts = [piece.value for piece in pieces if piece and isinstance(piece.value, str)]
    last = pieces[-1]
    return replace(last, value="".join(texts)) if last and len(texts) == len(pieces) else None


def _string(node: Node) -> str | None:
    quoted = _QUOTED.fullmatch(text_of(node))
    if not quoted or any(part.type in ("interpolation", "template_substitution") for part in node.children):
        return None
    is_raw = "r" in quoted[1].lower() or node.type == "raw_string_literal"
    text = quoted[3].replace("\r\n", "\n")
    return text if is_raw else unescaped(text)


def _number(node: Node) -> float | None:
    digits = re.sub(r"_|[iu](\d+|size)$|n$|(?<=[\d.])f(32|64)$", "", text_of(node))
    before = node.prev_sibling
    sign = -1 if before and before.type == "-" and not (node.parent and "binary" in node.parent.type) else 1
    with suppress(ValueError):
        return sign * int(digits, 0)
    with suppress(ValueError):
        return sign * float(digits)
    return None
