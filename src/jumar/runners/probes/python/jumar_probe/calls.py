"""One call of a recorded function: its input, and how it ended."""

from __future__ import annotations

import inspect
import sys
from typing import Any, Iterator, Sequence

from .values import MAX_ITEMS, encode

MAX_MESSAGE = 200


class Signature:
    """Sorts a function's parameters as an `Input` has them."""

    def __init__(self, function: Any, identity: str, is_method: bool) -> None:
        self.function, self.identity, self.is_method = function, identity, is_method
        self.last_name = identity.rpartition("::")[2].rpartition(".")[2]
        self.recorded = 0  # calls
        self.code = code = function.__code__
        self.is_lazy = bool(code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR))

    def live_input(self, values: Sequence[Any]) -> dict[str, Any]:
        """Return the input with live values. `values` are the parameters, in the order of the code object."""
        code, function = self.code, self.function
        positional, named = code.co_argcount, code.co_argcount + code.co_kwonlyargcount
        rest = values[named] if code.co_flags & inspect.CO_VARARGS else ()
        defaults = dict(zip(code.co_varnames[:positional][::-1], (function.__defaults__ or ())[::-1]))
        defaults.update(function.__kwdefaults__ or {})
        given: dict[str, Any] = {"args": [], "named": {}, "defaults": {}}
        for index, (name, value) in enumerate(zip(code.co_varnames[:named], values)):
            by_position = index < positional and (bool(rest) or index < code.co_posonlyargcount)
            if name in defaults and not by_position and _is_same(value, defaults[name]):
                given["defaults"][name] = value
            elif index < positional and not given["defaults"]:
                given["args"].append(value)
            else:
                given["named"][name] = value
        given["args"] += rest
        given["named"].update(values[-1] if code.co_flags & inspect.CO_VARKEYWORDS else {})
        if self.is_method and given["args"]:
            given["self"] = given["args"].pop(0)
        return given


def _is_same(value: Any, default: Any) -> bool:
    return value is default or (type(value) is type(default) in (str, int, float) and value == default)


def encode_input(live: dict[str, Any]) -> dict[str, Any]:
    encoded = {"args": [encode(each) for each in live["args"][:MAX_ITEMS]]}
    by_name = {
        part: {name: encode(each) for name, each in live[part].items()} for part in ("named", "defaults")
    }
    return {**encoded, **by_name, **({"self": encode(live["self"])} if "self" in live else {})}


class Observation:
    """Made as a call begins. Afterwards it gives the call's `Outcome`."""

    def __init__(self, live: dict[str, Any]) -> None:
        self.live, self.input, self.random = live, encode_input(live), _random_state()

    def returned(self, encoded: Any) -> dict[str, Any]:
        return self._with_effects({"returned": encoded})

    def raised(self, error: BaseException) -> dict[str, Any]:
        first = error.args[0] if error.args else ""
        message = first if type(first) is str and len(first) <= MAX_MESSAGE else ""
        return self._with_effects({"raised": type(error).__name__, "message": message})

    def _with_effects(self, outcome: dict[str, Any]) -> dict[str, Any]:
        if (after := encode_input(self.live)) != self.input:
            outcome["after"] = after
        if _random_state() != self.random:
            outcome["chance"] = True
        return outcome


def _random_state() -> object:
    generator = getattr(sys.modules.get("random"), "_inst", None)
    return generator.getstate() if generator else None


def containers_in(value: Any, depth: int = 3) -> Iterator[Any]:
    """Yield the lists, sets and mappings in a value, and the attributes of its instances as a mapping."""
    if type(value) not in (list, set, dict, tuple):
        value = getattr(value, "__dict__", ())
    if type(value) in (list, set, dict):
        yield value
    if depth and type(value) in (list, dict, tuple):
        for each in value.values() if type(value) is dict else value:
            yield from containers_in(each, depth - 1)
