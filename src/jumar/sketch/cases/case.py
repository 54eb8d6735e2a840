"""A case, and how an output is compared with the one that it expects."""

import hashlib
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    field_validator,
    model_validator,
)

from jumar.records.outputs import RAISES, RETURNS, from_stated, is_whole, stated, value_of
from jumar.records.values import MAX_VALUES, require_bounded
from jumar.text import clip

MAX_DEPTH = 64  # less than a file may have, since the ledger and the archive wrap a case in more levels
ROUNDING = 1e-13  # relative: enough for 0.1 + 0.2 to be 0.3, and too little to hide a cent

_EXCEPTION = re.compile(r"[^\W\d][\w.]*(: .+)?", re.DOTALL)


def _plain_json(fields: dict[str, Any]) -> dict[str, Any]:
    for value in require_bounded(fields, MAX_DEPTH, MAX_VALUES):
        if not isinstance(value, dict | list | str | int | float | None):
            raise ValueError(f"holds a {type(value).__name__}, which is not JSON")
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError(f"holds {value}, which is not JSON")
    return fields


def _one_ending(fields: dict[str, Any]) -> dict[str, Any]:
    if is_whole(fields) and len(fields) > 1:
        raise ValueError(f"{RETURNS} and {RAISES} each stand alone, with no other field")
    if RAISES in fields and not (isinstance(fields[RAISES], str) and _EXCEPTION.fullmatch(fields[RAISES])):
        raise ValueError('an exception is named as in "ValueError" or "ValueError: part of its message"')
    return fields


Fields = Annotated[dict[str, Any], AfterValidator(_plain_json)]
Output = Annotated[Fields, BeforeValidator(from_stated), AfterValidator(_one_ending), PlainSerializer(stated)]
"""The fields of an output, which are read and written as `records.outputs` states them."""


def digest(*values: object) -> str:
    """Return a hash that is the same for equal JSON values, whatever their keys' order, and for 2 and 2.0."""
    whole = json.loads(json.dumps(values), parse_float=lambda text: _whole(float(text)))
    return hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()[:16]


def _whole(number: float) -> float:
    return int(number) if number.is_integer() else number


def shown(value: object, limit: int = 0) -> str:
    """Return a value as JSON, for people and models to read. An output's fields show as the output."""
    if isinstance(value, dict) and RAISES in value:
        text = f"an exception, {value[RAISES]}"
    else:
        text = json.dumps(value_of(value) if isinstance(value, dict) else value, ensure_ascii=False)
    return clip(text, limit).replace("\n", " ") if limit else text


