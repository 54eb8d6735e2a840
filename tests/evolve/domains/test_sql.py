import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jumar.errors import Abstention, UsageError
from jumar.evolve.domains import ProxyStatus
from jumar.evolve.domains.sql.rows import summarise
from jumar.guest import ToolError
from support.domains import SHOP, ask, bird, database, load

RUNAWAY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT "


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with closing(load("sql", bird(tmp_path_factory.mktemp("bird")), rows="2")) as domain:
        yield domain


def grade(tmp_path, gold, answer):
    with closing(load("sql", bird(tmp_path, [gold]))) as domain:
        return domain.gold().grade(domain.tasks[0], answer)


@pytest.mark.parametrize(
    ("gold", "answer", "correct"),
    [
        ("SELECT 1", "SELECT 1.0;", True),
        ("VALUES (1), (2), (2)", "VALUES (2), (1)", True),
        ("SELECT NULL", "SELECT 'None'", False),
        ("SELECT 1, 2", "SELECT 2, 1", False),
        ("SELECT CAST(x'ff' AS TEXT)", "SELECT CAST(x'fe' AS TEXT)", False),
        ("SELECT 1 WHERE 0", "-- nothing", False),
        ("SELECT nothing", "SELECT 1", None),
    ],
)
def test_birds_rule(tmp_path, gold, answer, correct):
    assert grade(tmp_path, gold, answer).correct is correct


def test_an_empty_gold_result_is_pointed_out_and_an_empty_result_is_not_held_against(tmp_path, shop):
    graded = grade(tmp_path, "SELECT 1 WHERE 0", "SELECT 2 WHERE 0")
    assert graded.correct
    assert "empty" in graded.detail
    seen = shop.observe(shop.tasks[0], "SELECT 2 WHERE 0")
    assert [proxy.finding for proxy in seen.proxies] == [ProxyStatus.PASSED, ProxyStatus.UNCHECKED]


CELLS = st.sampled_from(
    [None, 0, 1, 1.0, -0.0, 0.5, 2**53 + 1, 2.0**53, "1", "None", b"1", float("inf"), "inf"]
)
TABLES = st.lists(st.tuples(CELLS), max_size=3)


@given(TABLES, TABLES)
def test_digests_are_equal_exactly_when_sets_of_rows_are(one, other):
    digests = {summarise(["a"], rows, 1, True)["digest"] for rows in (one, other)}
    assert (len(digests) == 1) == (set(one) == set(other))


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT replace('a;b', 'b', 'drop')", [["a;drop"]]),
        ("SELECT value FROM json_each('[4]')", [[4]]),
        ("SELECT name FROM pragma_table_info('customer') LIMIT 1", [["id"]]),
        ("SELECT CAST(x'61ff' AS TEXT), x'00', 1e999", [["a\ufffd", "x'00'", "inf"]]),
        (RUNAWAY + "i FROM n", [[1], [2]]),
        ("SELECT printf('%.5000c', 'x')", [["x" * 1000 + "…"]]),
    ],
)
def test_queries_that_may_run(shop, query, rows):
    assert ask(shop, "sql", query) == rows


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM customer",
        "WITH x AS (SELECT 1) UPDATE customer SET name = 'x' RETURNING id",
        "SELECT 1; DROP TABLE customer",
        "CREATE TEMP TABLE t AS SELECT 1",
        "UPDATE sqlite_master SET sql = ''",
        "ATTACH ':memory:' AS other",
        "VACUUM INTO 'copy'",
        "PRAGMA writable_schema = ON",
        "SELECT load_extension('x')",
        "SELECT '\0'",
        5,
    ],
)
def test_queries_that_may_not(shop, query):
    with pytest.raises(ToolError):
        ask(shop, "sql", query)
    assert ask(shop, "sql", "SELECT count(*) FROM customer") == [[3]]


def test_a_runaway_query_is_ended_and_a_solves_time_for_queries_is_bounded(tmp_path):
    with (
        closing(load("sql", bird(tmp_path), timeout="0.05")) as domain,
        domain.tools(domain.tasks[0]) as tools,
    ):
        for reason in ["more than 0.05 s", "", "", "", "", "are spent"]:
            with pytest.raises(ToolError, match=reason or None):
                tools["sql"](RUNAWAY + "max(i) FROM n")


