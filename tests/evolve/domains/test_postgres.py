import socket

import pytest

from jumar.errors import Abstention, UsageError
from jumar.guest import ToolError
from support.domains import SHOP, ask, load
from support.postgres import postgres_server

pytest.importorskip("psycopg")

MORE = """
    ALTER TABLE customer ADD COLUMN shout text GENERATED ALWAYS AS (upper(email)) STORED;
    CREATE TABLE old_customer () INHERITS (customer);
    CREATE VIEW contact AS SELECT email AS address FROM customer;
    CREATE VIEW names AS SELECT name FROM customer;
    CREATE MATERIALIZED VIEW kept AS SELECT address FROM contact;
    CREATE MATERIALIZED VIEW packed AS SELECT id, to_json(c) AS everything FROM customer c;
    CREATE FUNCTION peek() RETURNS text STABLE LANGUAGE sql AS 'SELECT min(email) FROM customer';
    CREATE SEQUENCE ticket;
    CREATE ROLE reader LOGIN;
    GRANT ALL ON ALL TABLES IN SCHEMA public TO reader;
    ANALYZE;
"""


@pytest.fixture(scope="module")
def server():
    with postgres_server() as server:
        server.sql(SHOP + MORE)
        yield server


@pytest.fixture(scope="module")
def questions(tmp_path_factory):
    path = tmp_path_factory.mktemp("own") / "questions.jsonl"
    path.write_text('{"question": "How many?", "query": "SELECT count(email) FROM customer"}')
    return path


@pytest.fixture(scope="module", params=["postgres", "reader"])
def domain(request, server, questions):
    return load("sql", questions, database=server.url(user=request.param), mask="customer.email", rows="2")


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT name FROM customer ORDER BY id DESC; -- newest first", [["Cy"], ["Bo"]]),
        ("SELECT count(*), 1.50, DATE '2024-01-02', 'a;b%' FROM customer", [[3, 1.5, "2024-01-02", "a;b%"]]),
        ("SELECT ';--', 1e-9000", [[";--", 0.0]]),
        ("SELECT 1; -- it's one", [[1]]),
        ("SELECT name AS email FROM names WHERE name LIKE 'A%' AND random() < 2", [["Ann"]]),
        ("SELECT count(*) > 0 FROM information_schema.columns WHERE table_name = 'customer'", [[True]]),
    ],
)
def test_queries_that_may_run(domain, query, rows):
    assert ask(domain, "sql", query) == rows


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("SELECT email AS name FROM customer", "masked"),
        ("SELECT * FROM customer", "masked"),
        ("SELECT c FROM customer c", "masked"),
        ("SELECT to_json(c.*) FROM public.customer c", "masked"),
        ("SELECT x FROM customer c(a, b, x)", "masked"),
        ("SELECT id FROM customer ORDER BY email", "masked"),
        ("SELECT id FROM customer NATURAL JOIN (SELECT 'a' AS email) x", "masked"),
        ("SELECT (SELECT min(email) FROM customer)::int", "masked"),
        ('SELECT email FROM customer AS ":relid 1 :selectedCols (b)"', "masked"),
        ("SELECT shout FROM customer", "masked"),
        ("SELECT email FROM old_customer", "masked"),
        ("SELECT address FROM contact", "masked"),
        ("TABLE kept", "masked"),
        ("SELECT everything FROM packed", "masked"),
        ("SELECT histogram_bounds::text FROM pg_stats", "pg_statistic"),
        ("SELECT peek()", "peek"),
        ("SELECT query_to_xml('SELECT email FROM customer', true, true, '')", "query_to_xml"),
        ("SELECT table_to_xml('customer', true, true, '')", "table_to_xml"),
        ("SELECT pg_read_file('PG_VERSION')", "pg_read_file"),
        ("SELECT set_config('transaction_read_only', 'off', false)", "set_config"),
        ("SELECT nextval('ticket')", "nextval"),
        ("DELETE FROM customer", "read-only"),
        ("COPY customer TO STDOUT", "read-only"),
        ("WITH gone AS (DELETE FROM customer RETURNING id) SELECT * FROM gone", "data-modifying"),
        ("SELECT id INTO other FROM customer", "read-only"),
        ("SELECT 1; COMMIT; DELETE FROM customer", "multiple commands"),
        ("SELECT repeat('x', 2000000)", "too long"),
        ("SELECT $1", "parameter"),
        ("SELECT repeat('9', 5000)::json", "cannot be read"),
        ("SELEC 1", "syntax error"),
        ("", "only a query"),
    ],
)
def test_queries_that_may_not(domain, query, reason):
    with pytest.raises(ToolError, match=reason):
        ask(domain, "sql", query)


def test_the_schema_shows_keys_and_masks_and_grading_sees_the_real_data(domain):
    task = domain.tasks[0]
    assert "email text /* masked" in task.fields["schema"]
    assert "PRIMARY KEY (id)" in task.fields["schema"]
    assert [domain.gold().grade(task, answer).correct for answer in ("SELECT 3.0", "SELECT 0")] == [
        True,
        False,
    ]


def test_a_runaway_query_is_ended(server, questions, monkeypatch):
    monkeypatch.setenv("SHOP_URL", server.url())
    domain = load("sql", questions, database="env:SHOP_URL", timeout="0.3")
    with pytest.raises(ToolError, match="timeout"):
        ask(domain, "sql", "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT max(i) FROM n")


def test_a_server_that_is_down_abstains_and_no_message_holds_the_password(questions):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(Abstention) as down:
            load("sql", questions, database=f"postgresql://me:sesame@127.0.0.1:{deaf.getsockname()[1]}/x")
    with pytest.raises(UsageError) as wrong:
        load("sql", questions, database="postgresql://me:sesame%zz@127.0.0.1/x")
    assert "sesame" not in f"{down.value} {wrong.value}"
