"""Evolutions and studies refuse bad input before they pay, and never score what they cannot measure."""

import pytest

import jumar
from release.scenario import STUDENT, evolve, lines, score
from release.snapshot import events
from support.studies import task

QUESTION = {"question": "How many orders are there?", "query": "SELECT 1"}


def score_sql(shop, *options):
    shop.write({"sql.jsonl": lines(QUESTION)})
    flags = [word for option in options for word in ("--option", option)]
    return *score("small"), "--domain", "sql", "--tasks", "sql.jsonl", *flags


@pytest.mark.parametrize(
    ("code", "cause", "arguments"),
    [
        ("unknown-domain", "chess", evolve("small", "--domain", "chess")),
        ("bad-harness", "absent.py", evolve("small", "--harness", "absent.py")),
        ("bad-harness", "solve", evolve("small", "--harness", "fees.py")),
        ("bad-option", "NAME=VALUE", evolve("small", "--option", "database")),
        (
            "no-solver",
            "--solver",
            ["evolve", "score", "--domain=sums.py", "--tasks=sums.jsonl", "--harness=bare"],
        ),
    ],
)
def test_bad_input_starts_no_run_and_calls_no_model(shop, code, cause, arguments):
    before = events(shop.root)
    shop.gives(2, code, cause, *arguments)
    assert (events(shop.root), shop.driver.server.calls) == (before, [])


def test_a_malformed_scheduler_address_starts_no_run(shop, closed_port):
    pytest.importorskip("distributed")
    before, address = events(shop.root), f"nonsense://127.0.0.1:{closed_port}"
    shop.gives(2, "bad-scheduler", address, *score("small", "--scheduler", address))
    assert events(shop.root) == before


def test_a_password_in_an_option_is_neither_stored_nor_shown(shop, closed_port):
    url = f"postgresql://shop:opensesame@127.0.0.1:{closed_port}/shop"
    refused = shop.gives(2, "bad-option", "password", *score_sql(shop, f"database={url}"))
    assert "opensesame" not in str([refused, events(shop.root)])


def test_a_file_that_is_no_database_is_bad_input(shop):
    shop.gives(2, "bad-database", "check.sh", *score_sql(shop, "database=check.sh"))


def test_a_database_that_is_down_is_no_score(shop, closed_port):
    pytest.importorskip("psycopg")
    url = f"postgresql://shop@127.0.0.1:{closed_port}/shop"
    shop.gives(4, "database-failed", closed_port, *score_sql(shop, f"database={url}"))


def test_a_harness_does_not_run_unconfined_unless_asked(shop):
    confined = [word for word in score("small") if word != "--unconfined"]
    shop.gives(4, "no-confinement", "--unconfined", *confined, JUMAR_SANDBOX="process")
    assert shop.driver.server.calls == []


def test_tasks_without_gold_are_no_score(shop):
    shop.write({"sums.jsonl": lines({"question": "What is 1 plus 1?"})})
    shop.gives(4, "no-gold", "gold", *score("small"))


def test_a_damaged_reply_cache_is_no_score(shop):
    shop.write({".git/jumar/replies.sqlite": "no database\n" * 100})
    shop.gives(4, "cache-unusable", "replies.sqlite", *score("small"))


@pytest.mark.parametrize(
    ("name", "file", "record"),
    [
        ("evolve-interrupted", "sums.jsonl", {"question": "What is 5 plus 5?", "total": 10}),
        ("score-interrupted", "sums.jsonl", {"question": "What is 5 plus 5?", "total": 10}),
        ("study-interrupted", "repairs.jsonl", task("twice")),
    ],
)
def test_a_run_resumes_only_on_the_tasks_that_it_began_with(shop, name, file, record):
    shop.write({file: lines(record)})
    shop.gives(2, "tasks-changed", file, "resume", shop.run(name))
    shop.git("checkout", file)
    assert shop.succeeds("resume", shop.run(name))["verdict"] == "admitted"


def test_a_study_does_not_mix_two_agents(shop):
    shop.gives(
        2, "cannot-resume", "agent", "resume", shop.run("study-interrupted"), "--agent-command", "true"
    )


def test_a_study_with_nothing_to_start_from_is_no_result(shop):
    only_right = shop.succeeds("resume", shop.run("study-abstained"))["run"]
    evidence = "study", "evidence", "--from", only_right, "--states", "wrong", "--agent-command", STUDENT
    shop.gives(4, "no-states", only_right, *evidence)


def test_only_a_finished_run_is_rolled_back_and_only_to_a_good_version(shop):
    before, unfinished = events(shop.root), shop.run("evolve-abstained")
    shop.gives(2, "run-unfinished", unfinished, "evolve", "rollback", unfinished)
    shop.gives(2, "no-version", "h9", "evolve", "rollback", shop.run("evolve-admitted"), "--to", "h9")
    assert events(shop.root) == before


def test_an_unknown_harness_is_not_exported_as_another(shop):
    done = shop.driver.run("evolve", "export", shop.run("evolve-admitted"), "--harness", "h9")
    assert (done.returncode, done.stdout, "h9" in done.stderr) == (2, "", True)


def test_a_harness_that_raises_gives_a_program_no_answer(tmp_path):
    (tmp_path / "harness.py").write_text("def solve(task, tools):\n    raise KeyError('zone')\n")
    with (
        jumar.open_harness(tmp_path / "harness.py", lambda *_: "", unconfined=True) as harness,
        pytest.raises(jumar.HarnessFailed, match="zone") as failed,
    ):
        harness.solve(question="How much?")
    assert failed.value.reason.code == "harness-failed"
