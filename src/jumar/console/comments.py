"""Puts a person's comments on lines into one request to the agent."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, ValidationError

from jumar.errors import UsageError
from jumar.text import fenced, one_line

_PREFIX = "comment "  # of a field's name, which goes on with its `Place` as JSON; see static/comments.js


class Place(BaseModel):
    path: str
    attempt: int | None = None
    side: Literal["old", "new"]
    first: int
    last: int
    quote: str  # the lines with their signs, since their numbers change as the agent works

    @property
    def label(self) -> str:
        lines = f"line {self.last}" if self.first == self.last else f"lines {self.first} to {self.last}"
        whose = f" of attempt {self.attempt}" if self.attempt else ""
        return f"{one_line(self.path)}{whose}, {lines}{' before the change' if self.side == 'old' else ''}"


def message_of(form: Mapping[str, str]) -> str:
    """Return the form's `message`, and after it each comment below the lines that it is about."""
    try:
        comments = [
            (Place.model_validate_json(name.removeprefix(_PREFIX)), text.strip())
            for name, text in form.items()
            if name.startswith(_PREFIX) and text.strip()
        ]
    except ValidationError as error:
        raise UsageError(
            "bad-usage", "A comment does not say which line it is about. Write it anew."
        ) from error
    comments.sort(key=lambda each: (each[0].path, each[0].attempt or 0, each[0].last))
    parts = [f"On {place.label}:\n{fenced(place.quote, 'diff')}\n{text}" for place, text in comments]
    return "\n\n".join(filter(None, [form.get("message", "").strip(), *parts]))
