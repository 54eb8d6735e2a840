"""Reads a harness's source, without running it."""

import ast
import io
import warnings
from pathlib import Path

from jumar.errors import UsageError
from jumar.guest import Harness

HARNESS_FILE = "harness.py"
LARGEST_HARNESS = 200_000  # bytes


class InvalidHarness(Exception):
    """Some bytes cannot be a harness. The message says why."""


def source_of(content: bytes) -> str:
    """Return the content as text. Raise `InvalidHarness` if it is too large or does not compile."""
    if len(content) > LARGEST_HARNESS:
        raise InvalidHarness(f"it is over the limit of {LARGEST_HARNESS:,} bytes")
    try:
        source = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
        parse(source)
    except UnicodeDecodeError:
        raise InvalidHarness("it is not UTF-8 text") from None
    except SyntaxError as error:
        raise InvalidHarness(f"line {error.lineno or 1} is not valid Python: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InvalidHarness(f"it is not valid Python: {error}") from None
    return source


def read_harness(path: Path) -> Harness:
    """Return the harness in a user's file. Raise `UsageError` if it cannot be a harness."""
    try:
        with path.open("rb") as file:
            return Harness(source_of(file.read(LARGEST_HARNESS + 1)))
    except InvalidHarness as problem:
        raise UsageError("bad-harness", f"{path} is no harness: {problem}.") from None


def parse(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # such as one for "\d"
        return ast.parse(source)
