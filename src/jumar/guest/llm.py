"""The model as a tool."""

import uuid
from collections import Counter
from collections.abc import Callable

from jumar.errors import Abstention
from jumar.guest.protocol import Tool, ToolError, require_text
from jumar.models.protocol import Completion, Model, Query

HOTTEST = 2.0


def llm_tool(complete: Callable[[Query], Completion]) -> Tool:
    """`llm` for one case. A repeated request is a new draw, and the same draw when the case runs again."""
    asked: Counter[tuple[str, str, float]] = Counter()

    def llm(prompt: str, system: str = "", temperature: float = 0.0) -> str:
        require_text(prompt=prompt, system=system)
        if not prompt.strip():
            raise ToolError("the prompt is empty")
        if not isinstance(temperature, int | float) or not 0 <= temperature <= HOTTEST:
            raise ToolError(f"temperature must be a number from 0 to {HOTTEST:g}")
        request = (prompt, system, float(temperature))
        earlier = asked[request]
        asked[request] += 1
        return complete(Query(*request, sample=str(earlier) if earlier else "")).text

    return llm


def explain_refusal(model: Model, fault: Abstention) -> str:
    """What was wrong with a prompt. A fault that is the endpoint's is raised again.

    A prompt that a content filter refuses would otherwise stop its run at every resume.
    """
    if fault.reason.code == "context-overflow":
        return "the prompt is too long for the model"
    if fault.reason.code != "model-refused":
        raise fault
    model.complete(Query("Reply with OK.", sample=uuid.uuid4().hex))  # raises where all is refused
    return "the model's server refused the prompt"
