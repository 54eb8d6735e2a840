"""Keeps a task's private fields, and their values wherever else they occur, from every model."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jumar.records.paths import Place, opened, place_of

MASKED = "[masked]"
SHORTEST_VALUE = 3  # bytes; a shorter value is masked only in its own field


def is_masked(name: str, place: Place) -> bool:
    """Say whether a place is, or is inside, the field `email` or `customer.email`, at any depth."""
    return _keys(place_of(name)) in _keys(place)


def members(value: Any, at: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Yield the value and every value in it, each with the keys that lead to it."""
    yield at, value
    if isinstance(inner := opened(value), Mapping):
        for key, item in inner.items():
            yield from members(item, at + place_of(key))
    elif isinstance(inner, list):
        for item in inner:
            yield from members(item, at)


class Mask:
    """The named fields, and the values that one record has in them."""

    def __init__(self, names: Sequence[str], record: Any) -> None:
        self._names = names
        private = (value for place, value in members(record) if self._covers(place)) if names else ()
        texts = {str(each).strip() for each in private if _is_text_or_number(each)}
        longest_first = sorted((t for t in texts if len(t.encode()) >= SHORTEST_VALUE), key=len, reverse=True)
        values = "|".join(map(re.escape, longest_first)) or "(?!)"
        self._values = re.compile(rf"(?<![a-z0-9])(?:{values})(?![a-z0-9])", re.IGNORECASE)

    def text(self, text: str) -> str:
        return MASKED.join(self._values.sub(MASKED, part) for part in text.split(MASKED))

    def hide(self, value: Any, at: Place = ()) -> Any:
        """Return a JSON value, which stands `at` a place, as a model may see it."""
        if not self._names:
            return value
        if self._covers(at):
            return MASKED
        if isinstance(value, Mapping):
            return {
                self.text(str(key)): self.hide(item, at + place_of(str(key))) for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.hide(item, at) for item in value]
        if (inner := opened(value)) is not value and (hidden := self.hide(inner, at)) != inner:
            return json.dumps(hidden, ensure_ascii=False)
        if isinstance(value, str):
            return self.text(value)
        return MASKED if _is_text_or_number(value) and self._values.fullmatch(str(value)) else value

    def fields(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Return the fields as a model may see them, under the same names."""
        return {name: self.hide(value, place_of(name)) for name, value in fields.items()}

    def _covers(self, place: Place) -> bool:
        return any(is_masked(name, place) for name in self._names)


NO_MASK = Mask((), None)


class Unmasked(NamedTuple):
    """A task's real fields, which the user's own functions get, and the mask for their results."""

    fields: Mapping[str, Any]
    mask: Mask


def _keys(place: Place) -> str:
    """Return the keys of a place as text. Positions are left out, so a mask covers every item of a list."""
    return "".join(
        f"\0{key}\0" for key in [step for step in place if not step.lstrip("-").isdigit()] or place
    )


def _is_text_or_number(value: object) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)
