"""Where a task file keeps each field, and who may see it: a harness, only the agents, or no model."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from jumar.errors import UsageError
from jumar.evolve.domains.field_types import TypedField
from jumar.evolve.domains.masking import NO_MASK, Mask, is_masked, members
from jumar.records.cells import SPREADSHEET_ERROR
from jumar.records.paths import FieldPath, Found, Place, place_of, without
from jumar.records.reader import Record
from jumar.records.tasks import AnySpelling, Row, TaskKind
from jumar.records.values import folded
from jumar.text import excerpt

FIELD, EVIDENCE, MASK = "field.", "evidence-fields", "mask-fields"
LAYOUT_OPTIONS = (f"{FIELD}NAME", EVIDENCE, MASK)  # every domain has them
LONGEST_VALUE = 1200  # characters of one field, as an agent reads it beside the task's text


def own_options(options: Mapping[str, str]) -> dict[str, str]:
    """Return the options that are not the layout's."""
    return {n: value for n, value in options.items() if n not in (EVIDENCE, MASK) and not n.startswith(FIELD)}


class Entry(NamedTuple):
    """A record, with each field under the name that its domain knows, and with the evidence taken out."""

    whole: Record
    masked: Record
    evidence: Mapping[str, Any]  # masked
    mask: Mask


@dataclass(frozen=True)
class Layout:
    fields: Mapping[str, FieldPath] = field(default_factory=dict)  # by the domain's name for each
    gold: Mapping[str, FieldPath] = field(default_factory=dict)
    evidence: Mapping[str, FieldPath] = field(default_factory=dict)
    types: Mapping[str, TypedField] = field(default_factory=dict)
    masks: Sequence[str] = ()

    def with_options(self, options: Mapping[str, str]) -> Self:
        """Return it as the options change it. Raise `UsageError` if it would show gold or evidence."""
        fields, gold = dict(self.fields), dict(self.gold)
        for option, text in options.items():
            if (name := option.removeprefix(FIELD)) != option:
                (gold if name in gold else fields)[name] = FieldPath.of(text.strip())
        evidence = {**self.evidence, **{path: FieldPath.of(path) for path in _listed(options, EVIDENCE)}}
        for path in [*fields.values(), *evidence.values()]:
            if any(map(path.is_within, gold.values())):
                raise UsageError("bad-option", f"The field {path.text} is gold, so no agent may see it.")
        for path in evidence.values():
            if any(place_of(path.text) == place_of(each.text) for each in fields.values()):
                problem = f"The field {path.text} is given to the harness"
                raise UsageError("bad-option", f"{problem}, so it cannot be evidence, which no harness gets.")
        masks = [*self.masks, *_listed(options, MASK)]
        return replace(self, fields=fields, gold=gold, evidence=evidence, masks=masks)

    def kind(self, plain: TaskKind, gold_fields: Iterable[str]) -> TaskKind:
        """Return how to read the file, given how it is read when each field is under its own name."""
        named = {**self.fields, **self.gold}
        paths = [named.get(name) or FieldPath.of(name) for name in plain.text_fields]
        return replace(
            plain,
            text_fields=[heading for path in paths for heading in path.headings],
            gold_fields=[*gold_fields, *(path.name for path in self.gold.values())],
            always_text=[named[name].name for name, type in self.types.items() if type.is_text],
        )

    def read(self, record: Record) -> Entry:
        """Return the record as its domain takes it. Raise `UsageError` for a value of the wrong type."""
        if not (self.fields or self.evidence or self.masks):
            return Entry(record, record, {}, NO_MASK)
        fields, gold, evidence = (_found(each, record) for each in (self.fields, self.gold, self.evidence))
        private = [found.place for found in (*gold.values(), *evidence.values())]
        gold_places = private[: len(gold)]
        for name, found in (*fields.items(), *evidence.items()):
            if any(found.place[: len(place)] == place for place in gold_places):  # as [-1] may be [0]
                raise record.error(f"{name} is the task's gold here, which no agent may see")
        for name, found in fields.items():
            if found.place in private:
                raise record.error(f"{name} is the task's evidence here, which no harness may see")

        if isinstance(record.values, Row):  # an empty cell is a missing field, where JSON's null is a value
            gold = {name: found for name, found in gold.items() if not self.is_unfilled(name, found.value)}
        named = {name: self._value(name, found, record, private) for name, found in (fields | gold).items()}
        taken = {*map(folded, [*self.fields, *self.gold])}
        rest = {
            n: value for n, value in without(record.values, (), private).items() if folded(n) not in taken
        }
        mask = Mask(self.masks, [record.values, named, {n: f.value for n, f in evidence.items()}])
        # A field is masked by where it stands in the record, and also by the domain's name for it.
        shown = mask.fields(rest | {name: mask.hide(named[name], f.place) for name, f in fields.items()})
        told = {n: mask.hide(without(f.value, f.place, gold_places), f.place) for n, f in evidence.items()}
        spelt = AnySpelling if isinstance(record.values, AnySpelling) else dict
        whole, masked = (replace(record, values=spelt(values)) for values in (rest | named, shown))
        return Entry(whole, masked, mask.fields(told), mask)

    def is_unfilled(self, name: str, gold: object) -> bool:
        """Say whether a value of gold stands for a label that nobody gave. By its type, None may be one."""
        if isinstance(gold, str) and SPREADSHEET_ERROR.fullmatch(gold):
            return True
        return is_blank(gold) and not (name in self.types and self.types[name].nullable)

    def _value(self, name: str, found: Found, record: Record, private: Sequence[Place]) -> Any:
        row, type = record.values, self.types.get(name)
        value = found.value if name in self.gold else without(found.value, found.place, private)
        try:
            if type and isinstance(row, Row) and found.key and value is found.value:
                return type.from_cell(row.cells[found.key], row.delimiter)
            return type.from_value(value) if type else value
        except (ValueError, RecursionError) as error:
            raise record.error(str(error)) from None

    def absent(self, records: Iterable[Record]) -> tuple[list[str], list[str], list[str]]:
        """Return the fields, the evidence and the masks that no record has. It stops once all are seen."""
        optional = [name for name, type in self.types.items() if type.nullable]
        fields = {name: path for name, path in self.fields.items() if name not in optional}
        evidence, masks = dict(self.evidence), list(self.masks)
        for record in records if fields or evidence or masks else ():
            for paths in (fields, evidence):
                for name in _found(paths, record):
                    del paths[name]
            places = [place for place, _ in members(_cells(record))] if masks else []
            places += map(place_of, _found({**self.fields, **self.evidence}, record))
            masks = [name for name in masks if not any(is_masked(name, place) for place in places)]
            if not (fields or evidence or masks):
                break
        return [path.text for path in fields.values()], [path.text for path in evidence.values()], masks


