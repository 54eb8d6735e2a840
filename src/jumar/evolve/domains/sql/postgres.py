"""A PostgreSQL database. Each query gets a connection and a read-only transaction of its own."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import groupby
from typing import Any

import psycopg

from jumar.errors import Abstention, UsageError
from jumar.evolve.domains.sql.masks import find_masked
from jumar.evolve.domains.sql.postgres_guard import check_query, columns_read, masked_among
from jumar.evolve.domains.sql.rows import QueryFailed, Rows, summarise

BATCH = 200
MAX_ROW = 1 << 20
_SERVER_FAULTS = ("08", "28", "3D", "53300", "55P03", "57P", "58")  # how their SQLSTATEs begin
_COMMENTS = re.compile(r"\s*+(?:--.*+\s*+)*+")
_UNBOUND_PARAMETER = "08P01"
_COLUMNS = """
    SELECT c.oid::int8, n.nspname || '.' || c.relname, c.oid::regclass::text, a.attnum, a.attname,
        quote_ident(a.attname) || ' ' || format_type(a.atttypid, a.atttypmod)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)'
        AND a.attnum > 0 AND NOT a.attisdropped AND has_column_privilege(c.oid, a.attnum, 'SELECT')
    ORDER BY 2, 4
"""
_KEYS = """
    SELECT conrelid::int8, pg_get_constraintdef(oid) FROM pg_constraint WHERE contype IN ('p', 'f') ORDER BY 2
"""
# A column, and another that holds its values: in a parent or a partition, or generated from it.
_COPIES = """
    SELECT a.attrelid::int8, a.attnum::int, b.attrelid::int8, b.attnum::int
    FROM pg_inherits, pg_attribute a, pg_attribute b
    WHERE (a.attrelid, b.attrelid) IN ((inhrelid, inhparent), (inhparent, inhrelid)) AND a.attname = b.attname
    UNION SELECT d.refobjid::int8, d.refobjsubid, adrelid::int8, adnum::int
    FROM pg_attrdef x JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = adrelid
        AND d.refobjsubid > 0 AND (d.objid = x.oid OR (d.objid, d.objsubid) = (adrelid, adnum))
"""
_VIEWS = """
    SELECT ev_action::text, c.oid::int8, relnatts FROM pg_rewrite JOIN pg_class c ON c.oid = ev_class
    WHERE ev_type = '1' AND c.oid >= 16384
