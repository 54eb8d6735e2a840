"""Small mistakes in a regular expression, in the syntax that Python, JavaScript, Go and Rust share."""

import re
from collections.abc import Iterator

_CLASS = r"\[\^?\]?(?:\\.|[^\]\\])*\]"
_PIECE = re.compile(rf"\\.|{_CLASS}|\(\?P?<\w+>|\(\?<?[:=!]?|[*+?][?+]?|\{{[\d,]+\}}\??|.", re.DOTALL)
_MEMBER = re.compile(r"(?:\\(?:x\w\w|u\w{4}|\d+|[pP]\{\w+\}|.)|[^\\])(?:-(?:\\(?:x\w\w|u\w{4}|.)|[^\\]))?")
_INSTEAD = {"^": "", "$": "", r"\b": "", r"\A": "", r"\Z": "", "+": "{1,2}", "*": "{0,2}", "?": ""}
_GREEDY = {"+?": "+", "*?": "*"}


def mistakes(pattern: str) -> Iterator[str]:
    """Yield the pattern with one anchor left out, one repetition bounded, or one member out of a class."""
    for piece in _PIECE.finditer(pattern):
        for other in _others(piece[0]):
            yield pattern[: piece.start()] + other + pattern[piece.end() :]


def _others(piece: str) -> Iterator[str]:
    if (other := (_INSTEAD | _GREEDY).get(piece)) is not None:
        yield other
    elif re.fullmatch(_CLASS, piece):
        opening = "[^" if piece.startswith("[^") else "["
        members = _MEMBER.findall(piece[len(opening) : -1])
        for index in range(len(members) if len(members) > 1 else 0):
            if not (rest := "".join(members[:index] + members[index + 1 :])).startswith("^"):
                yield f"{opening}{rest}]"
