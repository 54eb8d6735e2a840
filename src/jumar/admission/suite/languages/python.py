"""The outline of a Python test module, with the places where a test may gain cases and assertions."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from jumar.admission.suite.differences import MAX_BYTES, Unreadable, label
from jumar.admission.suite.languages import python_effects as effects
from jumar.admission.suite.languages.outline import Effect, OutlineItem, imported
from jumar.admission.suite.languages.python_effects import Function, bound, dotted, on_import, tampers
from jumar.admission.suite.languages.syntax import SyntaxNode

PLAIN_BASES = ("TestCase", "object")


def parse(content: bytes) -> ast.Module:
    if len(content) > MAX_BYTES:
        raise Unreadable
    try:
        with warnings.catch_warnings(action="ignore"):  # about the file's escape sequences
            return ast.parse(content)
    except (SyntaxError, ValueError, MemoryError) as error:
        raise Unreadable from error


def outline(content: bytes, wanted: Callable[[ast.stmt], bool] = bool) -> list[OutlineItem]:
    """Return the items of a module, or only those of its `wanted` statements."""
    module = parse(content)
    scope, tables = effects.Scope(module), _tables(module)
    return [item for statement in filter(wanted, module.body) for item in _items(statement, scope, tables)]


def fixtures(module: ast.Module) -> set[str]:
    """Return the names that it can give to tests as fixtures: those that it defines or imports."""
    defined = (node for node in ast.walk(module) if effects.fixture_options(node) is not None)
    imports = (node for node in module.body if isinstance(node, ast.ImportFrom))
    return {name for node in (*defined, *imports) for name in _binds(node)}


def requested(node: ast.AST) -> set[str]:
    """Return the fixtures that the tests and fixtures in `node` may ask for."""
    names: set[str] = set()
    for inner in ast.walk(node):
        if isinstance(inner, Function) and (_is_test(inner) or effects.fixture_options(inner) is not None):
            names |= {argument.arg for argument in (*inner.args.args, *inner.args.kwonlyargs)}
        elif isinstance(inner, ast.Call) and dotted(inner).endswith(("usefixtures", "getfixturevalue")):
            names.update(_strings(inner))
    return names


def _items(statement: ast.stmt, scope: effects.Scope, tables: set[ast.AST]) -> Iterator[OutlineItem]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        yield from _imports(statement, scope)
    elif isinstance(statement, ast.ClassDef):
        yield _class(statement, scope, tables)
    elif not _is_noop(statement):
        binds = _binds(statement)
        named = isinstance(statement, Function | ast.Assign | ast.AnnAssign) and binds
        name = ", ".join(sorted(binds)) if named else label(ast.unparse(statement).partition("\n")[0])
        effect = scope.effect(statement, binds)
        yield OutlineItem(name, _node(statement, tables), binds, _uses(statement), effect)


def _imports(statement: ast.Import | ast.ImportFrom, scope: effects.Scope) -> Iterator[OutlineItem]:
    for alias in statement.names:
        origin = alias.name if alias.asname else alias.name.partition(".")[0]
        name = alias.asname or origin
        if isinstance(statement, ast.ImportFrom):
            origin = f"{'.' * statement.level}{statement.module or ''}.{alias.name}"
        if name == "*":
            yield imported("", origin, Effect.NEIGHBOURS)
        else:
            yield imported(name, origin, scope.effect(statement, {name}))


def _class(statement: ast.ClassDef, scope: effects.Scope, tables: set[ast.AST]) -> OutlineItem:
    from unittest import TestCase

    heading = [*statement.decorator_list, *statement.bases, *statement.keywords]
    header = SyntaxNode("class", statement.name, [_node(part, tables) for part in heading])
    # A member hides what the methods reach through `self`, what they inherit, and fixtures.
    own = (n.attr for n in ast.walk(statement) if isinstance(n, ast.Attribute) and dotted(n.value) == "self")
    uses = {*own, *requested(statement), *dir(TestCase)} - {"maxDiff"}
    inherits = not all(dotted(base).endswith(PLAIN_BASES) for base in statement.bases)
    members = []
    for inner in statement.body:
        for member in _items(inner, scope, tables):
            is_setting = inherits and isinstance(inner, ast.Assign | ast.AnnAssign)  # the base may read it
            members.append(replace(member, uses=uses, effect=max(member.effect, Effect(is_setting))))
    of_decorators = [scope.effect(ast.Expr(ast.Tuple([part]))) for part in statement.decorator_list]
    effect = Effect.RUN if Effect.RUN in of_decorators else Effect.NONE
    return OutlineItem(statement.name, header, {statement.name}, _uses(statement), effect, members=members)


def _strings(node: ast.AST) -> list[str]:
    return [n.value for n in ast.walk(node) if isinstance(n, ast.Constant) and isinstance(n.value, str)]


def _binds(statement: ast.AST) -> set[str]:
    if isinstance(statement, Function):
        alias = (effects.fixture_options(statement) or {}).get("name")
        return {statement.name, alias if isinstance(alias, str) else statement.name}
    nodes = list(on_import(statement))
    private = {n for loop in nodes if isinstance(loop, ast.comprehension) for n in ast.walk(loop.target)}
    return {bound(node) for node in nodes if node not in private} - {""}


def _uses(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.ClassDef):
        heading = {n.id for n in on_import(statement) if isinstance(n, ast.Name) and not bound(n)}
        return heading.union(*map(_uses, statement.body))
    nodes = list(ast.walk(statement))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    if isinstance(statement, Function):
        names -= {node.arg if isinstance(node, ast.arg) else bound(node) for node in nodes}
        names |= {node.id for node in on_import(statement) if isinstance(node, ast.Name)}
    return names | requested(statement)


def _tables(module: ast.Module) -> set[ast.AST]:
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


def _node(node: ast.AST, tables: set[ast.AST]) -> SyntaxNode:
    if isinstance(node, ast.Constant):
        return SyntaxNode("constant", hex(node.value) if type(node.value) is int else ascii(node.value))
    parts = []
    for name, value in ast.iter_fields(node):
        if isinstance(value, list):
            parts.append(_list(node, name, [v for v in value if not _is_noop(v)], tables))
        elif name != "ctx":
            is_node = isinstance(value, ast.AST)
            parts.append(_node(value, tables) if is_node else SyntaxNode(name, ascii(value)))
    return SyntaxNode(type(node).__name__, "", parts)


def _is_test(function: Function) -> bool:
    return bool(re.match(r"test|_*self_?test", function.name)) and effects.fixture_options(function) is None


def _is_noop(node: ast.AST) -> bool:
    """Return whether it is `pass`, or a docstring without examples."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return ">>>" not in str(node.value.value)
    return isinstance(node, ast.Pass)


