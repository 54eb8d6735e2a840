"""Text from checks, agents and models, made fit to store and to show."""

import os
import re
from collections.abc import Iterable, Sequence

SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL", re.IGNORECASE)
SHORTEST_SECRET = 8  # shorter values, such as "true", would blank out ordinary words

_TERMINAL_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\))")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text without anything that could steer a terminal or hide a line."""
    return _UNPRINTABLE.sub("\ufffd", _TERMINAL_SEQUENCE.sub("", text).replace("\r\n", "\n"))


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """The text without `secrets`, or the value of any variable of Jumar's that is named like one."""
    for secret in sorted({*secrets, *_secret_variables().values()}, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, "[redacted]")
    return text


def conceal(text: str) -> str:
    """As `redact`, but naming the variables, so that `reveal` can put their values back."""
    for name, secret in sorted(_secret_variables().items(), key=lambda pair: -len(pair[1])):
        text = text.replace(secret, f"[redacted ${name}]")
    return text


def reveal(text: str) -> str:
    return re.sub(r"\[redacted \$(\w+)\]", lambda found: os.environ.get(found[1], found[0]), text)


def _secret_variables() -> dict[str, str]:
    """A path, such as that of a key's file, is no secret."""
    named = {name: os.environ[name] for name in os.environ if SECRET_NAME.search(name)}
    return {
        name: value
        for name, value in named.items()
        if len(value) >= SHORTEST_SECRET and not os.path.lexists(value)
    }


def clip(text: str, limit: int) -> str:
    """The head and the tail, where causes and summaries are."""
    if len(text) <= limit:
        return text
    head = limit // 3
    return f"{text[:head]}\n[{len(text) - limit:,} characters left out]\n{text[len(text) - limit + head :]}"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(names: Sequence[str], limit: int = 3) -> str:
    """A list short enough for one sentence."""
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
