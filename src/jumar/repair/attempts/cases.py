"""Turns a recorded call into the JSON of a sketch's case."""

import re
from typing import Any

from jumar.findings.recording import Input, Outcome, Value
from jumar.findings.source import Function, text_of
from jumar.findings.values import part
from jumar.records.outputs import RAISES, RETURNS, returned, stated


def arguments_of(function: Function, given: Input) -> dict[str, Any] | None:
    """Return a call's arguments by name, or None if one has no name or is not plain data."""
    names = [re.split(r"\W", text_of(each))[0] for each in function.parameters][: len(given["args"])]
    if len(names) < len(given["args"]) or not all(names):
        return None
    own = {name: each for name, each in given.get("defaults", {}).items() if name not in names}
    values = own | dict(zip(names, given["args"], strict=True)) | given.get("named", {})
    try:
        return {name: _plain(value) for name, value in values.items()}
    except ValueError:
        return None


def output_of(outcome: Outcome) -> Any:
    """Return how a call ended, as a case states it, or None if it gave neither plain data nor an error."""
    if "returned" not in outcome:
        return {RAISES: outcome["raised"]} if "raised" in outcome else None
    try:
        fields = part(outcome["returned"], "fields")  # as of a dataclass
        value = (
            {name: _plain(each) for name, each in fields.items()} if fields else _plain(outcome["returned"])
        )
        return stated(returned(value) or {RETURNS: {}})
    except ValueError:
        return None


def _plain(value: Value) -> Any:
    if (items := part(value, "items")) is not None:
        return [*map(_plain, items)]
    if not isinstance(value, dict):
        return value
    entries = part(value, "entries")
    if entries is None or not all(isinstance(entry["key"], str) for entry in entries):
        raise ValueError("JSON has no such value")
    return {entry["key"]: _plain(entry["value"]) for entry in entries}
