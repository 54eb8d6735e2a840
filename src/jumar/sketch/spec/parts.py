"""A projection that is only part of a file: some functions or classes, with what only they use."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tree_sitter import Node

from jumar.findings.source import is_docstring, lines_of, parts_of, text_of, walk
from jumar.sketch.spec.statements import Kind, Module, Statement, assigned_value, declared_by, rewritten
from jumar.text import clip

UNWRITTEN = "To be written from the sketch"


@dataclass(frozen=True)
class Part:
    """The named definitions of one file. All else in the file is the user's, and is *kept*."""

    module: Module
    names: Sequence[str]
    is_used_elsewhere: Callable[[str], bool]  # whether another file of the project uses a name of this one

    @property
    def is_written(self) -> bool:
        return any(_body(each) and UNWRITTEN.encode() not in each.text for each in self._named)

    @property
    def lines(self) -> set[int]:
        """The numbers of the lines that the Developer may change."""
        return {line for each in self._own | self._adjustable for line in lines_of(each.node)}

    def erased(self) -> bytes:
        """Return the file with only the signatures of the part, and without its helpers and its comments."""
        bodies = {each: _body(each) for each in self._named}
        in_bodies = {node for body in bodies.values() if body for node in walk(body)}
        in_signatures = {
            text_of(node) for each in bodies for node in walk(each.node) if node not in in_bodies
        }
        helpers = self._own - self._named
        needed = _reached({each for each in helpers if _names(each) & in_signatures}, helpers)
        left = (each for each in self.module.statements if each not in helpers or each in needed)
        return self.module.joined([self._stub(each) if each in self._named else each for each in left])

    def taken_from(self, new: Module) -> tuple[bytes, list[str]]:
        """Return the file with the part as `new` has it, and what else in `new` differs and was left out."""
        old, header = self.module.statements, self._end_of_header
        places = {key: place for place, each in enumerate(old) for key in self._keys(each)}
        texts, placed = {each.text for each in self._kept}, defaultdict[int, list[Statement]](list)
        waiting: list[Statement] = []  # new helpers, which go before the next statement that has a place
        left_out, last = [], header - 1
        for each in new.statements:
            place = next((places[key] for key in self._keys(each) if key in places), None)
            is_taken = each.text not in texts and self._may_add(each)
            if place is not None and place >= header:
                placed[2 * place] += [*waiting, *[each] * is_taken]
                waiting, last = [], place
            elif is_taken:
                (placed[2 * last + 1] if each.kind is Kind.IMPORT and not waiting else waiting).append(each)
            if not (is_taken or each.text in texts or each.kind is Kind.PROSE):
                left_out.append(next(iter(each.binds), clip(each.text.decode(errors="replace").strip(), 40)))
        is_placed = any(each in self._named for each in old[last : last + 1])
        placed[2 * (last if is_placed else self._last_definition) + 1] += waiting
        taken = [each for group in placed.values() for each in group]
        for place, each in enumerate(old):
            if each in self._kept and not self._is_replaced(each, taken, new):
                placed[2 * place].append(each)
        statements = [each for place in sorted(placed) for each in placed[place]]
        return self.module.joined(statements, new.statements), left_out

    def documented_as(self, old: "Part") -> bytes:
        """Return the file with the docstrings and leading comments that the part has in `old`."""
        earlier = {name: each for each in old._named for name in each.binds if _documentation(each)}
        statements = list(self.module.statements)
        for name, documented in earlier.items():
            if found := self.module.defining(name):
                target = found[-1] if self.module.is_python else found[0]  # among its overloads
                statements[self.module.statements.index(target)] = _with_documentation(target, documented)
        return self.module.joined(statements)

    @cached_property
    def _named(self) -> set[Statement]:
        return {each for name in self.names for each in self.module.defining(name)}

    @cached_property
    def _own(self) -> set[Statement]:
        """The named statements, and the imports and private helpers that nothing else uses."""
        exports_imports = self.module.source.path.endswith("__init__.py")
        kinds = {Kind.DEFINITION, Kind.CONSTANT, *([] if exports_imports else [Kind.IMPORT])}
        return self._used_only_by_part(lambda each: each.kind in kinds and not each.public)

    @cached_property
    def _adjustable(self) -> set[Statement]:
        """The public constants that only the part uses. They may get another value, and are never removed."""
        used = self._used_only_by_part(lambda each: each in self._own or each.kind is Kind.CONSTANT)
        return used - self._own

    @cached_property
    def _kept(self) -> set[Statement]:
        return {*self.module.statements} - self._own

    def _used_only_by_part(self, is_eligible: Callable[[Statement], bool]) -> set[Statement]:
        eligible = [each for each in self.module.statements if is_eligible(each)]
        reached = _reached(self._named, eligible) - self._named
        shared = {e for e in reached if e.kind is not Kind.IMPORT and self._is_shared(e)}
        rest = {*self.module.statements} - reached - self._named
        partly_used = {each for each in reached if not _names(each) <= _uses(reached | self._named)}
        return self._named | (reached - _reached(rest | shared | partly_used, reached))

    def _is_shared(self, statement: Statement) -> bool:
        reachable = statement.binds if self.module.is_python else statement.public
        return any(map(self.is_used_elsewhere, reachable))

    def _keys(self, statement: Statement) -> list[object]:
        """Return what identifies a statement that keeps its place, in either version of the file."""
        names = [] if statement.kind is Kind.IMPORT else list(statement.binds)
        if named := [name for name in names if name in self.names]:
            return [*named]
        if statement in self._own and statement.kind is not Kind.IMPORT:
            return []
        return [statement.text, *names]

    @cached_property
    def _fixed_names(self) -> dict[str, str]:
        fixed = self._kept - self._adjustable
        return {name: origin for each in fixed for name, origin in each.binds.items()}

    def _may_add(self, statement: Statement) -> bool:
        """Say whether a new statement binds names, and gives none of the kept ones another meaning."""
        clashes = (name for name in statement.binds if name in self._fixed_names and name not in self.names)
        same = all(statement.binds[name] == self._fixed_names[name] != "" for name in clashes)
        return bool(statement.binds) and same

    def _is_replaced(self, kept: Statement, taken: Sequence[Statement], new: Module) -> bool:
        """Say whether the taken statements do the job of a kept constant or import."""
        bound = {name for each in taken for name in each.binds}
        if kept in self._adjustable:
            return kept.binds.keys() <= bound
        if kept.kind is not Kind.IMPORT or any(each.text == kept.text for each in new.statements):
            return False
        only_for_part = self._part_uses - self._others_use
        needed = {name for name in kept.binds if name.partition(".")[0] not in only_for_part}
        return bool(needed) and needed <= bound

    @cached_property
    def _part_uses(self) -> set[str]:
        return _uses(self._own)

    @cached_property
    def _others_use(self) -> set[str]:
        return _uses(self._kept)

    @property
    def _end_of_header(self) -> int:
        """The place of the first statement that an import may precede."""
        is_header = (e.kind is Kind.PROSE or b"__future__" in e.text for e in self.module.statements)
        return [*is_header, False].index(False)

    @property
    def _last_definition(self) -> int:
        """The place after which a new definition goes: before the exports, or the script, at the end."""
        places = (n for n, each in enumerate(self.module.statements) if each.kind is not Kind.OTHER)
        return max(places, default=-1)

    def _stub(self, statement: Statement) -> Statement:
        if body := _body(statement):
            (start, end), text = body.byte_range, f'"{UNWRITTEN}"'
            if body == statement.node:
                text = f"{' = '.join(statement.binds)} = {text}"
            elif body.type == "block":  # its first and last comments lie outside it
                colon = next(child for child in declared_by(statement.node).children if child.type == ":")
                start, end, text = colon.end_byte, statement.start + len(statement.text), f"\n    {text}\n"
            elif body.type.endswith(("_block", "_body")):
                text = f"{{\n  // {UNWRITTEN}\n}}"
            statement = rewritten(statement, start, end, text.encode())
        return replace(statement, text=statement.text[len(_comments(statement)) :])


