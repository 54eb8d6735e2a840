"""Keeps secrets out of the text that a domain hands on, since all of it may reach a trace or a model."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from jumar.guest import Tool, ToolError
from jumar.text import clip, redact, redactor


def excerpt(text: str, limit: int) -> str:
    """Return the text redacted and then clipped. In the other order, half of a secret could remain."""
    return clip(redact(text), limit)


def redacted(value: Any) -> Any:
    """Return a JSON value with every string in it redacted."""
    return map_strings(value, redactor())


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Return a JSON value with `change` applied to every string in it, keys included."""
    if isinstance(value, dict):
        return {map_strings(key, change): map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def redacted_tools(tools: Mapping[str, Tool]) -> dict[str, Tool]:
    """Return the tools with their values and their errors redacted."""

    def wrap(tool: Tool) -> Tool:
        @wraps(tool)
        def call(*args: object, **kwargs: object) -> object:
            try:
                return redacted(tool(*args, **kwargs))
            except ToolError as error:
                raise ToolError(redact(str(error))) from None

        return call

    return {name: wrap(tool) for name, tool in tools.items()}
