"""Task files: JSON, JSON Lines, CSV or plain lines, gzipped or not, read with the line of each record."""

import csv
import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, TypeVar

from pydantic import BaseModel, ValidationError

from jumar.errors import UsageError, explain

MOST_CHARACTERS = 1 << 29  # in a line, or in a file that is one JSON array
LINES_BEFORE_HEADER = 20
_SPACE = re.compile(r"\s*")

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Record:
    path: Path
    line: int
    values: dict[str, Any]

    def parse(self, kind: type[M]) -> M:
        try:
            return kind.model_validate(self.values)
        except ValidationError as error:
            raise self.bad(explain(error)) from None

    def bad(self, problem: str) -> UsageError:
        return _bad(self.path, self.line, problem)


def _bad(path: Path, line: int, problem: str) -> UsageError:
    return UsageError("bad-tasks", f"{path}, line {line}: {problem.rstrip('.')}.")


def open_text(path: Path) -> IO[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape")


def read_records(path: Path, main: str) -> Iterator[Record]:
    """`main` names the field that a bare string or a plain line fills, and that a CSV's header must have."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".parquet", ".xlsx", ".zip"):
        raise UsageError(
            "bad-tasks", f"Jumar does not read {suffix} files. Save {path} as JSON Lines or CSV."
        )
    try:
        with open_text(path) as file:
            for line, value in _values(path, suffix, _lines(path, file), main):
                if not isinstance(value, str | dict):
                    raise _bad(path, line, f"a task should be a JSON object, not {type(value).__name__}")
                yield Record(path, line, {main: value} if isinstance(value, str) else value)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise UsageError("bad-tasks", f"{path} cannot be read: {cause}.") from None


def _lines(path: Path, file: IO[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: file.readline(MOST_CHARACTERS), ""), 1):
        if len(line) >= MOST_CHARACTERS:
            raise _bad(path, number, "the line is longer than the limit of 512 MiB")
        if "\0" in line:
            raise _bad(path, number, "this is not UTF-8 text, or holds a NUL; save the file as plain UTF-8")
        if not line.isascii() and re.search("[\udc80-\udcff]", line):
            raise _bad(path, number, "this is not UTF-8 text; save the file as UTF-8")
        yield number, line


def _values(
    path: Path, suffix: str, lines: Iterator[tuple[int, str]], main: str
) -> Iterator[tuple[int, Any]]:
    first = next(((number, line) for number, line in lines if line.strip()), None)
    if first is None:
        return
    lines, opening = chain([first], lines), first[1].lstrip()
    if suffix in (".csv", ".tsv"):
        yield from _table(path, lines, main)
    elif suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\{\s*"|\[\s*($|[{"])', opening):
        if opening.startswith("["):
            yield from _array(path, first[0], _joined(path, lines))
        else:
            yield from ((number, _line(path, number, line)) for number, line in lines if line.strip())
    else:
        yield from ((number, line.strip()) for number, line in lines if line.strip())


def _joined(path: Path, lines: Iterable[tuple[int, str]]) -> str:
    parts, size = [], 0
    for number, line in lines:
        if (size := size + len(line)) > MOST_CHARACTERS:
            raise _bad(path, number, "a JSON array may be 512 MiB at most; save the tasks as JSON Lines")
        parts.append(line)
    return "".join(parts)


def _decode(path: Path, first_line: int, text: str, start: int) -> tuple[Any, int]:
    """The value at `start`, and where the next thing begins."""
    try:
        value, end = json.JSONDecoder().raw_decode(text, start)
        if re.search(r"\\u[dD][89a-fA-F]", text[start:end]):
            json.dumps(value, ensure_ascii=False).encode()
        return value, _skip(text, end)
    except json.JSONDecodeError as error:
        raise _bad(path, first_line + error.lineno - 1, f"this is not JSON: {error.msg}") from None
    except (ValueError, RecursionError):
        problem = "a task is nested too deeply, or holds a huge number or half of a character"
        raise _bad(path, first_line + text.count("\n", 0, start), problem) from None


def _skip(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _line(path: Path, number: int, line: str) -> Any:
    if line.strip() == "{":
        raise _bad(path, number, "the file should be a JSON array of tasks, or hold one task a line")
    value, end = _decode(path, number, line.strip(), 0)
    if end < len(line.strip()):
        raise _bad(path, number, "there is more than one JSON value on the line")
    return value


def _array(path: Path, first_line: int, text: str) -> Iterator[tuple[int, Any]]:
    position, line, counted = _skip(text, text.index("[") + 1), first_line, 0
    while True:
        line, counted = line + text.count("\n", counted, position), position
        if text.startswith("]", position):
            break
        value, position = _decode(path, first_line, text, position)
        yield line, value
        if text.startswith(",", position):
            position = _skip(text, position + 1)
        elif not text.startswith("]", position):
            raise _bad(path, line, "a comma or the closing bracket should follow this task")
    if text[position + 1 :].strip():
        raise _bad(path, line, "there is more after the array's closing bracket")


def _table(path: Path, lines: Iterator[tuple[int, str]], main: str) -> Iterator[tuple[int, Any]]:
    """The header is the first row that names `main`, and it shows the delimiter."""
    for number, line in islice(lines, LINES_BEFORE_HEADER):
        cells = re.split(r"([,;\t])", line.strip("\n"))
        if main.lower() in (cell.strip('" ').lower() for cell in cells):
            delimiter = cells[1] if len(cells) > 1 else "\0"  # one column: a comma is part of the text
            header = [cell.strip('" ').lower() for cell in line.strip("\n").split(delimiter)]
            yield from _rows(path, number, header, delimiter, (text for _, text in lines))
            return
    raise _bad(path, 1, f"there should be a header row with a column named {main!r}")


def _rows(
    path: Path, header_line: int, header: list[str], delimiter: str, lines: Iterable[str]
) -> Iterator[tuple[int, Any]]:
    named = [name for name in header if name]
    if len(set(named)) < len(named):
        raise _bad(path, header_line, "two columns have the same name")
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), header_line + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise _bad(
                    path, line, f"the row has more cells than the header; quote text with {delimiter!r}"
                )
            if any(cells) and [cell.lower() for cell in cells] != header:
                yield line, {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise _bad(path, line, f"this is not CSV: {error}") from None
