"""What a sketch shows of its fields: their names, and their types by annotation and by the known cases."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from jumar.records.cells import FieldType, kind_of
from jumar.records.values import folded
from jumar.sketch.spec.definition import Sketch

if TYPE_CHECKING:
    from jumar.sketch.cases.signature import Signature

_WORD = re.compile(r"[^\W\d]\w*")
_FIELD = re.compile(r"""["'](\w+)["']|\b(\w+)\??\s*[:=]""")


@dataclass(frozen=True)
class Interface:
    """Every name here is folded. Nothing is read before it is needed, and with no sketch nothing is known."""

    sketch: Sketch | None = None

    @cached_property
    def inputs(self) -> dict[str, FieldType]:
        cases = self.sketch.enforced.values() if self.sketch else ()
        return _merged(self.signature.inputs, _types_in(case.input for case in cases))

    @cached_property
    def outputs(self) -> dict[str, FieldType]:
        """The known cases come first here, so that the code has no say in what is expected of it."""
        cases = self.sketch.enforced.values() if self.sketch else ()
        return _merged(_types_in(case.checked for case in cases), self.signature.outputs)

    @cached_property
    def words(self) -> set[str]:
        """The words of the projection, and of the code that the sketch quotes."""
        return set(map(folded, _WORD.findall(" ".join(self._code))))

    @cached_property
    def fields(self) -> set[str]:
        """Those of `words` that could name a field, as the words of a comment could not."""
        quoted, projection = self._code
        keys = (name for found in _FIELD.findall(projection) for name in found if name)
        return set(map(folded, (*_WORD.findall(quoted), *keys)))

    @cached_property
    def spellings(self) -> dict[str, set[str]]:
        """Each name's spellings, from the first to have it: known cases, quoted code, projection, prose."""
        if not self.sketch:
            return {}
        sources = [
            [name for case in self.sketch.enforced.values() for name in (*case.input, *case.checked)],
            *map(_WORD.findall, self._code),
            [word for word in _WORD.findall(self.sketch.text) if word[0].islower()],
        ]
        known: dict[str, set[str]] = {}
        for names in sources:
            found: dict[str, set[str]] = {}
            for name in set(names):
                found.setdefault(folded(name), set()).add(name)
            known = found | known
        return known

    def type_of(self, key: str, field: str) -> FieldType:
        """Return the type of a field of a case's `input`, `expected` or `tempting`."""
        return (self.inputs if key == "input" else self.outputs).get(folded(field), FieldType())

    @cached_property
    def _code(self) -> tuple[str, str]:
        if not (sketch := self.sketch):
            return "", ""
        return " ".join(re.findall(r"`+[^`]+`+", sketch.text)), " ".join(
            sketch.texts(sketch.projection).values()
        )

    @cached_property
    def signature(self) -> "Signature":
        """What the entry declares, under the names as it spells them."""
        from jumar.sketch.cases.signature import Signature, signature_of  # the parsers are slow to import

        return signature_of(self.sketch) if self.sketch else Signature({}, {})


def _types_in(records: Iterable[Mapping[str, Any]]) -> dict[str, FieldType]:
    kinds, blank = defaultdict(set), set()
    for record in records:
        for name, value in record.items():
            kinds[name].add(kind_of(value))
            blank |= {name} if value == "" else set()
    return {name: FieldType(frozenset(kinds[name]), "the known cases", name in blank) for name in kinds}


def _merged(first: Mapping[str, FieldType], second: Mapping[str, FieldType]) -> dict[str, FieldType]:
    merged = {folded(name): each for name, each in second.items()}
    return merged | {
        folded(name): each for name, each in first.items() if each.values or folded(name) not in merged
    }