class Case(BaseModel):
    """An input and the output that is expected for it. Any other key in a case's record is ignored.

    `expected` may be given as any JSON value but null, which is `{"$returns": None}`. `raises="ValueError"`
    stands for `expected={"$raises": "ValueError"}`.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    id: str = Field(min_length=1, max_length=200)
    input: Fields
    expected: Output | None = None  # None while nobody has said what is right
    checked_fields: list[str] | None = None  # by default, all of `expected`
    rule: str = ""  # the general rule, should this become a counterexample
    leaves_open: str = ""
    tempting: Output | None = None  # a wrong output that a hasty patch would give

    @model_validator(mode="before")
    @classmethod
    def _raises_as_expected(cls, record: Any) -> Any:
        if not isinstance(record, dict) or record.get("raises") is None:
            return record
        if record.get("expected") is not None:
            raise ValueError("a case has either expected or raises, and this one has both")
        return record | {"expected": {RAISES: record["raises"]}}

    @field_validator("id", mode="before")
    @classmethod
    def _number_as_id(cls, name: object) -> object:
        return str(name) if type(name) is int else name

    @model_validator(mode="after")
    def _require_checked_field(self) -> Self:
        if self.expected is None:
            return self
        if not self.expected:
            advice = f'to expect an empty mapping, write {{"{RETURNS}": {{}}}}'
            raise ValueError(f"expected is empty, so any output would pass ({advice})")
        if self.checked_fields == []:
            raise ValueError("checked_fields is empty, so any output would pass")
        if absent := [name for name in self.checked_fields or [] if name not in self.expected]:
            raise ValueError(f"checked_fields names {absent[0]!r}, which expected lacks")
        return self

    @property
    def checked(self) -> dict[str, Any]:
        """The fields that an output must have."""
        expected = self.expected or {}
        return {name: expected[name] for name in self.checked_fields or expected}

    @property
    def claim(self) -> str:
        """A hash of the input and the checked fields, which identifies the case whatever its id."""
        return digest(self.input, self.checked)

    def corrected(self, expected: Any) -> "Case":
        """Return the case with the output that a person gave, if any, in place of its own."""
        if expected is None:
            return self
        return Case.model_validate(self.model_dump() | {"expected": expected, "checked_fields": None})


@dataclass(frozen=True)
class FieldComparison:
    """Compares an output's fields with the expected ones."""

    unordered: bool | Sequence[str] = False  # the fields whose lists are compared without order, or all
    tolerance: float = 0.0  # absolute

    def differences(self, expected: dict[str, Any], output: dict[str, Any]) -> dict[str, str]:
        """Return a message for each field of `expected` that the output lacks, or has another value for."""
        value = value_of(output)
        if is_whole(expected) or RAISES in output or not isinstance(value, dict):
            same_kind = (RAISES in expected) == (RAISES in output)
            if not expected or (same_kind and self._same(value_of(expected), value, self.unordered is True)):
                return {}
            return {next(iter(expected)): f"expected {shown(expected, 1000)}, got {shown(output, 1000)}"}
        found, output = {}, value
        for name, value in expected.items():
            unordered = self.unordered if isinstance(self.unordered, bool) else name in self.unordered
            if name not in output or not self._same(value, output[name], unordered):
                observed = f"got {shown(output[name], 1000)}" if name in output else "it is missing"
                found[name] = f"{name}: expected {shown(value, 1000)}, {observed}"
        return found

    def disputed(self, one: dict[str, Any], other: dict[str, Any]) -> list[str]:
        """Return the fields on which no output could satisfy both."""
        if is_whole(other):
            return list(self.differences(one, other))
        if is_whole(one):
            return list(self.differences(other, one))
        return [name for name in self.differences(one, other) if name in other]

    def _same(self, one: Any, other: Any, unordered: bool) -> bool:
        if isinstance(one, dict) and isinstance(other, dict):
            return one.keys() == other.keys() and all(self._same(one[k], other[k], unordered) for k in one)
        if isinstance(one, list) and isinstance(other, list):
            if unordered:
                one, other = sorted(one, key=_order), sorted(other, key=_order)
            pairs = zip(one, other, strict=False)
            return len(one) == len(other) and all(self._same(a, b, unordered) for a, b in pairs)
        if is_number(one) and is_number(other):
            return self._close(one, other)
        return type(one) is type(other) and bool(one == other)

    def _close(self, one: float, other: float) -> bool:
        if isinstance(one, int) and isinstance(other, int):
            return abs(one - other) <= self.tolerance
        try:
            return math.isclose(one, other, rel_tol=ROUNDING, abs_tol=self.tolerance * (1 + 1e-9))
        except OverflowError:
            return False


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _order(value: Any) -> tuple[str, Any]:
    """Return a sort key for any JSON value, which puts equal values and close numbers side by side."""
    if isinstance(value, dict):
        return "dict", sorted(((_order(item), name) for name, item in value.items()), key=_exact_first)
    if isinstance(value, list):
        return "list", sorted(map(_order, value))
    return ("number" if is_number(value) else type(value).__name__), 0 if value is None else value


def _exact_first(field: tuple[tuple[str, Any], str]) -> tuple[bool, str]:
    (kind, _), name = field
    return kind == "number", name
