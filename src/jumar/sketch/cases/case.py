"""A case: an input, and the output that someone expects for it."""

import hashlib
import json
import math
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from jumar.records.values import MAX_VALUES, require_bounded

MAX_DEPTH = 64  # less than a file may have, since the ledger and the archive wrap a case in more levels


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


def shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def last_line(text: str) -> str:
    """Return the last line, which in a traceback names the error."""
    return text.strip().rpartition("\n")[2]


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
