"""A sketch's files, cases and Developer are held to their contract."""

import json
import shutil

import pytest

from release.scenario import CASES, developer, lines
from support.quick import answering

GATE = "sketch", "gate", "fees"
SETTINGS = 'projection = ["fees.py"]\nentry = "fees:fee"\n'
ONE_MORE = "--projections", "1", "--inputs", "20"


@pytest.fixture
def counterexample(shop):
    (path,) = shop.root.glob("sketches/fees/archive/*.json")
    return path


def refusals(shop, run):
    """Return the reason code of each attempt that the run refused."""
    return [event["setback"]["code"] for event in shop.succeeds("log", run) if event.get("setback")]


@pytest.mark.parametrize(
    ("code", "cause", "arguments"),
    [
        ("sketch-exists", "sketches/fees", ["init", "fees"]),
        ("no-clause", "zebra", ["why", "fees", "zebra"]),
        ("no-counterexample", "zebra", ["retire", "fees", "zebra", "--text", "It is wrong."]),
    ],
)
def test_a_wrong_name_changes_nothing(shop, code, cause, arguments):
    shop.gives(2, code, cause, "sketch", *arguments)


def test_a_damaged_counterexample_is_not_skipped(shop, counterexample):
    counterexample.write_text("<<<<<<< ours\n")
    shop.gives(2, "bad-archive", counterexample.name, *GATE)


def test_a_counterexample_from_a_newer_release_is_not_skipped(shop, counterexample):
    counterexample.write_text(json.dumps(json.loads(counterexample.read_text()) | {"version": 999}))
    shop.gives(2, "newer-format", counterexample.name, *GATE)


def test_conflict_markers_stop_regeneration(shop):
    shop.write({"sketches/fees/SKETCH.md": "<<<<<<< ours\n" + shop.read("sketches/fees/SKETCH.md")})
    shop.gives(1, "sketch-damaged", "SKETCH.md:1", "sketch", "regenerate", "fees", *developer("fees"))


def test_a_huge_sketch_is_refused(shop):
    shop.write({"sketches/fees/SKETCH.md": "- A rule.\n" * 200_000})
    shop.gives(2, "bad-sketch", "SKETCH.md", "sketch", "why", "fees")


def test_two_cases_that_contradict_each_other_are_both_named(shop):
    shop.write({"both.jsonl": lines(CASES[0], CASES[0] | {"id": "other", "expected": {"fee": 3}})})
    refused = shop.gives(2, "cases-contradict", "both.jsonl:1", *GATE, "--cases", "both.jsonl")
    assert "both.jsonl:2" in refused["reason"]["message"]


def test_cases_that_the_developer_could_read_are_refused(shop):
    shop.write({"sketches/fees/sketch.toml": SETTINGS + 'anchors = ["cases.jsonl"]\n'})
    advance = "sketch", "advance", "fees", "--cases", "cases.jsonl", *developer("fees")
    shop.gives(2, "cases-visible", "cases.jsonl", *advance)


def test_a_projection_that_git_ignores_is_not_written(shop):
    shop.commit({".gitignore": "fees.py\n", "fees.py": None})
    advance = "sketch", "advance", "fees", *developer("fees")
    shop.succeeds("decide", shop.driver.json(*advance)["decision"], "pass")
    shop.gives(2, "sketch-ignored", "fees.py", *advance)


def test_an_export_does_not_replace_the_users_file(shop):
    shop.succeeds("sketch", "export", "fees")
    mine = min(shop.root.glob(".oh/knowledge/fees/*.md"))
    mine.write_text("My notes.\n")
    shop.gives(2, "export-blocked", mine.name, "sketch", "export", "fees")


def test_a_predicate_that_does_not_load_is_no_verdict(shop):
    shop.write(
        {"sketches/fees/sketch.toml": SETTINGS + 'replay = "judge:ok"\n', "judge.py": "import absent\n"}
    )
    shop.gives(4, "predicate-broken", "absent", *GATE)


def test_a_prompt_without_a_recorded_reply_is_no_verdict(shop):
    shop.write({"fees.py": 'def fee(amount, member, llm):\n    return {"fee": int(llm("How much?"))}\n'})
    shop.gives(4, "no-recorded-reply", "--runtime", *GATE)


def test_a_python_that_does_not_run_is_no_verdict(shop):
    shop.write({".gitignore": ".venv/\n", ".venv/pyvenv.cfg": "", ".venv/bin/python": "#!/bin/sh\nexit 1\n"})
    (shop.root / ".venv/bin/python").chmod(0o755)
    shop.gives(4, "python-unusable", ".venv/bin/python", *GATE)


def test_a_regeneration_that_must_ask_keeps_the_projection(shop):
    asks = answering('{"action": "escalate", "reason": "Which currency?"}')
    shop.gives(
        1,
        "sketch-unclear",
        "Which currency?",
        "sketch",
        "regenerate",
        "fees",
        "--apply",
        "--agent-command",
        asks,
    )


def test_a_regeneration_that_does_not_load_keeps_the_projection(shop):
    writes = "echo import absent > fees.py"
    shop.gives(
        4, "no-projection", "absent", "sketch", "regenerate", "fees", "--apply", "--agent-command", writes
    )


def test_projections_that_disagree_raise_a_decision(shop):
    other = developer("fees", "0 if member else amount * 0.03")
    found = shop.gives(3, "holes-found", "sketch", "sketch", "holes", "fees", *ONE_MORE, *other)
    assert found["decision"] in [decision["id"] for decision in shop.succeeds("inbox")]


def test_one_projection_alone_does_not_show_that_there_are_no_holes(shop):
    wrong = developer("fees", "amount")
    shop.gives(4, "too-few-projections", "projections", "sketch", "holes", "fees", *ONE_MORE, *wrong)


def test_no_known_input_does_not_show_that_there_are_no_holes(shop):
    shutil.copytree(shop.root / "sketches/tolls", shop.root / "sketches/new")
    shop.gives(2, "no-cases", "--cases", "sketch", "holes", "new", *developer("tolls"))


def test_repairing_a_defect_may_not_change_the_sketch(shop):
    run = shop.run("sketch-waiting")
    shop.succeeds("decide", shop.decision("sketch-waiting"), "defect")
    shop.gives(1, "repairs-spent", "SKETCH.md", "resume", run)
    assert set(refusals(shop, run)) == {"sketch-without-authority"}


def test_an_answer_that_cannot_be_read_is_no_repair(shop):
    run = shop.run("sketch-waiting")
    shop.succeeds("decide", shop.decision("sketch-waiting"), "defect")
    shop.gives(1, "repairs-spent", "answer", "resume", run, "--agent-command", answering("not JSON"))
    assert set(refusals(shop, run)) == {"no-answer"}


@pytest.mark.parametrize(
    ("choices", "code"), [(["reject"], "sketch-rejected"), (["approve", "fail"], "review-failed")]
)
def test_what_a_person_turns_down_is_not_written(shop, choices, code):
    run, before = shop.run("sketch-interrupted"), shop.contents()
    for choice in choices:
        shop.succeeds("decide", shop.driver.json("resume", run)["decision"], choice, "--text", "Too broad.")
    shop.driver.run("resume", run)
    assert refusals(shop, run)[0] == code
    assert shop.contents() == before


def test_a_killed_regeneration_says_how_to_start_again(shop):
    shop.gives(2, "cannot-resume", "sketch regenerate fees", "resume", shop.run("regenerate-interrupted"))
