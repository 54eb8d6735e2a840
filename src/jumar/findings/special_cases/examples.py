"""The values that tests give to the code and expect of it, from a recording or from the tests' source."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from dataclasses import dataclass

from jumar.findings.recording import Call, Value
from jumar.findings.source import Source, lines_of
from jumar.findings.special_cases.literals import Literals, Scalar
from jumar.findings.special_cases.vocabulary import before_own_tests

NEAR_LINES = 4  # literals this close together in a test's source count as one example


@dataclass(frozen=True)
class Example:
    """Values that a test uses together, each as `normalized` returns it."""

    given: Set[str]
    expected: Set[str]
    call: Call | None = None  # without one, what is given cannot be told from what is expected

    def expects(self, values: Set[str]) -> bool:
        return values == self.expected if self.call else values <= self.expected


def recorded(call: Call) -> Example:
    given = [call.input.get("args"), call.input.get("self"), *call.input.get("named", {}).values()]
    return Example(set(_scalars(given)), set(_scalars(call.outcome.get("returned"))), call)


def written(path: str, content: bytes, skipped: Set[tuple[str, int]] = frozenset()) -> Iterator[Example]:
    """Yield an example for each line of a file's tests that has a literal, and is not `skipped`."""
    if not (source := Source.of(path, content)):
        return
    start = len(before_own_tests(content))
    if start == len(content) and (not path.endswith(".rs") or b"test]" in content):
        start = 0  # the whole file is tests
    by_line = defaultdict[int, set[str]](set)
    for literal in (each for each in Literals(source).within(source.root) if each.node.start_byte >= start):
        for item in literal.items or [literal]:
            is_named = item.node.start_byte < literal.node.start_byte
            values = (*item.values, *(item.mapped.values if item.mapped else ()))
            line = lines_of((literal if is_named else item).node).start
            if (path, line) not in skipped:
                by_line[line].update(map(normalized, values))
    for line in by_line:
        near = {value for each in range(line, line + NEAR_LINES + 1) for value in by_line.get(each, ())}
        yield Example(near, near)


def normalized(value: Scalar) -> str:
    """Return a value as text that is the same whatever its type, case, outer spaces and encoding."""
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    with suppress(UnicodeError):
        text = text.encode("latin-1").decode()  # bytes
    with suppress(UnicodeError):
        text = text.encode("utf-16", "surrogatepass").decode("utf-16")  # JavaScript's surrogate pairs
    return text.strip().casefold()


def pieces(text: str) -> list[str]:
    """Return the values in a text that may be several of them written out, such as "[3, 4]" or "a:b"."""
    return re.findall(r"""[^\s,:|()\[\]{}"']+""", text)


def _scalars(value: Value) -> Iterable[str]:
    match value:
        case list(items) | {"items": list(items)} | {"entries": list(items)}:
            return [scalar for item in items for scalar in _scalars(item)]
        case {"$repr": str(text)}:
            return map(normalized, pieces(text))
        case {"fields": dict(fields)}:
            return _scalars([*fields.values()])
        case {"key": key, "value": entry}:
            return _scalars([key, entry])
        case dict():
            return _scalars(value.get("text", ""))
    return [normalized(value)]
