"""The fields that a sketch's cases have, and their types, as far as a form needs to know them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from jumar.records.cells import FieldType, Kind, kind_of
from jumar.records.outputs import RAISES
from jumar.records.values import folded
from jumar.sketch.cases.case import Case
from jumar.sketch.cases.interface import Interface
from jumar.sketch.spec.definition import Sketch

MAX_DEPTH = 4  # a value below this many levels is typed as JSON
MAX_MEMBERS = 50
_CASES_READ = 200
_SUGGESTIONS = 20


@dataclass(frozen=True)
class Shape:
    """What the values of one field have in common. By default nothing is known."""

    type: FieldType = field(default_factory=FieldType)
    members: Mapping[str, "Shape"] | None = None  # if it holds mappings
    item: "Shape | None" = None  # if it holds lists
    required: bool = False  # every mapping around it has it
    texts: Sequence[str] = ()  # some of its values

    def member(self, name: str) -> "Shape":
        return (self.members or {}).get(name, Shape())


def shape_of(values: Sequence[Any], declared: FieldType | None = None, depth: int = 0) -> Shape:
    """Return the shape of a field that has held these values, and that may hold what is `declared`."""
    declared = declared or FieldType()
    kinds = declared.kinds | set(map(kind_of, values))
    type = FieldType(kinds, declared.source if declared.values else "the known cases")
    if depth < MAX_DEPTH and type.values == {Kind.OBJECT}:
        mappings = [each for each in values if each is not None]
        names = islice(dict.fromkeys(name for each in mappings for name in each), MAX_MEMBERS)
        return Shape(type, members={name: _member(mappings, name, None, depth + 1) for name in names})
    if depth < MAX_DEPTH and type.values == {Kind.LIST}:
        return Shape(type, item=shape_of([item for each in values for item in each or ()], None, depth + 1))
    texts = dict.fromkeys(each for each in values if isinstance(each, str) and each)
    return Shape(type, texts=list(islice(texts, _SUGGESTIONS)))


def input_shape(sketch: Sketch) -> Shape:
    interface, inputs = Interface(sketch), [case.input for case in _known(sketch)]
    declared = [name for name in interface.signature.inputs if name != "llm"]
    names = dict.fromkeys([*declared, *(name for each in inputs for name in each)])
    return Shape(members={name: _member(inputs, name, interface.type_of("input", name)) for name in names})


def output_shape(
    sketch: Sketch | None, case: Case | None = None, seen: Sequence[dict[str, Any]] = ()
) -> Shape:
    """Return the shape of an output's fields, `$returns` and `$raises` among them. None is required.

    `seen` are outputs that nobody has approved. They only add the fields that nothing else names.
    """
    interface = Interface(sketch)
    outputs = [
        each.expected or {} for each in [*([case] if case else []), *(_known(sketch) if sketch else [])]
    ]
    outputs += [case.tempting] if case and case.tempting else []
    declared = [name for name, type in interface.signature.outputs.items() if type.values or name[0] != "$"]
    names = dict.fromkeys([*(name for each in outputs for name in each), *declared])
    members = {name: _member(outputs, name, interface.outputs.get(folded(name))) for name in names}
    for name in (name for each in seen for name in each if name not in members):
        members[name] = _member(seen, name, None) if name == RAISES else _guessed(_member(seen, name, None))
    return Shape(members={name: replace(each, required=False) for name, each in members.items()})


def _known(sketch: Sketch) -> list[Case]:
    return list(islice(sketch.enforced.values(), _CASES_READ))


def _member(
    mappings: Sequence[dict[str, Any]], name: str, declared: FieldType | None, depth: int = 1
) -> Shape:
    values = [each[name] for each in mappings if name in each]
    return replace(shape_of(values, declared, depth), required=len(values) == len(mappings))


def _guessed(shape: Shape) -> Shape:
    """Return a shape that only an unapproved output gave, so that it reads alike once that is forgotten."""
    return replace(
        shape,
        type=shape.type if shape.type.values == {Kind.BOOLEAN} else FieldType(),
        members=shape.members and {name: _guessed(each) for name, each in shape.members.items()},
        item=shape.item and _guessed(shape.item),
        required=False,
    )
