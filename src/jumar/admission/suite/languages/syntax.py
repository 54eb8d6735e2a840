"""Syntax without layout, in one shape for every language, and what it means for it to grow."""

import hashlib
import pkgutil
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from jumar.admission.suite.differences import MAX_BYTES, Unreadable

if TYPE_CHECKING:
    import tree_sitter

LAYOUT = frozenset({";", ",", "(", ")", "[", "]", "{", "}", '"', "'", "empty_statement"})
COMMENTS = frozenset({"comment", "line_comment", "block_comment", "hash_bang_line"})
SHORTHAND = "shorthand_property_identifier"  # `a` in JavaScript's `{a}`
NAMES = ("identifier", "type_identifier", SHORTHAND, f"{SHORTHAND}_pattern")
# TypeScript's types are left out like comments, unless the file tests them.
TESTS_TYPES = re.compile(rb"\b(expect(Type|Assignable|Error)|assertType|Expect<|Equals?<)")
TYPES = frozenset({"type_annotation", "type_parameters", "type_alias_declaration", "interface_declaration"})
CASTS = ("as_expression", "satisfies_expression", "non_null_expression")


@dataclass(eq=False, slots=True)
class SyntaxNode:
    kind: str
    text: str = ""  # leaves only
    children: Sequence["SyntaxNode"] = ()
    role: str = ""  # what it is to its parent, such as "name" or "body"
    span: tuple[int, int] = (0, 0)
    # Whether a new child leaves the old ones as strong as they were. It is also given the old children that
    # follow it, and the old version of the whole item.
    accepts: Callable[["SyntaxNode", Sequence["SyntaxNode"], "SyntaxNode"], bool] | None = None
    key: bytes = field(init=False)

    def __post_init__(self) -> None:
        own = ascii((self.kind, self.text)).encode()
        self.key = hashlib.blake2b(own + b"".join(c.key for c in self.children), digest_size=16).digest()

    def child(self, role: str) -> "SyntaxNode":
        """Return the child with that role or kind, or else an empty node."""
        return next((c for c in self.children if role in (c.role, c.kind)), NOTHING)

    def walk(self, around: Container[str] = ()) -> Iterator["SyntaxNode"]:
        """Yield this node and all below it, in order, without entering the kinds in `around`."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            if node.kind not in around:
                pending.extend(reversed(node.children))

    def find(self, *kinds: str, around: Container[str] = ()) -> Iterator["SyntaxNode"]:
        return (node for node in self.walk(around) if node.kind in kinds)

    def words(self) -> list[str]:
        return [node.text for node in self.walk() if node.text]

    @property
    def spelling(self) -> str:
        return "".join(self.words())


NOTHING = SyntaxNode("")


def any_row(*_: object) -> bool:
    """Accept any new row, for a table of cases that are each checked alone."""
    return True


def grows(old: SyntaxNode, new: SyntaxNode, whole: SyntaxNode | None = None) -> bool:
    """Return whether `new` is `old` with nothing but accepted children put in."""
    if old.key == new.key:
        return True
    if (old.kind, old.text) != (new.kind, new.text):
        return False
    matched = 0
    for child in new.children:
        if matched < len(old.children) and grows(old.children[matched], child, whole or old):
            matched += 1
        elif new.accepts is None or not new.accepts(child, old.children[matched:], whole or old):
            return False
    return matched == len(old.children)


def parse(content: bytes, grammar: str) -> SyntaxNode:
    """Read source with a tree-sitter grammar, named as "module:function"."""
    from tree_sitter import Language, Parser

    if len(content) > MAX_BYTES:
        raise Unreadable
    language = Language(pkgutil.resolve_name(grammar)())
    erases = "typescript" in grammar and not TESTS_TYPES.search(content)
    return _converted(Parser(language).parse(content).root_node, "", content, erases=erases)


def _converted(node: "tree_sitter.Node", role: str, content: bytes, *, erases: bool) -> SyntaxNode:
    kind, span = node.type, (node.start_byte, node.end_byte)
    if node.is_error or node.is_missing:
        return _unparsed(node, role, content)
    if not node.child_count:
        text = content[span[0] : span[1]].decode(errors="surrogateescape").replace("\r\n", "\n")
        is_root = kind in ("program", "source_file")
        return SyntaxNode(kind) if is_root else SyntaxNode(kind, text, (), role, span)
    children = [
        _converted(child, node.field_name_for_child(index) or "", content, erases=erases)
        for index, child in enumerate(node.children)
        if child.type not in COMMENTS
        and not (erases and (child.child_by_field_name("declaration") or child).type in TYPES)
        and (child.type not in LAYOUT or child.is_missing or _significant(child.type, kind))
    ]
    is_cast = erases and kind in CASTS
    if is_cast or (kind in ("parenthesized_expression", "required_parameter") and len(children) == 1):
        children[0].role = role
        return children[0]
    for index, child in enumerate(children if kind == "arrow_function" else ()):
        if child.role == "parameter":  # `x => ...` is `(x) => ...`
            children[index] = SyntaxNode("formal_parameters", "", [child], "parameters", child.span)
    return SyntaxNode(kind, "", children, role, span)


def _unparsed(node: "tree_sitter.Node", role: str, content: bytes) -> SyntaxNode:
    """Return a few words that the grammar cannot parse as one leaf. Raise `Unreadable` for more."""
    text = node.type if node.is_missing else content[node.start_byte : node.end_byte].decode(errors="replace")
    is_outermost = node.parent is None or node.parent.parent is None
    if is_outermost or not {"\n", "{", "}"}.isdisjoint(text):
        raise Unreadable
    return SyntaxNode("unplaced", text, (), role, (node.start_byte, node.end_byte))


def _significant(punctuation: str, parent: str) -> bool:
    """Return whether punctuation carries meaning, as it does in a macro's unparsed tokens."""
    if parent == "token_tree":
        return punctuation not in ('"', "'")
    return punctuation == ";" and parent in ("array_expression", "for_clause")


def names(nodes: Iterable[SyntaxNode]) -> set[str]:
    return {leaf.text for node in nodes for leaf in node.find(*NAMES)}
