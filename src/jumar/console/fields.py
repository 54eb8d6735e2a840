"""A JSON value as a form of fields, and back. A value that is left as it was shown is read back exactly."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeAlias
from urllib.parse import quote, unquote

from jumar.console.shapes import MAX_DEPTH, Shape
from jumar.errors import UsageError
from jumar.records.cells import FieldType, Kind, read_cell
from jumar.records.values import require_bounded
from jumar.text import printable

# What is typed in a field, or in each of its parts: by a member's quoted name, by `#N` for a row of a list,
# or by `+N` for a member that the person names. A part's name in the form is its path, with dots.
Typed: TypeAlias = "str | dict[str, Typed]"

MAX_FIELDS = 200  # a list or a mapping with more values is typed as JSON
_SPARE_ROWS, _SPARE_INNER_ROWS = 5, 2
_LINE = 60  # characters that fit a box of one line
_AS_TEXT = 'To mean text, put it in "quotes".'
_YES_OR_NO = {"": "", "true": "Yes", "false": "No"}
_WORDS = {None: "none", True: "Yes", False: "No"}


@dataclass(frozen=True)
class Field:
    """One box or choice of a form, or a group of them, as `fields.html` draws it."""

    name: str
    label: str
    control: Literal["line", "number", "lines", "choice", "group", "pair"]
    text: str = ""
    options: Mapping[str, str] = field(default_factory=dict)  # for a group: what it is while it has no part
    suggestions: Sequence[str] = ()
    parts: Sequence["Field"] = ()
    more: Sequence["Field"] = ()  # pairs of a name and a value
    spare: bool = False  # a row that is hidden until the one before it is filled
    problem: str = ""

    def walk(self) -> Iterator["Field"]:
        yield self
        for part in (*self.parts, *self.more):
            yield from part.walk()


@dataclass
class ValueForm:
    """The fields for one value. The names of all begin with `name`."""

    name: str
    label: str
    shape: Shape
    typed: Typed = ""
    problems: dict[str, str] = field(default_factory=dict)  # by the field's name

    def holding(self, value: Any) -> Self:
        return replace(self, typed=_written(value, self.shape), problems={})

    def sent(self, form: Mapping[str, str]) -> Self:
        """Return the form as a person sent it. The parts of a field count before its own text."""
        tree: dict[str, Any] = {}
        own = (name for name in form if name.partition(".")[0] == self.name and form[name].strip())
        for name in sorted(own, key=len):
            *path, last = name.split(".", MAX_DEPTH + 2)
            node = tree
            for key in path:
                node[key] = node[key] if isinstance(node.get(key), dict) else {}
                node = node[key]
            node[last] = form[name].strip()
        return replace(self, typed=tree.get(self.name, ""), problems={})

    def texts(self) -> dict[str, str]:
        """Return what is typed, by the name of each field."""
        return {each.name: each.text for each in self.draw().walk() if each.text}

    def value(self) -> Any:
        """Return the value. Raise `UsageError` for fields that cannot be read, and note their problems."""
        value = self._read(self.typed or {}, self.shape, self.name, self.label)
        if self.problems:
            raise UsageError("bad-usage", "\n".join(list(self.problems.values())[:5]))
        return value

    def draw(self) -> Field:
        return self._draw(self.typed, self.shape, self.name, self.label, _SPARE_ROWS)

    def _read(self, typed: Typed, shape: Shape, name: str, label: str) -> Any:
        if isinstance(typed, str):
            try:
                return _value_of(typed, label, shape.type) if typed else _blank(shape, label)
            except ValueError as error:
                self.problems[name] = str(error)
                return None
        if rows := _numbered(typed, "#"):
            item = shape.item or Shape()
            return [self._read(typed[key], item, f"{name}.{key}", _row(label, key)) for key in rows]
        values = {}
        for key, member in _members(typed, shape):
            own = shape.member(member)
            if key in typed or own.required:
                values[member] = self._read(typed.get(key, ""), own, f"{name}.{key}", label_of(member))
        for key in _numbered(typed, "+"):
            member, text = _pair(typed[key])
            if member and text and member not in values:
                values[member] = self._read(text, shape.member(member), f"{name}.{key}.value", member)
            else:
                twice = f"{member} is given twice." if member in values else ""
                self.problems[f"{name}.{key}.name"] = twice or "An added field needs a name and a value."
        return values

    def _draw(self, typed: Typed, shape: Shape, name: str, label: str, spare: int) -> Field:
        text, tree = (typed, {}) if isinstance(typed, str) else ("", typed)
        own = Field(name, label, "group", text, _empties(shape, text), problem=self.problems.get(name, ""))
        is_group = text in own.options and (shape.item or shape.members is not None)
        if not (tree or is_group):
            return _box(own, shape)
        if shape.item or _numbered(tree, "#"):
            item, inner = shape.item or Shape(), _SPARE_INNER_ROWS
            rows = [
                replace(
                    self._draw(tree.get(key, ""), item, f"{name}.{key}", _row(label, key), inner),
                    spare=key not in tree,
                )
                for key in _with_spare(tree, "#", spare)
            ]
            return replace(own, parts=rows)
        members = _members(tree, shape)
        parts = [
            self._draw(tree.get(key, ""), shape.member(member), f"{name}.{key}", label_of(member), spare)
            for key, member in members
        ]
        is_fixed = members and name != self.name and all(shape.member(each).required for _, each in members)
        pairs = [] if is_fixed else _with_spare(tree, "+", spare)
        return replace(own, parts=parts, more=[self._added(tree, name, key) for key in pairs])

    def _added(self, tree: dict[str, Typed], name: str, key: str) -> Field:
        names = (f"{name}.{key}.name", f"{name}.{key}.value")
        boxes = [
            Field(own, label, "line", text, problem=self.problems.get(own, ""))
            for own, label, text in zip(names, ("Name", "Value"), _pair(tree.get(key, "")), strict=True)
        ]
        return Field(f"{name}.{key}", "", "pair", parts=boxes, spare=key not in tree)


def label_of(name: str) -> str:
    """Return `order_total` or `orderTotal` as "Order total"."""
    words = re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda capital: f" {capital[0].lower()}", name)
    words = " ".join(words.replace("_", " ").split())
    return words[:1].upper() + words[1:] or json.dumps(name)


def plain(value: Any) -> str:
    """Return a value as one would say it. Text is in quotes only where it could pass for something else."""
    if value is None or isinstance(value, bool):
        return _WORDS[value]
    return json.dumps(value) if value in _WORDS.values() else _text_of(value, FieldType())


def _written(value: Any, shape: Shape) -> Typed:
    with suppress(ValueError):
        if value and isinstance(value, dict) and shape.members is not None and _is_small(value):
            return {_key(name): _written(each, shape.member(name)) for name, each in value.items()}
        if value and isinstance(value, list) and shape.item and _is_small(value):
            return {f"#{number}": _written(each, shape.item) for number, each in enumerate(value, 1)}
    return _text_of(value, shape.type)


def _is_small(value: Any) -> bool:
    return len(require_bounded(value)) <= MAX_FIELDS


def _text_of(value: Any, type: FieldType) -> str:
    """Return text as it is, where a box keeps it so and it reads as itself, and anything else as JSON."""
    if isinstance(value, str) and value and value == printable(value).strip() and "\r" not in value:
        with suppress(ValueError):
            if _value_of(value, "", type) == value:
                return value
    text = json.dumps(value, ensure_ascii=False)
    return text if printable(text) == text else json.dumps(value)


def _value_of(text: str, label: str, type: FieldType) -> Any:
    """Return the value of a box, which is read as a cell of a table is. Raise ValueError if it is unclear."""
    try:
        value = read_cell(text, label, type, ",", _AS_TEXT)
    except RecursionError:
        raise ValueError(f"{label} is nested too deeply.") from None
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{label} is too large a number.")
    return value


def _blank(shape: Shape, label: str) -> Any:
    """Return the value of a required field that was left empty."""
    if Kind.NULL in shape.type.kinds:
        return None
    if shape.type.values == {Kind.TEXT}:
        return ""
    if shape.type.values in ({Kind.LIST}, {Kind.OBJECT}) and not shape.members:
        return [] if Kind.LIST in shape.type.kinds else {}
    raise ValueError(f"Fill in {label}.")


def _empties(shape: Shape, text: str) -> dict[str, str]:
    """Return what a group may stand for while all its fields are empty."""
    empty = {"[]": "an empty list"} if shape.item else {"{}": "empty"}
    options = empty | ({"null": "none"} if Kind.NULL in shape.type.kinds else {})
    if shape.required:
        with suppress(ValueError):
            blank = json.dumps(_blank(shape, ""))
            return {"": options.get(blank, "")} | {
                key: options[key] for key in options if key != blank or key == text
            }
    return {"": "left out"} | options


def _box(own: Field, shape: Shape) -> Field:
    options = _YES_OR_NO | ({"null": "none"} if Kind.NULL in shape.type.kinds else {})
    if shape.type.values == {Kind.BOOLEAN} and own.text in options:
        return replace(own, control="choice", options=options)
    if any(len(text) > _LINE or "\n" in text for text in (own.text, *shape.texts)):
        return replace(own, control="lines")
    suggestions = [_text_of(text, shape.type) for text in shape.texts]
    is_number = shape.type.kinds == {Kind.NUMBER}
    return replace(own, control="number" if is_number else "line", suggestions=suggestions)


def _key(name: str) -> str:
    return quote(name, safe="", errors="surrogatepass").replace(".", "%2E")


def _members(tree: dict[str, Typed], shape: Shape) -> list[tuple[str, str]]:
    """Return the key and the name of each member that the shape has, or that was sent."""
    known = {_key(name): name for name in shape.members or ()}
    sent = {key: unquote(key) for key in tree if key not in known and key[:1] not in ("#", "+")}
    return [*known.items(), *sent.items()]


def _numbered(tree: dict[str, Typed], mark: str) -> list[str]:
    keys = (key for key in tree if key[:1] == mark and re.fullmatch("[0-9]{1,6}", key[1:]))
    return sorted(keys, key=lambda key: int(key[1:]))


def _with_spare(tree: dict[str, Typed], mark: str, spare: int) -> list[str]:
    keys = _numbered(tree, mark)
    last = int(keys[-1][1:]) if keys else 0
    return [*keys, *(f"{mark}{last + number + 1}" for number in range(spare))]


def _row(label: str, key: str) -> str:
    return f"{label} {key[1:]}"


def _pair(typed: Typed) -> tuple[str, str]:
    name, value = (typed.get(part) if isinstance(typed, dict) else "" for part in ("name", "value"))
    return name if isinstance(name, str) else "", value if isinstance(value, str) else ""
