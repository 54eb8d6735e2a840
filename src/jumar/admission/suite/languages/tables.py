"""What the languages read by tree-sitter share: free names, tables of cases, and bodies that grow."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

from jumar.admission.suite.languages.syntax import SyntaxNode, any_row

NAMES = {
    "identifier",
    "type_identifier",
    *(f"shorthand_property_identifier{end}" for end in ("", "_pattern")),
}
STOPS = re.compile(r"(return|break)_(statement|expression)")


def names(nodes: Iterable[SyntaxNode]) -> frozenset[str]:
    return frozenset(leaf.text for node in nodes for leaf in node.walk() if leaf.kind in NAMES)


def stops(node: SyntaxNode) -> bool:
    return any(STOPS.fullmatch(inner.kind) for inner in node.walk())


def open_tables(
    root: SyntaxNode,
    iterated: Iterable[SyntaxNode],
    declared: Iterable[tuple[SyntaxNode, SyntaxNode]],
    rows: Callable[[SyntaxNode], SyntaxNode],
) -> None:
    """Let rows be added to what tests iterate over: a literal, or a name that is used for nothing else."""
    tables = list(iterated)
    others = Counter(node.text for node in root.walk() if node.kind in NAMES)
    others.subtract(table.text for table in tables)
    cases = {table.text for table in tables}
    declarations = [(name.spelling, value) for name, value in declared]
    others.subtract(name for name, _ in declarations)
    tables += [value for name, value in declarations if name in cases and others[name] <= 0]
    for table in tables:
        if (literal := rows(table)).children:
            literal.accepts = any_row


def open_body(
    body: SyntaxNode, checks: Callable[[SyntaxNode], bool], escapes: Callable[[SyntaxNode], bool]
) -> None:
    """Let a test gain an assertion anywhere, and more statements after its last."""
    if body.children:
        body.accepts = lambda added, last: not escapes(added) and (last or checks(added))
