"""An answer is any JSON value. One that is not a string travels as its JSON, so all can treat it as text."""

import json
from typing import Any


class JsonText(str):
    """The JSON of an answer that is not a string."""

    __slots__ = ()


def answer_text(value: object) -> str:
    """Return what a harness returned as an answer. Equal values give equal text."""
    if isinstance(value, str):
        return value
    return JsonText(json.dumps(value, ensure_ascii=False, sort_keys=True))


def answer_value(answer: str | None) -> Any:
    """Return an answer as the harness returned it."""
    return json.loads(answer) if isinstance(answer, JsonText) else answer
