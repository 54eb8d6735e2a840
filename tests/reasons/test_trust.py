"""An edited receipt or ledger is not believed, and only a person decides, once."""

import base64
import json
import sqlite3
from contextlib import closing

import pytest

from release.snapshot import ORIGIN, events


@pytest.fixture
def receipt(shop):
    return shop.root / shop.runs["run-rejected"]["receipt"].removeprefix(f"{ORIGIN}/")


def edit_ledger(shop, statement):
    with closing(sqlite3.connect(shop.root / ".git/jumar/ledger.sqlite")) as ledger, ledger:
        ledger.execute(statement)


def test_a_receipt_with_an_edited_verdict_neither_verifies_nor_applies(shop, receipt):
    envelope = json.loads(receipt.read_text())
    payload = base64.b64decode(envelope["payload"]).replace(b"rejected", b"admitted")
    receipt.write_text(json.dumps(envelope | {"payload": base64.b64encode(payload).decode()}))
    shop.gives(1, "bad-signature", receipt.name, "receipt", "verify", receipt)
    shop.gives(1, "bad-signature", receipt.name, "apply", shop.run("run-rejected"))


def test_a_receipt_from_another_key_does_not_verify(shop, receipt, tmp_path):
    shop.gives(1, "bad-signature", "--key", "receipt", "verify", receipt, XDG_CONFIG_HOME=str(tmp_path))


def test_a_receipt_does_not_vouch_for_another_tree(shop, receipt):
    head = shop.git("rev-parse", "HEAD^{tree}")
    shop.gives(1, "other-tree", head, "receipt", "verify", receipt, "--tree", "HEAD")


@pytest.mark.parametrize("file", ["check.sh", "package.json", "absent.json"])
def test_a_file_that_is_no_receipt_is_bad_input(shop, file):
    shop.gives(2, "bad-receipt", file, "receipt", "verify", file)


@pytest.mark.parametrize("name", ["run-abstained", "sketch-waiting", "evolve-abstained", "study-abstained"])
def test_no_method_resumes_from_an_edited_ledger(shop, name):
    run = shop.run(name)
    seq = [of for of, _, _ in events(shop.root)].index(run) + 1
    edit_ledger(shop, f"UPDATE events SET body = body || ' ' WHERE seq = {seq}")
    before = events(shop.root)
    shop.gives(1, "ledger-tampered", seq, "resume", run)
    assert events(shop.root) == before


def test_a_ledger_that_lost_its_last_event_does_not_verify(shop):
    last = len(events(shop.root))
    edit_ledger(shop, f"DELETE FROM events WHERE seq = {last}")
    shop.gives(1, "ledger-tampered", last, "ledger", "verify")


def test_a_damaged_ledger_is_not_replaced(shop):
    shop.write({".git/jumar/ledger.sqlite": "no database\n" * 100})
    shop.gives(4, "ledger-unreadable", "ledger.sqlite", "verify")
    assert shop.read(".git/jumar/ledger.sqlite") == "no database\n" * 100


def test_a_ledger_from_a_newer_release_is_not_written_to(shop):
    edit_ledger(shop, "PRAGMA user_version = 999")
    before = events(shop.root)
    shop.gives(2, "newer-format", "ledger.sqlite", "verify")
    assert events(shop.root) == before


def test_a_damaged_signing_key_is_not_replaced(shop, private_user):
    key = private_user / "config/jumar/signing-key.pem"
    key.write_text("damaged")
    shop.gives(4, "no-signing-key", key.name, "verify")
    assert key.read_text() == "damaged"


@pytest.mark.parametrize(
    ("name", "words", "cause"),
    [
        ("run-waiting", ["pass"], "approve"),
        ("sketch-waiting", ["defect", "--expected", "{}"], "--expected"),
        ("sketch-waiting", ["dismiss", "--expected", '{"fee": 1}'], "--expected"),
    ],
)
def test_a_choice_that_does_not_fit_leaves_the_decision_open(shop, name, words, cause):
    shop.gives(2, "bad-choice", cause, "decide", shop.decision(name), *words)
    assert shop.decision(name) in [decision["id"] for decision in shop.succeeds("inbox")]


def test_an_unknown_decision_is_not_taken_for_one_that_waits(shop):
    before = events(shop.root)
    shop.gives(2, "no-decision", "zzz", "decide", "zzz", "approve")
    assert events(shop.root) == before


def test_an_agent_neither_approves_nor_rolls_back(shop):
    before, agent = events(shop.root), {"JUMAR_ROLE": "repair"}
    shop.gives(2, "agent-cannot-decide", "agent", "decide", shop.decision("run-waiting"), "approve", **agent)
    shop.gives(2, "agent-cannot-decide", "agent", "evolve", "rollback", shop.run("evolve-admitted"), **agent)
    assert events(shop.root) == before


def test_a_rejection_cannot_be_turned_into_an_approval(shop):
    decision = shop.decision("run-waiting")
    shop.succeeds("decide", decision, "reject", "--by", "Tester")
    shop.gives(2, "already-decided", "Tester", "decide", decision, "approve")
    shop.gives(1, "refused", "Tester", "resume", shop.run("run-waiting"))


def test_a_decision_about_a_sketch_that_has_since_changed_cannot_be_made(shop):
    shop.write({"sketches/tolls/SKETCH.md": "# Tolls\n\n- Everyone pays 3.\n"})
    decision = shop.decision("sketch-waiting")
    shop.gives(2, "decision-lapsed", decision, "decide", decision, "defect")
