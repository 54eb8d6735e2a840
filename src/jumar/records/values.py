"""What the readers of all formats share: numbered values, the limits on them, and the reading of words."""

import re
from collections.abc import Callable, Iterator
from typing import Any

Lines = Iterator[tuple[int, str]]  # each line of a file, with its number
Values = Iterator[tuple[int, Any]]  # each value in a file, with the number of the line on which it begins
ListKey = Callable[[list[str]], str | None]  # finds, among a mapping's keys, that of a list of records

MAX_LINE = 512 << 20  # characters
MAX_DEPTH = 200
MAX_VALUES = 1_000_000
NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d+)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # `surrogateescape` makes a surrogate of a byte that is not UTF-8

_WORDS = {"true": True, "false": False, "null": None}


class PlainLine(str):
    """A line of a file that is in none of the formats."""


class BadLine(Exception):
    """A problem on one line. The reader adds the file's name and the reason code."""

    def __init__(self, line: int, problem: object) -> None:
        self.line, self.problem = line, str(problem)


class BadFile(Exception):
    """A problem with a file as a whole. The reader adds the file's name and the reason code."""


def scalar(text: str) -> Any:
    """Return the number, boolean or null that JSON would read, or else the text: `NO` and `007` stay text."""
    if NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return _WORDS.get(text.lower(), text)


def is_text(content: bytes) -> bool:
    """Say whether the bytes are UTF-8 without a NUL. UTF-16 would otherwise pass for it."""
    return not NOT_TEXT.search(content.decode(errors="surrogateescape"))


def folded(name: str) -> str:
    """Return the form that `Order Total`, `order-total` and `order_total` have in common."""
    return re.sub(r"[\s_-]", "", name).casefold()


def require_bounded(value: Any, max_depth: int = MAX_DEPTH, max_values: int | None = None) -> list[Any]:
    """Return `value` and every value in it. Raise ValueError if they are nested too deeply or too many."""
    found, start = [value], 0
    for _ in range(max_depth):
        level, start = found[start:], len(found)
        for item in level:
            if isinstance(item, dict | list):
                found += item.values() if isinstance(item, dict) else item
                if max_values and len(found) > max_values:
                    raise ValueError(f"holds more than {max_values:,} values")
        if start == len(found):
            return found
    raise ValueError(f"is nested too deeply: the limit is {max_depth} levels")


def joined(lines: Lines, max_characters: int) -> str:
    """Return the rest of a file as one text, in which each line has the number that it has in the file."""
    parts: list[str] = []
    size = 0
    for number, line in lines:
        if (size := size + len(line)) > max_characters:
            raise BadLine(number, f"this format has a limit of {max_characters >> 20} MiB. Use JSON Lines")
        parts.append(line if parts else "\n" * (number - 1) + line)
    return "".join(parts)
