"""Decides whether a query may run, from PostgreSQL's own account of what it reads and calls.

With `debug_print_rewritten` the server reports a query's tree, views expanded, before it plans anything. The
tree lists the columns that need the SELECT privilege, so no alias, join or whole-row reference is missed.
"""

import re
from collections.abc import Mapping
from typing import Any

import psycopg

from jumar.evolve.domains.sql.rows import QueryFailed

Column = tuple[int, int]  # its relation's id, and its number, which is 0 for the whole row

WHOLE_ROW = 7  # a column's bit is its number plus this
_READ = re.compile(r":relid\s+(\d+)\s(?:(?!:relid\s+\d).)*?:selectedCols\s+\(b([\s\d]*)\)", re.DOTALL)
_RELATION = re.compile(r":relid\s+(\d+)")
_FUNCTION = re.compile(r":(?:funcid|opfuncid|aggfnoid|winfnoid)\s+(\d+)")
# A read-only transaction still lets a function read files, end sessions, or run a query given as text.
_FORBIDDEN_FUNCTIONS = """
    SELECT proname FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_language l ON l.oid = prolang
    WHERE p.oid = ANY(%(functions)s::oid[])
    AND NOT (p.oid < 16384 AND (
        proname IN ('random', 'clock_timestamp', 'pg_typeof', 'pg_has_role')
        OR proname ~ '^pg_(get_(expr|.*def)|.*_(is_visible|updatable|temp_schema))$'
    ))
    AND (
        provolatile = 'v' OR proname ~ '^pg_|_to_xml|^current_setting$'
        OR (%(masks)s AND p.oid >= 16384 AND NOT (provolatile = 'i' AND lanname IN ('c', 'internal')))
    )
"""
# These hold samples of every column's values, passwords, or large objects.
_FORBIDDEN_RELATIONS = """
    SELECT relname FROM pg_catalog.pg_class WHERE oid = ANY(%s::oid[]) AND (relkind = 't' OR relname = ANY(
        '{pg_statistic, pg_statistic_ext_data, pg_authid, pg_user_mapping, pg_subscription, pg_largeobject}'
    ))
"""


def columns_read(tree: str) -> set[Column]:
    return {(int(table), int(bit) - WHOLE_ROW) for table, bits in _READ.findall(tree) for bit in bits.split()}


def masked_among(read: set[Column], masked: Mapping[Column, str]) -> str | None:
    """Return the name of a masked column that is read, by itself or with its whole row."""
    return next((name for column, name in masked.items() if read & {column, (column[0], 0)}), None)


def check_query(connection: psycopg.Connection[Any], query: str, masked: Mapping[Column, str]) -> None:
    """Raise `QueryFailed` unless it is a query that uses no masked column or forbidden function or table."""
    tree = _tree(connection, query)
    if name := masked_among(columns_read(tree), masked):
        raise QueryFailed(f"{name} is masked; name the other columns that you need")
    used = {"functions": _FUNCTION.findall(tree), "masks": bool(masked)}
    for (name,) in connection.execute(_FORBIDDEN_FUNCTIONS, used):
        raise QueryFailed(f"the function {name} may not be called here")
    for (name,) in connection.execute(_FORBIDDEN_RELATIONS, [_RELATION.findall(tree)]):
        raise QueryFailed(f"{name} may not be read here")


def _tree(connection: psycopg.Connection[Any], query: str) -> str:
    reports: list[str] = []
    connection.add_notice_handler(lambda notice: reports.append(notice.message_detail or ""))
    if connection.info.parameter_status("is_superuser") == "on":
        connection.execute("SET LOCAL log_min_messages = fatal")  # keeps the tree out of the server's log
    connection.execute("SET LOCAL client_min_messages = log; SET LOCAL debug_pretty_print = off")
    connection.execute("SET LOCAL debug_print_rewritten = on")
    parsed = connection.pgconn.prepare(b"", query.encode())
    if parsed.status != psycopg.pq.ExecStatus.COMMAND_OK:
        raise psycopg.errors.error_from_result(parsed)
    tree = "\n".join(reports)
    connection.execute("SET LOCAL debug_print_rewritten = off")
    if not re.match(r"\s*\(\s*\{QUERY\s+:commandType\s+1\s", tree):
        raise QueryFailed("the database is read-only, and only a query may run")
    return tree
