"""What a Python statement can do to tests other than its own."""

import ast
import re
from collections.abc import Iterator, Set

from jumar.admission.suite.languages.outline import Effect

Function = ast.FunctionDef | ast.AsyncFunctionDef

RUNNERS = frozenset({"pytest", "_pytest", "unittest", "TestCase", "builtins", "__builtins__", "doctest"})
TAMPERS = re.compile(
    r"(^|\.)(setattr|delattr|__setattr__|setitem|exec|eval|globals|vars|locals|_?exit|quit|start|__enter__"
    r"|settrace|setprofile|reload|register|chdir|putenv|MonkeyPatch)$"
    r"|(environ|modules|__dict__)\.(update|setdefault|pop|clear|__setitem__)$"
)
HARMLESS_CALLS = re.compile(
    r"print|sys\.path\.(insert|append)|django\.setup|matplotlib\.use|logging\.\w+"
    r"|(\w+\.)?random\.seed|torch\.manual_seed|pytest\.register_assert_rewrite|test\w*|assert_type|reveal_type"
)
SKIPS = re.compile(r"(^|\.)(skip|skipTest|SkipTest|xfail|importorskip|_?exit|SystemExit)$")
MUTATES = re.compile(r"\.(pop|popitem|clear|remove|discard|update|setdefault)$")
WIDE_HOOK = re.compile(r"pytest_\w+|collect_ignore(_glob)?")
NEAR_HOOK = re.compile(
    r"pytestmark|load_tests|(async)?_?(set_?up|tear_?down)(_?(module|class|method|function|testdata))?"
    r"|__(?!all__|slots__)\w+__",
    re.IGNORECASE,
)


def dotted(node: ast.AST) -> str:
    """Return the dotted name: `a.b.c` for `a.b[0].c()`."""
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    if isinstance(node, ast.Call):
        return dotted(node.func)
    if isinstance(node, ast.Subscript):
        return dotted(node.value)
    return node.id if isinstance(node, ast.Name) else ""


def bound(node: ast.AST) -> str:
    """Return the name that `node` binds, if any."""
    if isinstance(node, ast.Name):
        return "" if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    return node.name if isinstance(node, Function | ast.ClassDef) else ""


def root(node: ast.AST) -> str:
    return dotted(node).partition(".")[0]


def calls(node: ast.AST) -> Iterator[ast.Call]:
    return (inner for inner in ast.walk(node) if isinstance(inner, ast.Call))


def fixture_options(node: ast.AST) -> dict[str | None, object] | None:
    """Return the keywords of a fixture's decorator, or None if `node` is no fixture."""
    for decorator in node.decorator_list if isinstance(node, Function) else ():
        if "fixture" in dotted(decorator).rpartition(".")[2] and "mark" not in dotted(decorator):
            keywords = getattr(decorator, "keywords", ())
            return {word.arg: getattr(word.value, "value", word.value) for word in keywords}
    return None


def is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'" and not node.orelse


def escapes(node: ast.AST) -> bool:
    """Return whether it can end a test early, or keep its body from running."""
    return any(
        isinstance(inner, ast.Return | ast.Yield | ast.YieldFrom | ast.Global | ast.Nonlocal)
        or (isinstance(inner, ast.Name | ast.Attribute) and SKIPS.search(dotted(inner)))
        for inner in ast.walk(node)
    )


def stores(node: ast.AST) -> bool:
    """Return whether it assigns or deletes an attribute or an item."""
    return isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)


