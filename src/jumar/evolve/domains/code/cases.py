"""The tests of a programming problem: where they come from, and when one passes."""

import base64
import json
import pickletools
import re
import zlib
from ast import literal_eval
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from jumar.errors import explain
from jumar.evolve.domains.base import Fields

MAX_BYTES = 1 << 30
_STRINGS = {"SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8", "UNICODE"}
_GIVES = r"(?:#[ \t]*)?(?:={1,2}>|==?|->|➞|(?:should )?returns?)"
_FRAMING = {"PROTO", "FRAME", "MEMOIZE", "BINPUT", "PUT", "STOP"}


class CodeTest(Fields):
    input: str
    output: str
    testtype: Literal["stdin", "functional"] | None = None


_CASES = TypeAdapter(list[CodeTest])


def read_cases(given: object) -> list[CodeTest]:
    """Return LiveCodeBench's tests from a list, its JSON, or that JSON pickled, deflated and in base64."""
    try:
        if isinstance(given, str):
            cases = _CASES.validate_json(given if given.lstrip().startswith("[") else _unpack(given))
        else:
            cases = _CASES.validate_python(given)
    except ValidationError as error:
        raise ValueError(explain(error)) from None
    for case in cases:
        if case.testtype == "functional":
            arguments(case), json.loads(case.output)
    return cases


def _unpack(text: str) -> str:
    """Return the one string in a packed pickle. The pickle is parsed as data, and never loaded."""
    try:
        inflater = zlib.decompressobj()
        pickled = inflater.decompress(base64.b64decode(text), MAX_BYTES)
    except (ValueError, zlib.error):
        raise ValueError("they are neither JSON nor base64 of zlib") from None
    if inflater.unconsumed_tail:
        raise ValueError("they inflate to more than the limit of 1 GiB")
    steps = (
        (step.name, value) for step, value, _ in pickletools.genops(pickled) if step.name not in _FRAMING
    )
    name, value = next(steps, ("", None))
    if name not in _STRINGS or next(steps, None):
        raise ValueError("the pickle holds something other than one string")
    return str(value)


def arguments(case: CodeTest) -> list[object]:
    return [json.loads(line) for line in case.input.split("\n") if line.strip()]


def examples(prompt: str, entry: str) -> list[CodeTest]:
    """Return the docstring's example calls whose arguments and results are literals."""
    pattern = rf"\b{re.escape(entry)}(\(.{{0,500}}?\))(?:[ \t]*{_GIVES}|[ \t]*\r?\n)(.+)"
    cases = []
    for given, wanted in re.findall(pattern, re.sub(r"\"\"\"|'''", "\n", prompt)):
        wanted = wanted.strip().removesuffix(".")
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            literal_eval(f"[{given[1:-1]}]"), literal_eval(wanted)
            cases.append(CodeTest(input=entry + given, output=wanted))
    return cases


def same_output(got: str, wanted: str) -> bool:
    """Compare outputs line by line, ignoring the space around a line and the spelling of numbers."""
    lines, wanted_lines = (text.strip().split("\n") for text in (got, wanted))
    return len(lines) == len(wanted_lines) and all(map(_same_line, lines, wanted_lines))


def _same_line(got: str, wanted: str) -> bool:
    if got.strip() == wanted.strip():
        return True
    try:
        return [*map(Decimal, got.split())] == [*map(Decimal, wanted.split())]
    except InvalidOperation:
        return False
