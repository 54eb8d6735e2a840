"""A query's result, cut to size and hashed. This file also runs in a guest, so it imports no Jumar."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import TypedDict

MAX_CELL = 1000  # characters
MARGIN = 4000  # kept beyond that until the host has redacted the cell, so that no secret is cut in two
MAX_SHOWN = 200_000  # characters in all the rows that are shown
MAX_ROWS = 5_000_000


class QueryFailed(Exception):
    """A query failed through its own fault, and not the database's."""


class Rows(TypedDict):
    columns: list[str]
    shown: list[list[object]]
    count: int
    digest: str  # equal for equal sets of rows, by Python's equality: 1 is 1.0, and NULL is not 'None'


def summarise(columns: list[str], rows: Iterable[Sequence[object]], show: int, whole: bool) -> Rows:
    """Return the first `show` rows. Only with `whole` are all read, for the count and the digest."""
    shown: list[list[object]] = []
    seen, count, room = set(), 0, MAX_SHOWN
    for count, row in enumerate(rows, 1):
        if count <= show and room > 0:
            shown.append([_shown(cell) for cell in row])
            room -= len(str([cut(cell) for cell in shown[-1]]))
        elif not whole:
            break
        if count > MAX_ROWS:
            raise QueryFailed(f"it returns more than {MAX_ROWS:,} rows")
        seen.add(hashlib.blake2b(ascii([_compared(cell) for cell in row]).encode(), digest_size=16).digest())
    digest = hashlib.sha256(b"".join(sorted(seen))).hexdigest()
    return {"columns": [*map(_text, columns)], "shown": shown, "count": count, "digest": digest}


def _compared(cell: object) -> object:
    if isinstance(cell, int | float | Decimal) and math.isfinite(cell):
        return tuple(map(hex, cell.as_integer_ratio()))  # a huge integer has no decimal form
    return cell


def _shown(cell: object) -> object:
    if cell is None or isinstance(cell, int):
        return cell
    if isinstance(cell, float | Decimal) and math.isfinite(cell):
        return float(cell)
    return _text(f"x'{cell[:MAX_CELL].hex()}'" if isinstance(cell, bytes) else str(cell))


def _text(text: str) -> str:
    return text[: MAX_CELL + MARGIN].encode(errors="surrogateescape").decode(errors="replace")


def cut(cell: object) -> object:
    """Return a cell of `shown` at the length at which a model may see it."""
    return f"{cell[:MAX_CELL]}…" if isinstance(cell, str) and len(cell) > MAX_CELL else cell
