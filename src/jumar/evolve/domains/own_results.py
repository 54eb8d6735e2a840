"""Reads what a user's `check` and `grade` return. A complaint never passes for approval."""

import re
from collections.abc import Callable, Mapping
from json import JSONDecodeError
from typing import SupportsFloat

from pydantic import ValidationError

from jumar.evolve.answers import answer_value
from jumar.evolve.domains import Grade, Proxy, ProxyStatus

UNNAMED, WRONG_SHAPE = "check", "The answer has the wrong shape"

_NO_NUMBER = re.compile(r"(?:invalid literal for int.*?|could not convert string to float): .(.{0,20}).")


def result_of(function: Callable[[object, object], object], task: object, answer: str) -> object:
    """Call `check` or `grade`. An answer of a shape that it cannot read fails, and does not stop the run."""
    value = answer_value(answer)
    try:
        return function(task, value)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        if not _is_wrong_shape(value, error):
            raise
        return False, f"{WRONG_SHAPE}: {type(error).__name__}: {error}"


def _is_wrong_shape(answer: object, error: Exception) -> bool:
    if isinstance(error, AttributeError):  # a name that no JSON value has is the domain's own mistake
        kinds = (str, dict, list, int, float, type(None))
        return isinstance(error.obj, kinds) and any(hasattr(kind, error.name or "") for kind in kinds)
    if isinstance(error, JSONDecodeError):
        return error.doc in str(answer)
    if isinstance(error, ValueError):
        return isinstance(error, ValidationError) or _is_no_number(answer, str(error))
    return not isinstance(answer, str) or "string indices" in str(error)


def _is_no_number(answer: object, message: str) -> bool:
    """Say whether `int` or `float` refused a part of the answer, and not something else, such as gold."""
    refused = _NO_NUMBER.match(message)
    return refused is not None and refused[1].casefold() in repr(answer).casefold()


def proxies_of(result: object) -> list[Proxy]:
    """Return the proxies in what `check` gave: results by name, or one result."""
    if isinstance(result, list | tuple) and result and all(map(_is_named, result)):
        result = dict(result)
    results = result if isinstance(result, Mapping) else {UNNAMED: result}
    return [_proxy(name, each) for name, each in results.items()]


def grade_of(result: object) -> Grade:
    """Return what `grade` gave. Raise ValueError for text or a dictionary, whose truth would mean nothing."""
    result, detail = _with_text(result)
    if isinstance(result, SupportsFloat) and not isinstance(result, str):
        return Grade(float(result), detail)
    if result and isinstance(result, str | Mapping | tuple):
        wanted = "True, False, a number from 0 to 1, or a pair of that and a comment"
        raise ValueError(f"`grade` should return {wanted}, and not a {type(result).__name__}")
    return Grade(bool(result), detail)  # such as a match, or None


def _proxy(name: str, result: object) -> Proxy:
    result, detail = _with_text(result)
    if isinstance(result, str):
        result = [result] if result.strip() else []
    if isinstance(result, list | tuple) and all(isinstance(each, str) for each in result):
        return Proxy(name, ProxyStatus.of(not result), "; ".join(result) or detail)
    if isinstance(result, SupportsFloat) and 0 < (part := float(result)) < 1:
        return Proxy(name, ProxyStatus.FAILED, f"{part:.3g} of 1. {detail}".strip())
    return Proxy(name, ProxyStatus.of(result), detail)


def _with_text(result: object) -> tuple[object, str]:
    match result:
        case tuple((outcome, str() | None as text)) if not isinstance(outcome, str):
            return outcome, text or ""
    return result, ""


def _is_named(item: object) -> bool:
    return isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[0], str)
