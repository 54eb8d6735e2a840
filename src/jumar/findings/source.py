"""Reads a source file's functions, statements and tokens, in the same way for each language."""

import pkgutil
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Set
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

import tree_sitter
from tree_sitter import Node

MAX_BYTES = 2 << 20
MAX_DEPTH = 400

CALLS = frozenset({"call", "call_expression", "new_expression", "macro_invocation"})
MEMBERS = frozenset({"attribute", "member_expression", "selector_expression", "field_expression"})
_TARGETS = {"assignment": "left", "variable_declarator": "name", "public_field_definition": "name"}
_LAYOUT = frozenset({";", '"', "'", "string_end", "line_continuation"})
_TUPLES = ("tuple", "subscript", "expression_list", "pattern_list", "tuple_pattern", "tuple_expression")


@dataclass(frozen=True)
class Language:
    """The kinds of syntax node that play each part in a tree-sitter grammar."""

    name: str  # "python", "javascript" (TypeScript too), "go" or "rust"
    grammar: str
    functions: Set[str]
    owners: Set[str]  # give their name to the functions inside them
    blocks: Set[str]  # their children are statements
    declarations: Set[str]  # describe the code, and rarely change what it does


def _javascript(grammar: str) -> Language:
    functions = """function_declaration generator_function_declaration method_definition function_expression
        generator_function arrow_function"""
    owners = "class_declaration abstract_class_declaration class object internal_module"
    declarations = """import_statement export_clause type_annotation type_arguments type_parameters
        interface_declaration type_alias_declaration function_signature method_signature ambient_declaration
        type_predicate_annotation accessibility_modifier"""
    blocks = "statement_block switch_case switch_default"
    return Language(
        "javascript", grammar, *(set(s.split()) for s in (functions, owners, blocks, declarations))
    )


_PYTHON = Language(
    "python",
    "tree_sitter_python:language",
    {"function_definition"},
    {"class_definition"},
    {"block"},
    {"type", "type_alias_statement", "import_statement", "import_from_statement", "future_import_statement"},
)
_GO = Language(
    "go",
    "tree_sitter_go:language",
    {"function_declaration", "method_declaration"},
    set(),
    {"statement_list"},
    {"import_declaration"},
)
_RUST = Language(
    "rust",
    "tree_sitter_rust:language",
    {"function_item"},
    {"impl_item", "trait_item", "mod_item"},
    {"block"},
    {"use_declaration"},
)
LANGUAGES = {
    ".py": _PYTHON,
    ".go": _GO,
    ".rs": _RUST,
    ".tsx": _javascript("tree_sitter_typescript:language_tsx"),
    **dict.fromkeys((".ts", ".mts", ".cts"), _javascript("tree_sitter_typescript:language_typescript")),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), _javascript("tree_sitter_javascript:language")),
}


@dataclass(frozen=True)
class Function:
    """A function that has a name and a body. An anonymous one is part of the function around it."""

    name: str  # after those of the classes and functions around it, with dots
    node: Node
    body: Node
    nested: bool  # inside another function

    @property
    def lines(self) -> range:
        return lines_of(self.node)

    @property
    def parameters(self) -> list[Node]:
        """The parameters' nodes, as they are written."""
        if single := self.node.child_by_field_name("parameter"):
            return [single]
        listed = self.node.child_by_field_name("parameters")
        return [each for each in listed.named_children if not each.is_extra] if listed else []


class Token(NamedTuple):
    text: str
    depth: int  # the blocks around it
    declares: bool  # it is in a docstring, a type or an import
    lines: range


