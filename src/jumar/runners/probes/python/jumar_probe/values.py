"""Turns live values into the JSON of findings/recording.py, and builds varied ones from that JSON."""

from __future__ import annotations

import io
import math
import types
from collections import deque
from contextlib import suppress
from enum import Enum
from hashlib import sha256
from json import dumps
from typing import Any, Iterator

MAX_NODES = 600
MAX_DEPTH = 7
MAX_ITEMS = 120
MAX_TEXT = 2_000
MAX_DIGESTED = 100_000  # items of a collection that is too long to list

_SCALARS = (type(None), bool, int, float, str)
_SEQUENCES = (list, tuple, set, frozenset, deque)
_NAMED = (type, types.FunctionType, types.BuiltinFunctionType, types.MethodType, types.ModuleType)
_PLAIN_REPR = {"datetime", "decimal", "fractions", "ipaddress", "pathlib", "re", "uuid", "zoneinfo"}
_UNCOMPARED = {"_io", "_pytest", "asyncio", "logging", "mock", "socket", "tempfile", "threading", "unittest"}
_BUILDABLE: dict[str, Any] = {"iterator": iter, **{kind.__name__: kind for kind in _SEQUENCES}}


class Unbuildable(Exception):
    """The JSON describes a value that only the project's code could make."""


def encode(value: Any) -> Any:
    """Return the value as JSON. Only the standard library's code runs, and the value does not change."""
    return _Encoder().encode(value, 0)


def is_lazy(value: Any) -> bool:
    kind = type(value)
    return (hasattr(kind, "__next__") or hasattr(kind, "__anext__")) and not issubclass(kind, io.IOBase)


def fields_of(value: Any) -> dict[str, Any]:
    """Return an instance's own attributes, without calling a property or `__getattr__`."""
    found = {}
    for kind in type(value).__mro__:
        for name, member in vars(kind).items():
            if type(member) is types.MemberDescriptorType and not name.endswith("__"):
                with suppress(AttributeError):
                    found[name] = member.__get__(value)
    with suppress(AttributeError):
        found.update(object.__getattribute__(value, "__dict__"))
    return found


class _Encoder:
    def __init__(self) -> None:
        self.nodes = 0
        self.around: set[int] = set()

    def encode(self, value: Any, depth: int) -> Any:
        kind = type(value)
        self.nodes += 1
        if kind in _SCALARS:
            return _scalar(value)
        if depth > MAX_DEPTH or self.nodes > MAX_NODES or id(value) in self.around:
            return _opaque(kind)
        self.around.add(id(value))
        try:
            return self._compound(value, kind, depth + 1)
        except Exception:  # such as a collection that another thread is changing
            return _opaque(kind)
        finally:
            self.around.remove(id(value))

    def _compound(self, value: Any, kind: type, depth: int) -> Any:
        name, package = kind.__name__, kind.__module__.partition(".")[0]
        if issubclass(kind, Enum):
            return _opaque(kind, f"{name}.{value._name_}")
        if issubclass(kind, (dict, *_SEQUENCES)):
            return self._collection(value, kind, depth)
        if (text := _text_in(value, kind)) is not None:
            return {"$type": name, "text": text} if len(text) <= MAX_TEXT else _digested(kind, text)
        if issubclass(kind, _NAMED):
            return _opaque(type if issubclass(kind, type) else kind, value.__name__)
        if is_lazy(value):
            return {"$type": name, "$lazy": True}
        if package in _PLAIN_REPR or kind in (range, complex, slice):
            text = repr(value)
            return _opaque(kind, "" if " at 0x" in text or len(text) > MAX_TEXT else text)
        if package == "numpy" and value.size <= MAX_ITEMS:
            return {"$type": name, "items": self.encode(value.ravel().tolist(), depth)}
        fields = {} if package in _UNCOMPARED else fields_of(value)
        if issubclass(kind, BaseException):
            fields["args"] = value.args
        if not fields or len(fields) > MAX_ITEMS:
            return _opaque(kind)
        return {"$type": name, "fields": {str(key): self.encode(each, depth) for key, each in fields.items()}}

    def _collection(self, value: Any, kind: type, depth: int) -> Any:
        base: Any = next(each for each in (dict, *_SEQUENCES) if issubclass(kind, each))
        if base.__len__(value) > MAX_DIGESTED:
            return _opaque(kind)
        items = _items(value)
        if len(items) > MAX_ITEMS:
            flat = base in (list, tuple) and all(type(each) in _SCALARS for each in items)
            return _digested(kind, items) if flat else _opaque(kind)
        if base is dict:
            pairs = ((self.encode(key, depth), self.encode(each, depth)) for key, each in items)
            return {"$type": kind.__name__, "entries": [{"key": key, "value": each} for key, each in pairs]}
        encoded = [self.encode(each, depth) for each in items]
        return encoded if kind is list else {"$type": kind.__name__, "items": encoded}


