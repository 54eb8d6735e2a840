"""Reads JSON: an array of records, or records one after another."""

import json
import re
from collections import Counter
from collections.abc import Generator
from itertools import chain
from typing import Any

from jumar.records.values import BadLine, Lines, ListKey, Values, joined

MAX_DOCUMENT = 512 << 20  # characters

_NOT_SPACE = re.compile(r"\S|\Z")
_NOT_SPACE_OR_COMMA = re.compile(r"[^\s,]|\Z")


def read_json(lines: Lines, list_key: ListKey, *, multiline: bool, unique_keys: bool) -> Values:
    """Yield each value, a line at a time where that is possible. Only with `multiline` may one span lines."""
    decoder = json.JSONDecoder(object_pairs_hook=with_unique_keys if unique_keys else None)
    for index, (number, line) in enumerate(each for each in lines if each[1].strip()):
        rest = chain([(number, line)], lines)
        if index == 0 and line.lstrip().startswith("["):
            yield from _whole_array(decoder, joined(rest, MAX_DOCUMENT))
            return
        try:
            value, end = _decode(decoder, line.rstrip(), _find(_NOT_SPACE, line, 0), number)
            if line[end:].strip():
                raise BadLine(number, f"not JSON: there is more after the value, at column {end + 1}")
        except BadLine:
            if not multiline:
                raise
            yield from _sequence(decoder, joined(rest, MAX_DOCUMENT), list_key)
            return
        listed = _listed(value, list_key)
        yield from ((number, each) for each in (value[listed] if listed else [value]))


def _listed(value: Any, list_key: ListKey) -> str | None:
    """Return the key under which a value holds a list of records, if it does."""
    key = list_key(list(value)) if isinstance(value, dict) else None
    return key if key and isinstance(value[key], list) else None


def _whole_array(decoder: json.JSONDecoder, text: str) -> Values:
    end = yield from _array(decoder, text, text.index("["))
    if (more := _find(_NOT_SPACE, text, end)) < len(text):
        raise BadLine(text.count("\n", 0, more) + 1, "not JSON: there is more after the closing bracket")


def _array(decoder: json.JSONDecoder, text: str, opening: int) -> Generator[tuple[int, Any], None, int]:
    """Yield the values of the array that begins at `opening`, and return where it ends."""
    start, line, counted = _find(_NOT_SPACE, text, opening + 1), 1, 0
    while not text.startswith("]", start):
        line, counted = line + text.count("\n", counted, start), start
        value, end = _decode(decoder, text, start)
        yield line, value
        start = _find(_NOT_SPACE, text, end)
        if text.startswith(",", start):
            start = _find(_NOT_SPACE, text, start + 1)
        elif not text.startswith("]", start):
            raise BadLine(line, "not JSON: a comma or the closing bracket should follow this value")
    return start + 1


def _sequence(decoder: json.JSONDecoder, text: str, list_key: ListKey) -> Values:
    end, line, counted = 0, 1, 0
    while (start := _find(_NOT_SPACE_OR_COMMA, text, end)) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        value, end = _decode(decoder, text, start)
        if key := _listed(value, list_key):
            yield from _array(decoder, text, _member(decoder, text, start, key))
        else:
            yield line, value


def _member(decoder: json.JSONDecoder, text: str, start: int, key: str) -> int:
    """Return where a key's value begins, in the sound object that begins at `start`."""
    end = start + 1
    while True:
        name, end = _decode(decoder, text, _find(_NOT_SPACE_OR_COMMA, text, end))
        start = _find(_NOT_SPACE, text, text.index(":", end) + 1)
        if name == key and text.startswith("[", start):
            return start
        end = _decode(decoder, text, start)[1]


def _decode(decoder: json.JSONDecoder, text: str, start: int, first_line: int = 1) -> tuple[Any, int]:
    """Return the value that begins at `start`, and where it ends."""
    try:
        return decoder.raw_decode(text, start)
    except json.JSONDecodeError as error:
        problem = f"not JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        raise BadLine(first_line + error.lineno - 1, problem) from None
    except (ValueError, RecursionError) as error:
        problem = "the value is nested too deeply" if isinstance(error, RecursionError) else str(error)
        raise BadLine(first_line + text.count("\n", 0, start), problem) from None


def _find(pattern: re.Pattern[str], text: str, start: int) -> int:
    return next(pattern.finditer(text, start)).start()


def with_unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        ((twice, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"the key {twice!r} is given twice")
    return fields
