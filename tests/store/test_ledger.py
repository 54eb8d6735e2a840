import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from jumar.errors import Rejection, UsageError
from jumar.store import Store
from jumar.store.chain import Link
from jumar.store.ledger import Event, Ledger
from jumar.store.runs import RunStarted
from jumar.store.signing import SigningKey


class Said(Event):
    type = "test.said"

    text: str


@pytest.fixture
def path(tmp_path):
    with closing(Ledger(tmp_path / "ledger.sqlite")) as ledger:
        for number in range(5):
            ledger.append("run", Said(text=str(number)))
    return ledger.path


def sql(*statements):
    def tamper(path):
        with closing(sqlite3.connect(path)) as database, database:
            for statement in statements:
                database.execute(statement)

    return tamper


def edit_and_rechain(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("""UPDATE events SET body = '{"text":"forged"}' WHERE seq = 2""")
        link = Link()
        for row in database.execute("SELECT * FROM events").fetchall():
            link = link.extended(*row[1:-1])
            database.execute("UPDATE events SET hash = ? WHERE seq = ?", [link.hash, link.seq])
    path.with_suffix(".head").unlink()


def truncate_with_witness(path):
    sql("DELETE FROM events WHERE seq > 3")(path)
    path.with_suffix(".head").unlink()


TAMPERING = {
    "edited body": sql("""UPDATE events SET body = '{"text":"forged"}' WHERE seq = 2"""),
    "edited run": sql("UPDATE events SET run = 'other' WHERE seq = 5"),
    "removed from the middle": sql("DELETE FROM events WHERE seq = 3"),
    "truncated": sql("DELETE FROM events WHERE seq = 5"),
    "emptied": sql("DELETE FROM events", "UPDATE head SET signature = ''"),
    "added in front": sql(
        "INSERT INTO events SELECT 0, run, type, subject, at, body, hash FROM events LIMIT 1"
    ),
    "file cut to nothing": lambda path: path.write_bytes(b""),
    "file removed": lambda path: path.unlink(),
    "edited and chained again": edit_and_rechain,
    "truncated with its witness": truncate_with_witness,
}


@pytest.mark.parametrize("tamper", TAMPERING.values(), ids=TAMPERING)
def test_tampering_is_detected_and_later_events_do_not_hide_it(path, tamper):
    tamper(path)
    with closing(Ledger(path)) as ledger:
        with pytest.raises(Rejection):
            ledger.verify()
        ledger.append("run", Said(text="later"))
        with pytest.raises(Rejection):
            ledger.verify()


def test_a_file_cut_in_half_is_detected(path):
    path.write_bytes(path.read_bytes()[:6000])
    with closing(Ledger(path)) as ledger, pytest.raises(Rejection):
        ledger.verify()


def test_another_users_events_verify_with_their_key(path, tmp_path, monkeypatch):
    first = SigningKey.of_user().public
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "second"))
    with closing(Ledger(path)) as ledger:
        ledger.append("run", Said(text="second user"))
        with pytest.raises(Rejection, match="--key"):
            ledger.verify()
        assert ledger.verify([first]) == 7


def test_writers_at_once_make_one_chain(tmp_path):
    def write(name):
        with closing(Ledger(tmp_path / "ledger.sqlite")) as ledger:
            for _ in range(10):
                ledger.append(name, Said(text="a name that is not UTF-8: \udcff"))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, "abcd"))
    with closing(Ledger(tmp_path / "ledger.sqlite")) as ledger:
        assert ledger.verify() == 40
        assert ledger.entries(Said, run="a")[0].event.text.endswith("\udcff")


def test_a_newer_format_is_refused(path):
    sql("PRAGMA user_version = 2")(path)
    with pytest.raises(UsageError, match="newer Jumar"):
        Ledger(path).last()


def test_a_decision_is_made_once_and_never_by_an_agent(tmp_path, monkeypatch):
    store = Store(tmp_path)
    journal = store.runs.new_journal()
    with journal.locked():
        journal.record(RunStarted(method="run", goal="g"))
        assert store.runs.find().state == "running"
        with pytest.raises(UsageError, match="still going on"), journal.locked():
            pass
        decision = store.inbox.ask(journal, "unproven", "tree", "Well?", {})
        assert store.inbox.ask(journal, "unproven", "tree", "Well?", {}) == decision
    assert store.runs.find(journal.run[:4]).state == "interrupted"
    with monkeypatch.context() as agent:
        agent.setenv("JUMAR_ROLE", "repair")
        with pytest.raises(UsageError, match="agent"):
            store.inbox.decide(decision.id, "approve", by="agent")
    with pytest.raises(UsageError, match="approve or reject"):
        store.inbox.decide(decision.id, "pass", by="First")
    store.inbox.decide(decision.id, "approve", by="First")
    with pytest.raises(UsageError, match="First has already"):
        store.inbox.decide(decision.id, "reject", by="Second")
    assert store.inbox.pending() == []
