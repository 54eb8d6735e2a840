"""Compares recorded values, and writes them as source code. findings/recording.py has their format."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from jumar.findings.recording import Input, Outcome, Value

LONGEST = 160  # characters of a value that is shown
REDACTED = "[redacted]"

_SECRET_NAME = re.compile(
    r"(?i)passw|passphrase|secret|credential|authorization|(api|access|auth|private)_?(key|token)"
)
_QUOTED = re.compile(r""""(\\.|[^"\\])*"?|\bb'(\\.|[^'\\])*'?""")
_TOKEN = re.compile(r"[\w+/=%-]{12,}")
_SETS = ("set", "frozenset", "Set")
_PLAIN_TYPES = {
    "python": {"NoneType": "None"},
    "javascript": {"NoneType": "null", "bool": "boolean", "int": "number", "float": "number"}
    | {"str": "string", "list": "Array"},
}


def language_of(function: str) -> str:
    return "python" if function.partition("::")[0].endswith(".py") else "javascript"


def type_of(value: Value, language: str) -> str:
    name = str(value.get("$type")) if isinstance(value, dict) else type(value).__name__
    return _PLAIN_TYPES[language].get(name, name)


def is_lazy(value: Value) -> bool:
    return isinstance(value, dict) and bool(value.get("$lazy"))


def is_opaque(value: Value) -> bool:
    """Return whether nothing is known of the value but its type."""
    return isinstance(value, dict) and (value.get("$repr") == "" or (is_lazy(value) and "items" not in value))


def part(value: Value, name: str) -> Value:
    """Return a value's "items", "entries", "fields" or "text", or None if it has no such part."""
    if isinstance(value, dict):
        return value.get(name)
    return (
        value if isinstance(value, list if name == "items" else str) and name in ("items", "text") else None
    )


def equal(one: Value, other: Value) -> bool:
    """Return whether two values hold the same, whatever their types.

    What is opaque counts as equal. So does a field that only one has, since a patch may add or rename one.
    """
    if is_opaque(one) or is_opaque(other):
        return True
    if isinstance(one, int | float) and isinstance(other, int | float):
        inexact = isinstance(one, float) or isinstance(other, float)
        return math.isclose(one, other, rel_tol=1e-12, abs_tol=1e-10) if inexact else one == other
    for name, same in _PARTS.items():
        if (mine := part(one, name)) is not None and (theirs := part(other, name)) is not None:
            unordered = name == "items" and any(type_of(each, "python") in _SETS for each in (one, other))
            return same(*(sorted(side, key=key) if unordered else side for side in (mine, theirs)))
    return bool(one == other)


def _same_items(one: list[Value], other: list[Value]) -> bool:
    return len(one) == len(other) and all(map(equal, one, other))


def _same_entries(one: list[Value], other: list[Value]) -> bool:
    pairs = (
        sorted(([e["key"], e["value"]] for e in side), key=lambda pair: key(pair[0])) for side in (one, other)
    )
    return _same_items(*pairs)


def _same_fields(one: Mapping[str, Value], other: Mapping[str, Value]) -> bool:
    """Return whether the shared fields are equal. A private one may also be kept in another type."""
    shared = ((name, one[name], other[name]) for name in one.keys() & other.keys())
    return all(
        equal(mine, theirs) or (name.startswith("_") and type_of(mine, "python") != type_of(theirs, "python"))
        for name, mine, theirs in shared
    )


def first_difference(one: Value, other: Value, language: str) -> tuple[str, Value, Value]:
    """Return the path, such as `.rows[2]`, to the first part in which two values differ, and both parts."""
    mine, theirs = (dict(_steps(each, language)) for each in (one, other))
    for step in mine if mine.keys() == theirs.keys() or part(one, "fields") else ():
        if step in theirs and not equal(mine[step], theirs[step]):
            path, *parts = first_difference(mine[step], theirs[step], language)
            return step + path, parts[0], parts[1]
    return "", one, other


def _steps(value: Value, language: str) -> Iterator[tuple[str, Value]]:
    yield from ((f".{name}", each) for name, each in (part(value, "fields") or {}).items())
    yield from ((f"[{index}]", each) for index, each in enumerate(part(value, "items") or ()))
    yield from ((f"[{value_text(e['key'], language)}]", e["value"]) for e in part(value, "entries") or ())


def public(value: Value) -> Value:
    """Return an instance without its private fields, in which it may keep a cache."""
    if (fields := part(value, "fields")) is None:
        return value
    return {"fields": {name: public(each) for name, each in fields.items() if not name.startswith("_")}}


_PARTS: dict[str, Callable[..., bool]] = {
    "items": _same_items,
    "entries": _same_entries,
    "fields": _same_fields,
    "text": str.__eq__,
}


def key(value: Value) -> str:
    """Return a text that is the same only for the very same value."""
    return json.dumps(value, sort_keys=True)


def same_input(one: Input, other: Input) -> bool:
    """Return whether the caller gave the same arguments and receiver. The defaults are the function's own."""
    named, theirs = one.get("named", {}), other.get("named", {})
    arguments = _same_items(one["args"], other["args"]) and named.keys() == theirs.keys()
    return (
        arguments
        and all(equal(named[name], theirs[name]) for name in named)
        and equal(one.get("self"), other.get("self"))
    )


