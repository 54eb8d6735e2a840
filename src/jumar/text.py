"""Makes text from checks, agents and models safe to store and to show."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

SHORTEST_SECRET = 8  # shorter values, such as "true", would blank out ordinary words
CONCEALED = re.compile(r"\[redacted \$(?:(\w+)\]|\$)")  # a variable's name, or an escaped mark

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL", re.IGNORECASE)
_TERMINAL_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\))")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")


def printable(text: str) -> str:
    """Return the text without anything that could control a terminal or hide a line."""
    return _UNPRINTABLE.sub("\ufffd", _TERMINAL_SEQUENCE.sub("", text).replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """Return the text with line breaks and control characters as escapes, so that it forges no other line."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Return the text without `secrets`, or the value of any environment variable that is named like one.

    The result is for showing and storing. Compare identifiers before they are redacted, never after.
    """
    return redactor(secrets)(text)


def redactor(secrets: Iterable[str] = ()) -> Callable[[str], str]:
    """Return a `redact` that is quick on many texts."""
    return _replacer(dict.fromkeys([*secrets, *_secret_variables()], "[redacted]"))


def conceal(text: str) -> str:
    """Redact the text so that `reveal` can restore it: each value gives way to its variable's name."""
    return concealer()(text)


def concealer(secrets: Iterable[str] = ()) -> Callable[[str], str]:
    """Return a `conceal` that is quick on many texts, and that also redacts `secrets`."""
    named = {value: f"[redacted ${name}]" for value, name in _secret_variables().items()}
    return _replacer(dict.fromkeys(secrets, "[redacted]") | named | {"[redacted $": "[redacted $$"})


def reveal(text: str) -> str:
    """Undo `conceal`, with the values that the variables have now. One that is unset stays concealed."""
    return CONCEALED.sub(lambda mark: os.environ.get(mark[1], mark[0]) if mark[1] else "[redacted $", text)


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """Return JSON-like data with `change` applied to each string and key. A `Path` is left unchanged."""
    if isinstance(value, dict):
        return {map_text(key, change): map_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_text(item, change) for item in value]
    if isinstance(value, str):
        return change(value)
    return str(value) if isinstance(value, Path) else value


def redacted(value: Any) -> Any:
    return map_text(value, redactor())


def _replacer(marks: Mapping[str, str]) -> Callable[[str], str]:
    values = sorted((value for value in marks if len(value) >= SHORTEST_SECRET), key=len, reverse=True)
    return partial(re.compile("|".join(map(re.escape, values)) or "(?!)").sub, lambda found: marks[found[0]])


def _secret_variables() -> dict[str, str]:
    """Return the names of secret variables, by their values. The path of a key's file is no secret."""
    named = {os.environ[name]: name for name in _secret_names(tuple(os.environ))}
    return {value: name for value, name in named.items() if not os.path.lexists(value)}


@lru_cache(maxsize=1)  # each line of progress asks
def _secret_names(names: tuple[str, ...]) -> list[str]:
    return sorted(filter(_SECRET_NAME.search, names))


def clip(text: str, limit: int) -> str:
    """Return at most `limit` characters of the text, from its start and end, and say how many are cut."""
    if len(text) <= limit:
        return text
    head = limit // 3
    return f"{text[:head]}\n[{len(text) - limit:,} characters left out]\n{text[len(text) - limit + head :]}"


def excerpt(text: str, limit: int) -> str:
    """Return the text redacted and then clipped. In the other order, half of a secret could remain."""
    return clip(redact(text), limit)


def shared_length(one: str, other: str) -> int:
    """Return how many characters the two texts begin with alike."""
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def last_line(text: str) -> str:
    """Return the last line, which in a traceback names the error."""
    return text.strip().rpartition("\n")[2]


def fenced(text: str, language: str = "") -> str:
    """Return the text as a Markdown code block, with a fence that the text cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(names: Sequence[str], limit: int = 3) -> str:
    """Return the first `limit` names, on one line, and how many more there are."""
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(one_line, names[:limit])) + rest
