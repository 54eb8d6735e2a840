"""Inputs in which an argument has another type than a test gave it, as the start's signature allows."""

import re
from collections.abc import Iterator, Mapping

from jumar.findings.recording import Input, Value
from jumar.findings.source import Function, text_of
from jumar.findings.values import part

BARE = "$bare"  # marks a JavaScript object that has no prototype

_BY_TYPE: Mapping[str, list[Value]] = {"bool": [True, False], "int": [0, 1], "float": [0.0], "str": ["", "a"]}


def substitutes(known: Input, function: Function | None, language: str) -> Iterator[Input]:
    """Yield the input with one argument replaced. `function` is the start's."""
    parameters = [text_of(each) for each in (function.parameters if function else ())]
    parameters = parameters["self" in known and language == "python" :]
    for index, (value, parameter) in enumerate(zip(known["args"], parameters, strict=False)):
        for other in _others(value, parameter, language):
            yield known | {"args": [*known["args"][:index], other, *known["args"][index + 1 :]]}
    by_name = {re.split(r"\W", parameter)[0]: parameter for parameter in parameters}
    for group in ("named", "defaults"):
        for name, value in known.get(group, {}).items():
            for other in _others(value, by_name.get(name, "*"), language):
                yield known | {group: known[group] | {name: other}}


def holds_the_same(own: Input, varied: Input) -> bool:
    """Return whether `varied` is a substitute with the very content of `own`, in another container."""
    given = ([*each["args"], *each.get("named", {}).values()] for each in (own, varied))
    return any(
        _bare(was) == now != was or (isinstance(was, list) and isinstance(now, dict))
        for was, now in zip(*given, strict=False)
    )


def _others(value: Value, parameter: str, language: str) -> Iterator[Value]:
    declared = parameter.partition("=")[0]
    allows = declared.partition(":")[2] or "Iterator"  # a tuple is tried only where a type allows it
    if isinstance(value, list) and value and "*" not in declared:
        if "Itera" in allows:
            yield {"$type": "iterator", "$lazy": True, "items": value}
        if language == "python" and re.search("Iterable|Sequence|Collection", allows):
            yield {"$type": "tuple", "items": value}
    if language != "python":
        yield from (each for each in [_bare(value)] if each != value)
    elif value is None:
        yield from (each for word in re.findall(r"\w+", allows) for each in _BY_TYPE.get(word, ()))
    elif re.search(r"\bNone\b|Optional", parameter):
        yield None


def _bare(value: Value) -> Value:
    if not (isinstance(value, dict) and value.get("$type") == "Object" and part(value, "entries")):
        return value
    entries = [entry | {"value": _bare(entry["value"])} for entry in value["entries"]]
    return value | {"entries": entries, BARE: True}
