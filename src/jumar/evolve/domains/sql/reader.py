"""Runs one query on a SQLite file, read-only. This file runs in a guest, which bounds time and memory."""

import os
import sqlite3
from urllib.parse import quote

from .rows import QueryFailed, summarise

_READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_PRAGMAS = {"table_info", "table_xinfo", "table_list", "foreign_key_list", "index_list", "index_info"}
_PRAGMAS |= {"data_version", "page_size"}  # full-text search asks for these
_FILE_FAULTS = {sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}


def connect(path: str) -> sqlite3.Connection:
    # To open a WAL database that nobody has open, SQLite would make files beside it, unless it is immutable.
    with open(path, "rb") as file:  # noqa: PTH123
        unused = file.read(20)[18:] == b"\2\2" and not os.access(f"{path}-wal", os.F_OK)
    connection = sqlite3.connect(f"file:{quote(os.fsencode(path))}?mode=ro&immutable={unused:d}", uri=True)
    connection.text_factory = lambda text: text.decode(errors="surrogateescape")
    return connection


def _authorize(action: int, first: str | None, *_: str | None) -> int:
    allowed = (
        action in _READS
        or (action == sqlite3.SQLITE_PRAGMA and (first or "").lower() in _PRAGMAS)
        or (action, first) == (sqlite3.SQLITE_UPDATE, "sqlite_master")  # how json_each and its like begin
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def run(path: str, query: str, show: int, whole: bool) -> dict[str, object]:
    """Return `rows`; or `error` if the query is at fault; or `broken` if the file is."""
    try:
        connection = connect(path)
        connection.set_authorizer(_authorize)
        cursor = connection.execute(query)
        if not cursor.description:
            return {"error": "it is not a query"}
        return {"rows": summarise([column[0] for column in cursor.description], cursor, show, whole)}
    except OSError as error:
        return {"broken": str(error)}
    except (sqlite3.Error, QueryFailed, ValueError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_AUTH:
            return {"error": "the database is read-only, and only a query may run"}
        return {"broken" if code in _FILE_FAULTS else "error": str(error)}
