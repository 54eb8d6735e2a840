"""Puts the recorder's calls into a module as it is compiled. Its file, lines and call stack stay as they are.

The rewritten code finds the recorder in the built-in name `__jumar__`.
"""

from __future__ import annotations

import ast
from itertools import takewhile
from typing import Any, Iterator

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_SCOPES = (*_FUNCTIONS, ast.Lambda, ast.ClassDef)


def rewrite(module: ast.Module, path: str, watched: dict[str, Any]) -> None:
    """Change the module as `watched`, a file of the plan, asks."""
    _Rewriter(path, watched).visit(module)
    start = len(list(takewhile(_must_come_first, module.body)))
    if start < len(module.body):
        module.body.insert(start, _statement(_call("loaded", f"{path}::"), module.body[start]))
    ast.fix_missing_locations(module)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, path: str, watched: dict[str, Any]) -> None:
        self.path, self.watched, self.lines = path, watched, set(watched["lines"])
        self.scopes: list[Any] = []

    def visit(self, node: ast.AST) -> Any:
        is_scope = isinstance(node, (*_FUNCTIONS, ast.ClassDef))
        line = getattr([*getattr(node, "decorator_list", ()), node][0], "lineno", 0)
        marked = isinstance(node, ast.stmt) and line in self.lines and not _is_docstring(node)
        self.scopes += [node] * is_scope
        self.generic_visit(node)
        if is_scope:
            self._watch(node, ".".join(scope.name for scope in self.scopes))
            self.scopes.pop()
        return [_statement(_call("hit", self.path, line), node), node] if marked else node

    def _watch(self, node: Any, name: str) -> None:
        identity = f"{self.path}::{name}"
        if isinstance(node, ast.ClassDef):
            for owner, _, method in (each.rpartition(".") for each in self.watched["inherited"]):
                if owner == name:
                    node.decorator_list.append(ast.copy_location(_call("inherit", identity, method), node))
        elif name in self.watched["functions"]:
            static = any(getattr(each, "id", "") == "staticmethod" for each in node.decorator_list)
            is_method = len(self.scopes) > 1 and isinstance(self.scopes[-2], ast.ClassDef) and not static
            _record(node, identity, is_method)


def _record(function: Any, identity: str, is_method: bool) -> None:
    """Put the body in `with __jumar__.enter(...)`, and pass what it returns and yields to the recorder."""
    own = list(_own_nodes(function))
    for node in own:
        if isinstance(node, (ast.Return, ast.Yield)) and node.value:
            node.value = _call("returned" if isinstance(node, ast.Return) else "yielded", node.value)
        elif isinstance(node, ast.YieldFrom):
            node.value = _call("delegated", node.value)
    given = function.args
    parameters = [*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg]
    values = ast.Tuple([ast.Name(each.arg, ast.Load()) for each in parameters if each], ast.Load())
    key = f"{identity}@{function.lineno}"  # a property's getter and setter have one name
    docstring = function.body[: _is_docstring(function.body[0])]
    body = function.body[len(docstring) :] or [ast.Pass()]
    block = ast.With([ast.withitem(_call("enter", key, values), None)], body)
    function.body = [*docstring, ast.copy_location(block, function)]
    function.decorator_list.append(ast.copy_location(_call("register", key, is_method), function))


def _own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(scope):
        if not isinstance(child, _SCOPES):
            yield child
            yield from _own_nodes(child)


def _call(method: str, *arguments: Any) -> ast.Call:
    nodes = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments]
    return ast.Call(ast.Attribute(ast.Name("__jumar__", ast.Load()), method, ast.Load()), nodes, [])


def _statement(call: ast.Call, before: ast.AST) -> ast.stmt:
    return ast.copy_location(ast.Expr(call), before)


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str)


def _must_come_first(node: ast.AST) -> bool:
    return _is_docstring(node) or (isinstance(node, ast.ImportFrom) and node.module == "__future__")
