"""Generates inputs near known ones, and simpler forms of an input."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from typing import Any

from jumar.sketch.cases.case import digest, is_number

Input = dict[str, Any]
Place = tuple[str | int, ...]

MAX_ITEMS = 3  # of a list, whose further items are likely to be treated alike


def variations(inputs: Sequence[Input], thresholds: Sequence[float]) -> Iterator[tuple[str, Input]]:
    """Yield each input, then each with one value changed, after that value's name. Inputs take turns."""
    seen_at: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for place, value in (pair for known in inputs for pair in _places(known)):
        if not isinstance(value, dict | list):
            seen_at[_name(place)][digest(value)] = value

    def at(known: Input, place: Place, value: Any) -> Iterator[tuple[str, Input]]:
        for other in [*_neighbours(value, thresholds), *islice(seen_at[_name(place)].values(), 10)]:
            yield _name(place), _replaced(known, place, other)

    def around(known: Input) -> Iterator[tuple[str, Input]]:
        yield "", known
        places = sorted(_places(known), key=lambda pair: len(pair[0]))
        yield from _interleaved(at(known, place, value) for place, value in places)

    given = set()
    for name, varied in _interleaved(map(around, inputs)):
        if (key := digest(varied)) not in given:
            given.add(key)
            yield name, varied


def simpler(known: Input) -> Iterator[Input]:
    """Yield inputs that are strictly smaller in one place, so that repeated shrinking ends."""
    for place, value in _places(known):
        smaller: list[Any] = []
        if isinstance(value, list):
            smaller = [value[: len(value) // 2], *(value[:n] + value[n + 1 :] for n in range(len(value)))]
            smaller = [each for each in smaller if len(each) < len(value)]
        elif is_number(value):
            sign, whole = (1 if value > 0 else -1), int(value)
            nearer = [0, sign, whole, whole - whole // 2, whole - whole // 10, whole - sign]
            smaller = [each for each in dict.fromkeys(nearer) if abs(each) < abs(value)]
        elif value is True:
            smaller = [False]
        for each in smaller:
            yield _replaced(known, place, each)


def _neighbours(value: Any, thresholds: Sequence[float]) -> list[Any]:
    if isinstance(value, bool):
        return [not value]
    if is_number(value):
        edges = [threshold + step for threshold in thresholds for step in (-1, 1)]
        return [0, -value or -1, *thresholds, value + 1, value - 1, value * 10, value * 1000, *edges]
    if isinstance(value, str):
        return ["", value.swapcase(), f" {value} ", "unknown"]
    if isinstance(value, list):
        return [[], value[:1], value[::-1], value + value[:1]]
    return []


def _places(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Yield every value inside `value`, after the keys and indexes that lead to it."""
    if place:
        yield place, value
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value[:MAX_ITEMS]):
            yield from _places(item, (*place, step))


def _replaced(value: Any, place: Place, new: Any) -> Any:
    if not place:
        return new
    copy = value.copy()
    copy[place[0]] = _replaced(value[place[0]], place[1:], new)
    return copy


def _name(place: Place) -> str:
    return ".".join(step for step in place if isinstance(step, str))


def _interleaved(streams: Iterable[Iterator[tuple[str, Input]]]) -> Iterator[tuple[str, Input]]:
    return (item for row in zip_longest(*streams) for item in row if item is not None)