"""


class Postgres:
    dialect = "PostgreSQL"

    def __init__(self, url: str, mask: str, timeout: float) -> None:
        self._url, self._timeout = url, timeout
        try:
            psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:  # its message would quote the password
            raise UsageError("bad-database", "The database's URL is not one that PostgreSQL reads.") from None
        try:
            with self._transaction() as connection:
                columns, keys, copies, views = _ask(connection, _COLUMNS, _KEYS, _COPIES, _VIEWS)
        except QueryFailed as error:
            raise _failed(f"The database's schema could not be read: {error}.") from None
        if not columns:
            raise UsageError("bad-database", "The database holds no table that this role may read.")
        named = find_masked(mask, [(column[1], column[4]) for column in columns])
        self._masked = {(c[0], c[3]): f"{c[2]}.{c[4]}" for c in columns if (c[1], c[4]) in named}
        self._prove_masks(columns)
        self._spread_masks(copies, views)
        self.schema = "".join(self._define([*table], keys) for _, table in groupby(columns, lambda c: c[0]))

    def _prove_masks(self, columns: Sequence[Any]) -> None:
        """Raise `Abstention` unless each masked column is refused. The guard relies on a debugging report."""
        for table, _, name, number, column, _ in columns:
            if (table, number) in self._masked:
                with suppress(QueryFailed):
                    self.query(f"SELECT {psycopg.sql.Identifier(column).as_string()} FROM {name} LIMIT 0", 0)
                    raise _failed(f"This server does not let Jumar mask {name}.{column}.")

    def _spread_masks(self, copies: Sequence[Any], views: Sequence[Any]) -> None:
        """Mask the columns that copy a masked one, and every column of a view that reads one."""
        sources = [((copy, number), {(table, column)}) for table, column, copy, number in copies]
        for tree, view, width in views:
            read = columns_read(tree)
            sources += [((view, number), read) for number in range(1, width + 1)]
        while more := {
            column: name
            for column, read in sources
            if column not in self._masked and (name := masked_among(read, self._masked))
        }:
            self._masked |= more

    def _define(self, columns: Sequence[Any], keys: Sequence[Any]) -> str:
        table, _, name, *_ = columns[0]
        parts = [
            c[5] + " /* masked: no query may use it */" * ((table, c[3]) in self._masked) for c in columns
        ]
        parts += [key for owner, key in keys if owner == table]
        return f"CREATE TABLE {name} (\n  " + ",\n  ".join(parts) + "\n);\n"

    def query(self, query: str, show: int, *, whole: bool = False, masked: bool = True) -> Rows:
        if "\0" in query:
            raise QueryFailed("it holds a NUL character")
        query = _unterminated(query)
        with self._transaction() as connection:
            check_query(connection, query, self._masked if masked else {})
            cursor = connection.cursor()
            cursor.execute(_declaration(query), prepare=True)  # the extended protocol takes one statement
            columns = [column.name for column in cursor.execute("FETCH 0 FROM answer").description or ()]
            return summarise(columns, self._fetch(cursor), show, whole)

    def _fetch(self, cursor: psycopg.Cursor[Any]) -> Iterator[Sequence[object]]:
        deadline = time.monotonic() + self._timeout
        while rows := cursor.execute(f"FETCH {BATCH} FROM answer").fetchall():
            if time.monotonic() > deadline:
                raise QueryFailed(f"it ran for more than {self._timeout:g} s")
            yield from rows

    @contextmanager
    def _transaction(self) -> Iterator[psycopg.Connection[Any]]:
        """Open a read-only transaction that is never committed. Raise `Abstention` if the server fails."""
        try:
            connection = psycopg.connect(
                self._url, connect_timeout=20, application_name="jumar", client_encoding="UTF8"
            )
        except psycopg.Error as error:
            raise _failed(f"PostgreSQL could not be reached: {_message(error)}") from None
        try:
            with closing(connection):
                connection.read_only = True
                connection.execute(f"SET LOCAL statement_timeout = {max(round(self._timeout * 1000), 1)}")
                yield connection
        except (ValueError, RecursionError) as error:
            raise QueryFailed(f"a value cannot be read: {error}") from None
        except psycopg.Error as error:
            lost = isinstance(error, psycopg.OperationalError) and not error.sqlstate
            state = error.sqlstate or ""
            if lost or (state.startswith(_SERVER_FAULTS) and state != _UNBOUND_PARAMETER):
                raise _failed(f"PostgreSQL failed: {_message(error)}") from None
            raise QueryFailed(_message(error)) from None


def _unterminated(query: str) -> str:
    """Return the query without a final semicolon and the comments after it."""
    head, semicolon, tail = query.rpartition(";")
    ends = semicolon and _COMMENTS.fullmatch(tail) and ("'" not in tail or head.count("'") % 2 == 0)
    return head.rstrip("; \t\r\n") if ends else query


def _ask(connection: psycopg.Connection[Any], *queries: str) -> list[list[Any]]:
    return [connection.execute(query.encode()).fetchall() for query in queries]


def _declaration(query: str) -> bytes:
    """Return a cursor's declaration, by which the server itself refuses a row that is too long."""
    size = "octet_length(ROW(jumar_row.*)::text)"
    fits = f"CASE WHEN {size} <= {MAX_ROW} THEN true ELSE ('a row is too long: ' || {size})::boolean END"
    return f"DECLARE answer NO SCROLL CURSOR FOR SELECT * FROM (\n{query}\n) jumar_row WHERE {fits}".encode()


def _failed(message: str) -> Abstention:
    return Abstention("database-failed", message)


def _message(error: psycopg.Error) -> str:
    return error.diag.message_primary or str(error).partition("\n")[0]
