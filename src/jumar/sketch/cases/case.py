"""A case, and how an output is compared with the one that it expects."""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from jumar.records.values import MAX_VALUES, require_bounded
from jumar.text import clip

MAX_DEPTH = 64  # less than a file may have, since the ledger and the archive wrap a case in more levels
ROUNDING = 1e-13  # relative: enough for 0.1 + 0.2 to be 0.3, and too little to hide a cent


def _plain_json(fields: dict[str, Any]) -> dict[str, Any]:
    for value in require_bounded(fields, MAX_DEPTH, MAX_VALUES):
        if not isinstance(value, dict | list | str | int | float | None):
            raise ValueError(f"holds a {type(value).__name__}, which is not JSON")
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError(f"holds {value}, which is not JSON")
    return fields


Fields = Annotated[dict[str, Any], AfterValidator(_plain_json)]


def digest(*values: object) -> str:
    """Return a hash that is the same for equal JSON values, whatever their keys' order, and for 2 and 2.0."""
    whole = json.loads(json.dumps(values), parse_float=lambda text: _whole(float(text)))
    return hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()[:16]


def _whole(number: float) -> float:
    return int(number) if number.is_integer() else number


def shown(value: object, limit: int = 0) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return clip(text, limit) if limit else text


class Case(BaseModel):
    """An input and the output that is expected for it. Any other key in a case's record is ignored."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    id: str = Field(min_length=1, max_length=200)
    input: Fields
    expected: Fields | None = None  # None while nobody has said what is right
    checked_fields: list[str] | None = None  # by default, all of `expected`
    rule: str = ""  # the general rule, should this become a counterexample
    leaves_open: str = ""
    tempting: Fields | None = None  # a wrong output that a hasty patch would give

    @field_validator("id", mode="before")
    @classmethod
    def _number_as_id(cls, name: object) -> object:
        return str(name) if type(name) is int else name

    @model_validator(mode="after")
    def _require_checked_field(self) -> Self:
        if self.expected is None:
            return self
        if not self.expected or self.checked_fields == []:
            empty = "checked_fields" if self.expected else "expected"
            raise ValueError(f"{empty} is empty, so any output would pass")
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

    def corrected(self, expected: dict[str, Any] | None) -> "Case":
        """Return the case with the output that a person gave, if any, in place of its own."""
        if expected is None:
            return self
        return Case.model_validate(self.model_dump() | {"expected": expected, "checked_fields": None})


@dataclass(frozen=True)
class FieldComparison:
    """Compares an output's fields with the expected ones."""

    unordered: bool | Sequence[str] = False  # the fields whose lists are compared without order, or all
    tolerance: float = 0.0  # absolute

    def differences(self, expected: Mapping[str, Any], output: Mapping[str, Any]) -> dict[str, str]:
        """Return a message for each field of `expected` that the output lacks, or has another value for."""
        found = {}
        for name, value in expected.items():
            unordered = self.unordered if isinstance(self.unordered, bool) else name in self.unordered
            if name not in output or not self._same(value, output[name], unordered):
                observed = f"got {shown(output[name], 1000)}" if name in output else "it is missing"
                found[name] = f"{name}: expected {shown(value, 1000)}, {observed}"
        return found

    def disputed(self, one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
        """Return the fields that both have, and on which they differ."""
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
