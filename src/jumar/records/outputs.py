"""How a call ends, as a case states it: with a mapping, with any other JSON value, or with an exception.

In memory an output is always a mapping of *fields*, so that None can mean that there is no output. A mapping
is its own fields. Any other value is the one field `$returns`, and an exception is the one field `$raises`.
"""

from typing import Any

RETURNS, RAISES = "$returns", "$raises"


def is_whole(fields: dict[str, Any]) -> bool:
    """Say whether the fields stand for one value or exception, and so are not a mapping's."""
    return RETURNS in fields or RAISES in fields


def returned(value: Any) -> dict[str, Any]:
    """Return the fields of a value that a call returned. No value can pass for an exception."""
    return value if isinstance(value, dict) and not is_whole(value) else {RETURNS: value}


def value_of(fields: dict[str, Any]) -> Any:
    """Return the value that the fields stand for. It undoes `returned`."""
    return fields.get(RETURNS, fields)


def stated(fields: dict[str, Any] | None) -> Any:
    """Return an output as files and the ledger have it: its plain value, where that is not ambiguous."""
    value = fields and value_of(fields)
    return fields if value is None or isinstance(value, dict) else value


def from_stated(output: Any) -> dict[str, Any] | None:
    """Return the fields of a stated output, or None for none. It undoes `stated`."""
    return output if output is None or isinstance(output, dict) else {RETURNS: output}


def from_typed(value: Any) -> dict[str, Any]:
    """Return the fields of an output that a person gave, so that null is a value like any other."""
    return value if isinstance(value, dict) else {RETURNS: value}
