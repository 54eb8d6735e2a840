"""What the readers of cases share, and the reader of YAML, whose plain values carry no types."""

import re
from collections.abc import Iterator
from typing import Any, TextIO

Record = tuple[int, Any]  # a line's number, and the value that begins there

_WORDS = {"true": True, "false": False, "null": None}
NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d+)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)


class BadLine(Exception):
    def __init__(self, line: int, problem: str) -> None:
        self.line, self.problem = line, problem


def scalar(text: str) -> Any:
    """As JSON would read it. So `NO`, `007` and `2024-01-31` stay text."""
    if NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return _WORDS.get(text.lower(), text)


def yaml_records(text: TextIO) -> Iterator[Record]:
    """A list of cases, or a case to a document."""
    import yaml

    known: dict[int, Any] = {}
    try:
        for document in list(yaml.compose_all(text, yaml.SafeLoader)):
            for node in document.value if isinstance(document, yaml.SequenceNode) else [document]:
                if (fields := _value(node, known)) is not None:
                    yield node.start_mark.line + 1, fields
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadLine(line, f"not YAML: {error.problem}") from None
    except UnicodeDecodeError:
        raise
    except (yaml.YAMLError, ValueError, RecursionError):
        raise BadLine(1, "not YAML, or too large or nested too deeply") from None


def _value(node: Any, known: dict[int, Any]) -> Any:
    """`known` holds the collections that have been read, so that an alias costs nothing."""
    if node.id == "scalar":
        return node.value if node.style else None if node.value in ("", "~") else scalar(node.value)
    if id(node) not in known:
        is_list = node.id == "sequence"
        known[id(node)] = [_value(item, known) for item in node.value] if is_list else _mapping(node, known)
    return known[id(node)]


def _mapping(node: Any, known: dict[int, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, item in node.value:
        if not isinstance(key.value, str) or key.value in fields:
            raise BadLine(key.start_mark.line + 1, "a key is given twice, or is not text")
        fields[key.value] = _value(item, known)
    return fields.pop("<<") | fields if isinstance(fields.get("<<"), dict) else fields
