"""A query's result, cut to size and summed up. This file also runs in a guest, so it stands alone."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import TypedDict

LONGEST_CELL = 1000
MOST_SHOWN = 200_000  # characters in all the rows that are shown
MOST_ROWS = 5_000_000


class QueryFailed(Exception):
    """The query is to blame."""


class Rows(TypedDict):
    columns: list[str]
    shown: list[list[object]]
    count: int
    digest: str  # equal for equal sets of rows, by Python's equality: 1 is 1.0, and NULL is not 'None'


def summarise(columns: list[str], rows: Iterable[Sequence[object]], show: int, whole: bool) -> Rows:
    """Unless `whole`, it reads no further than it shows, and the count and the digest say nothing."""
    shown: list[list[object]] = []
    seen, count, room = set(), 0, MOST_SHOWN
    for count, row in enumerate(rows, 1):
        if count <= show and room > 0:
            shown.append([_shown(cell) for cell in row])
            room -= len(str(shown[-1]))
        elif not whole:
            break
        if count > MOST_ROWS:
            raise QueryFailed(f"it returns more than {MOST_ROWS:,} rows")
        seen.add(hashlib.blake2b(ascii([_compared(cell) for cell in row]).encode(), digest_size=16).digest())
    digest = hashlib.sha256(b"".join(sorted(seen))).hexdigest()
    return {"columns": [_text(name) for name in columns], "shown": shown, "count": count, "digest": digest}


def _compared(cell: object) -> object:
    if isinstance(cell, int | float | Decimal) and math.isfinite(cell):
        return tuple(map(hex, cell.as_integer_ratio()))  # a huge integer has no decimal form
    return cell


def _shown(cell: object) -> object:
    if cell is None or isinstance(cell, int):
        return cell
    if isinstance(cell, float | Decimal) and math.isfinite(cell):
        return float(cell)
    return _text(f"x'{cell[:LONGEST_CELL].hex()}'" if isinstance(cell, bytes) else str(cell))


def _text(text: str) -> str:
    cut = text[:LONGEST_CELL] + "…" * (len(text) > LONGEST_CELL)
    return cut.encode(errors="surrogateescape").decode(errors="replace")
