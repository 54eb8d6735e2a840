"""Reads a task's field as the Python type that a domain gives it."""

from typing import Any

from pydantic import TypeAdapter, ValidationError

from jumar.errors import explain
from jumar.records.cells import FieldType, Kind, read_cell

_KINDS = {
    "string": Kind.TEXT,
    "integer": Kind.NUMBER,
    "number": Kind.NUMBER,
    "boolean": Kind.BOOLEAN,
    "array": Kind.LIST,
    "object": Kind.OBJECT,
    "null": Kind.NULL,
}


class TypedField:
    def __init__(self, name: str, annotation: Any) -> None:
        self._name, self._adapter = name, TypeAdapter(annotation)
        schema = self._adapter.json_schema()
        kinds = [_KINDS.get(str(each.get("type"))) for each in schema.get("anyOf", [schema])]
        self.nullable = Kind.NULL in kinds
        known = frozenset() if None in kinds else frozenset(filter(None, kinds))
        self._type = FieldType(known, "its type in the domain", has_blank=True)
        self.is_text = self._type.values == {Kind.TEXT}

    def from_cell(self, cell: str, delimiter: str) -> Any:
        """Return the JSON value in a table's cell. Raise ValueError if it is unclear, or of another type."""
        return self.from_value(read_cell(cell, self._name, self._type, delimiter))

    def from_value(self, value: Any) -> Any:
        """Return a JSON value as the type. An empty one stays empty. Raise ValueError for another type."""
        if value is None or value == "":
            return value if self.is_text else None
        if self.is_text and type(value) in (int, float):
            value = str(value)
        try:
            return self._adapter.dump_python(self._adapter.validate_python(value), mode="json")
        except ValidationError as error:
            raise ValueError(f"{self._name}: {explain(error)}") from None
