"""The records of a task file: flat fields, of which one holds the task's text."""

import json
from collections import UserDict
from collections.abc import Mapping, Sequence
from typing import Any

from jumar.records.tables import Table
from jumar.records.values import BadLine, Values, folded, scalar


class TaskKind:
    """Tasks whose text is in one of `text_fields`. A bare string or a plain line fills the first of them."""

    noun = "task"
    unique_keys = False

    def __init__(self, text_fields: Sequence[str], *, keep_spaces: bool = False) -> None:
        self.text_fields, self.keep_spaces = text_fields, keep_spaces
        self.header = f"a column named {' or '.join(map(repr, text_fields))}"

    def is_header(self, cells: list[str]) -> bool:
        return any(folded(cell.strip('"')) in map(folded, self.text_fields) for cell in cells)

    def from_table(self, table: Table) -> Values:
        """Yield each row's cells as text, without the empty ones."""
        names = [heading.strip('" ').lower() for heading in table.header]
        if twice := [name for name in names if name and names.count(name) > 1]:
            raise BadLine(table.header_line, f"there are two columns for {twice[0]!r}")
        for line, row in table.rows:
            if any(cell.strip() for cell in row[len(names) :]):
                raise table.no_heading(line, row, len(names))
            yield (
                line,
                _AnySpelling({n: str(cell) for n, cell in zip(names, row, strict=False) if n and cell}),
            )

    def from_unquoted(self, text: str, keys: tuple[str, ...]) -> Any:
        return scalar(text)

    def from_value(self, value: Any) -> Mapping[str, Any]:
        """Return a task's fields. Their names are exact, unless that of its text shows that they are not."""
        if not isinstance(value, str | dict):
            raise ValueError(f"should be an object or a string, not {type(value).__name__}")
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise ValueError("holds half of a character (a lone surrogate)") from None
        if isinstance(value, str):
            return {self.text_fields[0]: value}
        return value if value.keys() & self.text_fields else _AnySpelling(value)


class _AnySpelling(UserDict[str, Any]):
    """Fields that are found under any spelling of their names: `db_id` finds `DB ID`."""

    def __missing__(self, name: str) -> Any:
        return {folded(key): value for key, value in self.data.items()}[folded(name)]

    def __contains__(self, name: object) -> bool:
        return folded(str(name)) in map(folded, self.data)
