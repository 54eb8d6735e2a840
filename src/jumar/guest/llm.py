"""Offer a model to a guest as the tool `llm`."""

import uuid
from collections import Counter
from collections.abc import Callable

from jumar.errors import Abstention
from jumar.guest.protocol import Tool, ToolError, require_text
from jumar.models.protocol import Completion, Model, Query

MAX_TEMPERATURE = 2.0


def llm_tool(complete: Callable[[Query], Completion]) -> Tool:
    """Return the tool for one case. A repeated request is a new sample, and the same one on a rerun."""
    asked: Counter[tuple[str, str, float]] = Counter()

    def llm(prompt: str, system: str = "", temperature: float = 0.0) -> str:
        require_text(prompt=prompt, system=system)
        if not prompt.strip():
            raise ToolError("the prompt is empty")
        if not isinstance(temperature, int | float) or not 0 <= temperature <= MAX_TEMPERATURE:
            raise ToolError(f"temperature must be a number from 0 to {MAX_TEMPERATURE:g}")
        request = (prompt, system, float(temperature))
        earlier = asked[request]
        asked[request] += 1
        return complete(Query(*request, sample=str(earlier) if earlier else "")).text

    return llm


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