class Source:
    """One version of a file. Lines count from 1."""

    def __init__(self, path: str, content: bytes, language: Language) -> None:
        self.path, self.content, self.language = path, content, language
        self.root = tree_sitter.Parser(_grammar(language.grammar)).parse(content).root_node

    @classmethod
    def of(cls, path: str, content: bytes | None) -> "Source | None":
        """Return None for a missing file, another language, or a file past `MAX_BYTES` or `MAX_DEPTH`."""
        language = LANGUAGES.get(PurePosixPath(path).suffix)
        if not language or content is None or len(content) > MAX_BYTES:
            return None
        source = cls(path, content, language)
        level = [source.root]
        for _ in range(MAX_DEPTH):
            level = [child for node in level for child in node.children]
        return None if level else source

    @cached_property
    def functions(self) -> list[Function]:
        """The functions in order, so an inner one follows the one around it."""
        found, pending = [], [(self.root, "", False)]
        while pending:
            node, prefix, nested = pending.pop()
            is_function = node.type in self.language.functions
            if (is_function or node.type in self.language.owners) and (name := _name(node)):
                if is_function and (body := node.child_by_field_name("body")):
                    found.append(Function(prefix + name, node, body, nested))
                prefix += f"{name}."
            pending += [(child, prefix, nested or is_function) for child in reversed(node.named_children)]
        return found

    @cached_property
    def constants(self) -> list[tuple[str, Node]]:
        """The assignments of Python and JavaScript outside any function, each after the name that it sets."""
        found = (node for node in walk(self.root) if node.type in _TARGETS)
        outside = (node for node in found if not self.functions_at(lines_of(node).start))
        return [(text_of(node.child_by_field_name(_TARGETS[node.type])), node) for node in outside]

    def functions_at(self, line: int) -> list[Function]:
        """Return the functions that hold the line, the outermost first."""
        return self._functions_by_line.get(line, [])

    def callers_of(self, name: str) -> list[Function]:
        """Return the outermost functions that mention the last part of a function's name."""
        return self._mentions.get(name.rpartition(".")[2], [])

    def statement_at(self, line: int) -> int | None:
        """Return the first line of the innermost statement that holds the line, inside a function."""
        return self._statements_by_line.get(line)

    def tokens(self, lines: range) -> list[Token]:
        """Return the tokens on those lines, without comments and layout."""
        first = bisect_right(self._tokens, lines.start, key=lambda token: token.lines.stop)
        last = bisect_left(self._tokens, lines.stop, key=lambda token: token.lines.start)
        return self._tokens[first:last] if lines else []

    @cached_property
    def _functions_by_line(self) -> dict[int, list[Function]]:
        found: dict[int, list[Function]] = {}
        for function in self.functions:
            for line in function.lines:
                found.setdefault(line, []).append(function)
        return found

    @cached_property
    def _mentions(self) -> dict[str, list[Function]]:
        found: dict[str, list[Function]] = {}
        for function in (each for each in self.functions if not each.nested):
            for word in {text_of(node) for node in walk(function.body) if node.type.endswith("identifier")}:
                found.setdefault(word, []).append(function)
        return found

    @cached_property
    def _statements_by_line(self) -> dict[int, int]:
        found: dict[int, int] = {}
        for function in (each for each in self.functions if not each.nested):
            for statement in self.statements(function.body):
                found |= dict.fromkeys(lines_of(statement), lines_of(statement).start)
        return found

    def statements(self, within: Node) -> Iterator[Node]:
        """Yield the statements inside a node, each before those inside it."""
        for block in (node for node in walk(within) if node.type in self.language.blocks):
            labels = block.children_by_field_name("value") + block.children_by_field_name("alternative")
            inner = (each for each in block.named_children if not each.is_extra and each not in labels)
            yield from (each for each in inner if not is_docstring(each))

    @cached_property
    def _tokens(self) -> list[Token]:
        found, pending = [], [(self.root, 0, False)]
        while pending:
            node, depth, declares = pending.pop()
            if "comment" in node.type or is_layout(node):
                continue
            declares = declares or self._declares(node)
            if node.child_count and not node.type.endswith("string_content"):
                depth += node.type in self.language.blocks
                pending += [(child, depth, declares) for child in reversed(node.children)]
            elif text := _spelling(node):
                found.append(Token(text, depth, declares, lines_of(node)))
        return found

    def _declares(self, node: Node) -> bool:
        if node.type in (":", "->") and node.next_sibling:  # it may introduce a type
            return node.next_sibling.type == "type"
        exported = node.child_by_field_name("declaration") if node.type == "export_statement" else None
        return (node.is_named and (exported or node).type in self.language.declarations) or is_docstring(node)


def walk(node: Node) -> Iterator[Node]:
    """Yield the node and all the named nodes below it, in order."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


def ancestors(node: Node) -> Iterator[Node]:
    """Yield the nodes around a node, the innermost first."""
    while node.parent:
        yield (node := node.parent)


def parts_of(node: Node) -> list[Node]:
    """Return a node's named children, without comments."""
    return [each for each in node.named_children if not each.is_extra]


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def lines_of(node: Node) -> range:
    return range(node.start_point[0] + 1, node.end_point[0] + 2)


def is_docstring(statement: Node) -> bool:
    """Return whether a statement is only a string, as a docstring or a directive is."""
    return statement.type == "expression_statement" and statement.named_children[0].type == "string"


def is_layout(node: Node) -> bool:
    """Return whether a formatter may add or remove the token, as it may a comma after the last item."""
    if node.type != "," or not node.parent:
        return node.type in _LAYOUT
    items = parts_of(node.parent)
    makes_tuple = node.parent.type in _TUPLES and len(items) == 1 + (node.parent.type == "subscript")
    follows_item = bool(node.prev_sibling and node.prev_sibling.is_named)  # `[a,,]` has a hole
    return not makes_tuple and follows_item and bool(items) and items[-1].start_byte < node.start_byte


def _spelling(token: Node) -> str:
    if token.type == "string_start":  # its prefix counts, and its quotes do not
        return text_of(token).lower().strip("u\"'")
    return text_of(token).replace("\r\n", "\n")


@cache
def _grammar(name: str) -> tree_sitter.Language:
    return tree_sitter.Language(pkgutil.resolve_name(name)())


def _name(node: Node) -> str:
    """Return the name of a function or its owner, which may be the name that it is assigned to."""
    if node.type == "impl_item":
        return text_of(node.child_by_field_name("type")).partition("<")[0]
    own = text_of(node.child_by_field_name("name"))
    if receiver := node.child_by_field_name("receiver"):
        kinds = (text_of(each) for each in walk(receiver) if each.type == "type_identifier")
        return f"{next(kinds, '')}.{own}"
    parent = node.parent
    while parent and parent.type in ("parenthesized_expression", "as_expression", "satisfies_expression"):
        parent = parent.parent
    if parent and parent.type == "export_statement":
        return own or "default"
    if not parent or parent.type not in _ASSIGNED:
        return own
    target = text_of(parent.child_by_field_name(_ASSIGNED[parent.type])).strip("\"'")
    steps = [step for step in target.split(".") if step not in ("module", "exports", "prototype", "this")]
    return ".".join(steps) or own or ("" if node.type == "object" else "default")


_ASSIGNED = {
    "variable_declarator": "name",
    "assignment_expression": "left",
    "pair": "key",
    "public_field_definition": "name",
    "field_definition": "property",
}
