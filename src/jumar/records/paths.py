"""Finds a nested field of a record by its path, such as `request.messages[-1].content`."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from jumar.records.values import folded, require_bounded

Place = tuple[str, ...]  # where a value is in its record: folded keys, and positions counted from 0

_NESTED = re.compile(r"[^\s.\[\]]+(\.[^\s.\[\]]+|\[-?\d{1,9}\])+", re.ASCII)
_POSITION = re.compile(r"-?\d{1,9}", re.ASCII)


class Found(NamedTuple):
    value: Any
    place: Place
    key: str | None = None  # the record's own key, if the value is all that it holds


@dataclass(frozen=True)
class FieldPath:
    text: str
    steps: tuple[str, ...]

    @classmethod
    def of(cls, text: str) -> Self:
        """Return the path that the text spells. What is no path, such as `No. of items`, is one key."""
        return cls(text, _steps(text))

    @property
    def name(self) -> str:
        """The last key."""
        return next((step for step in reversed(self.steps) if not _POSITION.fullmatch(step)), self.text)

    @property
    def headings(self) -> list[str]:
        """What the first key may be called: a table has one column for several levels."""
        return [self.text, *(".".join(self.steps[:end]) for end in range(len(self.steps), 0, -1))]

    def is_within(self, other: "FieldPath") -> bool:
        """Say whether this is the other path, or leads into it."""
        return place_of(self.text)[: len(other.steps)] == place_of(other.text)

    def find(self, record: Mapping[str, Any]) -> Found | None:
        """Return the value, or None if there is none. The path may lead through text that holds JSON."""
        value: Any = record
        place: Place = ()
        taken: Place
        steps, key = self.steps, None
        while steps:
            value = opened(value)
            if isinstance(value, list) and _POSITION.fullmatch(steps[0]):
                if not -len(value) <= (index := int(steps[0])) < len(value):
                    return None
                value, taken, key = value[index], (str(index % len(value)),), None
            elif isinstance(value, Mapping) and (name := _key(value, steps)) is not None:
                value, taken, key = value[name], place_of(name), None if place else name
            else:
                return None
            place, steps = place + taken, steps[len(taken) :]
        return Found(value, place, key)


def place_of(key: str) -> Place:
    """Return the levels that a key stands for: `Customer.Email`, a table's heading, stands for two."""
    return tuple(map(_folded, _steps(key)))


def opened(value: Any) -> Any:
    """Return the object or the list whose JSON a text holds, as logs and cells do. Leave any other value."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return require_bounded(json.loads(value))[0]
    return value


def without(value: Any, at: Place, places: Collection[Place]) -> Any:
    """Return the value, which stands `at` a place, without whatever it holds at `places`."""
    if not any(len(place) > len(at) and place[: len(at)] == at for place in places):
        return value
    if isinstance(value := opened(value), list):
        items = ((item, (*at, str(index))) for index, item in enumerate(value))
        return [without(item, place, places) for item, place in items if place not in places]
    if not isinstance(value, Mapping):
        return value
    members = ((key, item, at + place_of(key)) for key, item in value.items())
    return {key: without(item, place, places) for key, item, place in members if place not in places}


def _steps(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^.\[\]]+", text)) if _NESTED.fullmatch(text) else (text,)


def _folded(step: str) -> str:
    return step if _POSITION.fullmatch(step) else folded(step)


def _key(mapping: Mapping[str, Any], steps: tuple[str, ...]) -> str | None:
    """Return the key with which the steps begin. One that is spelt exactly goes first."""
    if len(steps) == 1 and isinstance(mapping, dict) and steps[0] in mapping:
        return steps[0]
    wanted = tuple(map(_folded, steps))
    keys = [key for key in mapping if wanted[: len(place := place_of(key))] == place]
    return max(keys, key=lambda key: (len(place_of(key)), key == steps[0]), default=None)