def _body(statement: Statement) -> Node | None:
    """Return all of a definition that is not its signature."""
    node = declared_by(statement.node)
    if node.type in ("if_statement", "try_statement"):
        return node
    value = assigned_value(node)
    return (value or node).child_by_field_name("body") or value


def _names(statement: Statement) -> set[str]:
    return {name.partition(".")[0] for name in statement.binds}  # `import os.path` binds os


def _uses(statements: Iterable[Statement]) -> set[str]:
    return {name for each in statements if each.kind is not Kind.IMPORT for name in each.uses}


def _reached(start: set[Statement], among: Iterable[Statement]) -> set[Statement]:
    """Return `start`, and those of `among` that it uses, directly or not."""
    binding = defaultdict(list)
    for each in among:
        for name in _names(each):
            binding[name].append(each)
    reached, new = set[Statement](), start
    while new:
        reached |= new
        new = {each for name in _uses(new) for each in binding.pop(name, ())} - reached
    return reached


def _comments(statement: Statement) -> bytes:
    return statement.text[: statement.node.start_byte - statement.start]


def _first_in_body(statement: Statement) -> Node | None:
    """Return the first statement of a Python definition, if that begins a line."""
    body = declared_by(statement.node).child_by_field_name("body")
    first = next(iter(parts_of(body)), None) if body and body.type == "block" else None
    return first if first and not _indentation(statement, first).strip() else None


def _indentation(statement: Statement, node: Node) -> bytes:
    return statement.text[: node.start_byte - statement.start].rpartition(b"\n")[2]


def _docstring(statement: Statement) -> bytes:
    first = _first_in_body(statement)
    return (first.text or b"") if first and is_docstring(first) else b""


def _documentation(statement: Statement) -> bytes:
    return _comments(statement) + _docstring(statement)


def _with_documentation(statement: Statement, old: Statement) -> Statement:
    comments, first = _comments(statement), _first_in_body(statement)
    if first and (docstring := _docstring(old)):
        if is_docstring(first):
            statement = rewritten(statement, *first.byte_range, docstring)
        else:
            line = docstring + b"\n" + _indentation(statement, first)
            statement = rewritten(statement, first.start_byte, first.start_byte, line)
    return replace(statement, text=(_comments(old) or comments) + statement.text[len(comments) :])