def _cases(node: ast.AST) -> list[ast.expr]:
    found: list[ast.expr] = []
    if isinstance(node, ast.Call) and dotted(node).endswith(("parametrize", "fixture", ".expand")):
        found = node.args[:1] if dotted(node).endswith(".expand") else node.args[1:2]
        found += [word.value for word in node.keywords if word.arg in ("argvalues", "ids", "params")]
    elif isinstance(node, ast.For) and any(map(_is_assertion, ast.walk(node))):
        stops = effects.escapes(node) or any(isinstance(inner, ast.Break) for inner in ast.walk(node))
        found = [] if stops else [node.iter]
    return found


def _is_assertion(node: ast.AST) -> bool:
    if isinstance(node, ast.Expr):
        return dotted(node.value).rpartition(".")[2].startswith("assert")
    if isinstance(node, ast.With):
        return all(dotted(item.context_expr).endswith(("raises", "assertRaises")) for item in node.items)
    return isinstance(node, ast.Assert)


def _list(parent: ast.AST, name: str, values: list[Any], tables: set[ast.AST]) -> SyntaxNode:
    source = {_node(v, tables) if isinstance(v, ast.AST) else SyntaxNode(name, ascii(v)): v for v in values}

    def accepts(child: SyntaxNode, last: bool) -> bool:
        added, in_test = source[child], isinstance(parent, Function) and _is_test(parent)
        if name == "elts":
            return parent in tables and not tampers(added)
        if name != "body" or effects.escapes(added) or tampers(added):
            return False
        if effects.is_main_guard(parent):
            return isinstance(added, ast.Expr) and dotted(added.value).startswith("test")
        return in_test and last

    return SyntaxNode(name, "", list(source), accepts=accepts)
