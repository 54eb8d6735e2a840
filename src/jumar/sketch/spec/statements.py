"""Splits a Python, JavaScript or TypeScript file into its top-level statements, with the names in each."""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import pairwise

from tree_sitter import Node

from jumar.findings.source import Source, is_docstring, parts_of, text_of, walk

_LANGUAGES = ("python", "javascript")
_WRAPPERS = ("decorated_definition", "export_statement", "expression_statement", "ambient_declaration")
_VARIABLES = ("lexical_declaration", "variable_declaration")
_PYTHON_IMPORTS = ("import_statement", "import_from_statement", "future_import_statement")
_PYTHON_BRANCHES = re.compile(r"(if|try)_statement|(elif|else|except|finally)_clause|block")
_BOUND = ("identifier", "shorthand_property_identifier_pattern")
_USED = ("identifier", "type_identifier", "shorthand_property_identifier", "string_content")
_COMMON_JS_EXPORT = re.compile(r"(?:module\.)?exports(?:\.([\w$]+))?")
_REQUIRE = re.compile(r"require\(.*\)[\w$.]*")


class Kind(Enum):
    IMPORT = auto()
    DEFINITION = auto()  # of a function, a class or a type
    CONSTANT = auto()
    PROSE = auto()  # a docstring, a directive, or a comment that stands alone
    OTHER = auto()


@dataclass(frozen=True, eq=False)
class Statement:
    """Whole lines of a file: a statement, with the comments that touch it."""

    text: bytes  # it ends in a line break
    gap: bytes  # the blank lines before it
    start: int  # of `text` in the file
    node: Node
    kind: Kind
    binds: Mapping[str, str]  # each name, with where it is imported from, if it is
    uses: frozenset[str]
    public: frozenset[str]  # the names that it offers to other files


@dataclass(frozen=True)
class Module:
    """A parsed file. Its statements have LF for CRLF, and `joined` puts the file's own form back."""

    source: Source
    statements: Sequence[Statement]
    original: bytes

    @classmethod
    def of(cls, path: str, content: bytes) -> "Module | None":
        """Return None for another language, or for a file that is too large to parse."""
        plain = content.removeprefix(codecs.BOM_UTF8)
        plain = plain.replace(b"\r\n", b"\n") if _has_crlf(content) else plain
        source = Source.of(path, plain if plain.endswith(b"\n") else plain + b"\n")
        if not source or source.language.name not in _LANGUAGES:
            return None
        return cls(source, list(_statements(source)), content)

    @property
    def is_python(self) -> bool:
        return self.source.language.name == "python"

    @property
    def is_divisible(self) -> bool:
        """Whether its statements can be told apart. A grammar may lack what is inside one of them."""
        root = self.source.root
        ends_lines_in_cr = b"\r" in self.original and b"\n" not in self.original
        return not (ends_lines_in_cr or root.is_error or any(child.is_error for child in root.children))

    def defining(self, name: str) -> list[Statement]:
        return [each for each in self.statements if name in each.binds and each.kind is not Kind.IMPORT]

    def joined(self, statements: Sequence[Statement], other: Sequence[Statement] = ()) -> bytes:
        """Return a file of the statements. Neighbours are spaced as they are here, or else in `other`."""
        neighbours = (pair for each in (other, self.statements) for pair in pairwise(each))
        gaps = {(_identity(before), _identity(after)): after.gap for before, after in neighbours}
        unmoved = set(pairwise(self.statements))
        pieces = [self.statements[0].gap] if self.statements else []
        pieces += [each.text for each in statements[:1]]
        for before, after in pairwise(statements):
            gap = gaps.get((_identity(before), _identity(after)), self._gap(before, after))
            pieces += after.gap if (before, after) in unmoved else gap, after.text
        ending = self.original[len(self.original.rstrip()) :].replace(b"\r\n", b"\n")
        content = b"".join(pieces).rstrip() + (ending if self.statements else b"\n")
        content = content.replace(b"\n", b"\r\n") if _has_crlf(self.original) else content
        return codecs.BOM_UTF8 + content if self.original.startswith(codecs.BOM_UTF8) else content

    def _gap(self, before: Statement, after: Statement) -> bytes:
        if self.is_python and Kind.DEFINITION in (before.kind, after.kind):
            return b"\n\n"
        return b"" if before.kind is after.kind and after.kind in (Kind.IMPORT, Kind.CONSTANT) else b"\n"


def _identity(statement: Statement) -> object:
    return frozenset(statement.binds) if statement.kind is Kind.DEFINITION else statement.text


def _has_crlf(content: bytes) -> bool:
    return content.count(b"\r\n") == content.count(b"\n") > 0


def declared_by(node: Node) -> Node:
    """Return what a statement declares or assigns, without its `export` and its decorators."""
    while node.type in _WRAPPERS and (inner := parts_of(node)):
        node = inner[-1]
    return node


def _statements(source: Source) -> Iterator[Statement]:
    content, end = source.content, 0
    for nodes in _groups(source.root.children):
        start = content.rfind(b"\n", 0, nodes[0].start_byte) + 1
        gap, end = content[end:start], content.index(b"\n", max(nodes[-1].end_byte - 1, start)) + 1
        code = [node for node in nodes if node.is_named and not _is_comment(node)]
        found = [_read(node, source.language.name == "python") for node in code]
        kinds = {kind for kind, _, _ in found} or {Kind.PROSE}
        yield Statement(
            text=content[start:end],
            gap=gap,
            start=start,
            node=(code or nodes)[0],
            kind=kinds.pop() if len(kinds) == 1 else Kind.OTHER,
            binds={name: origin for _, binds, _ in found for name, origin in binds.items()},
            uses=frozenset(text_of(each) for node in code for each in walk(node) if each.type in _USED),
            public=frozenset(name for _, _, public in found for name in public),
        )


