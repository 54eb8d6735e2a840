"""Test files in languages that Jumar has no grammar for: whole new test blocks are additions."""

import re
from collections.abc import Sequence

from jumar.admission.suite.differences import Addition, Difference, Edit, label, text_of

OPENS_TEST = re.compile(
    r"@(Parameterized)?Test\b|\[(Fact|Theory|Test|TestMethod)\b|#\[Test\b|@test |TEST(_[FP]|_CASE)?\("
    r"|(def|func|(public )?function) test|(it|test|describe|context|specify)[ (]['\"]|Scenario( Outline)?:"
)
IMPORTS = re.compile(r"(import|using|use) [\w.\\ ]+;?$|#include <")
COMMENT = re.compile(r"//|# |#$")
CLOSERS = ("}", "end", "});", "})", "};")


def compare(old: bytes, new: bytes) -> Sequence[Difference]:
    before, after = _lines(old), _lines(new)
    additions, kept, position = [], 0, 0
    while position < len(after):
        line = after[position]
        block = after[position : _end(after, position)] if OPENS_TEST.match(line.lstrip()) else []
        # Tests begin alike, as with `@Test`, so only the signature tells a new one from an old one.
        if block and _heading(block) != before[kept : kept + len(_heading(block))]:
            additions.append(Addition(f"adds {label(_heading(block)[-1])}"))
            position += len(block)
        elif kept < len(before) and line == before[kept]:
            kept, position = kept + 1, position + 1
        elif IMPORTS.match(line):
            position += 1
        else:
            return [Edit("is edited")]
    return additions if kept == len(before) else [Edit("is edited")]


def _lines(content: bytes) -> list[str]:
    lines = (line.rstrip() for line in text_of(content).split("\n"))
    return [line for line in lines if line and not COMMENT.match(line.lstrip())]


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_annotation(line: str) -> bool:
    return line.lstrip().startswith(("@", "[", "#[")) and not line.endswith("{")


def _heading(block: list[str]) -> list[str]:
    length = next((index for index, line in enumerate(block) if not _is_annotation(line)), 0)
    return block[: length + 1]


def _end(lines: list[str], start: int) -> int:
    """Return where the block that opens at `start` ends, going by indentation."""
    depth = _depth(lines[start])
    position = next((i + 1 for i in range(start, len(lines)) if not _is_annotation(lines[i])), len(lines))
    while position < len(lines) and (_depth(lines[position]) > depth or lines[position].strip() == "{"):
        position += 1
    closed = position < len(lines) and _depth(lines[position]) == depth and lines[position].strip() in CLOSERS
    return position + closed
