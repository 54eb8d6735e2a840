"""Reads CSV and TSV as spreadsheets save them: with any usual delimiter, a title, and empty rows."""

import csv
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, product
from typing import Any

from jumar.records.values import BadLine, Lines

MAX_TITLE_ROWS = 20
DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class DelimitedFile:
    header: list[str]
    header_line: int
    delimiter: str
    rows: Iterator[tuple[int, list[str]]]  # with their lines; none is empty or repeats the header


def read_table(
    lines: Lines, is_header: Callable[[list[str]], bool], *, keep_spaces: bool
) -> DelimitedFile | None:
    """Return the table that begins at the first row which `is_header` accepts, or None if there is none."""
    top = list(islice(lines, MAX_TITLE_ROWS + 1))
    # Every line is tried with its most frequent delimiter first, since a title may hold others by chance.
    for rank, (index, (number, line)) in product(range(len(DELIMITERS)), enumerate(top)):
        delimiter = sorted(DELIMITERS, key=line.count, reverse=True)[rank]
        with suppress(csv.Error):
            if is_header(cells := _stripped(next(csv.reader([line], delimiter=delimiter), []))):
                texts = (text for _, text in chain(top[index:], lines))
                delimiter = delimiter if len(cells) > 1 else "\0"  # in a lone column, a comma is text
                padded = f"{delimiter} " in line or not keep_spaces
                reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=padded, strict=True)
                rows = _rows(reader, number, keep_spaces)
                return DelimitedFile(_stripped(next(rows)[1]), number, delimiter, rows)
    return None


def _rows(reader: Any, header_line: int, keep_spaces: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield the header, and then the rows that hold something else."""
    line, delimiter = header_line, reader.dialect.delimiter
    header: list[str] = []
    try:
        for row in reader:
            cells = _stripped(row)
            if header and any(cells[len(header) :]):
                raise BadLine(line, f"a cell has no heading. Quote any value that holds {delimiter!r}")
            if any(cells) and (lowered := [cell.lower() for cell in cells]) != header:
                header = header or lowered
                yield line, row if keep_spaces else cells
            line = header_line + reader.line_num
    except csv.Error as error:
        raise BadLine(line, f"not CSV: {error}") from None


def _stripped(row: list[str]) -> list[str]:
    return [cell.strip() for cell in row]
