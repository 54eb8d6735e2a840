"""Says which part of a case each of a table's columns fills. An ambiguous heading is an error."""

import re
from collections import Counter
from itertools import zip_longest
from typing import NamedTuple

from jumar.records.cells import Kind
from jumar.records.outputs import RETURNS
from jumar.records.values import NUMBER, folded
from jumar.sketch.cases.interface import Interface

_KEYS = {folded(key): key for key in ("id", "checked_fields", "rule", "leaves_open", "raises")}
_MARKED = re.compile(r"(input|expected|tempting)(?:(\s*[.:][\s.:_]*|[\s_]+)(.+))?", re.IGNORECASE | re.DOTALL)
_GROUP = re.compile(r"(input|expected|tempting)(s|[\s_](output|result|value|field)s?)?", re.IGNORECASE)
_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+|_level_\d+)?")  # what pandas calls a column with no heading


class Column(NamedTuple):
    key: str  # of the case
    field: str = ""  # within that key, if it fills only one


def is_header(cells: list[str]) -> bool:
    """Say whether a row has a column for something expected, and a column for something else."""
    keys = {
        found[1].lower() if (found := _MARKED.fullmatch(cell)) else folded(cell) for cell in cells if cell
    }
    is_group = keys == {"expected"} and any(map(_GROUP.fullmatch, cells[1:]))
    return is_group or (len(keys) > 1 and not keys.isdisjoint({"expected", "raises"}))


def named(header: list[str]) -> list[str]:
    return ["" if _UNNAMED.fullmatch(heading) else heading for heading in header]


def joined(top: list[str], below: list[str], interface: Interface) -> list[str] | None:
    """Return the headings of a header of two rows, as when `Input` is merged over its columns, or None."""
    pairs = list(zip_longest(top, named(below), fillvalue=""))
    if any(NUMBER.fullmatch(sub) or sub[:1] in ("[", "{") for _, sub in pairs):
        return None
    headings, over, grouped, is_clear = [], "", False, False
    for (heading, sub), (following, _) in zip_longest(pairs, pairs[1:], fillvalue=("end", "")):
        spans, over = heading in ("", over), heading or (over if sub else "")
        group = _GROUP.fullmatch(over)
        if not sub or folded(sub) == folded(heading):  # a heading that is merged downwards
            headings.append(heading)
            is_clear |= bool(heading) and not group and (bool(sub) or folded(heading) == "id")
        elif group or spans or following in ("", heading):
            headings.append(f"{group[1]}.{sub}" if group and not _is_explicit(sub) else sub)
            grouped |= bool(group)
            is_clear |= spans or (over.lower().startswith("input") and folded(sub) in interface.inputs)
        else:
            return None
    return headings if grouped and is_clear else None


def columns_of(header: list[str], interface: Interface) -> dict[int, Column]:
    """Return the columns by position, without those for notes. Raise ValueError if a heading is not clear."""
    headings = {number: heading for number, heading in enumerate(header) if heading}
    reader = _Header(list(headings.values()), interface)
    columns = {n: column for n, heading in headings.items() if (column := reader.column(heading))}
    if twice := [column for column, uses in Counter(columns.values()).items() if uses > 1]:
        raise ValueError(f"there are two columns for {twice[0].field or twice[0].key!r}")
    if both := [key for key, field in columns.values() if field and Column(key) in columns.values()]:
        raise ValueError(f"there is a column for the whole of {both[0]!r}, and another for one of its fields")
    return columns


def _is_explicit(heading: str) -> bool:
    """Say whether a heading is marked beyond doubt, as `input.amount` is and `input_tokens` is not."""
    found = _MARKED.fullmatch(heading)
    return found is not None and not (found[2] and not found[2].strip(" \t\n_"))


class _Header:
    """Reads each heading in the light of the others, and of what the sketch shows of its fields."""

    def __init__(self, headings: list[str], interface: Interface) -> None:
        self._interface, inputs = interface, interface.inputs
        marked = [found for found in map(_MARKED.fullmatch, headings) if found]
        self._filled = {folded(found[3] or "") for found in marked if found[1].lower() == "input"}
        marked = [found for found in marked if not self._is_input(found[0])]
        self._marks = {found[1].lower() for found in marked}
        self._explicit = {found[1].lower() for found in marked if _is_explicit(found[0])}
        self._expected = [folded(found[3] or "") for found in marked if found[1].lower() == "expected"]
        plain = (folded(heading) for heading in headings if not _MARKED.fullmatch(heading))
        self._has_plain = any(name not in _KEYS or name in inputs for name in plain)

    def column(self, heading: str) -> Column | None:
        """Return the column that a heading names, or None if it is for notes."""
        if self._is_input(heading) and not (folded(heading) == "id" and "input" in self._marks):
            return Column("input", heading)
        if key := _KEYS.get(folded(heading)):
            return Column(key)
        if not (found := _MARKED.fullmatch(heading)):
            return None if "input" in self._marks else Column("input", heading)
        column = Column(found[1].lower(), found[3] or "")
        if _is_explicit(heading):
            return column
        if column.key != "input" and RETURNS in self._interface.outputs and self._is_whole(column):
            return Column(column.key)
        if self._is_field(column):
            return column
        if column.key in self._explicit and "_" not in found[2]:
            return None  # prose such as "Expected by", beside headings such as "expected.fee"
        whole = f"input.{heading}" if column.key == "input" else f"note.{column.field}"
        raise ValueError(
            f"the heading {heading!r} can be read in two ways, as the sketch has no field {column.field!r}. "
            f"Write {column.key}.{column.field} or {whole}"
        )

    def _is_input(self, heading: str) -> bool:
        """Say whether the whole heading is the name of an input that no other column fills."""
        name, interface = folded(heading), self._interface
        if name in self._filled or name in interface.inputs:
            return name not in self._filled
        if (found := _MARKED.fullmatch(heading)) and found[3] and not _is_explicit(heading):
            is_known = folded(found[3]) in (
                interface.inputs if found[1].lower() == "input" else interface.outputs
            )
            return found[1].lower() == "input" and name in interface.words and not is_known
        return name == "rule" and not interface.inputs and name in interface.fields

    def _is_whole(self, column: Column) -> bool:
        """Say whether a heading such as `Expected fee` holds all that an entry of plain values returns."""
        plain = self._interface.outputs[RETURNS].values - {Kind.OBJECT}
        return bool(plain) and len(self._expected) == 1 and self._expected == [folded(column.field)]

    def _is_field(self, column: Column) -> bool:
        """Say whether a heading such as `input_amount` or `Expected fee` can only mean that field."""
        name, interface = folded(column.field), self._interface
        if column.key == "input":
            unopposed = not self._has_plain and "input" not in self._explicit
            return name in interface.inputs or unopposed or (not interface.inputs and name in interface.words)
        known = interface.outputs.keys() | interface.fields
        return name in known or (column.key not in self._explicit and known.isdisjoint(self._expected))