def public_input(given: Input) -> Input:
    named = {name: public(each) for name, each in given.get("named", {}).items()}
    return {"args": [*map(public, given["args"])], "named": named, "self": public(given.get("self"))}


def size(value: Value) -> float:
    """Return a measure of how hard a value is to read."""
    if isinstance(value, dict):
        return sum(size(each) for name, each in value.items() if not name.startswith("$"))
    if isinstance(value, list):
        return sum(1 + size(each) for each in value)
    if isinstance(value, str):
        return len(value) + (not value.isascii())
    return math.log2(1 + abs(value)) / 4 + (value < 0) / 4 + (value % 1 > 0) / 2 if value else 0


def call_text(function: str, given: Input, defaults: Mapping[str, Value] | None = None) -> str:
    """Return a call as source code. Of the input's defaults, show those that differ from `defaults`."""
    writer = _Writer(language_of(function))
    *owners, name = function.partition("::")[2].split(".")
    named = dict(given.get("named", {}))
    if defaults is not None:
        named |= {
            n: each for n, each in given.get("defaults", {}).items() if key(each) != key(defaults.get(n))
        }
    arguments = [*map(writer.short, given["args"]), *(f"{n}={writer.named(n, v)}" for n, v in named.items())]
    if name in ("__init__", "__new__", "constructor") and owners:
        return f"{'new ' * (name == 'constructor')}{owners[-1]}({', '.join(arguments)})"
    receiver = [writer.short(given["self"])] if "self" in given else owners
    return f"{'.'.join([*receiver, name])}({', '.join(arguments)})"


def value_text(value: Value, language: str, name: str = "") -> str:
    """Return a value as source code, or blanked if it is a text and `name` is that of a secret."""
    return _Writer(language).named(name, value)


def has_secret(given: Input) -> bool:
    return REDACTED in json.dumps(given)


def without_tokens(text: str) -> str:
    """Blank each long word in quotes. Code that reads a secret may return it in any encoding."""
    return _QUOTED.sub(lambda quoted: _TOKEN.sub(REDACTED, quoted[0]), text)


def outcome_text(outcome: Outcome, language: str, name: str) -> str:
    """Return how a call ended, in a few words or as source code."""
    if "raised" in outcome:
        return f"{'raises' if language == 'python' else 'throws'} {outcome['raised']}"
    return value_text(outcome["returned"], language, name) if "returned" in outcome else "does not end"


@dataclass(frozen=True)
class _Writer:
    language: str

    def short(self, value: Value) -> str:
        text = self.write(value)
        if len(text) > LONGEST and part(value, "fields"):
            return f"{value['$type']}(...)"
        return text if len(text) <= LONGEST else f"{text[: LONGEST - 3]}..."

    def named(self, name: object, value: Value) -> str:
        is_secret = part(value, "text") and _SECRET_NAME.search(str(name))
        return self.short(REDACTED if is_secret else value)

    def write(self, value: Value) -> str:
        if isinstance(value, str):
            escaped = (
                c if c.isprintable() else self._escape(c) for c in json.dumps(value, ensure_ascii=False)
            )
            return "".join(escaped)
        if isinstance(value, list):
            return f"[{', '.join(map(self.write, value))}]"
        if not isinstance(value, dict):
            return repr(value) if self.language == "python" else json.dumps(value)
        kind = str(value.get("$type"))
        if is_opaque(value) or "$repr" in value:
            return str(value.get("$repr") or f"<{kind}>")
        if "fields" in value:
            shown = ((name, each) for name, each in value["fields"].items() if not name.startswith("_"))
            sign = "=" if self.language == "python" else ": "
            fields = [f"{name}{sign}{self.named(name, each)}" for name, each in shown]
            inner = ", ".join([*fields, *["..."] * (len(fields) < len(value["fields"]))])
            return f"{kind}({inner})" if self.language == "python" else f"{kind} {{{inner}}}"
        if "text" in value:
            is_binary = kind in ("bytes", "bytearray", "BytesIO")
            text = (
                repr(value["text"].encode("latin-1", "replace")) if is_binary else self.write(value["text"])
            )
            return text if kind == "bytes" else f"{kind}({text})"
        return self._collection(kind, value)

    def _collection(self, kind: str, value: Value) -> str:
        if "entries" in value:
            inner = ", ".join(self._entries(value["entries"], pairs=kind == "Map"))
            inner = f"[{inner}]" if kind == "Map" else f"{{{inner}}}"
        else:
            inner = self.write(value.get("items", []))
        if is_lazy(value):
            return f"iter({inner})" if self.language == "python" else f"{inner}.values()"
        if value.get("$bare"):
            return f"Object.assign(Object.create(null), {inner})"
        if kind == "tuple":
            return f"({inner[1:-1]}{',' * (len(value['items']) == 1)})"
        return (
            inner if kind in ("dict", "Object") else f"{'new ' * (self.language != 'python')}{kind}({inner})"
        )

    def _entries(self, entries: list[Value], *, pairs: bool) -> Iterator[str]:
        for entry in entries:
            name, value = self.write(entry["key"]), self.named(entry["key"], entry["value"])
            yield f"[{name}, {value}]" if pairs else f"{name}: {value}"

    def _escape(self, character: str) -> str:
        return ascii(character)[1:-1] if self.language == "python" else json.dumps(character)[1:-1]
