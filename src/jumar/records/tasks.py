"""The records of a task file: fields, of which one holds the task's text."""

import json
import re
from collections import UserDict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jumar.records.tables import Table
from jumar.records.values import BadLine, PlainLine, Values, folded, scalar

_RULE = re.compile(r":?-{3,}:?|")  # a cell of the line under a Markdown table's header
_LEADING_KEY = re.compile(r"(- +)?(\w[\w -]{0,40}?) *[:=](\s|$)")
_QUOTED_KEY = re.compile(r"""[{,] *["'](\w[\w -]{0,40})["'] *:""")


@dataclass(frozen=True)
class TaskKind:
    """Tasks whose text is in one of `text_fields`. A bare string or a plain line fills the first of them."""

    text_fields: Sequence[str]
    keep_spaces: bool = False
    gold_fields: Sequence[str] = ()  # a plain line that names one is refused
    always_text: Collection[str] = ()  # the keys under which unquoted YAML is never a number

    noun = "task"
    unique_keys = False

    @property
    def header(self) -> str:
        return f"a column named {' or '.join(map(repr, dict.fromkeys(self.text_fields)))}"

    def is_header(self, cells: list[str]) -> bool:
        return any(folded(cell.strip('"')) in map(folded, self.text_fields) for cell in cells)

    def from_table(self, table: Table) -> Values:
        names = [heading.strip('" ').lower() for heading in table.header]
        keys = list(map(folded, names))
        if twice := [name for name, key in zip(names, keys, strict=True) if key and keys.count(key) > 1]:
            raise BadLine(table.header_line, f"there are two columns for {twice[0]!r}")
        for line, row in table.rows:
            if any(cell.strip() for cell in row[len(names) :]):
                raise table.no_heading(line, row, len(names))
            if table.delimiter != "|" or not all(_RULE.fullmatch(cell.strip()) for cell in row):
                cells = dict.fromkeys(names, "") | dict(zip(names, row, strict=False))
                yield line, Row({name: cell for name, cell in cells.items() if name}, table.delimiter)

    def from_unquoted(self, text: str, keys: tuple[str, ...]) -> Any:
        value = scalar(text)
        return (
            text
            if value is not None and keys and folded(keys[-1]) in map(folded, self.always_text)
            else value
        )

    def from_value(self, value: Any) -> Mapping[str, Any]:
        """Return a task's fields. Their names are exact, unless that of its text shows that they are not."""
        if not isinstance(value, str | dict):
            raise ValueError(f"should be an object or a string, not {type(value).__name__}")
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise ValueError("holds half of a character (a lone surrogate)") from None
        if isinstance(value, PlainLine) and (field := self._named_in(value)):
            problem = (
                f"is a plain line that holds the field {field!r}, so it would show gold as a task's text"
            )
            raise ValueError(f"{problem}. End the file's name in .yaml or .jsonl, whichever it is")
        if isinstance(value, str):
            return {self.text_fields[0]: str(value)}
        return value if value.keys() & self.text_fields else AnySpelling(value)

    def _named_in(self, line: str) -> str | None:
        """Return a field's name that the line uses as a key, as YAML or JSON would."""
        gold = {*map(folded, self.gold_fields)}
        known = gold | {*map(folded, self.text_fields)}
        if (key := _LEADING_KEY.match(line)) and folded(key[2]) in (known if key[1] else gold):
            return key[2]
        return next((name for name in _QUOTED_KEY.findall(line) if folded(name) in known), None)


class AnySpelling(UserDict[str, Any]):
    """Fields that are found under any spelling of their names: `db_id` finds `DB ID`."""

    def __missing__(self, name: str) -> Any:
        return {folded(key): value for key, value in self.data.items()}[folded(name)]

    def __contains__(self, name: object) -> bool:
        return folded(str(name)) in map(folded, self.data)


class Row(AnySpelling):
    """A table's filled cells, as text. `cells` has them all as they were saved, for reading them by type."""

    def __init__(self, cells: Mapping[str, str], delimiter: str) -> None:
        super().__init__({name: str(cell) for name, cell in cells.items() if cell})
        self.cells, self.delimiter = cells, delimiter