def test_spiders_layout(tmp_path):
    database(tmp_path / "database/shop/shop.sqlite")
    task = {"db_id": "shop", "question": "How many?", "sql": {"select": []}, "query": "SELECT 3"}
    (tmp_path / "dev.json").write_text(json.dumps([task, task]))
    (tmp_path / "dev_gold.sql").write_text("SELECT 3")
    (tmp_path / "train.json").write_text(json.dumps([task]))
    (tmp_path / "agent.json").write_text("{}")
    domain = load("sql", tmp_path / "dev.json")
    assert [task.id for task in domain.tasks] == ["1", "2"]
    assert domain.gold().reference(domain.tasks[1]) == "SELECT 3"
    assert [path.name for path in domain.hidden] == ["dev.json", "dev_gold.sql", "train.json"]


def test_a_missing_database_is_named_with_the_line(tmp_path):
    (tmp_path / "dev.json").write_text('[\n{"db_id": "gone", "question": "?"}]')
    with pytest.raises(UsageError, match=r"dev\.json:2: there is no dev_databases/gone/gone\.sqlite"):
        load("sql", tmp_path / "dev.json")


def own(folder, script=SHOP, **options):
    (folder / "questions.txt").write_text("Who is there?\n\nHow many?\n")
    return load(
        "sql", folder / "questions.txt", database=str(database(folder / "my #1?.db", script)), **options
    )


def test_a_plain_list_has_no_gold_and_the_database_is_left_as_it_was(tmp_path):
    with closing(own(tmp_path, SHOP + "PRAGMA journal_mode = WAL;")) as domain:
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        assert [task.statement for task in domain.tasks] == ["Who is there?", "How many?"]
        assert domain.gold() is None
        assert ask(domain, "sql", "SELECT count(*) FROM customer") == [[3]]
        assert tmp_path / "my #1?.db" in domain.hidden
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_database_in_use_is_read_as_it_is_now_and_one_that_is_gone_abstains(tmp_path):
    with closing(own(tmp_path, SHOP + "PRAGMA journal_mode = WAL;")) as domain:
        with closing(sqlite3.connect(tmp_path / "my #1?.db")) as application:
            application.executescript("DELETE FROM customer WHERE id = 1")
            assert ask(domain, "sql", "SELECT count(*) FROM customer") == [[2]]
        (tmp_path / "my #1?.db").unlink()
        with pytest.raises(Abstention, match="could not be read"):
            ask(domain, "sql", "SELECT 1")


def test_no_query_gets_round_a_mask(tmp_path):
    script = f"""{SHOP}
        ALTER TABLE customer ADD COLUMN shout AS (upper(email));
        CREATE VIEW contact AS SELECT email AS address FROM customer;
        CREATE TABLE audit (old);
        CREATE TRIGGER keep AFTER UPDATE ON customer BEGIN INSERT INTO audit VALUES (old.email); END;
        CREATE VIRTUAL TABLE search USING fts5(email, content=customer);
        INSERT INTO search(search) VALUES ('rebuild');
        ANALYZE;"""
    with closing(own(tmp_path, script, mask="Customer.Email")) as domain:
        for query, rows in {
            "SELECT * FROM customer LIMIT 1": [[1, "Ann", None, None]],
            "SELECT max(hex(c.email)) AS name FROM main.customer c": [[""]],
            "SELECT id FROM customer WHERE email LIKE 'a%'": [],
            "SELECT id FROM customer JOIN (SELECT 'ann@example.com' AS email) USING (email)": [],
            "SELECT DISTINCT address FROM contact": [[None]],
            "SELECT * FROM audit": [],
            "SELECT name FROM sqlite_master WHERE name LIKE 'search%'": [],
        }.items():
            assert ask(domain, "sql", query) == rows
        assert "example" not in domain.observe(domain.tasks[0], "SELECT email FROM customer").effect
        assert "customer.email is masked" in domain.tasks[0].fields["schema"]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"mask": "customer.emial"}, "No table has the column"),
        ({"mask": "customer.id"}, "could not be masked"),
        ({"masks": "email"}, "no option 'masks'"),
        ({"rows": "many"}, "option rows"),
    ],
)
def test_a_wrong_option_is_refused(tmp_path, options, problem):
    with pytest.raises(UsageError, match=problem):
        own(tmp_path, **options)
