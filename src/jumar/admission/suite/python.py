"""The outline of a Python test module."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from jumar.admission.suite.findings import MAX_BYTES, Unreadable
from jumar.admission.suite.outline import Effect, Item, imported, label
from jumar.admission.suite.python_effects import (
    Function,
    Scope,
    dotted,
    escapes,
    fixture_options,
    is_main_guard,
    on_import,
    scope_of,
    tampers,
)
from jumar.admission.suite.syntax import Node, any_row

PLAIN_BASES = ("TestCase", "object")


def parse(content: bytes) -> ast.Module:
    if len(content) > MAX_BYTES:
        raise Unreadable
    try:
        with warnings.catch_warnings(action="ignore"):  # about the file's escape sequences
            return ast.parse(content)
    except (SyntaxError, ValueError, MemoryError) as error:
        raise Unreadable from error


def outline(content: bytes) -> list[Item]:
    module = parse(content)
    return items(module, module.body)


def items(module: ast.Module, statements: Sequence[ast.stmt]) -> list[Item]:
    scope, tables = scope_of(module), _tables(module)
    return [item for statement in statements for item in _items(statement, scope, tables)]


def fixtures(module: ast.Module) -> set[str]:
    """The names that it can give to tests as fixtures: those that it defines, and those that it imports."""
    defined = (node for node in ast.walk(module) if fixture_options(node) is not None)
    imports = (node for node in module.body if isinstance(node, ast.ImportFrom))
    return {name for node in (*defined, *imports) for name in _binds(node)}


def requested(node: ast.AST) -> set[str]:
    """The fixtures that the tests and fixtures in `node` ask for."""
    names: set[str] = set()
    for inner in ast.walk(node):
        if isinstance(inner, Function) and (_is_test(inner) or fixture_options(inner) is not None):
            given = {
                name.strip()
                for mark in inner.decorator_list
                if isinstance(mark, ast.Call) and dotted(mark).endswith("parametrize") and mark.args
                for text in _strings(mark.args[0])
                for name in text.split(",")
            }
            names |= {argument.arg for argument in (*inner.args.args, *inner.args.kwonlyargs)} - given
        elif isinstance(inner, ast.Call) and dotted(inner).endswith(("usefixtures", "getfixturevalue")):
            names.update(_strings(inner))
    return names


def _items(statement: ast.stmt, scope: Scope, tables: set[ast.AST]) -> Iterator[Item]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        yield from _imports(statement, scope)
    elif isinstance(statement, ast.ClassDef):
        yield _class(statement, scope, tables)
    elif not _is_idle(statement):
        binds = _binds(statement)
        named = isinstance(statement, Function | ast.Assign | ast.AnnAssign) and binds
        name = ", ".join(sorted(binds)) if named else label(ast.unparse(statement).partition("\n")[0])
        yield Item(name, _node(statement, tables), binds, _uses(statement), scope.effect(statement, binds))


def _imports(statement: ast.Import | ast.ImportFrom, scope: Scope) -> Iterator[Item]:
    for alias in statement.names:
        origin = alias.name if alias.asname else alias.name.partition(".")[0]
        name = alias.asname or origin
        if isinstance(statement, ast.ImportFrom):
            origin = f"{'.' * statement.level}{statement.module or ''}.{alias.name}"
        if name == "*":
            yield imported("", origin, Effect.NEIGHBOURS)
        else:
            yield imported(name, origin, scope.effect(statement, frozenset({name})))


def _class(statement: ast.ClassDef, scope: Scope, tables: set[ast.AST]) -> Item:
    from unittest import TestCase

    heading = [*statement.decorator_list, *statement.bases, *statement.keywords]
    header = Node("class", statement.name, [_node(part, tables) for part in heading])
    # A member hides what the methods reach through `self`, what they inherit, and fixtures.
    reached = {
        n.attr for n in ast.walk(statement) if isinstance(n, ast.Attribute) and dotted(n.value) == "self"
    }
    uses = frozenset({*reached, *requested(statement), *dir(TestCase)} - {"maxDiff"})
    inherits = not all(dotted(base).endswith(PLAIN_BASES) for base in statement.bases)
    members = []
    for inner in statement.body:
        for member in _items(inner, scope, tables):
            knob = inherits and isinstance(inner, ast.Assign | ast.AnnAssign)  # the base may read it
            members.append(replace(member, uses=uses, effect=max(member.effect, Effect(knob))))
    effect = max(
        (scope.effect(ast.Expr(ast.Tuple([p])), frozenset()) for p in statement.decorator_list), default=0
    )
    wide = Effect.RUN if effect == Effect.RUN else Effect.NONE
    return Item(statement.name, header, frozenset({statement.name}), _uses(statement), wide, members=members)


def _is_test(function: Function) -> bool:
    return bool(re.match(r"test|_*self_?test", function.name)) and fixture_options(function) is None


def _is_idle(node: ast.AST) -> bool:
    """`pass`, or a docstring without examples."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return ">>>" not in str(node.value.value)
    return isinstance(node, ast.Pass)


