"""Reads cases from JSON Lines, JSON, YAML or CSV. A bad case is named by its file and line."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, TextIO

from pydantic import ValidationError

from jumar.errors import UsageError, explain
from jumar.sketch.cases.case import Case, digest
from jumar.sketch.cases.compare import FieldComparison
from jumar.sketch.cases.headings import Spellings, respelt, spellings_of
from jumar.sketch.cases.records import BadLine, Record, yaml_records
from jumar.sketch.cases.spreadsheets import csv_records
from jumar.sketch.spec.definition import Sketch

MAX_LINE = 16 << 20
MAX_DOCUMENT_BYTES = 64 << 20  # for the formats that are read whole

_BETWEEN_VALUES = re.compile(r"[\s,]*")


@dataclass(frozen=True)
class CaseFile:
    """JSON Lines are read anew at each use, a line at a time, so a long file costs no memory."""

    path: Path
    spellings: Spellings = field(default_factory=dict)

    @classmethod
    def of(cls, sketch: Sketch, path: Path) -> "CaseFile":
        return cls.checked(path, sketch.comparison, spellings_of(sketch))

    @classmethod
    def checked(
        cls, path: Path, comparison: FieldComparison, spellings: Spellings | None = None
    ) -> "CaseFile":
        """The file, provided that every case in it is sound and none contradicts another."""
        file = cls(path, spellings or {})
        names: dict[str, int] = {}
        inputs: dict[str, list[tuple[int, str, str]]] = {}
        for line, case in file._numbered():
            same_input = inputs.setdefault(digest(case.input), [])
            for other_line, other, checked in same_input:
                if fields := comparison.disputed(case.checked, json.loads(checked)):
                    raise UsageError(
                        "cases-contradict",
                        f"{path}:{other_line} ({other}) and {path}:{line} ({case.id}) have the same input, "
                        f"and expect different values of {fields[0]!r}. Correct or remove one.",
                    )
            if case.id in names:
                raise file._bad(line, f"the id {case.id!r} is already used on line {names[case.id]}")
            names[case.id] = line
            checked = json.dumps(case.checked)
            if all(checked != earlier[2] for earlier in same_input):
                same_input.append((line, case.id, checked))
        if not names:
            raise UsageError("bad-cases", f"{path} holds no cases.")
        return file

    def __iter__(self) -> Iterator[Case]:
        return (case for _, case in self._numbered())

    def _numbered(self) -> Iterator[tuple[int, Case]]:
        read = _READERS.get(self.path.suffix.lower(), _json_lines)
        try:
            if not self.path.is_file():
                raise UsageError("bad-cases", f"There is no file {self.path}.")
            if read is not _json_lines and self.path.stat().st_size > MAX_DOCUMENT_BYTES:
                message = f"{self.path} is over {MAX_DOCUMENT_BYTES >> 20} MiB. Save it as JSON Lines."
                raise UsageError("bad-cases", message)
            with self.path.open(encoding="utf-8-sig") as text:
                for line, fields in read(text):
                    yield line, self._case(line, fields, headings=read is csv_records)
        except BadLine as bad:
            raise self._bad(bad.line, bad.problem) from None
        except UnicodeDecodeError:
            message = f"{self.path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: CSV UTF-8)."
            raise UsageError("bad-cases", message) from None
        except OSError as error:
            raise UsageError("bad-cases", f"Cannot read {self.path}: {error.strerror}.") from None

    def _case(self, line: int, fields: Any, *, headings: bool) -> Case:
        if not isinstance(fields, dict):
            raise self._bad(line, 'a case is an object with "id", "input" and "expected"')
        fields = respelt(fields, self.spellings, headings=headings)
        if fields.get("expected") is None:
            raise self._bad(line, 'the case has no "expected"')
        try:
            return Case.model_validate(fields)
        except ValidationError as error:
            raise self._bad(line, explain(error)) from None

    def _bad(self, line: int, problem: str) -> UsageError:
        return UsageError("bad-cases", f"{self.path}:{line}: {problem.rstrip('.')}.")


def _json_lines(text: TextIO) -> Iterator[Record]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            raise BadLine(number, f"the line is longer than {MAX_LINE >> 20} MiB")
        if line := line.strip():
            value, end = _decode(line, 0, number)
            if end < len(line):
                raise BadLine(number, f"not JSON: there is more after the case, at column {end + 1}")
            yield number, value


def _json_document(text: TextIO) -> Iterator[Record]:
    """An array of cases, or cases one after another."""
    source = text.read().rstrip()
    position, line, counted = 0, 1, 0
    if source.lstrip().startswith("["):
        _decode(source, source.index("["), 1)
        source, position = source.removesuffix("]"), source.index("[") + 1
    while (between := _BETWEEN_VALUES.match(source, position)) and (start := between.end()) < len(source):
        line, counted = line + source.count("\n", counted, start), start
        value, position = _decode(source, start, 1)
        yield line, value


def _decode(source: str, start: int, first_line: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(source, start)
    except json.JSONDecodeError as error:
        problem = f"not JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        raise BadLine(first_line + error.lineno - 1, problem) from None
    except (ValueError, RecursionError) as error:
        problem = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        raise BadLine(first_line + source.count("\n", 0, start), problem) from None


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        names = sorted(name for name, _ in pairs)
        twice = next(one for one, other in pairwise(names) if one == other)
        raise ValueError(f"the key {twice!r} is given twice")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_distinct_keys)
_READERS: dict[str, Callable[[TextIO], Iterator[Record]]] = {
    ".json": _json_document,
    ".yaml": yaml_records,
    ".yml": yaml_records,
    ".csv": csv_records,
    ".tsv": csv_records,
}
