"""A case: an input, and the output that someone expects for it."""

import hashlib
import json
import math
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

MAX_DEPTH = 64
MAX_VALUES = 1_000_000


def _plain_json(fields: dict[str, Any]) -> dict[str, Any]:
    pending: list[tuple[Any, int]] = [(fields, 1)]
    for _ in range(MAX_VALUES):  # a YAML alias can stand for far more than it takes to write
        if not pending:
            return fields
        value, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise ValueError(f"is nested more than {MAX_DEPTH} deep")
        if isinstance(value, dict | list):
            pending += [(item, depth + 1) for item in (value.values() if isinstance(value, dict) else value)]
        elif not isinstance(value, str | int | float | None):
            raise ValueError(f"holds a {type(value).__name__}, which is not JSON")
        elif isinstance(value, float) and not math.isfinite(value):
            raise ValueError(f"holds {value}, which is not JSON")
    raise ValueError(f"holds more than {MAX_VALUES:,} values")


Fields = Annotated[dict[str, Any], AfterValidator(_plain_json)]


def digest(*values: object) -> str:
    """The same for equal JSON values, whatever the order of their keys, and for 2 and 2.0."""
    whole = json.loads(json.dumps(values), parse_float=lambda text: _whole(float(text)))
    return hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()[:16]


def _whole(number: float) -> float:
    return int(number) if number.is_integer() else number


def shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


class Case(BaseModel):
    """Other keys in a case's line are the user's own, and are left alone."""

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
    def _numbers_are_names_too(cls, name: object) -> object:
        return str(name) if type(name) is int else name

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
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
        """Names what the case says, whatever its id."""
        return digest(self.input, self.checked)

    def corrected(self, expected: dict[str, Any] | None) -> "Case":
        """With the output that a person gave in place of its own."""
        if expected is None:
            return self
        return Case.model_validate(self.model_dump() | {"expected": expected, "checked_fields": None})
