"""Reads YAML: a list of records, alone or under one key, or a record to a document."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from jumar.records.values import MAX_VALUES, BadLine, Lines, ListKey, Values, joined, require_bounded

MAX_DOCUMENT = 64 << 20  # characters; YAML takes far more time and memory to parse than JSON

Unquoted = Callable[[str, tuple[str, ...]], Any]


def read_yaml(lines: Lines, list_key: ListKey, unquoted: Unquoted) -> Values:
    import yaml

    text, line = joined(lines, MAX_DOCUMENT), 1
    reader = _Reader(unquoted)
    try:
        for document in list(yaml.compose_all(text, yaml.SafeLoader)):
            for node in _records(document, list_key):
                line = node.start_mark.line + 1
                if (value := reader.value(node, ())) is not None:
                    require_bounded(value, max_values=MAX_VALUES)  # a short alias can stand for a great deal
                    yield line, value
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else line
        raise BadLine(line, f"not YAML: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        raise BadLine(text.count("\n", 0, error.position) + 1, f"not YAML: {error.reason}") from None
    except RecursionError:
        raise BadLine(line, "the value is nested too deeply") from None
    except (ValueError, OverflowError) as error:
        raise BadLine(line, f"the value cannot be read: {error}") from None


def _records(document: Any, list_key: ListKey) -> list[Any]:
    if document.id == "mapping":
        members = {key.value: item for key, item in document.value if isinstance(key.value, str)}
        if len(members) == len(document.value) and (key := list_key(list(members))):
            document = members[key] if members[key].id == "sequence" else document
    return list(document.value) if document.id == "sequence" else [document]


@dataclass
class _Reader:
    unquoted: Unquoted
    known: dict[object, Any] = field(default_factory=dict)  # the collections so far, so that an alias is free

    def value(self, node: Any, keys: tuple[str, ...]) -> Any:
        """Return a node's value. `keys` lead to it from its record; below two levels they are blank."""
        if node.id == "scalar":
            return self._scalar(node, keys)
        keys = keys if len(keys) < 2 else ("", "")
        if (place := (id(node), keys)) not in self.known:
            if node.id == "sequence":
                self.known[place] = [self.value(item, ("", "", "")) for item in node.value]
            else:
                self.known[place] = self._mapping(node, keys)
        return self.known[place]

    def _scalar(self, node: Any, keys: tuple[str, ...]) -> Any:
        if node.style or node.value in ("", "~"):
            return node.value if node.style else None
        try:
            return self.unquoted(node.value, keys)
        except ValueError as error:
            raise BadLine(node.start_mark.line + 1, error) from None

    def _mapping(self, node: Any, keys: tuple[str, ...]) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for key, item in node.value:
            if not isinstance(key.value, str) or key.value in fields:
                raise BadLine(key.start_mark.line + 1, "a key is given twice, or is not text")
            fields[key.value] = self.value(item, keys if key.value == "<<" else (*keys, key.value))
        return fields.pop("<<") | fields if isinstance(fields.get("<<"), dict) else fields
