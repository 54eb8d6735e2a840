"""The outline of a Python test module."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

from jumar.admission.suite.differences import MAX_BYTES, Unreadable
from jumar.admission.suite.languages.outline import Effect, OutlineItem, imported, label
from jumar.admission.suite.languages.python_effects import Function, Scope, dotted, fixture_options, on_import
from jumar.admission.suite.languages.python_syntax import bound, is_noop, is_test, node_of, tables_in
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


def outline(content: bytes) -> list[OutlineItem]:
    module = parse(content)
    return items(module, module.body)


def items(module: ast.Module, statements: Sequence[ast.stmt]) -> list[OutlineItem]:
    scope, tables = Scope.of(module), tables_in(module)
    return [item for statement in statements for item in _items(statement, scope, tables)]


def fixtures(module: ast.Module) -> set[str]:
    """Return the names that it can give to tests as fixtures: those that it defines or imports."""
    defined = (node for node in ast.walk(module) if fixture_options(node) is not None)
    imports = (node for node in module.body if isinstance(node, ast.ImportFrom))
    return {name for node in (*defined, *imports) for name in _binds(node)}


def requested(node: ast.AST) -> set[str]:
    """Return the fixtures that the tests and fixtures in `node` ask for."""
    names: set[str] = set()
    for inner in ast.walk(node):
        if isinstance(inner, Function) and (is_test(inner) or fixture_options(inner) is not None):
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


def _items(statement: ast.stmt, scope: Scope, tables: set[ast.AST]) -> Iterator[OutlineItem]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        yield from _imports(statement, scope)
    elif isinstance(statement, ast.ClassDef):
        yield _class(statement, scope, tables)
    elif not is_noop(statement):
        binds = _binds(statement)
        named = isinstance(statement, Function | ast.Assign | ast.AnnAssign) and binds
        name = ", ".join(sorted(binds)) if named else label(ast.unparse(statement).partition("\n")[0])
        yield OutlineItem(
            name, node_of(statement, tables), binds, _uses(statement), scope.effect(statement, binds)
        )


def _imports(statement: ast.Import | ast.ImportFrom, scope: Scope) -> Iterator[OutlineItem]:
    for alias in statement.names:
        origin = alias.name if alias.asname else alias.name.partition(".")[0]
        name = alias.asname or origin
        if isinstance(statement, ast.ImportFrom):
            origin = f"{'.' * statement.level}{statement.module or ''}.{alias.name}"
        if name == "*":
            yield imported("", origin, Effect.NEIGHBOURS)
        else:
            yield imported(name, origin, scope.effect(statement, frozenset({name})))


def _class(statement: ast.ClassDef, scope: Scope, tables: set[ast.AST]) -> OutlineItem:
    from unittest import TestCase

    heading = [*statement.decorator_list, *statement.bases, *statement.keywords]
    header = SyntaxNode("class", statement.name, [node_of(part, tables) for part in heading])
    # A member hides what the methods reach through `self`, what they inherit, and fixtures.
    reached = {
        n.attr for n in ast.walk(statement) if isinstance(n, ast.Attribute) and dotted(n.value) == "self"
    }
    uses = frozenset({*reached, *requested(statement), *dir(TestCase)} - {"maxDiff"})
    inherits = not all(dotted(base).endswith(PLAIN_BASES) for base in statement.bases)
    members = []
    for inner in statement.body:
        for member in _items(inner, scope, tables):
            is_setting = inherits and isinstance(inner, ast.Assign | ast.AnnAssign)  # the base may read it
            members.append(replace(member, uses=uses, effect=max(member.effect, Effect(is_setting))))
    effect = max(
        (scope.effect(ast.Expr(ast.Tuple([p])), frozenset()) for p in statement.decorator_list), default=0
    )
    wide = Effect.RUN if effect == Effect.RUN else Effect.NONE
    return OutlineItem(
        statement.name, header, frozenset({statement.name}), _uses(statement), wide, members=members
    )


def _strings(node: ast.AST) -> list[str]:
    return [n.value for n in ast.walk(node) if isinstance(n, ast.Constant) and isinstance(n.value, str)]


def _binds(statement: ast.AST) -> frozenset[str]:
    if isinstance(statement, Function):
        alias = (fixture_options(statement) or {}).get("name")
        return frozenset({statement.name, alias if isinstance(alias, str) else statement.name})
    nodes = list(on_import(statement))
    private = {n for loop in nodes if isinstance(loop, ast.comprehension) for n in ast.walk(loop.target)}
    return frozenset(name for node in nodes if node not in private if (name := bound(node)))


def _uses(statement: ast.stmt) -> frozenset[str]:
    if isinstance(statement, ast.ClassDef):
        heading = {n.id for n in on_import(statement) if isinstance(n, ast.Name) and not bound(n)}
        return frozenset(heading).union(*map(_uses, statement.body))
    nodes = list(ast.walk(statement))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    if isinstance(statement, Function):
        names -= {node.arg if isinstance(node, ast.arg) else bound(node) for node in nodes}
        names |= {node.id for node in on_import(statement) if isinstance(node, ast.Name)}
    return frozenset(names | requested(statement))
