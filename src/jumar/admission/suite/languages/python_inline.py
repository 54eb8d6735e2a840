"""Tests that live inside the Python code under repair: doctests, self-tests and bare assertions."""

import ast
import re
from collections.abc import Iterator
from typing import cast

from jumar.admission.suite.differences import bytes_of, text_of
from jumar.admission.suite.languages import python
from jumar.admission.suite.languages.outline import Effect, OutlineItem
from jumar.admission.suite.languages.python_effects import Function, escapes, is_main_guard
from jumar.admission.suite.languages.syntax import SyntaxNode

SELF_TEST = re.compile(r"_*(self_?|run_|smoke_?)?(tests?(_\w+)?|check)$|Test[A-Z_]|\w+Tests?$")
CHECKS = re.compile(r"\bassert|self_?test|\b(doctest|unittest|pytest)\b|\b_*(run_)?tests?(_\w+)?\(")
MODULE = "the module"
Documented = ast.Module | ast.ClassDef | Function


def self_tests(content: bytes) -> list[OutlineItem]:
    return python.outline(content, _checks)


def runner_setting(content: bytes) -> list[OutlineItem]:
    """Return the choice of a test runner, the only one of Django's settings that is the suite's."""
    lines = re.findall(r"^.*\bTEST_RUNNER\b.*$", text_of(content), re.MULTILINE)
    code = filter(None, (line.partition("#")[0].replace("'", '"').replace(" ", "") for line in lines))
    return [OutlineItem("TEST_RUNNER", SyntaxNode("setting", line), effect=Effect.RUN) for line in code]


def doctests(content: bytes) -> list[OutlineItem]:
    found = ((name, ast.get_docstring(node) or "") for name, node in _documented(python.parse(content)))
    return [item for name, text in found for item in _examples(f"the doctest of {name}", text)]


def text_doctests(content: bytes) -> list[OutlineItem]:
    return _examples("the doctest", text_of(content))


def merge_doctests(onto: bytes, source: bytes) -> bytes:
    """Return the code of `onto` with the examples of `source`. A new function gets an empty body."""
    module = python.parse(onto)
    known = dict(_documented(module))
    for name, theirs in _documented(python.parse(source)):
        if name not in known and isinstance(theirs, ast.ClassDef | Function):
            keyword = "class" if isinstance(theirs, ast.ClassDef) else "def"
            (empty,) = ast.parse(f"{keyword} {theirs.name}(): pass").body
            known[name] = cast(Documented, empty)
            body = known[name.rpartition(".")[0] or MODULE].body
            body.insert(next((i for i, s in enumerate(body) if is_main_guard(s)), len(body)), empty)
        if ">>>" in (text := ast.get_docstring(theirs, clean=False) or ""):
            node = known[name]
            node.body[: int(ast.get_docstring(node) is not None)] = [ast.Expr(ast.Constant(text))]
    return bytes_of(ast.unparse(module))


def merge_self_tests(onto: bytes, source: bytes) -> bytes:
    module = python.parse(onto)
    module.body = [statement for statement in module.body if not _checks(statement)]
    module.body += filter(_checks, python.parse(source).body)
    return bytes_of(ast.unparse(module))


def _checks(statement: ast.stmt) -> bool:
    if isinstance(statement, Function | ast.ClassDef):
        vague = statement.name == "check" and "assert" not in ast.unparse(statement)
        return bool(SELF_TEST.match(statement.name)) and not vague
    if isinstance(statement, ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign):
        return False
    ends_early = escapes(statement) and not is_main_guard(statement)
    return ends_early or bool(CHECKS.search(ast.unparse(statement)))


def _documented(node: Documented, name: str = "") -> Iterator[tuple[str, Documented]]:
    yield name or MODULE, node
    for inner in node.body:
        if isinstance(inner, ast.ClassDef | Function):
            yield from _documented(inner, f"{name}.{inner.name}".lstrip("."))


def _examples(name: str, text: str) -> list[OutlineItem]:
    from doctest import DocTestParser

    try:
        examples = DocTestParser().get_examples(text)
    except ValueError:
        return [OutlineItem(name, SyntaxNode("malformed", text))]
    # An example that expects no output is a step: it is there to change what later ones see.
    nodes = [SyntaxNode("example" if e.want else "step", repr((e.source, e.want))) for e in examples]
    node = SyntaxNode("doctest", "", nodes, accepts=lambda new, rest, _: not rest or new.kind == "example")
    return [OutlineItem(name, node)] if nodes else []