def on_import(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes that run when `node` does: a function's decorators and defaults, not its body."""
    pending = [node]
    while pending:
        current = pending.pop()
        yield current
        if isinstance(current, Function):
            pending += [*current.decorator_list, current.args]
        elif not isinstance(current, ast.Lambda):
            pending.extend(ast.iter_child_nodes(current))


class Scope:
    """The module around a statement. `foreign` has the names that it imports, and plain aliases of them."""

    def __init__(self, module: ast.Module) -> None:
        self.functions = {node.name: node for node in module.body if isinstance(node, Function)}
        self.foreign = {bound(node) for node in ast.walk(module) if isinstance(node, ast.alias)}
        for node in module.body:
            if isinstance(node, ast.Assign) and root(node.value) in self.foreign | {"__import__"}:
                is_alias = not isinstance(node.value, ast.Call) or "import" in dotted(node.value)
                self.foreign.update(root(target) for target in node.targets if is_alias)

    def effect(self, statement: ast.stmt, binds: Set[str] = frozenset()) -> Effect:
        if is_main_guard(statement):
            runs_tests = all(re.search(r"main\(|^import |^test", ast.unparse(s)) for s in _body(statement))
            return Effect.NONE if runs_tests else Effect.NEIGHBOURS
        hooked = any(WIDE_HOOK.fullmatch(name) for name in binds) and not _only_declares(statement)
        if hooked or self._patches(statement) or _patches_runner(statement):
            return Effect.RUN
        options = fixture_options(statement) or {}
        if options.get("autouse") or None in options:
            wide = options.get("scope") in ("session", "package")
            return Effect.RUN if wide else Effect.NEIGHBOURS
        if "TYPE_CHECKING" in binds and not re.match(r"from typing|.* = False$", ast.unparse(statement)):
            return Effect.RUN  # what it guards is otherwise taken never to run
        if any(NEAR_HOOK.fullmatch(name) for name in binds) or any(map(_acts, on_import(statement))):
            return Effect.NEIGHBOURS
        return Effect.NONE

    def _patches(self, statement: ast.stmt) -> bool:
        """Return whether importing it changes another module, itself or through this one's functions."""
        pending, entered = [(node, True) for node in on_import(statement)], set()
        while pending:
            node, outermost = pending.pop()
            if self._reaches_out(node, outermost):
                return True
            is_decorator = outermost and node in getattr(statement, "decorator_list", ())
            called = dotted(node) if isinstance(node, ast.Name if is_decorator else ast.Call) else ""
            if called in self.functions and called not in entered:
                entered.add(called)
                pending += [(n, False) for s in self.functions[called].body for n in on_import(s)]
        return False

    def _reaches_out(self, node: ast.AST, outermost: bool) -> bool:
        if isinstance(node, ast.Global):
            return True
        if stores(node):
            return root(node) in self.foreign or root(node) in ("globals", "__import__", "__builtins__")
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and outermost:
            name = dotted(node.value)
            harmless = HARMLESS_CALLS.fullmatch(name) or SKIPS.search(name)
            patches = root(node.value) in self.foreign and not harmless
        else:
            patches = isinstance(node, ast.Call) and bool(TAMPERS.search(dotted(node)))
        return patches and "DJANGO_SETTINGS_MODULE" not in ast.unparse(node)


def _body(node: ast.AST) -> list[ast.stmt]:
    return list(getattr(node, "body", ()))


def _acts(node: ast.AST) -> bool:
    """Return whether it skips its module, or changes something that is already there."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return not HARMLESS_CALLS.fullmatch(dotted(node.value)) or root(node.value) == "sys"
    if isinstance(node, ast.Call) and MUTATES.search(dotted(node)):
        return True
    if isinstance(node, ast.Call):
        return bool(SKIPS.search(dotted(node))) and not re.search(r"mark\.|unittest\.|^skip$", dotted(node))
    return isinstance(node, ast.Raise | ast.Delete) or stores(node)


def _patches_runner(statement: ast.stmt) -> bool:
    """Return whether it assigns to a part of a runner, which outlasts any test that does so."""
    return any(stores(node) and root(node) in RUNNERS for node in ast.walk(statement))


def _only_declares(hook: ast.stmt) -> bool:
    """Return whether a hook registers marks or options, and does nothing else."""
    lines = [ast.unparse(s) for s in _body(hook) if not isinstance(getattr(s, "value", 0), ast.Constant)]
    declares = re.compile(r"config\.addinivalue_line\('markers', '|parser\.addoption\('")
    return bool(lines) and all(map(declares.match, lines)) and len(list(calls(hook))) == len(lines)
