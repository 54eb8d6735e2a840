"""Extract code blocks and JSON from a model's reply."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

MAX_JSON_STARTS = 500  # bounds the work on a reply full of braces

_THOUGHTS = re.compile(r"\s*<(think|thinking|reasoning)>.*?(</\1>|\Z)", re.DOTALL)
_END_OF_THOUGHTS = re.compile(r"^</think>[ \t]*$", re.MULTILINE)
_FENCE = re.compile(r"( *)(`{3,}|~{3,})([^`]*)")
_OBJECT_START = re.compile(r'\{\s*"')
_LINE = re.compile(r"[^\n]*\n|[^\n]+")

T = TypeVar("T", bound=BaseModel)


@dataclass(frozen=True)
class CodeBlock:
    info: str  # what follows the opening fence, such as "python"
    code: str
    before: str  # the text between the last block and this one
    closed: bool
    fence: str = "```"


def lines_of(text: str) -> list[str]:
    """Split at line feeds only, unlike `splitlines`, and keep the endings."""
    return _LINE.findall(text)


def without_thoughts(text: str) -> str:
    """Remove the reasoning that some models put first. The same tags in code are kept."""
    if thoughts := _THOUGHTS.match(text):
        return text[thoughts.end() :].lstrip("\n")
    end = _END_OF_THOUGHTS.search(text)  # some chat templates supply the opening tag themselves
    if end and "<think>" not in text[: end.start()]:
        return text[end.end() :].lstrip("\n")
    return text


def code_blocks(text: str) -> list[CodeBlock]:
    """Return the fenced blocks. A block may hold another that names its language, as in a README."""
    blocks = []
    prose: list[str] = []
    lines = iter(lines_of(text))
    for line in lines:
        if fence := _FENCE.fullmatch(line.rstrip()):
            code, closed = _fenced(lines, len(fence[1]), fence[2])
            blocks.append(CodeBlock(fence[3].strip(), code, "".join(prose), closed, fence[2]))
            prose = []
        else:
            prose.append(line)
    return blocks


def _fenced(lines: Iterator[str], indent: int, marker: str) -> tuple[str, bool]:
    code: list[str] = []
    depth = 1
    for line in lines:
        fence = _FENCE.fullmatch(line.rstrip())
        if fence and fence[2].startswith(marker) and len(fence[1]) < indent + 4:
            depth += 1 if fence[3] else -1
            if not depth:
                break
        code.append(line)
    if all(line.startswith(" " * indent) for line in code if line.strip()):
        code = [line.removeprefix(" " * indent) for line in code]
    return "".join(code), not depth


def json_objects(text: str) -> list[dict[str, Any]]:
    """Return the outermost JSON objects in the text. Their strings may hold raw line breaks."""
    decoder = json.JSONDecoder(strict=False)
    objects, end = [], 0
    starts = (match.start() for match in _OBJECT_START.finditer(text) if match.start() >= end)
    for start in islice(starts, MAX_JSON_STARTS):
        with suppress(ValueError, RecursionError):
            value, end = decoder.raw_decode(text, start)
            objects.append(value)
    return objects


def parse_reply(text: str, kind: type[T]) -> T | None:
    """Return the last JSON object that is a valid `kind`, since models correct themselves."""
    for value in reversed(json_objects(without_thoughts(text))):
        if value.keys() & kind.model_json_schema()["properties"].keys():
            with suppress(ValidationError):
                return kind.model_validate(value)
    return None
