"""Reads a user's file of cases. A heading such as `Order Total` fills the sketch's field `order_total`."""

import json
import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jumar.errors import UsageError
from jumar.records.outputs import RETURNS
from jumar.records.reader import Record, read_records
from jumar.records.tables import DelimitedFile
from jumar.records.values import Values, folded
from jumar.sketch.cases import columns
from jumar.sketch.cases.case import Case, FieldComparison, digest
from jumar.sketch.spec.definition import Sketch

Spellings = Mapping[str, Set[str]]  # by the folded name

_WORD = re.compile(r"[^\W\d]\w*")


@dataclass(frozen=True)
class CaseFile:
    """The cases in a file. Each iteration reads it anew, so a long file of JSON Lines costs no memory."""

    path: Path
    spellings: Spellings = field(default_factory=dict)

    @classmethod
    def of(cls, sketch: Sketch, path: Path) -> "CaseFile":
        """Return the checked file, with its fields spelt and compared as the sketch has them."""
        return cls.checked(path, sketch.comparison, _spellings_of(sketch))

    @classmethod
    def checked(
        cls, path: Path, comparison: FieldComparison, spellings: Spellings | None = None
    ) -> "CaseFile":
        """Return the file. Raise `UsageError` if it is empty, or a case is bad or contradicts another."""
        file = cls(path, spellings or {})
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
        for record in read_records(self.path, _CaseKind(self.spellings)):
            case = record.parse(Case)
            if case.expected is None and "expected" not in record.values:
                raise record.error('the case has no "expected", and no "raises"')
            yield record, case if case.expected else case.corrected({RETURNS: None})


@dataclass
class _CaseKind:
    spellings: Spellings

    noun = "case"
    header = "columns such as id, input.amount and expected.fee"
    unique_keys = True
    keep_spaces = False
    is_header = staticmethod(columns.is_header)

    def from_table(self, table: DelimitedFile) -> Values:
        return ((line, _respelt(fields, self.spellings)) for line, fields in columns.cases_in(table))

    def from_value(self, value: Any) -> Mapping[str, Any]:
        """Return a case's fields. Their names are exact, unless a key such as `INPUT` shows otherwise."""
        if not isinstance(value, dict):
            raise ValueError('should be an object with "id", "input" and "expected"')
        return value if value.keys() >= {"id", "input", "expected"} else _respelt(value, self.spellings)


def _spellings_of(sketch: Sketch) -> Spellings:
    """Return each name's spellings, from the first to have it: archive, quoted code, projection, prose."""
    cases = sketch.archive.active.values()
    sources = [
        [name for case in cases for name in (*case.input, *case.checked)],
        _WORD.findall(" ".join(re.findall(r"`+[^`]+`+", sketch.text))),
        _WORD.findall(" ".join(sketch.texts(sketch.projection).values())),
        [word for word in _WORD.findall(sketch.text) if word[0].islower()],
    ]
    known: dict[str, set[str]] = {}
    for names in sources:
        found: dict[str, set[str]] = {}
        for name in set(names):
            found.setdefault(folded(name), set()).add(name)
        known = found | known
    return known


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
