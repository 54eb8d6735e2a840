"""Reads CSV and TSV as spreadsheets save them: with any usual delimiter, a title, and empty rows."""

import csv
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, product

from jumar.records.values import BadLine, Lines

MAX_TITLE_ROWS = 20
DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Table:
    header: list[str]
    header_line: int
    delimiter: str
    rows: Iterator[tuple[int, list[str]]]  # with their lines; none is empty or repeats the header


def read_table(lines: Lines, is_header: Callable[[list[str]], bool], *, keep_spaces: bool) -> Table | None:
    """Return the table that begins at the first row which `is_header` accepts, or None if there is none."""
    top = list(islice(lines, MAX_TITLE_ROWS + 1))
    # Every line is tried with its most frequent delimiter first, since a title may hold others by chance.
    for rank, (index, (number, line)) in product(range(len(DELIMITERS)), enumerate(top)):
        delimiter = sorted(DELIMITERS, key=line.count, reverse=True)[rank]
        texts = (text for _, text in chain(top[index:], lines))
        with suppress(csv.Error):
            if is_header(cells := _stripped(next(csv.reader([line], delimiter=delimiter), []))):
                delimiter = delimiter if len(cells) > 1 else "\0"  # in a lone column, a comma is text
                reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
                header = _stripped(next(reader))
                rows = _rows(texts, number + reader.line_num, header, delimiter, keep_spaces)
                return Table(header, number, delimiter, rows)
    return None


def _rows(
    texts: Iterator[str], first_line: int, header: list[str], delimiter: str, keep_spaces: bool
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=not keep_spaces, strict=True)
    line, headings = first_line, [heading.lower() for heading in header]
    try:
        for row in reader:
            cells = _stripped(row)
            if any(cells[len(header) :]):
                raise BadLine(line, f"a cell has no heading. Quote any value that holds {delimiter!r}")
            if any(cells) and [cell.lower() for cell in cells] != headings:
                yield line, row if keep_spaces else cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise BadLine(line, f"not CSV: {error}") from None


def _stripped(row: list[str]) -> list[str]:
    return [cell.strip() for cell in row]
