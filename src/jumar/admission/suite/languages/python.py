"""The outline of a Python test module."""

import ast
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from jumar.admission.suite.differences import MAX_BYTES, Unreadable, label
from jumar.admission.suite.languages import python_effects as effects
from jumar.admission.suite.languages.growth import open_tables, open_test
from jumar.admission.suite.languages.outline import Effect, OutlineItem, imported
from jumar.admission.suite.languages.python_effects import Function, bound, dotted, on_import
from jumar.admission.suite.languages.syntax import SyntaxNode, any_row

PLAIN_BASES = ("TestCase", "object")
ROLES = {"func": "function", "args": "arguments"}  # as other grammars call them
TYPES = ("annotation", "returns", "type_params")
Nodes = Mapping[ast.AST, SyntaxNode]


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
    scope, nodes = effects.Scope(module), _Converter(module).nodes
    return [item for statement in filter(wanted, module.body) for item in _items(statement, scope, nodes)]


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


def _items(statement: ast.stmt, scope: effects.Scope, nodes: Nodes) -> Iterator[OutlineItem]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        yield from _imports(statement, scope)
    elif isinstance(statement, ast.ClassDef):
        yield _class(statement, scope, nodes)
    elif not _is_noop(statement):
        binds = _binds(statement)
        named = isinstance(statement, Function | ast.Assign | ast.AnnAssign) and binds
        name = ", ".join(sorted(binds)) if named else label(ast.unparse(statement).partition("\n")[0])
        effect = scope.effect(statement, binds)
        yield OutlineItem(name, nodes[statement], binds, _uses(statement), effect)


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


def _class(statement: ast.ClassDef, scope: effects.Scope, nodes: Nodes) -> OutlineItem:
    from unittest import TestCase

    heading = [*statement.decorator_list, *statement.bases, *statement.keywords]
    header = SyntaxNode("class", statement.name, [nodes[part] for part in heading])
    # A member hides what the methods reach through `self`, what they inherit, and fixtures.
    own = (n.attr for n in ast.walk(statement) if isinstance(n, ast.Attribute) and dotted(n.value) == "self")
    uses = {*own, *requested(statement), *dir(TestCase)} - {"maxDiff"}
    inherits = not all(dotted(base).endswith(PLAIN_BASES) for base in statement.bases)
    members = []
    for inner in statement.body:
        for member in _items(inner, scope, nodes):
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


class _Converter:
    """Converts a module. Its `nodes` have the syntax node for each of Python's."""

    def __init__(self, module: ast.Module) -> None:
        self.nodes: dict[ast.AST, SyntaxNode] = {}
        typing = (n for n in module.body if isinstance(n, ast.ImportFrom) and n.module == "typing")
        self._casts = {"typing.cast", *(bound(a) for node in typing for a in node.names if a.name == "cast")}
        self._casts -= {bound(node) for node in ast.walk(module) if not isinstance(node, ast.alias)}
        open_tables(self._convert(module, "", 0))

    def _convert(self, node: object, role: str, depth: int) -> SyntaxNode:
        """Convert a node that is inside `depth` functions."""
        if not isinstance(node, ast.AST):
            return SyntaxNode("word", str(node))
        if isinstance(node, ast.Call) and dotted(node) in self._casts and node.args:
            return self.nodes.setdefault(node, self._convert(node.args[-1], role, depth))
        depth += isinstance(node, Function)
        kind, text, fields = _shape(node, role, depth)
        parts = []
        for name, value in fields.items():
            part = "member" if isinstance(node, ast.ClassDef) else ROLES.get(name, name)
            values = value if isinstance(value, list) else [value]
            converted = [self._convert(each, part, depth) for each in values if not _is_noop(each)]
            is_flat = name == "elts" or values is not value
            parts += converted if is_flat else [SyntaxNode(name, "", converted, part)]
        self.nodes[node] = result = SyntaxNode(kind, text, parts, role)
        if isinstance(node, Function) and _is_test(node):
            open_test(result.child("body"))
        elif effects.is_main_guard(node):
            result.child("body").accepts = lambda added, *_: added.spelling.startswith("test")
        elif result.child("targets").spelling == "__all__" and result.child("value").children:
            result.child("value").accepts = any_row
        return result


def _shape(node: ast.AST, role: str, depth: int) -> tuple[str, str, dict[str, object]]:
    """Return its kind, its text and its fields, named as the rule for growth knows them.

    Types are left out, but for those of fields and of inner functions, which a test may well be about.
    """
    match node:
        case ast.Constant(value):
            return "constant", hex(value) if type(value) is int else ascii(value), {}
        case ast.Name(name):
            return "identifier", name, {}
        case ast.AnnAssign(target, value=value) if role != "member":
            return "Assign", "", {"targets": [target], "value": value}
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return "Dict", "", {"elts": [ast.Tuple([key or ast.Starred(each), each]) for key, each in pairs]}
    unwanted = () if depth > 1 or isinstance(node, ast.AnnAssign) else TYPES
    fields = {name: each for name, each in ast.iter_fields(node) if each is not None and name not in unwanted}
    if not effects.stores(node):
        fields.pop("ctx", None)
    if isinstance(node, ast.Attribute):
        fields["attr"] = [".", node.attr]
    return "call_expression" if isinstance(node, ast.Call) else type(node).__name__, "", fields


def _is_test(function: Function) -> bool:
    return bool(re.match(r"test|_*self_?test", function.name)) and effects.fixture_options(function) is None


def _is_noop(node: object) -> bool:
    """Return whether it is `pass`, a docstring without examples, or only for a type checker."""
    if isinstance(node, ast.If):
        return dotted(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING") and not node.orelse
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return ">>>" not in str(node.value.value)
    return isinstance(node, ast.Pass)
