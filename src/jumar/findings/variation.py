"""Generates inputs near known ones, and simpler forms of an input. An input is JSON, and keeps its types.

A key that begins with "$" is left alone, and so is a private field of a recorded instance.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from random import Random
from typing import Any, TypeVar

T = TypeVar("T")
Input = dict[str, Any]
Place = tuple[str | int, ...]
Constant = float | str

MAX_ITEMS = 3  # of a list, whose further items are likely to be treated alike
MAX_LENGTH = 200  # a longer text or list is not made longer still

_ARGUMENTS = ("args",)  # the place of a call's arguments, whose number stays
_LETTERS = "aebzAEZ019 .,-_/!"


def variations(inputs: Sequence[Input], constants: Sequence[Constant]) -> Iterator[tuple[str, Input]]:
    """Yield each input, then each with one value changed, after that value's name. Inputs take turns."""
    seen = _seen(inputs)

    def at(known: Input, place: Place, value: Any) -> Iterator[tuple[str, Input]]:
        for other in [*_neighbours(value, constants), *seen[_name(place), type(value)][:10]]:
            yield _name(place), _replaced(known, place, other)

    def around(known: Input) -> Iterator[tuple[str, Input]]:
        yield "", known
        places = sorted(_places(known, MAX_ITEMS), key=lambda pair: len(pair[0]))
        yield from interleaved(at(known, place, value) for place, value in places)

    given = set()
    for name, varied in interleaved(map(around, inputs)):
        if (key := json.dumps(varied)) not in given:
            given.add(key)
            yield name, varied


def random_variations(
    known: Input, others: Sequence[Input], constants: Sequence[Constant], tries: int
) -> Iterator[Input]:
    """Yield inputs that are a few changes from `known`, the same each time. `others` lend their values."""
    random, seen, given = Random(json.dumps(known)), _seen([known, *others]), set()
    changer = _Changer(random, seen, constants)
    for _ in range(tries):
        varied = known
        for _ in range(random.choice((1, 2, 2, 3, 4, 6))):
            if places := list(_places(varied, 20)):
                # Each depth is as likely as another, or a long list would hide the argument beside it.
                depth = random.choice(sorted({len(place) for place, _ in places}))
                place, value = random.choice([pair for pair in places if len(pair[0]) == depth])
                varied = _replaced(varied, place, changer.changed(value, _name(place)))
        if (key := json.dumps(varied)) not in given:
            given.add(key)
            yield varied


