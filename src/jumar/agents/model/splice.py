"""Code that a model wrote for a file: is it the whole file, or definitions to put in by name?"""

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

_TRIAL = re.compile(r"\b(print|assert|console\.log|puts)\b")

Change = tuple[range, list[str]]  # these lines of the file become those


def is_whole_file(path: str, old: str, new: str, *, own: bool) -> bool:
    """Whether `new` can stand for `old` without losing anything by accident.

    In a file that is the model's `own` to rewrite, helpers that nothing calls any more may go.
    """
    before, after = outline(old, is_python(path)), outline(new, is_python(path))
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
    lost -= {name for part in before if part.kind == "import" for name in part.names}
    if own:
        return lost <= _reached(path, old, _bound(after))
    only_definitions = all(part.is_definition for part in after) and not before[0].is_definition
    return not lost and not only_definitions and _loose(after) >= _loose(before)


def _reached(path: str, text: str, names: set[str]) -> set[str]:
    """`names`, and all that their definitions in `text` use, directly or not."""
    lines = lines_of(text)
    unvisited = set(outline(text, is_python(path)))
    while found := {part for part in unvisited if names.intersection(part.names)}:
        unvisited -= found
        names = names.union(*(_used(path, part.text(lines)) for part in found))
    return names


def _bound(parts: Sequence[Block]) -> set[str]:
    return {name for part in [*parts, *definitions(parts)] for name in part.names}


def _loose(parts: Sequence[Block]) -> int:
    """Statements without a name, such as a docstring or a main block, whose loss no name would show."""
    return sum(part.kind == "other" for part in parts)


def _used(path: str, text: str) -> set[str]:
    statements = parse_python(text) if is_python(path) else None
    if statements is None:
        return set(IDENTIFIER.findall(text))
    nodes = [node for statement in statements for node in ast.walk(statement)]
    return {getattr(node, "id", None) or getattr(node, "attr", "") for node in nodes}


def splice(path: str, old: str, code: str) -> str:
    """`old` with each definition in `code` in the place of its namesake. New ones and imports are added."""
    python = is_python(path)
    if python and parse_python(code) is None and parse_python(old) is not None:
        raise BadEdit(f"The code for {path} is not valid Python.")
    parts = outline(code, python)
    if not any(part.names for part in parts):
        raise BadEdit(f"The code is neither all of {path} nor a whole function. Use a SEARCH/REPLACE block.")
    lines = lines_of(old if old.endswith("\n") else f"{old}\n")
    splicer = _Splicer(path, lines, lines_of(code.rstrip() + "\n"), _used(path, code))
    changes = sorted(splicer.changes(outline(old, python), parts), key=lambda c: (c[0].start, c[0].stop))
    result, done = [], 0
    for span, new in changes:
        if span.start < done:
            raise BadEdit(f"The code changes one part of {path} twice.")
        result += [*lines[done : span.start], *new]
        done = span.stop
    text = "".join([*result, *lines[done:]])
    if python and parse_python(text) is None and parse_python(old) is not None:
        raise BadEdit(f"With this code, {path} is not valid Python.")
    return text


@dataclass(frozen=True)
class _Splicer:
    path: str
    old: list[str]
    new: list[str]
    used: set[str]

    def changes(self, scope: Sequence[Block], parts: Sequence[Block]) -> Iterator[Change]:
        """Put `parts` into `scope`, which is the file's parts or a class's members."""
        parts = self._without_examples(scope, parts)
        namesakes = [self._namesake(scope, part) for part in parts]
        first = next(filter(None, namesakes), None)
        anchor = next((p for p in scope if first and first.lines.start in p.lines), None)
        passed = False
        for part, namesake in zip(parts, namesakes, strict=True):
            if namesake:
                yield from self._replace(namesake, part)
                passed, anchor = True, next(p for p in scope if namesake.lines.start in p.lines)
            elif part.kind == "import":
                yield from self._import(scope, part)
            elif part.names:
                yield self._insert(part, anchor or scope[-1], after=passed or not anchor)
            elif not self._is_idle(part):
                line = self.new[part.lines.start].strip()[:80]
                raise BadEdit(
                    f"It is not clear where `{line}` goes in {self.path}. Use a SEARCH/REPLACE block."
                )

    def _without_examples(self, scope: Sequence[Block], parts: Sequence[Block]) -> Sequence[Block]:
        """Models like to end with a few lines that try the code out."""
        last = max((n for n, part in enumerate(parts) if part.is_definition), default=len(parts))
        if not _TRIAL.search("".join(part.text(self.new) for part in parts[last + 1 :])):
            return parts
        wanted = _bound(scope) | _used(self.path, "".join(part.text(self.new) for part in parts[: last + 1]))
        return [part for n, part in enumerate(parts) if n <= last or wanted.intersection(part.names)]

    def _namesake(self, scope: Sequence[Block], part: Block) -> Block | None:
        if part.kind in ("import", "other"):
            return None
        pool = definitions(scope) if part.is_definition else scope
        found = [old for old in pool if (old.kind, old.names) == (part.kind, part.names)]
        if len(found) < 2:
            return found[0] if found else None
        words = part.text(self.new).split()
        likeness = {old: SequenceMatcher(None, old.text(self.old).split(), words).ratio() for old in found}
        best, second = sorted(found, key=lambda old: -likeness[old])[:2]
        if likeness[best] - likeness[second] < 0.05:
            raise BadEdit(f"{self.path} has more than one `{part.names[0]}`. Use a SEARCH/REPLACE block.")
        return best

    def _replace(self, old: Block, new: Block) -> Iterator[Change]:
        if _bound(old.members) - _bound(new.members) and new.members:
            yield from self.changes(old.members, new.members)
            return
        lines = self._indented(new, like=old)
        if is_python(self.path) and old.is_definition:
            lines = _with_trimmings(self.old[old.lines.start : old.lines.stop], lines)
        yield old.lines, lines

    def _import(self, scope: Sequence[Block], part: Block) -> Iterator[Change]:
        needed = {name.partition(".")[0] for name in set(part.names) - _bound(scope)} & self.used
        if needed if part.names else part.text(self.new) not in "".join(self.old):
            imports = [old for old in scope if old.kind == "import"]
            at = (
                imports[-1].lines.stop
                if imports
                else next((p for p in scope if p.names), scope[0]).lines.start
            )
            yield range(at, at), self._indented(part, like=scope[0]) + ["\n"] * (not imports)

    def _insert(self, part: Block, anchor: Block, *, after: bool) -> Change:
        lines = self._indented(part, like=anchor)
        gap = ["\n"] * (2 if is_python(self.path) and not indentation(lines[0]) else 1)
        at = anchor.lines.stop if after else anchor.lines.start
        return range(at, at), gap + lines if after else lines + gap

    def _is_idle(self, part: Block) -> bool:
        """A docstring, a placeholder, or a statement that the file already has."""
        text = part.text(self.new).strip()
        return text.startswith(('"""', "'''", "...")) or text == "pass" or text in "".join(self.old)

    def _indented(self, part: Block, like: Block) -> list[str]:
        lines = self.new[part.lines.start : part.lines.stop]
        return reindent(lines, indentation(lines[0]), indentation(self.old[like.lines.start]))


def _with_trimmings(old: list[str], new: list[str]) -> list[str]:
    """The new Python definition, with the old one's decorators and docstring where it has none."""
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
