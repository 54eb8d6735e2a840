"""YAML and spreadsheets, whose values carry no types, turned into the JSON of cases."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TextIO

Record = tuple[int, Any]  # a line's number, and the value that begins there

MAX_TITLE_ROWS = 20

_WORDS = {"true": True, "false": False, "null": None}
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d+)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+", re.ASCII)
_ONE_GROUP = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_FORMATTED = re.compile(r"[-+(\u2212]?[$€£¥]?\s?-?\d{1,3}(([.,'\u2019\s]\d{3})+|\d*)([.,]\d+)?\s?[%$€£)-]?")
_COLUMN = re.compile(r"(input|expected|tempting)(?:[\s.:_]+(.+))?", re.IGNORECASE)


class BadLine(Exception):
    def __init__(self, line: int, problem: str) -> None:
        self.line, self.problem = line, problem


def _scalar(text: str) -> Any:
    """As JSON would read it. So `NO`, `007` and `2024-01-31` stay text."""
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return _WORDS.get(text.lower(), text)


def yaml_records(text: TextIO) -> Iterator[Record]:
    """A list of cases, or a case to a document."""
    import yaml

    known: dict[int, Any] = {}

    def value(node: yaml.Node) -> Any:
        if id(node) not in known:  # an alias is read once
            known[id(node)] = read(node)
        return known[id(node)]

    def read(node: yaml.Node) -> Any:
        if isinstance(node, yaml.SequenceNode):
            return [value(item) for item in node.value]
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else None if node.value in ("", "~") else _scalar(node.value)
        fields: dict[str, Any] = {}
        for key, item in node.value:
            if not isinstance(key.value, str) or key.value in fields:
                raise BadLine(key.start_mark.line + 1, "a key is given twice, or is not text")
            fields[key.value] = value(item)
        return fields.pop("<<") | fields if isinstance(fields.get("<<"), dict) else fields

    try:
        for document in list(yaml.compose_all(text, yaml.SafeLoader)):
            for node in document.value if isinstance(document, yaml.SequenceNode) else [document]:
                if (fields := value(node)) is not None:
                    yield node.start_mark.line + 1, fields
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadLine(line, f"not YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise BadLine(1, "not YAML, or nested too deeply") from None


def csv_records(text: TextIO) -> Iterator[Record]:
    """Columns are `id`, `input.NAME`, `expected.NAME` and `checked_fields`. Any other is an input."""
    source = text.read()
    delimiter, above = _find_header(source)
    rows = _rows(source, delimiter, above)
    line, header = next(rows)
    columns = [_column(heading) for heading in header]
    if twice := [h for h, column in zip(header, columns, strict=True) if h and columns.count(column) > 1]:
        raise BadLine(line, f"there are two columns for {twice[0]!r}")
    for line, row in rows:
        if not any(row) or row == header:
            continue
        if any(cell for heading, cell in zip([*header, *[""] * len(row)], row, strict=False) if not heading):
            raise BadLine(line, f"a cell has no heading; quote any value that holds {delimiter!r}")
        if any(header[len(row) :]):
            raise BadLine(line, f"the row has {len(row)} cells, and the header has {len(header)}")
        cells = {column: cell for heading, column, cell in zip(header, columns, row, strict=False) if heading}
        try:
            yield line, {"id": f"line-{line}"} | _fields(cells, delimiter)
        except (ValueError, RecursionError) as error:
            raise BadLine(line, str(error)) from None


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
    return "input", heading


def _fields(cells: dict[tuple[str, str], str], delimiter: str) -> dict[str, Any]:
    case: dict[str, Any] = {"input": {}}
    for (key, field), cell in cells.items():
        if field and isinstance(case.setdefault(key, {}), dict):
            case[key][field] = _cell(cell, field, delimiter)
        elif cell and key == "checked_fields":
            case[key] = re.findall(r'[^\s,;|"\[\]]+', cell)
        elif cell:
            case[key] = cell if key == "id" else _cell(cell, key, delimiter)
    if not any(cell for (key, _), cell in cells.items() if key == "expected"):
        raise ValueError("the row expects nothing")
    return case


def _cell(cell: str, column: str, delimiter: str) -> Any:
    if not cell:
        return None
    if cell[0] in '[{"':
        with suppress(json.JSONDecodeError):
            return json.loads(cell)
    # Where semicolons part the cells, a point may be grouping thousands.
    ambiguous = _ONE_GROUP.fullmatch(cell) and ("," in cell or delimiter == ";")
    if not ambiguous and _DECIMAL_COMMA.fullmatch(cell) and delimiter == ";":
        return float(cell.replace(",", "."))
    if ambiguous or (_FORMATTED.fullmatch(cell) and not cell.isdigit() and not _NUMBER.fullmatch(cell)):
        raise ValueError(
            f"{column} is {cell}, which can be read in more than one way. Write a plain number, "
            'such as 1234.5, or put "quotes" inside the cell to mean text'
        )
    return _scalar(cell)
