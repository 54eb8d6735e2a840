"""Reads the table in an Excel workbook. Each cell becomes the text that means the same in CSV."""

import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

from jumar.records.tables import MAX_TITLE_ROWS, Cell, Rows, Table, without_repeats
from jumar.records.values import BadFile, BadLine

MAX_UNPACKED = 128 << 20  # bytes
MAX_CELLS = 5_000_000  # in the rectangle that a sheet uses


def read_workbook(path: Path, is_header: Callable[[list[str]], bool], *, keep_spaces: bool) -> Table | None:
    """Return the table of the one visible sheet that has a header, or None if none has."""
    tables = {}
    for sheet, formulas in zip(_sheets(path, values=True), _sheets(path, values=False), strict=True):
        if sheet.max_row * sheet.max_column > MAX_CELLS:
            raise BadFile(f"the sheet {sheet.title!r} spans more than the limit of {MAX_CELLS:,} cells")
        top = islice(sheet.iter_rows(values_only=True), MAX_TITLE_ROWS + 1)
        for number, values in enumerate(top, 1):
            if is_header([str(value or "").strip() for value in values]):
                tables[sheet.title] = without_repeats(_rows(sheet, formulas, number, keep_spaces))
                break
    if len(tables) > 1:
        raise BadFile(f"the sheets {' and '.join(map(repr, tables))} each hold a table. Hide all but one")
    return next((Table.of(rows, "") for rows in tables.values()), None)


def _sheets(path: Path, *, values: bool) -> list[Any]:
    """Return the visible sheets, with the formulas' saved values or else with the formulas."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
                raise ValueError(f"unpacked, it is larger than the limit of {MAX_UNPACKED >> 20} MiB")
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions, which hold no values
            workbook = openpyxl.load_workbook(path, data_only=values, keep_links=False)
    except zipfile.BadZipFile:
        raise BadFile("it is no .xlsx workbook, or is damaged, or has a password") from None
    except Exception as error:  # openpyxl raises errors of any type for a damaged part
        raise BadFile(getattr(error, "strerror", None) or error) from None
    return [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]


def _rows(sheet: Any, formulas: Any, first: int, keep_spaces: bool) -> Rows:
    """Yield the rows from the header on. Cells that are merged downwards each have the value."""
    merged = {
        (row, area.min_col): sheet.cell(area.min_row, area.min_col)
        for area in sheet.merged_cells.ranges
        for row in range(area.min_row + 1, area.max_row + 1)
        if area.min_row >= first
    }

    def texts(row: Any) -> Iterator[str]:
        for cell in (merged.get((each.row, each.column), each) for each in row):
            unsaved = cell.value is None and cell.data_type == "n"
            if unsaved and formulas.cell(cell.row, cell.column).data_type == "f":
                problem = f"{cell.coordinate} is a formula with no saved value"
                raise BadLine(cell.row, f"{problem}. Open the workbook in a spreadsheet, and save it")
            yield _text(cell, keep_spaces)

    return ((row[0].row, list(texts(row))) for row in sheet.iter_rows(min_row=first))


def _text(cell: Any, keep_spaces: bool) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() if re.fullmatch("00+", cell.number_format):  # as for postcodes
            return Cell(str(value).zfill(len(cell.number_format)), is_text=True)
        case int():
            return str(value)
        case float():
            return f"{value:.15g}"  # as a spreadsheet shows it, without the error of a formula's last digit
        case datetime() if value.time() == time() and "h" not in cell.number_format.lower():
            return Cell(value.date().isoformat(), is_text=True)
        case date() | time():
            return Cell(value.isoformat(), is_text=True)
    return Cell(str(value), is_text=True, keep_spaces=keep_spaces)
