"""Reads a user's file of cases. A heading such as `Order Total` fills the sketch's field `order_total`."""

import json
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jumar.errors import UsageError
from jumar.records.cells import FieldType, read_word
from jumar.records.outputs import RETURNS
from jumar.records.reader import Record, read_records
from jumar.records.tables import Table
from jumar.records.values import Values, folded, scalar
from jumar.sketch.cases import columns, headings
from jumar.sketch.cases.case import Case, FieldComparison, digest
from jumar.sketch.cases.interface import Interface
from jumar.sketch.spec.definition import Sketch
from jumar.text import some

Spellings = Mapping[str, Set[str]]  # by the folded name


@dataclass(frozen=True)
class CaseFile:
    """The cases in a file. Each iteration reads it anew, so a long file of JSON Lines costs no memory."""

    path: Path
    spellings: Spellings = field(default_factory=dict)
    interface: Interface = field(default_factory=Interface)

    @classmethod
    def of(cls, sketch: Sketch, path: Path) -> "CaseFile":
        """Return the checked file, with its fields spelt, typed and compared as the sketch has them."""
        interface = Interface(sketch)
        return cls.checked(path, sketch.comparison, interface.spellings, interface)

    @classmethod
    def checked(
        cls,
        path: Path,
        comparison: FieldComparison,
        spellings: Spellings | None = None,
        interface: Interface | None = None,
    ) -> "CaseFile":
        """Return the file. Raise `UsageError` if it is empty, or a case is bad or contradicts another."""
        file = cls(path, spellings or {}, interface or Interface())
        lines: dict[str, int] = {}  # by id
        by_input: dict[str, dict[str, str]] = {}  # each expectation as JSON, and the first id with it
        for record, case in file._read():
            same_input = by_input.setdefault(digest(case.input), {})
            for checked, other in same_input.items():
                if fields := comparison.disputed(case.checked, json.loads(checked)):
                    raise UsageError(
                        "cases-contradict",
                        f"{path}:{lines[other]} ({other}) and {path}:{record.line} ({case.id}) have the same "
                        f"input, and expect different values of {fields[0]!r}. Correct or remove one.",
                    )
            if case.id in lines:
                raise record.error(f"the id {case.id!r} is already used on line {lines[case.id]}")
            lines[case.id] = record.line
            same_input.setdefault(json.dumps(case.checked), case.id)
        if not lines:
            raise UsageError("bad-cases", f"{path} holds no cases.")
        return file

    def __iter__(self) -> Iterator[Case]:
        return (case for _, case in self._read())

    def _read(self) -> Iterator[tuple[Record, Case]]:
        for record in read_records(self.path, _CaseKind(self.spellings, self.interface)):
            case = record.parse(Case)
            if case.expected is None and "expected" not in record.values:
                raise record.error('the case has no "expected", and no "raises"')
            yield record, case if case.expected else case.corrected({RETURNS: None})


@dataclass
class _CaseKind:
    spellings: Spellings
    interface: Interface

    noun = "case"
    header = "columns such as id, input.amount and expected.fee"
    unique_keys = True
    keep_spaces = False
    is_header = staticmethod(headings.is_header)

    def from_table(self, table: Table) -> Values:
        return (
            (line, _respelt(fields, self.spellings))
            for line, fields in columns.cases_in(table, self.interface)
        )

    def from_unquoted(self, text: str, keys: tuple[str, ...]) -> Any:
        match [*map(folded, keys[:1]), *keys[1:]]:
            case ["input" | "expected" | "tempting" as key, name]:
                type = self.interface.type_of(key, name)
            case ["expected" | "tempting" as name]:
                type = self.interface.type_of(name, RETURNS)
            case ["", *_]:
                name, type = (keys[-1] or "a value"), FieldType()
            case _:
                return scalar(text) if folded(text) in ("null", "true", "false") else text
        return read_word(text, name, type, "To mean text, put it in quotes")

    def from_value(self, value: Any) -> Mapping[str, Any]:
        """Return a case's fields. Their names are exact, unless a key such as `INPUT` shows otherwise."""
        if not isinstance(value, dict):
            raise ValueError('should be an object with "id", "input" and "expected"')
        if value.keys() >= {"id", "input", "expected"}:
            return value
        if {*map(folded, value)}.isdisjoint({"id", "input", "expected", "raises"}) and value:
            advice = 'Cases go in a list, alone or under "cases"'
            raise ValueError(
                f'has the keys {some(list(value), 5)}, and no "id", "input" or "expected". {advice}'
            )
        return _respelt(value, self.spellings)


def _respelt(fields: dict[str, Any], spellings: Spellings) -> dict[str, Any]:
    """Return a case's fields with its keys spelt as `Case` has them, and the rest as the sketch has them."""
    case = _renamed(fields, {folded(key): {key} for key in (*Case.model_fields, "raises")})
    for key in ("input", "expected", "tempting"):
        if isinstance(case.get(key), dict):
            case[key] = _renamed(case[key], spellings)
    if isinstance(checked := case.get("checked_fields"), list):
        case["checked_fields"] = [_spelt(str(name), spellings) for name in checked]
    return case


def _renamed(fields: dict[str, Any], spellings: Spellings) -> dict[str, Any]:
    """Return the fields respelt, or unchanged if that would merge two of them."""
    renamed = {_spelt(name, spellings): value for name, value in fields.items()}
    return renamed if len(renamed) == len(fields) else fields


def _spelt(name: str, spellings: Spellings) -> str:
    known = spellings.get(folded(name), {name})
    if name not in known and name.lower() in known:
        return name.lower()
    return next(iter(known)) if len(known) == 1 else name
