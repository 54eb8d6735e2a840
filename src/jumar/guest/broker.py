"""Answer and record one case's tool calls, within its budget."""

import inspect
import time
from collections import Counter
from typing import Any

from jumar.guest.connection import CaseFailed
from jumar.guest.protocol import Fault, Limits, ToolCall, ToolError, Tools
from jumar.text import count


class Broker:
    def __init__(self, tools: Tools, limits: Limits) -> None:
        self.tools, self._limits = tools, limits
        self.calls: list[ToolCall] = []
        self.waited = 0.0
        self._used: Counter[str] = Counter()

    def answer(self, name: str, args: list[Any], kwargs: dict[str, Any]) -> ToolCall:
        if len(self.calls) >= self._limits.calls:
            raise CaseFailed(Fault.CALLS)
        value, error, began = None, None, time.monotonic()
        try:
            value = self._call(name, args, kwargs)
        except ToolError as refusal:
            error = str(refusal)
        call = ToolCall(name, args, kwargs, value, error, time.monotonic() - began)
        self.calls.append(call)
        self.waited += call.seconds
        return call

    def _call(self, name: str, args: list[Any], kwargs: dict[str, Any]) -> object:
        if name not in self.tools:
            raise ToolError(f"there is no tool {name!r}")
        budget = self._limits.budget.get(name)
        if budget is not None and self._used[name] >= budget:
            raise ToolError(f"the budget of {count(budget, 'call')} to {name} is spent")
        self._used[name] += 1
        try:
            return self.tools[name](*args, **kwargs)
        except TypeError:
            try:
                inspect.signature(self.tools[name]).bind(*args, **kwargs)
            except TypeError as mismatch:
                raise ToolError(f"{name}: {mismatch}") from None
            raise  # the call was right, so this is the tool's own bug
