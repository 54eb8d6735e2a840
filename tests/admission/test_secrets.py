"""Rules match names as they are, and no secret in a name is stored or shown."""

import base64
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jumar.admission.evidence import Evidence
from jumar.text import conceal, reveal

PASSWORD = {"POSTGRES_PASSWORD": "postgres"}
FIX = "echo 'URL = 1' > db.py"
FILES = {
    "db.py": "URL = 0",
    "test_db.py": "import db\ndef test_postgres_url(): assert db.URL\ndef test_other(): assert False\n",
}


def run(repo, *arguments, env=PASSWORD):
    return repo.jumar("run", "Fix it", "--check", "python -m pytest", *arguments, "--json", env=env)


def written(store, ran):
    """All that Jumar printed, signed, or stored beside the trees."""
    receipt = base64.b64decode(json.loads(Path(ran.json["receipt"]).read_text())["payload"])
    events = store.ledger.query("SELECT * FROM events", [])
    files = [path.read_text() for path in store.runs.folder.rglob("*") if path.is_file()]
    return "\n".join([ran.out, ran.err, receipt.decode(), *map(str, map(tuple, events)), *files])


def test_a_test_that_is_named_like_a_password_can_be_required(repo, store):
    repo.commit(FILES)
    ran = run(repo, "--must-pass", "test_postgres_url", "--agent-command", FIX)
    assert ran.outcome == ("admitted", "done")
    assert ran.json["red_to_green"] == ["test_db.py::test_[redacted]_url"]
    assert "postgres" not in written(store, ran)


def test_a_module_that_is_named_like_a_password_counts_as_fixed_once_it_loads(repo, store):
    repo.commit({"db.py": "", "test_postgres.py": "from db import URL\ndef test_url(): assert URL\n"})
    ran = run(repo, "--must-pass", "test_postgres.py", "--agent-command", FIX)
    assert ran.outcome == ("admitted", "done")
    assert "postgres" not in written(store, ran)


def test_overriding_an_inherited_test_that_is_named_like_a_password_needs_a_person(repo):
    tests = (
        "class Base:\n    def test_postgres(self): assert 1\nclass TestA(Base):\n    def test_a(self): pass\n"
    )
    repo.commit({"test_db.py": tests})
    repo.write({"test_db.py": f"{tests}    def test_postgres(self): pass\n"})
    ran = repo.jumar("verify", "--check", "python -m pytest", "--json", env=PASSWORD)
    assert ran.outcome == ("escalated", "suite-change")
    assert ran.json["suite_changes"]["edits"] == ["test_db.py: overrides TestA > test_[redacted]"]


def test_ids_that_differ_only_by_a_key_stay_apart_and_no_key_gets_out(repo, store, tmp_path):
    keys = {"A_KEY": "first-dummy-value", "B_KEY": "second-dummy\\value"}
    test = (
        "import db, pytest\nKEYS = [line.partition('=')[2].strip() for line in open('.env')]\n"
        "@pytest.mark.parametrize('key', sorted(KEYS, reverse=bool(db.URL)))\n"
        "def test_key(key): assert key.startswith('second' if db.URL else 'first')\n"
    )
    config = '[environment]\ncopy = [".env"]\n'
    repo.commit({"db.py": "URL = 0", "test_db.py": test, ".gitignore": ".env", "jumar.toml": config})
    repo.write({".env": "".join(f"{name}={value}\n" for name, value in keys.items())})
    agent = f"grep -q dummy && exit 1; {FIX}"
    ran = run(repo, "--max-revisions", "2", "--agent-command", agent)
    assert ran.json["verdict"] == "rejected"
    journal = store.runs.journal(ran.json["run"])
    assert [list(each.results[0].tests.items()) for each in journal.read(Evidence)[:2]] == [
        [("test_db.py::test_key[[redacted]]", "passed"), ("test_db.py::test_key[[redacted]] #2", "failed")],
        [("test_db.py::test_key[[redacted]] #2", "passed"), ("test_db.py::test_key[[redacted]]", "failed")],
    ]
    assert "-dummy" not in written(store, ran)


@pytest.mark.parametrize("other", [{}, {"POSTGRES_PASSWORD": "rotated-value"}])
def test_a_resumed_run_is_judged_by_the_same_names_or_says_which_variable_it_needs(repo, other):
    repo.commit(FILES)
    ask = """echo '{"action": "escalate", "reason": "Which?"}' > $JUMAR_ACTION_FILE"""
    agent = f"if [ $JUMAR_REVISION = 1 ]; then {ask}; else {FIX}; fi"
    waiting = run(repo, "--must-pass", "test_postgres_url", "--agent-command", agent)
    assert repo.jumar("decide", waiting.json["decision"], "answer", "--text", "This.").code == 0
    stopped = repo.jumar("resume", "--json", env=other)
    assert (stopped.code, stopped.json["reason"]["code"]) == (4, "secret-changed")
    assert "$POSTGRES_PASSWORD" in stopped.json["reason"]["message"]
    assert repo.jumar("resume", "--json", env=PASSWORD).outcome == ("admitted", "done")


@given(st.lists(st.sampled_from(["postgres", "[redacted $", "HOME]", "POSTGRES_PASSWORD]", "$", "a"])))
def test_reveal_restores_exactly_what_was_concealed(parts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POSTGRES_PASSWORD", "postgres")
        concealed = conceal("".join(parts))
        assert "postgres" not in concealed
        assert reveal(concealed) == "".join(parts)