def for_agents(fields: Mapping[str, Any], evidence: Mapping[str, Any]) -> str:
    """Return what a proposer and a judge read below a task's text."""
    logged = _lines(evidence)
    title = (
        ["", "Evidence from the log, which no harness gets. A logged reply may be wrong:"] if logged else []
    )
    return "\n".join([*_lines(fields), *title, *logged]).strip()


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _lines(fields: Mapping[str, Any]) -> list[str]:
    """Return a line for each value. As JSON, none can pass for another field."""
    texts = {
        name: json.dumps(value, ensure_ascii=False) for name, value in fields.items() if not is_blank(value)
    }
    return [f"{name}: {excerpt(text, LONGEST_VALUE)}" for name, text in texts.items()]


def _cells(record: Record) -> Mapping[str, Any]:
    """Return the record's values, with a table's empty cells."""
    row = record.values
    return dict.fromkeys(row.cells, "") | row.data if isinstance(row, Row) else row


def _found(paths: Mapping[str, FieldPath], record: Record) -> dict[str, Found]:
    values = _cells(record)
    return {name: found for name, path in paths.items() if (found := path.find(values))}


def _listed(options: Mapping[str, str], name: str) -> list[str]:
    return list(filter(None, map(str.strip, options.get(name, "").split(","))))
