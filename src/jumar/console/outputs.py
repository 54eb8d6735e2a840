"""A case's output on a page: as a form to fill in, and beside the output that the code gave."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from jumar.console.fields import Field, ValueForm, label_of
from jumar.console.shapes import Shape
from jumar.errors import UsageError, explain
from jumar.records.cells import FieldType, Kind
from jumar.records.outputs import RAISES, RETURNS, from_stated, from_typed, is_whole
from jumar.sketch.cases.case import Case, FieldComparison, Output
from jumar.text import last_line

_FIELDS, _VALUE, _ERROR = "fields", "value", "error"
_EXCEPTION = re.compile(r"[\w.]*(Error|Exception)(: .+)?")
_OUTPUT: TypeAdapter[dict[str, Any]] = TypeAdapter(Output)


@dataclass(frozen=True)
class OutputForm:
    """A choice of how a call ends: with fields, with one value or with an error. Each has its own boxes."""

    name: str
    forms: Mapping[str, ValueForm]  # by ending
    ending: str
    as_json: str = ""  # the whole output in the field `name`, as the first release's form sent it

    @classmethod
    def blank(cls, name: str, shape: Shape) -> "OutputForm":
        members = dict(shape.members or {})
        value, error = members.pop(RETURNS, None), members.pop(RAISES, Shape(texts=["ValueError"]))
        shapes = {
            _FIELDS: ("Result", Shape(members=members) if members or not value else None),
            _VALUE: ("Result", value or (None if members else Shape())),
            _ERROR: ("Kind of error", replace(error, type=FieldType(frozenset({Kind.TEXT})))),
        }
        forms = {key: ValueForm(f"{name}-{key}", label, own) for key, (label, own) in shapes.items() if own}
        return cls(name, forms, _FIELDS if members else _VALUE)

    def holding(self, output: dict[str, Any] | None) -> Self:
        if not output:
            return self
        ending = _ERROR if RAISES in output else _VALUE if RETURNS in output else _FIELDS
        value = output if ending == _FIELDS else next(iter(output.values()))
        return replace(self, forms={**self.forms, ending: self._form(ending).holding(value)}, ending=ending)

    def sent(self, form: Mapping[str, str]) -> Self:
        """Return the form as a person sent it, or as it is if it was not sent."""
        if (ending := form.get(f"{self.name}-ending")) not in (_FIELDS, _VALUE, _ERROR):
            return replace(self, as_json=form.get(self.name, "").strip())
        forms = {key: self._form(key).sent(form) for key in dict.fromkeys([*self.forms, str(ending)])}
        if ending not in self.forms and not forms[str(ending)].typed:  # offered before any output was seen
            return replace(self, forms={key: forms[key] for key in self.forms})
        return replace(self, forms=forms, ending=str(ending))

    def output(self) -> dict[str, Any] | None:
        """Return the output's fields, or None if all are empty. Raise `UsageError` if it cannot be read."""
        form = self.forms[self.ending]
        if self.as_json:
            fields = from_typed(parsed(self.as_json, f"{self.name} output"))
        elif form.typed:
            value = form.value()
            key = {_VALUE: RETURNS, _ERROR: RAISES}.get(self.ending)
            fields = {key: value} if key else from_typed(value) or {RETURNS: {}}
        elif self.ending == _ERROR:
            form.problems[form.name] = "Say which kind of error it should stop with."
            raise UsageError("bad-usage", form.problems[form.name])
        else:
            return None
        try:
            return _OUTPUT.validate_python(fields)
        except ValidationError as error:
            form.problems[form.name] = f"The {self.name} output cannot be used: {explain(error)}."
            raise UsageError("bad-usage", form.problems[form.name]) from None

    def draw(self) -> list[tuple[str, str, Field]]:
        """Return each ending with its label and its fields."""
        with suppress(UsageError):
            self.output()  # which notes the problems
        both = _FIELDS in self.forms and _VALUE in self.forms
        labels = {_FIELDS: "Named fields", _VALUE: "One value"} if both else {}
        labels[_ERROR] = "An error"
        return [(key, labels.get(key, "A result"), form.draw()) for key, form in self.forms.items()]

    def filling(self, output: dict[str, Any]) -> dict[str, str] | None:
        """Return the texts that make this form hold the output, or None if it has too few fields for that."""
        filled = self.holding(output)
        texts = filled.forms[filled.ending].texts()
        own = {each.name for form in self.forms.values() for each in form.draw().walk()}
        return texts | {f"{self.name}-ending": filled.ending} if texts and texts.keys() <= own else None

    def _form(self, ending: str) -> ValueForm:
        unknown = Shape(members={}) if ending == _FIELDS else Shape()
        return self.forms.get(ending) or ValueForm(f"{self.name}-{ending}", "Result", unknown)


def parsed(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise UsageError("bad-usage", f"The {what} is not JSON. Fill in its fields instead.") from None


def exception_in(error: object) -> dict[str, Any] | None:
    """Return the output that an error's last line stands for, if that names an exception."""
    line = last_line(error) if isinstance(error, str) else ""
    return {RAISES: line} if _EXCEPTION.fullmatch(line) else None


def fields_of(case: Case, output: Any, comparison: FieldComparison) -> list[dict[str, Any]]:
    """Return the output beside what was expected, field by field. One that is no mapping is one field."""
    checked, observed = case.checked, from_stated(output) or {}
    wrong = comparison.differences(checked, observed)
    if is_whole(checked) or is_whole(observed):
        checked, observed = ({"result": each} if each else {} for each in (checked, observed))
        wrong = {"result": ""} if wrong else {}
    return [
        {
            "name": name,
            "label": label_of(name),
            "observed": observed,
            "expected": checked,
            "wrong": name in wrong,
        }
        for name in checked | observed
    ]