def _items(value: Any) -> list[Any]:
    """Return a collection's items, or a mapping's pairs, in the order in which they are encoded."""
    if issubclass(type(value), dict):
        return list(dict.items(value))
    base: Any = next(each for each in _SEQUENCES if issubclass(type(value), each))
    items = list(base.__iter__(value))
    is_unordered = base in (set, frozenset) and len(items) <= MAX_ITEMS
    return sorted(items, key=lambda each: dumps(encode(each))) if is_unordered else items


def _scalar(value: Any) -> Any:
    kind = type(value)
    if kind is float and not math.isfinite(value):
        return _opaque(kind, f"float('{value}')")
    if kind is int and value.bit_length() > 256:
        return _opaque(kind, f"<an int of {value.bit_length()} bits, {_hash(hex(value))}>")
    return _digested(kind, value) if kind is str and len(value) > MAX_TEXT else value


def _text_in(value: Any, kind: type) -> str | None:
    for stream in (io.StringIO, io.BytesIO):
        if issubclass(kind, stream):
            value = stream.getvalue(value)
    if issubclass(type(value), (bytes, bytearray)):
        return str(value, "latin-1")
    return str.__str__(value) if issubclass(type(value), str) else None


def _opaque(kind: type, text: str = "") -> dict[str, str]:
    return {"$type": kind.__name__, "$repr": text}


def _digested(kind: type, content: Any) -> dict[str, str]:
    """Return a hash in place of the content. A prefix could hold half of a secret."""
    return _opaque(kind, f"<a {kind.__name__} of length {len(content)}, {_hash(content)}>")


def _hash(content: Any) -> str:
    return sha256(ascii(content).encode()).hexdigest()[:8]


def rebuild(live: Any, was: Any, wanted: Any) -> Any:
    """Return `live`, which was encoded as `was`, changed to be as `wanted`. It may be changed in place."""
    if dumps(was) == dumps(wanted):  # unlike ==, this tells 1 from 1.0 and True
        return live
    if _part(was, "fields") is not None and _part(wanted, "fields") is not None:
        fields = fields_of(live)
        for name, each in wanted["fields"].items():
            object.__setattr__(live, name, rebuild(fields[name], was["fields"][name], each))
        return live
    for part in ("items", "entries"):
        if _part(was, part) is not None and _part(wanted, part) is not None:
            items = list(_rebuilt_items(_items(live), _part(was, part), _part(wanted, part), part))
            return _like(live, wanted, items)
    if _part(was, "text") is not None and _part(wanted, "text") is not None:
        is_text = issubclass(type(live), (str, io.StringIO))
        return type(live)(wanted["text"] if is_text else wanted["text"].encode("latin-1"))
    return _built(wanted)


def _part(encoded: Any, name: str) -> Any:
    if isinstance(encoded, list):
        return encoded if name == "items" else None
    return encoded.get(name) if isinstance(encoded, dict) else None


def _rebuilt_items(live: list[Any], was: list[Any], wanted: list[Any], part: str) -> Iterator[Any]:
    if part == "entries":
        was, wanted = ([[each["key"], each["value"]] for each in side] for side in (was, wanted))
    known = {dumps(encoded): item for encoded, item in zip(was, live)}
    for index, each in enumerate(wanted):
        try:
            yield _built(each)
        except Unbuildable:
            if dumps(each) in known:
                yield known[dumps(each)]
            else:
                yield rebuild(live[index], was[index], each)


def _like(live: Any, wanted: Any, items: list[Any]) -> Any:
    if _part(wanted, "$lazy"):
        return iter(items)
    if _part(wanted, "$type") == "tuple":
        return tuple(items)
    if issubclass(type(live), dict):
        live.clear()
        live.update(items)
        return live
    return getattr(type(live), "_make", type(live))(items)


def _built(encoded: Any) -> Any:
    if isinstance(encoded, list):
        return [_built(each) for each in encoded]
    if not isinstance(encoded, dict):
        return encoded
    if encoded["$type"] == "dict" and "entries" in encoded:
        return {_built(each["key"]): _built(each["value"]) for each in encoded["entries"]}
    if encoded["$type"] in _BUILDABLE and "items" in encoded:
        return _BUILDABLE[encoded["$type"]](_built(encoded["items"]))
    raise Unbuildable
