"""Reads YAML: a list of records, or a record to a document. Plain values get the types of JSON."""

from typing import Any

from jumar.records.values import MAX_VALUES, BadLine, Lines, Values, joined, require_bounded, scalar

MAX_DOCUMENT = 64 << 20  # characters; YAML takes far more time and memory to parse than JSON


def read_yaml(lines: Lines) -> Values:
    import yaml

    text, line = joined(lines, MAX_DOCUMENT), 1
    known: dict[int, Any] = {}
    try:
        for document in list(yaml.compose_all(text, yaml.SafeLoader)):
            for node in document.value if isinstance(document, yaml.SequenceNode) else [document]:
                line = node.start_mark.line + 1
                if (value := _value(node, known)) is not None:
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


def _value(node: Any, known: dict[int, Any]) -> Any:
    """Return a node's value. `known` holds the collections read so far, so that an alias costs nothing."""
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
