"""Offer a model to a guest as the tool `llm`."""

import json
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from jumar.errors import Abstention
from jumar.guest.protocol import Tool, ToolError, require_text
from jumar.models.protocol import Completion, Model, Query
from jumar.models.replies import code_blocks, json_objects, without_thoughts

MAX_TEMPERATURE = 2.0
MOST_STOPS = 4  # OpenAI's limit
_MESSAGE = 'each message must be {"role": "system", "user" or "assistant", "content": a string}'


def llm_tool(complete: Callable[[Query], Completion]) -> Tool:
    """Return the tool for one case. A repeated request is a new sample, and the same one on a rerun."""
    asked: Counter[str] = Counter()

    def llm(
        prompt: Any = None,
        system: str = "",
        temperature: float = 0.0,
        *,
        messages: Any = None,
        max_tokens: Any = None,
        stop: Any = None,
        schema: Any = None,
    ) -> str:
        if (prompt is None) == (messages is None):
            raise ToolError("give either a prompt or messages")
        if not isinstance(temperature, int | float) or not 0 <= temperature <= MAX_TEMPERATURE:
            raise ToolError(f"temperature must be a number from 0 to {MAX_TEMPERATURE:g}")
        if max_tokens is not None and (type(max_tokens) is not int or max_tokens < 1):
            raise ToolError("max_tokens must be a whole number of at least 1")
        if not isinstance(schema, dict | None):
            raise ToolError("schema must be a JSON schema, as a dictionary")
        query = _conversation(prompt if messages is None else messages, system)
        query = replace(query, temperature=float(temperature), stop=_stops(stop))
        query = replace(query, schema=schema, cut_at=max_tokens)
        earlier = asked[request := repr(query)]
        asked[request] += 1
        text = complete(replace(query, sample=str(earlier) if earlier else "")).text
        for mark in query.stop:  # not every server takes them
            text = text.partition(mark)[0]
        return _json_in(text) if schema else text

    return llm


def plain_llm_tool(complete: Callable[[Query], Completion]) -> Tool:
    """Return the tool for a sketch's code, which a user's own function of three arguments later replaces."""
    full = llm_tool(complete)

    def llm(prompt: str, system: str = "", temperature: float = 0.0) -> Any:
        require_text(prompt=prompt)
        return full(prompt, system, temperature)

    return llm


def _conversation(given: object, system: str) -> Query:
    """Return the query for a prompt, or for a list of messages."""
    require_text(system=system)
    if not isinstance(given, str | list):
        raise ToolError(f"prompt must be a string or a list of messages, not {type(given).__name__}")
    systems, turns = [system], list[tuple[str, str]]()
    for message in [{"role": "user", "content": given}] if isinstance(given, str) else given:
        match message:
            case {"role": "system" | "developer", "content": str(text)}:
                systems.append(text)
            case {"role": "user" | "assistant" as role, "content": str(text)}:
                turns.append((role, text))
            case _:
                raise ToolError(_MESSAGE)
    if not turns or turns[-1][0] != "user":
        raise ToolError("the last message must be the user's")
    if not turns[-1][1].strip():
        raise ToolError("the prompt is empty")
    return Query(turns[-1][1], "\n\n".join(filter(None, systems)), earlier=tuple(turns[:-1]))


def _stops(given: Any) -> tuple[str, ...]:
    stops = [] if given is None else given if isinstance(given, list) else [given]
    if len(stops) > MOST_STOPS or not all(mark and isinstance(mark, str) for mark in stops):
        raise ToolError(f"stop must be a string, or a list of at most {MOST_STOPS}, and none may be empty")
    return tuple(stops)


def _json_in(reply: str) -> str:
    """Return the reply's JSON without the fence or prose around it, or the reply if it has none."""
    text = without_thoughts(reply)
    for part in (text, *(block.code for block in reversed(code_blocks(text)))):
        with suppress(ValueError, RecursionError):
            json.loads(part)
            return part.strip()
    objects = json_objects(text)
    return json.dumps(objects[-1], ensure_ascii=False) if objects else reply


def explain_refusal(model: Model, fault: Abstention) -> str:
    """Return why the model refused a prompt. Raise `fault` again if the endpoint is to blame.

    Otherwise a prompt that a content filter refuses would stop its run at every resume.
    """
    if fault.reason.code == "context-overflow":
        return "the prompt is too long for the model"
    if fault.reason.code != "model-refused":
        raise fault
    model.complete(Query("Reply with OK.", sample=uuid.uuid4().hex))  # raises if every prompt is refused
    return "the model's server refused the prompt"
