"""A SQLite database. Masked columns are blanked in a private copy, so no query can find what was there."""

import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from jumar.errors import Abstention, UsageError
from jumar.evolve.domains.sql.masks import Column, find_masked
from jumar.evolve.domains.sql.reader import connect
from jumar.evolve.domains.sql.rows import QueryFailed, Rows
from jumar.guest import Fault, Guest

_DEFINITIONS = """
    SELECT sql FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY rowid
"""
_COLUMNS = """
    SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
    WHERE t.type = 'table' AND t.sql NOT LIKE 'CREATE VIRTUAL%'
"""
_NOT_NULL = re.compile(r"(\bIS\s+NOT\s+NULL)|\bNOT\s+NULL\b", re.IGNORECASE)


class Sqlite:
    dialect = "SQLite"

    def __init__(self, path: Path, guest: Callable[[], Guest]) -> None:
        self.path = self.shown_path = path.resolve()
        self._guest = guest
        try:
            with closing(connect(str(self.path))) as connection:
                schema = "".join(f"{sql.strip()};\n" for (sql,) in connection.execute(_DEFINITIONS))
        except (OSError, sqlite3.Error) as error:
            raise UsageError(
                "bad-database", f"{path} cannot be read as a SQLite database: {error}."
            ) from None
        if not schema:
            raise UsageError("bad-database", f"{path} holds no tables.")
        self.schema = schema.encode(errors="replace").decode()

    def mask(self, option: str, copy: Path) -> None:
        """Write a copy with the named columns set to NULL, from which masked queries will read."""
        try:
            with closing(connect(str(self.path))) as original, closing(sqlite3.connect(copy)) as target:
                masked = find_masked(option, original.execute(_COLUMNS))
                original.backup(target)
                _blank(target, masked)
        except sqlite3.Error as error:
            advice = "A column that is its table's row id or primary key may not be maskable."
            raise UsageError("bad-option", f"{option} could not be masked: {error}. {advice}") from None
        self.shown_path = copy
        self.schema += "".join(
            f"-- {table}.{name} is masked: it reads as NULL.\n" for table, name in sorted(masked)
        )

    def query(self, query: str, show: int, *, whole: bool, masked: bool = True) -> Rows:
        path = self.shown_path if masked else self.path
        result = self._guest().run({"path": str(path), "query": query, "show": show, "whole": whole})
        if result.fault is Fault.LOAD or (result.ok and "broken" in result.value):
            cause = result.error or result.value["broken"]
            raise Abstention("database-failed", f"{self.path} could not be read: {cause}.")
        if not result.ok or "error" in result.value:
            raise QueryFailed(result.error or result.value["error"])
        rows: Rows = result.value["rows"]
        return rows


def _blank(copy: sqlite3.Connection, masked: set[Column]) -> None:
    """Set the columns to NULL, and drop whatever else could hold their values."""
    copy.isolation_level = None
    copy.executescript(
        "PRAGMA journal_mode = OFF; PRAGMA secure_delete = ON; PRAGMA ignore_check_constraints = ON"
    )
    tables = {table for table, _ in masked}
    for kind, name, sql in copy.execute(
        "SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL"
    ).fetchall():
        # A trigger could copy old values elsewhere; statistics and a full-text index already hold some.
        indexes = sql.startswith("CREATE VIRTUAL") and any(table.lower() in sql.lower() for table in tables)
        if kind == "trigger" or indexes or name.startswith("sqlite_stat"):
            copy.execute(f"DROP {kind} {_quoted(name)}")
    copy.execute("PRAGMA writable_schema = ON")  # SQLite's documented way to drop NOT NULL
    for table in tables:
        where = "WHERE type = 'table' AND name = ?"
        (sql,) = copy.execute(f"SELECT sql FROM sqlite_master {where}", [table]).fetchone()
        relaxed = _NOT_NULL.sub(lambda found: found[1] or "NULL", sql)
        copy.execute(f"UPDATE sqlite_master SET sql = ? {where}", [relaxed, table])
    (version,) = copy.execute("PRAGMA schema_version").fetchone()
    copy.executescript(f"PRAGMA schema_version = {version + 1}; PRAGMA writable_schema = RESET")
    for table, name in masked:
        copy.execute(f"UPDATE OR ABORT {_quoted(table)} SET {_quoted(name)} = NULL")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
