"""Compares an output's fields with the approved ones."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jumar.sketch.cases.case import shown
from jumar.text import clip

ROUNDING = 1e-13  # relative: enough for 0.1 + 0.2 to be 0.3, and too little to hide a cent


@dataclass(frozen=True)
class Difference:
    field: str
    expected: Any
    observed: Any
    missing: bool = False

    def __str__(self) -> str:
        observed = "it is missing" if self.missing else f"got {clip(shown(self.observed), 1000)}"
        return f"{self.field}: expected {clip(shown(self.expected), 1000)}, {observed}"


@dataclass(frozen=True)
class FieldComparison:
    unordered: bool | Sequence[str] = False  # the fields whose lists are compared without order, or all
    tolerance: float = 0.0  # absolute

    def differences(self, expected: Mapping[str, Any], output: Mapping[str, Any]) -> list[Difference]:
        """Return each field of `expected` that the output lacks, or has another value for."""
        return [
            Difference(field, value, output.get(field), missing=field not in output)
            for field, value in expected.items()
            if field not in output or not self._same(value, output[field], self._is_unordered(field))
        ]

    def disputed(self, one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
        """Return the fields that both have, and on which they differ."""
        return [difference.field for difference in self.differences(one, other) if not difference.missing]

    def _is_unordered(self, field: str) -> bool:
        return self.unordered if isinstance(self.unordered, bool) else field in self.unordered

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
