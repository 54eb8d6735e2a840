"""Matches a heading such as `Order Total` to the field that the sketch calls `order_total`."""

import re
from collections.abc import Mapping, Sequence, Set
from typing import Any

from jumar.records.values import folded
from jumar.sketch.cases.case import Case
from jumar.sketch.spec.definition import Sketch

Spellings = Mapping[str, Set[str]]  # by the folded name

_WORD = re.compile(r"[^\W\d]\w*")


def spellings_of(sketch: Sketch) -> Spellings:
    """Return each name's spellings, from the first to have it: archive, quoted code, projection, prose."""
    cases = sketch.archive.active.values()
    sources: Sequence[Sequence[str]] = [
        [name for case in cases for name in (*case.input, *case.checked)],
        _WORD.findall(" ".join(re.findall(r"`+[^`]+`+", sketch.text))),
        _WORD.findall(" ".join(sketch.texts(sketch.projection).values())),
        [word for word in _WORD.findall(sketch.text) if word[0].islower()],
    ]
    known: dict[str, set[str]] = {}
    for names in sources:
        found: dict[str, set[str]] = {}
        for name in set(names):
            found.setdefault(folded(name), set()).add(name)
        known = found | known
    return known


def respelt(fields: dict[str, Any], spellings: Spellings) -> dict[str, Any]:
    """Return a case's fields with its keys spelt as `Case` has them, and the rest as the sketch has them."""
    case = _renamed(fields, {folded(key): {key} for key in Case.model_fields})
    for key in ("input", "expected", "tempting"):
        if isinstance(case.get(key), dict):
            case[key] = _renamed(case[key], spellings)
    if isinstance(checked := case.get("checked_fields"), list):
        case["checked_fields"] = [_spelt(str(name), spellings) for name in checked]
    return case


def _renamed(fields: dict[str, Any], spellings: Spellings) -> dict[str, Any]:
    """Return the fields respelt, or unchanged if that would merge two of them."""
    renamed = {_spelt(name, spellings): value for name, value in fields.items()}
    return renamed if len(renamed) == len(fields) else fields


def _spelt(name: str, spellings: Spellings) -> str:
    known = spellings.get(folded(name), {name})
    if name not in known and name.lower() in known:
        return name.lower()
    return next(iter(known)) if len(known) == 1 else name
