"""Decide whether a model's code is a whole file, or else put its definitions into the file by name."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from jumar.agents.model.files import BadEdit
from jumar.agents.model.outline import (
    IDENTIFIER,
    Block,
    definitions,
    first_line,
    indentation,
    is_python,
    outline,
    parse_python,
    reindent,
)
from jumar.models.replies import lines_of

_EXAMPLE = re.compile(r"\b(print|assert|console\.log|puts)\b")

LineEdit = tuple[range, list[str]]  # these lines of the file become those


def is_whole_file(path: str, old: str, new: str, *, own: bool) -> bool:
    """Return whether `new` can replace `old` without losing anything by accident.

    In a file that is the model's `own` to rewrite, helpers that nothing calls any more may go.
    """
    before, after = outline(path, old), outline(path, new)
    old_lines, new_lines = lines_of(old.strip()), lines_of(new.strip())
    same_start = new_lines[:1] == old_lines[:1]
    comparable = len(new_lines) * 2 > len(old_lines)
    if not any(definitions(before)):
        return same_start or comparable or len(old_lines) < 10
    lost = _bound(before) - _bound(after)
    if indentation(new.lstrip("\n")) or not after or lost & _used(path, new):
        return False
    if same_start and comparable and new_lines[-1] == old_lines[-1] and not before[0].is_definition:
        return True
    lost -= {name for block in before if block.kind == "import" for name in block.names}
    if own:
        return lost <= _reached(path, before, _bound(after))
    only_definitions = all(block.is_definition for block in after) and not before[0].is_definition
    return not lost and not only_definitions and _unnamed(after) >= _unnamed(before)


def _reached(path: str, blocks: Sequence[Block], names: set[str]) -> set[str]:
    """Return `names`, and all that their definitions among `blocks` use, directly or not."""
    unvisited = set(blocks)
    while found := {block for block in unvisited if names.intersection(block.names)}:
        unvisited -= found
        names = names.union(*(_used(path, block.text) for block in found))
    return names


def _bound(blocks: Sequence[Block]) -> set[str]:
    return {name for block in [*blocks, *definitions(blocks)] for name in block.names}


def _unnamed(blocks: Sequence[Block]) -> int:
    """Count the statements that bind no name, such as a docstring or a main block."""
    return sum(block.kind == "other" for block in blocks)


def _used(path: str, text: str) -> set[str]:
    statements = parse_python(text) if is_python(path) else None
    if statements is None:
        return set(IDENTIFIER.findall(text))
    nodes = [node for statement in statements for node in ast.walk(statement)]
    return {getattr(node, "id", None) or getattr(node, "attr", "") for node in nodes}


def splice(path: str, old: str, code: str) -> str:
    """Return `old` with each definition replaced by that of its name in `code`. Add new ones and imports."""
    was_valid = is_python(path) and parse_python(old) is not None
    if was_valid and parse_python(code) is None:
        raise BadEdit(f"The code for {path} is not valid Python.")
    blocks = outline(path, code.rstrip() + "\n")
    if not any(block.names for block in blocks):
        raise BadEdit(f"The code is neither all of {path} nor a whole function. Use a SEARCH/REPLACE block.")
    old += "" if old.endswith("\n") else "\n"
    changes = _Splicer(path, old, _used(path, code)).changes(outline(path, old), blocks)
    lines, result, done = lines_of(old), [], 0
    for span, new in sorted(changes, key=lambda change: (change[0].start, change[0].stop)):
        if span.start < done:
            raise BadEdit(f"The code changes one part of {path} twice.")
        result += [*lines[done : span.start], *new]
        done = span.stop
    text = "".join([*result, *lines[done:]])
    if was_valid and parse_python(text) is None:
        raise BadEdit(f"With this code, {path} is not valid Python.")
    return text


@dataclass(frozen=True)
class _Splicer:
    path: str
    old: str
    used: set[str]  # the names that the new code uses

    def changes(self, scope: Sequence[Block], blocks: Sequence[Block]) -> Iterator[LineEdit]:
        """Yield the changes that put `blocks` into `scope`, a file's blocks or a class's members."""
        blocks = self._without_examples(scope, blocks)
        matches = [self._find_match(scope, block) for block in blocks]
        first = next(filter(None, matches), None)
        anchor = next((p for p in scope if first and first.lines.start in p.lines), None)
        passed = False
        for block, match in zip(blocks, matches, strict=True):
            if match:
                yield from self._replace(match, block)
                passed, anchor = True, next(p for p in scope if match.lines.start in p.lines)
            elif block.kind == "import":
                yield from self._import(scope, block)
            elif block.names:
                yield self._insert(block, anchor or scope[-1], after=passed or not anchor)
            elif not self._is_redundant(block):
                line = lines_of(block.text)[0].strip()[:80]
                problem = f"It is not clear where `{line}` goes in {self.path}."
                raise BadEdit(f"{problem} Use a SEARCH/REPLACE block.")

    def _without_examples(self, scope: Sequence[Block], blocks: Sequence[Block]) -> Sequence[Block]:
        """Drop the trailing lines that only try the code out."""
        last = max((n for n, block in enumerate(blocks) if block.is_definition), default=len(blocks))
        if not _EXAMPLE.search("".join(block.text for block in blocks[last + 1 :])):
            return blocks
        wanted = _bound(scope) | _used(self.path, "".join(block.text for block in blocks[: last + 1]))
        return [block for n, block in enumerate(blocks) if n <= last or wanted.intersection(block.names)]

    def _find_match(self, scope: Sequence[Block], block: Block) -> Block | None:
        if block.kind in ("import", "other"):
            return None
        pool = definitions(scope) if block.is_definition else scope
        found = [old for old in pool if (old.kind, old.names) == (block.kind, block.names)]
        if len(found) < 2:
            return found[0] if found else None
        likeness = {old: SequenceMatcher(None, old.text.split(), block.text.split()).ratio() for old in found}
        best, second = sorted(found, key=lambda old: -likeness[old])[:2]
        if likeness[best] - likeness[second] < 0.05:
            raise BadEdit(f"{self.path} has more than one `{block.names[0]}`. Use a SEARCH/REPLACE block.")
        return best

    def _replace(self, old: Block, new: Block) -> Iterator[LineEdit]:
        if _bound(old.members) - _bound(new.members) and new.members:
            yield from self.changes(old.members, new.members)
            return
        lines = _indented(new, like=old)
        if is_python(self.path) and old.is_definition:
            lines = _keep_header(lines_of(old.text), lines)
        yield old.lines, lines

    def _import(self, scope: Sequence[Block], block: Block) -> Iterator[LineEdit]:
        needed = {name.partition(".")[0] for name in set(block.names) - _bound(scope)} & self.used
        if needed if block.names else block.text not in self.old:
            imports = [old for old in scope if old.kind == "import"]
            first = next((old for old in scope if old.names), scope[0])
            at = imports[-1].lines.stop if imports else first.lines.start
            yield range(at, at), _indented(block, like=scope[0]) + ["\n"] * (not imports)

    def _insert(self, block: Block, anchor: Block, *, after: bool) -> LineEdit:
        lines = _indented(block, like=anchor)
        gap = ["\n"] * (2 if is_python(self.path) and not indentation(lines[0]) else 1)
        at = anchor.lines.stop if after else anchor.lines.start
        return range(at, at), gap + lines if after else lines + gap

    def _is_redundant(self, block: Block) -> bool:
        """Return whether it is a docstring, a placeholder, or a statement that the file already has."""
        text = block.text.strip()
        return text.startswith(('"""', "'''", "...")) or text == "pass" or text in self.old


def _indented(block: Block, like: Block) -> list[str]:
    return reindent(lines_of(block.text), indentation(block.text), indentation(like.text))


def _keep_header(old: list[str], new: list[str]) -> list[str]:
    """Return the new Python definition, with the old one's decorators and docstring if it has none."""
    kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    before, after = (next(iter(parse_python("".join(lines)) or []), None) for lines in (old, new))
    if not (isinstance(before, kinds) and isinstance(after, kinds)):
        return new
    docstring, body = before.body[0], after.body[0]
    alike = docstring.col_offset == body.col_offset == len(indentation(new[body.lineno - 1]))
    if ast.get_docstring(before) and not ast.get_docstring(after) and alike:
        at = first_line(body)
        while new[at - 1].lstrip().startswith("#") or not new[at - 1].strip():
            at -= 1
        new = [*new[:at], *old[docstring.lineno - 1 : docstring.end_lineno], *new[at:]]
    return new if after.decorator_list else [*old[: before.lineno - 1], *new]
