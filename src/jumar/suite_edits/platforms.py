"""Works out on which platforms and versions of Python a condition holds, however it is worded."""

import ast
from collections import namedtuple
from functools import lru_cache
from types import SimpleNamespace

SYSTEMS = {
    "linux": "Linux",
    "darwin": "Darwin",
    "win32": "Windows",
    "cygwin": "CYGWIN_NT",
    "freebsd14": "FreeBSD",
}
Version = namedtuple("Version", "major minor micro")
VERSIONS = [Version(2, 7, 0), *(Version(3, minor, micro) for minor in range(30) for micro in (0, 99))]

# An expression is evaluated only if it is made of these, with which it can only read and compare.
_NODES = (
    *(ast.Expression, ast.BoolOp, ast.boolop, ast.UnaryOp, ast.Not, ast.Compare, ast.cmpop, ast.Load),
    *(ast.Constant, ast.Tuple, ast.List, ast.Set, ast.Subscript, ast.Slice, ast.Name, ast.Call),
)
_ATTRIBUTES = frozenset(
    {"platform", "version_info", "major", "minor", "name", "system", "startswith", "lower"}
)
LONGEST = 300


@lru_cache(maxsize=256)
def where_true(condition: str) -> frozenset[str] | None:
    """Return each platform and version on which it holds, or None if it depends on anything else."""
    if len(condition) > LONGEST:
        return None
    try:
        tree = ast.parse(f"({condition})", mode="eval")
        if not all(map(_only_reads, ast.walk(tree))):
            return None
        code = compile(tree, "<condition>", "eval")
        machines = ((platform, version) for platform in SYSTEMS for version in VERSIONS)
        return frozenset(str(each) for each in machines if eval(code, _modules(*each)))
    except (SyntaxError, ValueError, NameError, AttributeError, TypeError, LookupError):
        return None


def _only_reads(node: ast.AST) -> bool:
    return node.attr in _ATTRIBUTES if isinstance(node, ast.Attribute) else isinstance(node, _NODES)


def _modules(platform: str, version: Version) -> dict[str, object]:
    return {
        "__builtins__": {},
        "sys": SimpleNamespace(platform=platform, version_info=version),
        "os": SimpleNamespace(name="nt" if platform == "win32" else "posix"),
        "platform": SimpleNamespace(system=lambda: SYSTEMS[platform]),
    }
