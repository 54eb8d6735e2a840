"""Turns a table's rows into cases."""

import re
from dataclasses import replace
from typing import Any

from jumar.records.cells import AS_TEXT, FieldType, Kind, kind_of, read_cell
from jumar.records.outputs import RETURNS
from jumar.records.tables import Table
from jumar.records.values import BadLine, Values, folded
from jumar.sketch.cases import headings
from jumar.sketch.cases.headings import Column
from jumar.sketch.cases.interface import Interface

_VALUES = ("input", "expected", "tempting")  # the keys of a case that hold more than text

Row = tuple[int, list[str]]


def cases_in(table: Table, interface: Interface) -> Values:
    """Yield each row's case, from the columns `id`, `input.NAME`, `expected.NAME` and the like."""
    header, rows = _header_and_rows(table, interface)
    table = replace(table, header=header)
    try:
        columns = headings.columns_of(header, interface)
    except ValueError as error:
        raise BadLine(table.header_line, error) from None
    first_named = next(n for n, heading in enumerate(header) if heading)  # pandas puts an index first
    for line, row in rows:
        for number in range(first_named, len(row)):
            if row[number] and not any(header[number : number + 1]):
                raise table.no_heading(line, row, number)
        if len(row) <= max(columns, default=0):
            raise BadLine(line, f"the row has only {len(row)} of the header's {len(header)} cells")
    types = {column: _type(column, [row[n] for _, row in rows], interface) for n, column in columns.items()}
    examples: dict[Column, dict[Kind, str]] = {column: {} for column in types if not types[column].values}
    for line, row in rows:
        cells = {column: row[number] for number, column in columns.items()}
        try:
            values = {column: _value(cell, column, types[column], table) for column, cell in cells.items()}
            _require_one_type(values, cells, examples)
            yield line, {"id": f"line-{line}"} | _case(values, cells)
        except (ValueError, RecursionError) as error:
            raise BadLine(line, error) from None


def _header_and_rows(table: Table, interface: Interface) -> tuple[list[str], list[Row]]:
    """Return one heading to a column, with none for an index that pandas wrote, and the rows below them."""
    header, rows = headings.named(table.header), list(table.rows)
    if rows and (joined := headings.joined(header, rows[0][1], interface)):
        second = rows[0][1]
        header, rows = joined, [(line, row) for line, row in rows if row != second]
        if rows and not header[0] and not any(rows[0][1][1:]):  # pandas names its index in a third row
            header[0] = str(rows.pop(0)[1][0])
    for number, heading in enumerate(header):
        if (
            heading in ("index", "level_0")
            and folded(heading) not in interface.inputs
            and not any(header[:number])
        ):
            cells = [row[number] if number < len(row) else "" for _, row in rows]
            counted = cells == [str(n) for n in range(len(cells))]
            header[number] = "" if counted or (interface.inputs and all(map(str.isdigit, cells))) else heading
    return header, rows


def _type(column: Column, cells: list[str], interface: Interface) -> FieldType:
    """Return a column's type. Digits of one length, of which some begin with 0, are codes and so text."""
    if column.key not in _VALUES or column == Column("input"):
        return FieldType()
    known = interface.type_of(column.key, column.field or RETURNS)
    digits = [cell for cell in cells if cell.isdigit()]
    is_code = len({*map(len, digits)}) == 1 and any(len(cell) > 1 and cell[0] == "0" for cell in digits)
    return FieldType(frozenset({Kind.TEXT, Kind.NULL})) if is_code and not known.values else known


def _value(cell: str, column: Column, type: FieldType, table: Table) -> Any:
    if column.key == "checked_fields":
        return re.findall(r'[^\s,;|"\[\]]+', cell)
    if column.key not in _VALUES:
        return str(cell)
    return read_cell(cell, column.field or column.key, type, table.delimiter)


def _require_one_type(
    values: dict[Column, Any], cells: dict[Column, str], examples: dict[Column, dict[Kind, str]]
) -> None:
    """Raise ValueError once a column of no known type has held text beside numbers or truth values."""
    for column, seen in examples.items():
        kind, cell = kind_of(values[column]), cells[column]
        if kind in (Kind.TEXT, Kind.NUMBER, Kind.BOOLEAN) and not cell.startswith('"'):
            seen.setdefault(kind, cell)
        if Kind.TEXT in seen and (other := next((each for each in seen if each is not Kind.TEXT), None)):
            both = f"both {other} ({seen[other]}) and text ({seen[Kind.TEXT]})"
            raise ValueError(f"{column.field or column.key} holds {both}. {AS_TEXT}")


def _case(values: dict[Column, Any], cells: dict[Column, str]) -> dict[str, Any]:
    filled = {column.key for column, cell in cells.items() if cell}
    if cells.get(Column("id"), "unnamed").lower() in ("", "total"):
        raise ValueError("the row has no id, or is a total. Give it an id, or remove it")
    if filled.isdisjoint({"expected", "raises"}):
        raise ValueError("the row expects nothing. Fill in an `expected` cell, or remove the row")
    case: dict[str, Any] = {"input": {}}
    for (key, field), value in values.items():
        if field and (key in filled or key == "input"):
            case.setdefault(key, {})[field] = value
        elif key in filled:
            case[key] = value
    return case