def _strings(node: ast.AST) -> list[str]:
    return [n.value for n in ast.walk(node) if isinstance(n, ast.Constant) and isinstance(n.value, str)]


def _binds(statement: ast.AST) -> frozenset[str]:
    if isinstance(statement, Function):
        alias = (fixture_options(statement) or {}).get("name")
        return frozenset({statement.name, alias if isinstance(alias, str) else statement.name})
    nodes = list(on_import(statement))
    private = {n for loop in nodes if isinstance(loop, ast.comprehension) for n in ast.walk(loop.target)}
    return frozenset(name for node in nodes if node not in private if (name := _bound(node)))


def _bound(node: ast.AST) -> str:
    if isinstance(node, ast.Name):
        return "" if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    return node.name if isinstance(node, Function | ast.ClassDef) else ""


def _uses(statement: ast.stmt) -> frozenset[str]:
    if isinstance(statement, ast.ClassDef):
        heading = {n.id for n in on_import(statement) if isinstance(n, ast.Name) and not _bound(n)}
        return frozenset(heading).union(*map(_uses, statement.body))
    nodes = list(ast.walk(statement))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    if isinstance(statement, Function):
        names -= {node.arg if isinstance(node, ast.arg) else _bound(node) for node in nodes}
        names |= {node.id for node in on_import(statement) if isinstance(node, ast.Name)}
    return frozenset(names | requested(statement))


def _tables(module: ast.Module) -> set[ast.AST]:
    """The literals whose rows are cases, directly or under a name that is used for nothing else."""
    tables: set[ast.AST] = {table for node in ast.walk(module) for table in _cases(node)}
    as_cases = Counter(table.id for table in tables if isinstance(table, ast.Name))
    loads = Counter(n.id for n in ast.walk(module) if isinstance(n, ast.Name) and not _bound(n))
    for node in ast.walk(module):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            name = dotted(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            if as_cases[name] == loads[name] > 0 or name == "__all__":
                tables.add(node.value)
    return tables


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


def _node(node: ast.AST, tables: set[ast.AST]) -> Node:
    if isinstance(node, ast.Constant):
        return Node("constant", hex(node.value) if type(node.value) is int else ascii(node.value))
    if isinstance(node, ast.Dict) and node in tables:
        rows = [
            ast.Tuple([key or ast.Constant(...), value])
            for key, value in zip(node.keys, node.values, strict=True)
        ]
        keys = {ast.dump(row.elts[0]) for row in rows}
        return Node(
            "dict", "", [_node(r, tables) for r in rows], accepts=any_row if len(keys) == len(rows) else None
        )
    parts = []
    for name, value in ast.iter_fields(node):
        if isinstance(value, list):
            parts.append(_list(node, name, [v for v in value if not _is_idle(v)], tables))
        elif name != "ctx":
            parts.append(_node(value, tables) if isinstance(value, ast.AST) else Node(name, ascii(value)))
    return Node(type(node).__name__, "", parts)


def _list(parent: ast.AST, name: str, values: list[object], tables: set[ast.AST]) -> Node:
    children = [_node(v, tables) if isinstance(v, ast.AST) else Node(name, ascii(v)) for v in values]
    source = {
        child: value for child, value in zip(children, values, strict=True) if isinstance(value, ast.AST)
    }

    def strengthens(child: Node, last: bool) -> bool:
        added = source[child]
        if escapes(added) or tampers(added):
            return False
        if is_main_guard(parent):
            return isinstance(added, ast.Expr) and dotted(added.value).startswith("test")
        return last or (_is_assertion(added) and not any(map(_bound, ast.walk(added))))

    def is_example(child: Node, last: bool) -> bool:
        return dotted(source[child]).endswith("example") and not tampers(source[child])

    is_test = isinstance(parent, Function) and _is_test(parent)
    if name == "elts" and parent in tables:
        return Node(name, "", children, accepts=lambda child, _: not tampers(source[child]))
    if name == "body" and (is_test or is_main_guard(parent)):
        return Node(name, "", children, accepts=strengthens)
    return Node(name, "", children, accepts=is_example if is_test and name == "decorator_list" else None)
