"""Which columns a model may not see."""

from collections.abc import Iterable

from jumar.errors import UsageError

Column = tuple[str, str]  # its table, and its name


def find_masked(option: str, columns: Iterable[Column]) -> set[Column]:
    """Return the columns that `table.column, column, ...` names. Raise `UsageError` for an unknown name."""
    columns, masked = list(columns), set()
    for name in filter(None, map(str.strip, option.split(","))):
        found = {column for column in columns if ".".join(("", *column)).lower().endswith(f".{name.lower()}")}
        if not found:
            raise UsageError("bad-option", f"No table has the column {name!r}, so it cannot be masked.")
        masked |= found
    return masked
