"""Cases from a CSV file as a spreadsheet saves it. What could be read in two ways is refused."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Any, TextIO

from jumar.sketch.cases.compare import is_number
from jumar.sketch.cases.records import NUMBER, BadLine, Record, scalar

MAX_TITLE_ROWS = 20

_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+", re.ASCII)
_ONE_GROUP = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_FORMATTED = re.compile(r"[-+(\u2212]?[$€£¥]?\s?-?\d{1,3}(([.,'\u2019\s]\d{3})+|\d*)([.,]\d+)?\s?[%$€£)-]?")
_SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)")
_COLUMN = re.compile(r"(input|expected|tempting)(?:[\s.:_]+(.+))?", re.IGNORECASE)


def csv_records(text: TextIO) -> Iterator[Record]:
    """Columns are `id`, `input.NAME`, `expected.NAME` and `checked_fields`."""
    source = text.read()
    delimiter, above = _find_header(source)
    rows = _rows(source, delimiter, above)
    line, header = next(rows)
    columns = _columns(header, line)
    kinds: dict[tuple[str, str], dict[bool, str]] = {}
    for line, row in rows:
        if not any(row) or row == header:
            continue
        if any(cell for heading, cell in zip_longest(header, row) if not heading):
            raise BadLine(line, f"a cell has no heading; quote any value that holds {delimiter!r}")
        if any(header[len(row) :]):
            raise BadLine(line, f"the row has {len(row)} cells, and the header has {len(header)}")
        cells = {column: row[number] for number, column in columns.items()}
        try:
            case = {"id": f"line-{line}"} | _fields(cells, delimiter)
            _require_one_kind(case, cells, kinds)
        except (ValueError, RecursionError) as error:
            raise BadLine(line, str(error)) from None
        yield line, case


def _columns(header: list[str], line: int) -> dict[int, tuple[str, str]]:
    """Where inputs are marked as such, other columns are the user's notes. Where not, they are the inputs."""
    columns = {number: _column(heading) for number, heading in enumerate(header) if heading}
    marked = any(key == "input" for key, _ in columns.values())
    columns = {n: (key or "input", field) for n, (key, field) in columns.items() if key or not marked}
    if twice := [column for column, uses in Counter(columns.values()).items() if uses > 1]:
        raise BadLine(line, f"there are two columns for {twice[0][1] or twice[0][0]!r}")
    return columns


def _require_one_kind(
    case: dict[str, Any], cells: dict[tuple[str, str], str], kinds: dict[tuple[str, str], dict[bool, str]]
) -> None:
    """A column of numbers with `n/a` in it, or of postcodes of which some begin with 0, is being misread."""
    for (key, field), cell in cells.items():
        value = case[key].get(field) if field and isinstance(case[key], dict) else None
        if is_number(value) or value == cell:
            seen = kinds.setdefault((key, field), {})
            seen.setdefault(is_number(value), cell)
            if len(seen) > 1:
                raise ValueError(
                    f"{field} holds both a number ({seen[True]}) and text ({seen[False]}). "
                    'Put "quotes" inside each cell that is meant as text'
                )


def _find_header(source: str) -> tuple[str, int]:
    """The delimiter, and the number of lines above the header."""
    for above, line in enumerate(islice(io.StringIO(source), MAX_TITLE_ROWS + 1)):
        delimiter = max(",;\t|", key=line.count)
        with suppress(csv.Error):
            parts = [
                _column(cell.strip())[0] for cell in next(csv.reader([line], delimiter=delimiter), []) if cell
            ]
            if "expected" in parts and len(set(parts)) > 1:
                return delimiter, above
    raise BadLine(1, "there is no header with columns such as id, input.amount and expected.fee")


def _rows(source: str, delimiter: str, above: int) -> Iterator[tuple[int, list[str]]]:
    lines = islice(io.StringIO(source), above, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for row in reader:
            yield line, [cell.strip() for cell in row]
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise BadLine(line, f"not CSV: {error}") from None


def _column(heading: str) -> tuple[str, str]:
    """The key of the case that a column fills, and the field within it, if any."""
    if (key := re.sub(r"[\s-]", "_", heading.lower())) in ("id", "checked_fields"):
        return key, ""
    if named := _COLUMN.fullmatch(heading):
        return named[1].lower(), named[2] or ""
    return "", heading


def _fields(cells: dict[tuple[str, str], str], delimiter: str) -> dict[str, Any]:
    case: dict[str, Any] = {"input": {}}
    for (key, field), cell in cells.items():
        if field and isinstance(case.setdefault(key, {}), dict):
            case[key][field] = _cell(cell, field, delimiter)
        elif cell and key == "checked_fields":
            case[key] = re.findall(r'[^\s,;|"\[\]]+', cell)
        elif cell:
            case[key] = cell if key == "id" else _cell(cell, key, delimiter)
    if cells.get(("id", ""), "unnamed").lower() in ("", "total"):
        raise ValueError("the row has no id, or is a total. Name it or remove it")
    if not any(cell for (key, _), cell in cells.items() if key == "expected"):
        raise ValueError("the row expects nothing")
    return case


def _cell(cell: str, column: str, delimiter: str) -> Any:
    if not cell:
        return None
    if _SPREADSHEET_ERROR.fullmatch(cell):
        raise ValueError(f"{column} is the spreadsheet's error {cell}")
    if cell[0] in '[{"':
        with suppress(json.JSONDecodeError):
            return json.loads(cell)
    # Where semicolons part the cells, a point may be grouping thousands.
    ambiguous = _ONE_GROUP.fullmatch(cell) and ("," in cell or delimiter == ";")
    if not ambiguous and _DECIMAL_COMMA.fullmatch(cell) and delimiter == ";":
        return float(cell.replace(",", "."))
    if ambiguous or (_FORMATTED.fullmatch(cell) and not cell.isdigit() and not NUMBER.fullmatch(cell)):
        raise ValueError(
            f"{column} is {cell}, which can be read in more than one way. Write a plain number, "
            'such as 1234.5, or put "quotes" inside the cell to mean text'
        )
    return scalar(cell)