def simpler(known: Input) -> Iterator[Input]:
    """Yield inputs that are strictly smaller in one place, so that repeated shrinking ends."""
    for place, value in _places(known, MAX_ITEMS):
        smaller: list[Any] = []
        if isinstance(value, list | str):
            half = len(value) // 2
            without = (value[:n] + value[n + 1 :] for n in range(len(value)))  # type: ignore[operator]
            smaller = [each for each in (value[:half], value[half:], *without) if len(each) < len(value)]
        elif value is True:
            smaller = [False]
        elif isinstance(value, int | float):
            sign, whole = (1 if value > 0 else -1), int(value)
            nearer = [0, sign, whole, whole - whole // 2, whole - whole // 10, whole - sign]
            smaller = [type(value)(each) for each in dict.fromkeys(nearer) if abs(each) < abs(value)]
        for each in smaller:
            yield _replaced(known, place, each)


def interleaved(streams: Iterable[Iterable[T]]) -> Iterator[T]:
    """Yield the first of each stream, then the second of each, and so on."""
    return (item for row in zip_longest(*streams) for item in row if item is not None)


def _neighbours(value: Any, constants: Sequence[Constant]) -> list[Any]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        numbers = [each for each in constants if not isinstance(each, str)]
        edges = [number + step for number in numbers for step in (-1, 1)]
        near = [0, -value or -1, *numbers, value + 1, value - 1, 1, 2, value * 10, value * 1000, *edges]
        halves = [value / 2, value + 0.5, round(value)] if isinstance(value, float) else []
        return [type(value)(each) for each in [*near, *halves]]
    if not isinstance(value, str | list):
        return []
    cut = [value[:0], value[:1], value[:-1], value[1:], value[::-1], value[: len(value) // 2]]
    if len(value) > MAX_LENGTH:
        return cut
    if isinstance(value, list):
        return [*cut, value + value[:1], value * 2, sorted(value, key=json.dumps)]
    words = [each for each in constants if isinstance(each, str)]
    joined = [each for word in words for each in (word, word + value, value + word)]
    cased = [value.swapcase(), value.capitalize(), value.lower()]
    return [*cut, *cased, f" {value} ", value * 2, f"{value}\n", f"{value}é", "unknown", *joined]


class _Changer:
    """Changes one value at random, with parts of the values that were seen in its place."""

    def __init__(
        self, random: Random, seen: dict[tuple[str, type], list[Any]], constants: Sequence[Constant]
    ) -> None:
        self.random, self.seen, self.constants = random, seen, constants
        self.words = [each for each in constants if isinstance(each, str)]

    def changed(self, value: Any, name: str) -> Any:
        random, alike = self.random, self.seen[name, type(value)]
        if (
            random.random() < 0.15
            or isinstance(value, bool)
            or not isinstance(value, int | float | str | list)
        ):
            return random.choice([*_neighbours(value, self.constants), *alike[:3]] or [value])
        if isinstance(value, str):
            return self._text(value, "".join(alike))
        if isinstance(value, list):
            items = [item for each in alike for item in each]
            return self._edited(value, lambda: self._item(value or items, name)) if value or items else value
        return self._number(value, alike)

    def _number(self, value: float, alike: Sequence[float]) -> float:
        random = self.random
        top = int(min(max(map(abs, [value, *alike])), 10**9))
        numbers = [each for each in self.constants if not isinstance(each, str)] or [0]
        choices = [
            random.randint(0, 5),
            random.randint(-4, 12),
            random.randint(-30, 130),
            random.randint(0, 2 * top + 2),
            value + random.randint(-3, 3),
            random.choice([value, *alike]) * random.choice((1, 1, -1, 2)),
            random.choice(numbers) + random.randint(-1, 1),
        ]
        fraction = random.choice((0, 0, 0.5, 0.25, 0.1)) if isinstance(value, float) else 0
        return type(value)(round(random.choice(choices) + fraction, 6))

    def _text(self, value: str, alike: str) -> str:
        random, roll = self.random, self.random.random()
        if roll < 0.25:  # by words, so that a text with a form is likely to keep it
            words = re.findall(r"\w+\W*|\W+", value)
            pool = re.findall(r"\w+\W*", f"{alike} {value} ") or [" "]
            return "".join(
                self._edited(
                    words, lambda: self._text(random.choice(pool), "") if roll < 0.1 else random.choice(pool)
                )
            )
        if roll < 0.45 and (numbers := list(re.finditer(r"\d{1,9}", value))):
            found = random.choice(numbers)
            other = f"{int(self._number(int(found[0]), [])):0{random.choice((1, len(found[0])))}}"
            return value[: found.start()] + other + value[found.end() :]
        letters = random.choice([value, value, alike, value.swapcase(), _LETTERS, self.words]) or _LETTERS
        return "".join(self._edited(list(value), lambda: random.choice(letters)))

    def _item(self, items: Sequence[Any], name: str) -> Any:
        item = self.random.choice(items)
        return item if self.random.random() < 0.4 else self.changed(item, name)

    def _edited(self, items: list[Any], new: Any) -> list[Any]:
        """Return the items with one edit. `new` makes an item."""
        random = self.random
        start = random.randint(0, len(items))
        end = random.randint(start, len(items))
        match random.choice("iiirrdsmcff") if len(items) <= MAX_LENGTH else "s":
            case "i":  # insert
                return [*items[:start], new(), *items[start:]]
            case "r":  # replace
                return [*items[:start], new(), *items[start + 1 :]]
            case "d":  # delete
                return items[:start] + items[start + 1 :]
            case "s":  # slice
                return items[start:end]
            case "m":  # mix
                return random.sample(items, len(items))
            case "c":  # copy a part
                return items[:end] + items[start:]
        return [new() for _ in range(random.randint(1, max(6, min(len(items), 12))))]


def _seen(inputs: Sequence[Input]) -> defaultdict[tuple[str, type], list[Any]]:
    """Return the distinct values of the inputs, by their name and type."""
    found: defaultdict[tuple[str, type], dict[str, Any]] = defaultdict(dict)
    for place, value in (pair for known in inputs for pair in _places(known, 20)):
        if not isinstance(value, dict):
            found[_name(place), type(value)][json.dumps(value)] = value
    return defaultdict(list, {name: list(islice(each.values(), 50)) for name, each in found.items()})


def _places(value: Any, items: int, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Yield every value that may be changed, after the keys and indexes that lead to it."""
    is_arguments = place == _ARGUMENTS
    if isinstance(value, dict):
        hidden = ("$", "_") if place[-1:] == ("fields",) else "$"
        for name in (name for name in value if not name.startswith(hidden)):
            yield from _places(value[name], items, (*place, name))
        return
    if not is_arguments:
        yield place, value
    if isinstance(value, list):
        for index, item in enumerate(value if is_arguments else value[:items]):
            yield from _places(item, items, (*place, index))


def _replaced(value: Any, place: Place, new: Any) -> Any:
    if not place:
        return new
    copy = value.copy()
    copy[place[0]] = _replaced(value[place[0]], place[1:], new)
    return copy


def _name(place: Place) -> str:
    """Return the place without the indexes of lists, so that their items share a name."""
    argument = place[:1] == _ARGUMENTS
    return ".".join(
        str(step) for n, step in enumerate(place) if isinstance(step, str) or (argument and n == 1)
    )
