"""Turns a table's rows into cases. A cell that could be read in two ways is an error."""

import json
import re
from collections import Counter
from contextlib import suppress
from typing import Any

from jumar.records.tables import DelimitedFile
from jumar.records.values import NUMBER, BadLine, Values, scalar
from jumar.sketch.cases.case import is_number

Column = tuple[str, str]  # the key of the case that it fills, and the field within that key, if any

_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+", re.ASCII)
_ONE_GROUP = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_FORMATTED = re.compile(r"[-+(\u2212]?[$€£¥]?\s?-?\d{1,3}(([.,'\u2019\s]\d{3})+|\d*)([.,]\d+)?\s?[%$€£)-]?")
_SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)")
_HEADING = re.compile(r"(input|expected|tempting)(?:[\s.:_]+(.+))?", re.IGNORECASE)


def is_header(cells: list[str]) -> bool:
    """Say whether a row has a column for something expected, and a column for something else."""
    keys = {_column(cell)[0] for cell in cells if cell}
    return "expected" in keys and len(keys) > 1


def cases_in(table: DelimitedFile) -> Values:
    """Yield each row's case, from the columns `id`, `input.NAME`, `expected.NAME` and `checked_fields`."""
    columns = _columns(table)
    first_named = next(n for n, heading in enumerate(table.header) if heading)  # pandas puts an index first
    unnamed = [n for n, heading in enumerate(table.header) if not heading and n > first_named]
    examples: dict[Column, dict[bool, str]] = {}
    for line, row in table.rows:
        if any(row[n] for n in unnamed if n < len(row)):
            raise BadLine(line, f"a cell has no heading. Quote any value that holds {table.delimiter!r}")
        if len(row) <= max(columns):
            raise BadLine(line, f"the row has only {len(row)} of the header's {len(table.header)} cells")
        cells = {column: row[number] for number, column in columns.items()}
        try:
            case = {"id": f"line-{line}"} | _fields(cells, table.delimiter)
            _require_one_type(case, cells, examples)
        except (ValueError, RecursionError) as error:
            raise BadLine(line, error) from None
        yield line, case


def _columns(table: DelimitedFile) -> dict[int, Column]:
    """Return the columns by position. Unmarked ones are the inputs, or notes if any is marked `input`."""
    columns = {number: _column(heading) for number, heading in enumerate(table.header) if heading}
    marked = any(key == "input" for key, _ in columns.values())
    columns = {n: (key or "input", field) for n, (key, field) in columns.items() if key or not marked}
    if twice := [column for column, uses in Counter(columns.values()).items() if uses > 1]:
        raise BadLine(table.header_line, f"there are two columns for {twice[0][1] or twice[0][0]!r}")
    return columns


def _column(heading: str) -> Column:
    if (key := re.sub(r"[\s-]", "_", heading.lower())) in ("id", "checked_fields"):
        return key, ""
    if named := _HEADING.fullmatch(heading):
        return named[1].lower(), named[2] or ""
    return "", heading


def _require_one_type(
    case: dict[str, Any], cells: dict[Column, str], examples: dict[Column, dict[bool, str]]
) -> None:
    """Raise ValueError once a column has held both a number and unquoted text, such as `12` and `n/a`."""
    for (key, field), cell in cells.items():
        value = case[key].get(field) if field and isinstance(case[key], dict) else None
        if is_number(value) or value == cell:
            seen = examples.setdefault((key, field), {})
            seen.setdefault(is_number(value), cell)
            if len(seen) > 1:
                raise ValueError(
                    f"{field} holds both a number ({seen[True]}) and text ({seen[False]}). "
                    'Put "quotes" inside each cell that is meant as text'
                )


def _fields(cells: dict[Column, str], delimiter: str) -> dict[str, Any]:
    case: dict[str, Any] = {"input": {}}
    for (key, field), cell in cells.items():
        if field and isinstance(case.setdefault(key, {}), dict):
            case[key][field] = _value(cell, field, delimiter)
        elif cell and key == "checked_fields":
            case[key] = re.findall(r'[^\s,;|"\[\]]+', cell)
        elif cell:
            case[key] = cell if key == "id" else _value(cell, key, delimiter)
    if cells.get(("id", ""), "unnamed").lower() in ("", "total"):
        raise ValueError("the row has no id, or is a total. Give it an id, or remove it")
    if not any(cell for (key, _), cell in cells.items() if key == "expected"):
        raise ValueError("the row expects nothing. Fill in an `expected` cell, or remove the row")
    return case


def _value(cell: str, column: str, delimiter: str) -> Any:
    """Return the JSON value that a cell holds. Raise ValueError if it is ambiguous, as `1,234` is."""
    if not cell:
        return None
    if _SPREADSHEET_ERROR.fullmatch(cell):
        raise ValueError(f"{column} is the spreadsheet's error {cell}")
    if cell[0] in '[{"':
        with suppress(json.JSONDecodeError):
            return json.loads(cell)
    # Where semicolons separate the cells, a point may be grouping thousands.
    ambiguous = _ONE_GROUP.fullmatch(cell) and ("," in cell or delimiter == ";")
    if not ambiguous and _DECIMAL_COMMA.fullmatch(cell) and delimiter == ";":
        return float(cell.replace(",", "."))
    if ambiguous or (_FORMATTED.fullmatch(cell) and not cell.isdigit() and not NUMBER.fullmatch(cell)):
        raise ValueError(
            f"{column} is {cell}, which can be read in more than one way. Write a plain number, "
            'such as 1234.5, or put "quotes" inside the cell to mean text'
        )
    return scalar(cell)
