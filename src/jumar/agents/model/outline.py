"""Split source text into blocks. Python is parsed; other languages are read by their indentation."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from jumar.models.replies import lines_of

Kind = Literal["function", "class", "import", "assignment", "other"]

IDENTIFIER = re.compile(r"[^\W\d]\w*")
DEFINITION = re.compile(
    r"^[ \t]*(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|final|abstract|async) )*"
    r"(?:(?P<keyword>def|function\*?|func(?: \([^)\n]*\))?|fn|fun|class|struct|enum|interface|trait|impl"
    r"|module|type|(?:const|let|var)(?= \w+ = (?:async )?(?:function|\(.{0,200}=>))) (?:self\.)?(?P<name>\w+)"
    r"|(?!(?:if|else|for|while|switch|catch|return|do|try)\b)(?:[\w<>\[\]*&:,]{1,80} ){0,3}\*?(?P<method>\w+)"
    r"\([^;'\"\n]{0,300}\)[^;=()\n]{0,80}\{$)",
    re.MULTILINE,
)
_IMPORT = re.compile(r"\s*(import|from|use|using|require|#include)\b|.{0,200}\brequire\(")
_CONTINUATION = re.compile(r"\s*([)\]{}]|end\b|where\b)")
_COMMENT = re.compile(r"\s*(#(?!include|define)|//|/\*|\*)")
_CONTAINERS = ("class", "impl", "module", "trait")
_DEEPEST = 4


@dataclass(frozen=True)
class Block:
    kind: Kind
    lines: range  # counted from 0, decorators included
    text: str
    names: tuple[str, ...] = ()  # what it binds
    members: tuple["Block", ...] = ()

    @property
    def is_definition(self) -> bool:
        return self.kind in ("function", "class")


@lru_cache(maxsize=256)
def outline(path: str, text: str) -> tuple[Block, ...]:
    lines = lines_of(text)
    if is_python(path) and (statements := parse_python(text)) is not None:
        return tuple(_python_block(statement, lines) for statement in statements)
    return tuple(_indented_blocks(lines, range(len(lines)), 0))


def is_python(path: str) -> bool:
    return path.endswith((".py", ".pyi"))


def definitions(blocks: Sequence[Block]) -> Iterator[Block]:
    """Yield the functions and classes, each class followed by its members."""
    for block in blocks:
        if block.is_definition:
            yield block
            yield from definitions(block.members)


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def reindent(lines: Sequence[str], old: str, new: str) -> list[str]:
    return [new + line[len(old) :] if line.strip() and line.startswith(old) else line for line in lines]


def parse_python(text: str) -> list[ast.stmt] | None:
    """Return the statements, or None if the code is invalid. It may be indented as a whole."""
    lines = lines_of(text)
    first = next((line for line in lines if line.strip() and not line.lstrip().startswith("#")), "")
    if re.search(r"\r(?!\n)", text):  # Python would number the lines differently
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            if not indentation(first):
                return ast.parse(text).body
            block, *rest = ast.increment_lineno(ast.parse(f"if 1:\n{text}"), -1).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return [*block.body, *rest] if isinstance(block, ast.If) else None


def first_line(node: ast.stmt) -> int:
    decorators: list[ast.expr] = getattr(node, "decorator_list", [])
    return (decorators[0] if decorators else node).lineno - 1


def _python_block(node: ast.stmt, source: Sequence[str]) -> Block:
    end = node.end_lineno or node.lineno
    for number in range(end, len(source)):  # comments that end a body belong to it
        if source[number].lstrip().startswith("#") and len(indentation(source[number])) > node.col_offset:
            end = number + 1
        elif source[number].strip():
            break
    span, text = range(first_line(node), end), "".join(source[first_line(node) : end])
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return Block("function", span, text, (node.name,))
        case ast.ClassDef():
            members = (_python_block(member, source) for member in node.body if member.lineno > node.lineno)
            return Block("class", span, text, (node.name,), tuple(members))
        case ast.Import() | ast.ImportFrom():
            return Block("import", span, text, tuple(alias.asname or alias.name for alias in node.names))
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return Block("assignment", span, text, (name,))
    return Block("other", span, text)


def _indented_blocks(lines: Sequence[str], within: range, depth: int) -> Iterator[Block]:
    """Yield each line together with the lines indented below it and the brackets that close it."""
    spans: list[range] = []
    for number in within:
        line = lines[number]
        if not line.strip() or _COMMENT.match(line):
            continue
        deeper = spans and len(indentation(line)) > len(indentation(lines[spans[-1].start]))
        if spans and (deeper or _CONTINUATION.match(line)):
            spans[-1] = range(spans[-1].start, number + 1)
        else:
            spans.append(range(number, number + 1))
    for span in spans:
        header, text = DEFINITION.match(lines[span.start]), "".join(lines[span.start : span.stop])
        if not header:
            yield Block("import" if _IMPORT.match(lines[span.start]) else "other", span, text)
        elif header["keyword"] in _CONTAINERS and depth < _DEEPEST:
            body = span[1:-1] if _CONTINUATION.match(lines[span[-1]]) else span[1:]
            members = tuple(_indented_blocks(lines, body, depth + 1))
            yield Block("class", span, text, (header["name"],), members)
        else:
            yield Block("function", span, text, (header["name"] or header["method"],))