def _groups(nodes: Sequence[Node]) -> list[list[Node]]:
    """Group the nodes that share a line, and comments with the statement right below them."""
    groups: list[list[Node]] = []
    for node in nodes:
        last = groups[-1] if groups else []
        distance = node.start_point[0] - last[-1].end_point[0] if last else 2
        is_header = len(groups) == 1 and (_is_comment(node) or _read(node, False)[0]) not in _COMMENTED
        if distance == 0 or (distance == 1 and all(map(_is_comment, last)) and not is_header):
            last.append(node)
        else:
            groups.append([node])
    return groups


_COMMENTED = (True, Kind.DEFINITION)  # what a file's first comment may belong to, and not to the file


def _is_comment(node: Node) -> bool:
    return node.type == "comment" and not text_of(node).startswith("#!")


def _read(node: Node, python: bool) -> tuple[Kind, dict[str, str], list[str]]:
    """Return a statement's kind, the names that it binds, and those that it makes public."""
    if _PYTHON_BRANCHES.fullmatch(node.type) and python:
        inner = [_read(each, python) for each in parts_of(node) if not _is_condition(each, node)]
        binds = {name: origin for _, binds, _ in inner for name, origin in binds.items()}
        kind = Kind.IMPORT if binds and all(binds.values()) else Kind.OTHER
        return kind, binds, [name for _, _, public in inner for name in public]
    if imported := _imported(node):
        return Kind.IMPORT, imported, []
    if node.type in ("comment", "hash_bang_line") or is_docstring(node):
        return Kind.PROSE, {}, []
    kind, names = _defined(declared_by(node))
    if python:
        return kind, dict.fromkeys(names, ""), [name for name in names if not name.startswith("_")]
    public = _exported(node, names)
    return kind, dict.fromkeys([*names, *(public if kind is not Kind.OTHER else ())], ""), public


def _is_condition(node: Node, parent: Node) -> bool:
    return parent.type != "block" and not _PYTHON_BRANCHES.fullmatch(node.type)


def _defined(node: Node) -> tuple[Kind, list[str]]:
    if node.type in _VARIABLES or node.type in ("assignment", "assignment_expression"):
        parts = parts_of(node) if node.type in _VARIABLES else [node]
        targets = [parts_of(part)[0] for part in parts]
        plain = (each for each in targets if not re.match("attribute|subscript|member", each.type))
        names = [text_of(each) for target in plain for each in walk(target) if each.type in _BOUND]
        value = assigned_value(node)
        if value and re.search("function|^class$", value.type):
            return Kind.DEFINITION, names
        return Kind.CONSTANT if names else Kind.OTHER, names
    if node.type == "type_alias_statement":
        return Kind.DEFINITION, [text_of(parts_of(node)[0]).partition("[")[0]]
    if re.search("definition|declaration|function|^class$", node.type):
        return Kind.DEFINITION, [text_of(name)] if (name := node.child_by_field_name("name")) else []
    return Kind.OTHER, []


def assigned_value(node: Node) -> Node | None:
    """Return the value of an assignment, or of a declaration's first variable."""
    node = parts_of(node)[0] if node.type in _VARIABLES else node
    return node.child_by_field_name("value") or node.child_by_field_name("right")


def _exported(statement: Node, names: list[str]) -> list[str]:
    inner = declared_by(statement)
    if statement.type == "export_statement":
        if any(child.type == "default" for child in statement.children):
            return ["default"]
        listed = (each for each in walk(statement) if each.type == "export_specifier")
        return names or [text_of(parts_of(each)[-1]) for each in listed]
    found = _COMMON_JS_EXPORT.fullmatch(text_of(inner.child_by_field_name("left")))
    if not (found and (value := assigned_value(inner))):
        return []
    if found[1] or value.type != "object":
        return [found[1] or "default"]
    return [text_of((parts_of(each) or [each])[0]) for each in parts_of(value)]


def _imported(node: Node) -> dict[str, str]:
    """Return the names that an import binds, each with its origin. One that binds none has its text."""
    if node.type in _VARIABLES and _REQUIRE.fullmatch(origin := text_of(assigned_value(node))):
        return dict.fromkeys(_defined(node)[1], origin.replace("'", '"'))
    if node.type not in _PYTHON_IMPORTS:
        return {}
    if source := node.child_by_field_name("source"):
        origin = text_of(source)[1:-1]
        bound = (each for each in walk(node) if each.type == "identifier" and not _is_renamed(each))
        return {text_of(each): origin for each in bound} or {f"import {origin}": origin}
    module = text_of(node.child_by_field_name("module_name"))
    names = [text_of(each).split() for each in node.children_by_field_name("name")]
    if node.type == "future_import_statement" or not names:
        return {text_of(node): "*"}
    return {words[-1]: f"{module} {words[0]}" for words in names}


def _is_renamed(name: Node) -> bool:
    return bool(name.parent and name.parent.child_by_field_name("alias") not in (None, name))


def rewritten(statement: Statement, start: int, end: int, text: bytes) -> Statement:
    """Return the statement with `text` for that range of the file's bytes. Its `node` is then outdated."""
    before, after = statement.text[: start - statement.start], statement.text[end - statement.start :]
    return replace(statement, text=before + text + after)
