"""Reads CSV and TSV as spreadsheets save them: with any usual delimiter, a title, and empty rows."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, product, tee
from typing import Self

from jumar.records.values import MAX_LINE, BadLine, Lines

MAX_TITLE_ROWS = 20
DELIMITERS = ",;\t|"

csv.field_size_limit(MAX_LINE)  # its own limit, 128 KiB, is less than some logged requests

Rows = Iterator[tuple[int, list[str]]]  # with their lines

_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


class Cell(str):
    """A cell that stood in quotes, or that a workbook stores as text. Other cells are plain strings."""

    typed: str  # with the spaces around it
    is_text: bool  # quotes do not show that, since some programs quote every cell

    def __new__(cls, typed: str, *, is_text: bool = False, keep_spaces: bool = False) -> Self:
        cell = super().__new__(cls, typed if keep_spaces else typed.strip())
        cell.typed, cell.is_text = typed, is_text
        return cell


@dataclass(frozen=True)
class Table:
    header: list[str]
    header_line: int
    delimiter: str  # none for a workbook
    rows: Rows  # none is empty or repeats the header

    @classmethod
    def of(cls, rows: Rows, delimiter: str) -> Self:
        line, header = next(rows)
        return cls(_stripped(header), line, delimiter, rows)

    def no_heading(self, line: int, row: list[str], column: int) -> BadLine:
        """Return the error for a filled cell in a column that has no heading."""
        problem = f"a cell has no heading (column {column + 1}). Give the column one"
        if self.delimiter:
            problem += f", or quote any value that holds {self.delimiter!r}"
        if len(row) == len(self.header) + 1 and row[0].isdigit():
            problem += ". If the first column is an index, as pandas writes, that one lacks the heading"
        return BadLine(line, problem)


def read_table(lines: Lines, is_header: Callable[[list[str]], bool], *, keep_spaces: bool) -> Table | None:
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
                rows = _rows(texts, number, delimiter, padded=padded, keep_spaces=keep_spaces)
                return Table.of(without_repeats(rows), delimiter)
    return None


def without_repeats(rows: Rows) -> Rows:
    """Yield the header, and then the rows that hold something else."""
    header: list[str] = []
    for line, row in rows:
        if any(lowered := [cell.lower() for cell in _stripped(row)]) and lowered != header:
            header = header or lowered
            yield line, row


def _rows(texts: Iterator[str], first: int, delimiter: str, *, padded: bool, keep_spaces: bool) -> Rows:
    texts, as_saved = tee(texts)
    reader, line = csv.reader(texts, delimiter=delimiter, skipinitialspace=padded, strict=True), first
    try:
        for row in reader:
            saved = "".join(islice(as_saved, first + reader.line_num - line))
            quoted = {text.replace('""', '"') for text in _QUOTED.findall(saved)}
            yield line, row if keep_spaces else [Cell(c) if c in quoted else c.strip() for c in row]
            line = first + reader.line_num
    except csv.Error as error:
        raise BadLine(line, f"not CSV: {error}") from None


def _stripped(row: list[str]) -> list[str]:
    return [str(cell.strip()) for cell in row]
