"""Python's syntax as nodes, with the places where a test may grow: its cases and its assertions."""

import ast
import re
from collections import Counter

from jumar.admission.suite.languages import python_effects as effects
from jumar.admission.suite.languages.python_effects import Function, dotted, escapes, is_main_guard, tampers
from jumar.admission.suite.languages.syntax import SyntaxNode, any_row


def tables_in(module: ast.Module) -> set[ast.AST]:
    """Return the literals whose rows are cases, directly or under a name that has no other use."""
    tables: set[ast.AST] = {table for node in ast.walk(module) for table in _cases(node)}
    as_cases = Counter(table.id for table in tables if isinstance(table, ast.Name))
    loads = Counter(n.id for n in ast.walk(module) if isinstance(n, ast.Name) and not bound(n))
    for node in ast.walk(module):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            name = dotted(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            if as_cases[name] == loads[name] > 0 or name == "__all__":
                tables.add(node.value)
    return tables


def node_of(node: ast.AST, tables: set[ast.AST]) -> SyntaxNode:
    if isinstance(node, ast.Constant):
        return SyntaxNode("constant", hex(node.value) if type(node.value) is int else ascii(node.value))
    if isinstance(node, ast.Dict) and node in tables:
        rows = [ast.Tuple([k or ast.Constant(...), v]) for k, v in zip(node.keys, node.values, strict=True)]
        unique = len({ast.dump(row.elts[0]) for row in rows}) == len(rows)
        return SyntaxNode("dict", "", [node_of(r, tables) for r in rows], accepts=any_row if unique else None)
    parts = []
    for name, value in ast.iter_fields(node):
        if isinstance(value, list):
            parts.append(_list(node, name, [v for v in value if not is_noop(v)], tables))
        elif name != "ctx":
            parts.append(
                node_of(value, tables) if isinstance(value, ast.AST) else SyntaxNode(name, ascii(value))
            )
    return SyntaxNode(type(node).__name__, "", parts)


def is_test(function: Function) -> bool:
    return bool(re.match(r"test|_*self_?test", function.name)) and effects.fixture_options(function) is None


def is_noop(node: ast.AST) -> bool:
    """Return whether it is `pass`, or a docstring without examples."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return ">>>" not in str(node.value.value)
    return isinstance(node, ast.Pass)


def bound(node: ast.AST) -> str:
    if isinstance(node, ast.Name):
        return "" if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    return node.name if isinstance(node, Function | ast.ClassDef) else ""


def _cases(node: ast.AST) -> list[ast.expr]:
    found: list[ast.expr] = []
    if isinstance(node, ast.Call) and dotted(node).endswith(("parametrize", "fixture", ".expand")):
        found = node.args[:1] if dotted(node).endswith(".expand") else node.args[1:2]
        found += [word.value for word in node.keywords if word.arg in ("argvalues", "ids", "params")]
    elif isinstance(node, ast.For) and any(map(_is_assertion, ast.walk(node))):
        stops = escapes(node) or any(isinstance(inner, ast.Break) for inner in ast.walk(node))
        found = [] if stops else [node.iter]
    return [_mapping(table) for table in found]


def _mapping(table: ast.expr) -> ast.expr:
    if isinstance(table, ast.Call) and isinstance(table.func, ast.Attribute) and table.func.attr == "items":
        return table.func.value
    return table


def _is_assertion(node: ast.AST) -> bool:
    if isinstance(node, ast.Expr):
        return dotted(node.value).rpartition(".")[2].startswith("assert")
    if isinstance(node, ast.With):
        return all(dotted(item.context_expr).endswith(("raises", "assertRaises")) for item in node.items)
    return isinstance(node, ast.Assert)


def _list(parent: ast.AST, name: str, values: list[object], tables: set[ast.AST]) -> SyntaxNode:
    children = [node_of(v, tables) if isinstance(v, ast.AST) else SyntaxNode(name, ascii(v)) for v in values]
    source = {
        child: value for child, value in zip(children, values, strict=True) if isinstance(value, ast.AST)
    }

    def strengthens(child: SyntaxNode, last: bool) -> bool:
        added = source[child]
        if escapes(added) or tampers(added):
            return False
        if is_main_guard(parent):
            return isinstance(added, ast.Expr) and dotted(added.value).startswith("test")
        return last or (
            _is_assertion(added) and not any(bound(n) or effects.stores(n) for n in ast.walk(added))
        )

    def is_example(child: SyntaxNode, last: bool) -> bool:
        return dotted(source[child]).endswith("example") and not tampers(source[child])

    in_test = isinstance(parent, Function) and is_test(parent)
    if name == "elts" and parent in tables:
        return SyntaxNode(name, "", children, accepts=lambda child, _: not tampers(source[child]))
    if name == "body" and (in_test or is_main_guard(parent)):
        return SyntaxNode(name, "", children, accepts=strengthens)
    return SyntaxNode(
        name, "", children, accepts=is_example if in_test and name == "decorator_list" else None
    )
