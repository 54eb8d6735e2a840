"""Keeps secrets out of the text that a domain hands on, since all of it may reach a trace or a model."""

from collections.abc import Iterator, Mapping
from functools import wraps
from typing import Any

from jumar.guest import Tool, ToolError
from jumar.text import clip, redact


def excerpt(text: str, limit: int) -> str:
    """Return the text redacted and then clipped. In the other order, half of a secret could remain."""
    return clip(redact(text), limit)


def redacted(value: Any) -> Any:
    """Return a JSON value with every string in it redacted."""
    text = "\0".join(_strings(value))
    if redact(text) == text:  # one pass for all the strings, since each pass reads the environment
        return value
    if isinstance(value, dict):
        return {redacted(name): redacted(item) for name, item in value.items()}
    return redact(value) if isinstance(value, str) else [redacted(item) for item in value]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _strings(item)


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
