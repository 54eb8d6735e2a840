"""Opens a user's file, chooses its format, and names the file and the line in every error."""

import gzip
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import IO, Any, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from jumar.errors import UsageError, explain
from jumar.records.json_files import read_json
from jumar.records.tables import MAX_TITLE_ROWS, Table, read_table
from jumar.records.values import (
    MAX_LINE,
    NOT_TEXT,
    BadFile,
    BadLine,
    Lines,
    PlainLine,
    Values,
    folded,
    require_bounded,
)
from jumar.records.workbooks import read_workbook
from jumar.records.yaml_files import read_yaml

_NOT_READ = (".parquet", ".zip", ".xls", ".xlsb", ".ods", ".numbers", ".toml", ".xml", ".html")
_TABLES, _YAML, _JSON_LINES = (".csv", ".tsv"), (".yaml", ".yml"), (".jsonl", ".ndjson")
_JSON = (".json", *_JSON_LINES)
_LOOKS_LIKE_JSON = re.compile(r'\s*(\{\s*($|")|\[\s*($|[{"]))')

M = TypeVar("M", bound=BaseModel)


class RecordKind(Protocol):
    """What the records of a file are, and how its values and rows become them."""

    noun: str  # "case" or "task"; the reason code of every error is `bad-NOUNs`
    unique_keys: bool  # whether a JSON key that is given twice is an error

    @property
    def header(self) -> str:
        """What a table's header must have, for the error that says so."""

    @property
    def keep_spaces(self) -> bool:
        """Whether a table's cells keep the space around them, as code needs."""

    def is_header(self, cells: list[str]) -> bool:
        """Say whether a row is the table's header, and not a title above it."""

    def from_table(self, table: Table) -> Values:
        """Yield the fields of each row. Raise `BadLine` for a row or a header that makes no sense."""

    def from_unquoted(self, text: str, keys: tuple[str, ...]) -> Any:
        """Return the value of the unquoted YAML text under these keys. Raise ValueError if it is unclear."""

    def from_value(self, value: Any) -> Mapping[str, Any]:
        """Return the fields of a JSON or YAML value, or of a plain line. Raise ValueError if it has none."""


@dataclass(frozen=True)
class Record:
    """The fields of one case or task, and where they stand."""

    kind: RecordKind
    path: Path
    line: int
    values: Mapping[str, Any]

    def parse(self, model: type[M]) -> M:
        """Return the fields as a model. Raise a `UsageError` that names each wrong one."""
        try:
            return model.model_validate(self.values)
        except ValidationError as error:
            raise self.error(explain(error)) from None

    def error(self, problem: str) -> UsageError:
        """Return the error to raise for a problem with this record."""
        return _error(self.kind, f"{self.path}:{self.line}: {problem}")


def read_records(path: Path, kind: RecordKind) -> Iterator[Record]:
    """Yield a file's records. JSON Lines and plain lines are read no further than is asked."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _NOT_READ:
        raise _error(kind, f"Jumar does not read {suffix} files. Save {path} as JSON Lines, CSV or .xlsx")
    try:
        if not path.is_file():  # a pipe would not do either, since callers read a file more than once
            raise _error(kind, f"There is no file {path}")
        for line, values in _read(path, suffix, kind):
            yield Record(kind, path, line, values)
    except BadLine as bad:
        raise _error(kind, f"{path}:{bad.line}: {bad.problem}") from None
    except (BadFile, OSError, EOFError, zlib.error) as error:
        raise _error(kind, f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from None


def open_text(path: Path) -> IO[str]:
    """Open a UTF-8 file, which is gzipped if its name ends in `.gz`."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape")


def _error(kind: RecordKind, message: str) -> UsageError:
    return UsageError(f"bad-{kind.noun}s", f"{message.rstrip('.')}.")


def _read(path: Path, suffix: str, kind: RecordKind) -> Values:
    if suffix in (".xlsx", ".xlsm"):
        yield from _rows(read_workbook(path, kind.is_header, keep_spaces=kind.keep_spaces), 1, kind)
    else:
        with open_text(path) as file:
            yield from _fields(suffix, _lines(file), kind)


def _rows(table: Table | None, first_line: int, kind: RecordKind) -> Values:
    if table is None:
        raise BadLine(first_line, f"there is no header row with {kind.header}")
    return kind.from_table(table)


def _begins_table(top: list[tuple[int, str]], kind: RecordKind) -> bool:
    """Say whether the first lines of a file, whose name gives no format, are those of a table."""
    filled = [(number, line.strip(" \r\n")) for number, line in top if line.strip()]
    if table := read_table(iter(top), kind.is_header, keep_spaces=kind.keep_spaces):
        below = [line for number, line in filled if number > table.header_line]
        # Further down, a sentence may hold the heading between two commas by chance.
        is_regular = bool(below) and all(table.delimiter in line for line in below)
        if table.header_line == top[0][0] or table.delimiter == "\t" or is_regular:
            return True
    return 2 * sum("\t" in line.strip() for _, line in filled) >= len(filled)  # it lacks only the header


def _lines(file: IO[str]) -> Lines:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
        if len(line) >= MAX_LINE:
            raise BadLine(number, f"the line is longer than the limit of {MAX_LINE >> 20} MiB")
        if number == 1 and line.startswith("PK\3\4"):
            raise BadFile("it is a workbook or a zip file, and no text. A workbook's name must end in .xlsx")
        if ("\0" in line or not line.isascii()) and NOT_TEXT.search(line):
            raise BadLine(number, "not UTF-8 text, or holds a NUL. Save it as UTF-8 (in Excel: CSV UTF-8)")
        yield number, line


def _fields(suffix: str, lines: Lines, kind: RecordKind) -> Values:
    """Read the format that the suffix names. With any other, read JSON or a table if it looks so."""
    if (first := next(dropwhile(lambda each: each[1].isspace(), lines), None)) is None:
        return
    lines = chain([first], lines)
    is_json = suffix in _JSON or (suffix not in _TABLES + _YAML and _LOOKS_LIKE_JSON.match(first[1]))
    top = [] if is_json or suffix in _TABLES + _YAML else list(islice(lines, MAX_TITLE_ROWS + 1))
    lines = chain(top, lines)
    if suffix in _TABLES or (top and _begins_table(top, kind)):
        yield from _rows(read_table(lines, kind.is_header, keep_spaces=kind.keep_spaces), first[0], kind)
        return

    def list_key(keys: list[str]) -> str | None:
        """Return the key `cases` or `tasks` of a mapping that is no record itself."""
        found = (key for key in keys if folded(key) in (f"{kind.noun}s", f"test{kind.noun}s"))
        return None if (key := next(found, None)) is None or kind.is_header(keys) else key

    if suffix in _YAML:
        values = read_yaml(lines, list_key, kind.from_unquoted)
    elif is_json:
        values = read_json(lines, list_key, multiline=suffix not in _JSON_LINES, unique_keys=kind.unique_keys)
    else:
        values = ((number, PlainLine(line.strip())) for number, line in lines if line.strip())
    for number, value in values:
        try:
            require_bounded(value)
            yield number, kind.from_value(value)
        except ValueError as error:
            raise BadLine(number, f"the {kind.noun} {error}") from None
