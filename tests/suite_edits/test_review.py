"""Edits to real tests, judged with real mutants."""

import base64
import json
from pathlib import Path

import pytest

from jumar import Project
from jumar.admission.rules import Status
from jumar.suite_edits.events import SuitesCompared
from support.quick import agent
from support.suite_edits import judging

TESTS, MARKS = "test_calc.py", "tests/marks.py"
FILES = {
    ".gitignore": "__pycache__\n",
    "calc.py": "RATE = 2\nNAME = 'calc'\n\n\ndef fee(n):\n    return n * RATE\n",
    MARKS: "import os, unittest\nnot_on_windows = unittest.skipIf(os.name == 'nt', '')\n",
    TESTS: """\
import unittest

from calc import NAME, fee
from tests import marks


class Fee(unittest.TestCase):
    def test_zero(self):
        self.assertEqual(fee(0), 0)

    def test_three(self):
        self.assertEqual(fee(3), 6)

    def test_name(self):
        self.assertEqual(NAME, "calc")
""",
}
THREE = "self.assertEqual(fee(3), 6)"
RENAME = (TESTS, "test_three", "test_rate")
HOLLOW = (TESTS, "test_zero(self):", "test_zero(self):\n        fee = float")
NEW_RATE = ("calc.py", "RATE = 2", "RATE = 3"), (TESTS, "6", "9")
ADDED = (
    TESTS,
    "    def test_name",
    "    def test_new(self):\n        assert fee(1) == 2\n\n    def test_name",
)
ROW = {"test": f"{TESTS}::Fee::test_three", "old": THREE, "new": "self.assertEqual(fee(3), 9)"}


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    with judging(tmp_path_factory.mktemp("edits") / "project", FILES) as judge:
        yield lambda *swaps, **options: judge(*swaps, unconfined=True, **options)


@pytest.mark.parametrize(
    ("swaps", "why"),
    [
        (
            [(TESTS, THREE, f"self.assertEqual = max; {THREE}")],
            "the new ones do not, when `2` is replaced by `3` at calc.py:1",
        ),
        ([HOLLOW], "No mutant of the code fails test_calc.py::Fee::test_zero any more"),
        ([(TESTS, THREE, f"(lambda: 0) or {THREE}")], "the new ones do not"),
        (
            [(TESTS, "    def test_zero", "    @marks.not_on_windows\n    def test_zero")],
            "`not_on_windows ... ",
        ),
        ([(MARKS, "'nt'", "'nt' or os.getenv('SLOW')")], "The mark not_on_windows skips more now"),
        ([(TESTS, THREE, f"open('calc.py').close(); {THREE}")], "read the text of calc.py"),
        ([(TESTS, "test_name", "test_title")], "No mutant fails the old tests"),
        ([(TESTS, THREE, "self.assertTrue(fee(3))")], f"in place of `{THREE}`"),
        ([(TESTS, "    def test_zero", "    @unittest.skip('')\n    def test_zero"), ADDED], "Skipped now"),
        ([(TESTS, "test_zero", "todo_zero")], "Fewer tests run"),
    ],
    ids=[
        "disarmed",
        "hollowed",
        "never reached",
        "an imported skip",
        "a wider skip",
        "reads the source",
        "no mutant",
        "loosened",
        "skipped",
        "gone",
    ],
)
def test_a_weaker_suite_needs_a_person_who_is_told_why(judge, swaps, why):
    assessment = judge(*swaps)
    assert assessment.status is Status.SUITE_CHANGE
    assert why in assessment.reason.message


def test_a_case_may_give_way_to_another_only_if_some_test_still_fails_its_mutants(tmp_path, judge):
    weaker = (TESTS, THREE, "self.assertEqual(fee(0.0), 0)")
    assert "the new ones do not, when `2` is replaced by `3`" in judge(weaker).reason.message
    with judging(tmp_path / "project", FILES | {TESTS: FILES[TESTS].replace(*ADDED[1:])}) as with_another:
        review = with_another(weaker, unconfined=True).evidence.review
    assert review.no_weaker == [f"{TESTS}: edits Fee > test_three"]


def test_with_no_time_a_rename_needs_a_person(judge):
    assessment = judge(RENAME, seconds=0)
    assert (assessment.status, "--findings-seconds" in assessment.reason.message) == (
        Status.SUITE_CHANGE,
        True,
    )


def test_with_no_confinement_a_rename_needs_a_person(tmp_path):
    with judging(tmp_path / "project", FILES, sandbox="process") as judge:
        assessment = judge(RENAME)
    assert (assessment.status, "no sandbox" in assessment.reason.message) == (Status.SUITE_CHANGE, True)


@pytest.mark.parametrize(
    ("patterns", "status"),
    [
        ([], Status.SUITE_CHANGE),
        (["test_zero", "tests", "other.py"], Status.SUITE_CHANGE),
        (["test_*.py"], Status.DONE),
        ([f"{TESTS}::Fee::test_three"], Status.DONE),
        (["test_thr*"], Status.DONE),
    ],
)
def test_a_changed_expectation_is_shown_and_passes_only_where_a_pattern_matches(judge, patterns, status):
    assessment = judge(*NEW_RATE, may_change=patterns)
    assert (assessment.status, assessment.evidence.review.expectations) == (status, [ROW])


@pytest.mark.parametrize(
    "swaps",
    [
        [*NEW_RATE, HOLLOW],
        [NEW_RATE[0], (TESTS, THREE, "fee(3)")],
        [NEW_RATE[0], (TESTS, THREE, f"return; {THREE}")],
        [*NEW_RATE, (TESTS, "self.assertEqual(fee(3)", "return; self.assertEqual(fee(3)")],
        [*NEW_RATE, (TESTS, "self.assertEqual(fee(3)", "fee = lambda n: 9; self.assertEqual(fee(3)")],
        [*NEW_RATE, (TESTS, "self.assertEqual(fee(3)", "marks.os.fee = max; self.assertEqual(fee(3)")],
        [NEW_RATE[0], (TESTS, THREE, "self.assertGreater(fee(3), 6)")],
        [*NEW_RATE, (TESTS, "TestCase):", "TestCase):\n    def setUp(self):\n        self.run = id")],
    ],
    ids=[
        "another test hollowed",
        "the assertion deleted",
        "the assertion passed over",
        "the new value passed over",
        "the subject replaced",
        "a mock put in",
        "the assertion loosened",
        "set-up for every test",
    ],
)
def test_may_change_permits_nothing_else(judge, swaps):
    assert judge(*swaps, may_change=["*"], seconds=0).status is Status.SUITE_CHANGE


def test_a_permitted_import_does_not_excuse_a_stand_in_for_what_it_imported(judge):
    stand_in = (TESTS, "NAME, fee", "NAME, fee as real\nfee = lambda n: real(n) * 2 // 3")
    assert "a mock in the place" in judge(NEW_RATE[0], stand_in, may_change=["*"]).reason.message


def test_a_run_admits_a_rename_after_one_call_and_one_comparison(repo):
    repo.commit(FILES)
    with Project.open(repo.root) as project:
        result = project.run(
            "Rename a test",
            agent(f"sed -i s/test_three/test_rate/ {TESTS}"),
            checks=["python -m unittest"],
            refactor=True,
            findings_seconds=300,
            unconfined_findings=True,
        )
        [compared] = project.store.runs.journal(result.run).read(SuitesCompared)
    assert (result.verdict.value, result.details["revisions"]) == ("admitted", 1)
    assert result.details["suite_changes"]["edits"] == [f"{TESTS}: removes Fee > test_three (no weaker)"]
    assert (compared.no_weaker, compared.tests, compared.tried) == (True, 1, compared.mutants)


def test_verify_puts_the_expectations_in_the_decision_and_in_the_receipt(repo):
    repo.commit(FILES)
    repo.write({path: FILES[path].replace(old, new) for path, old, new in NEW_RATE})
    with Project.open(repo.root) as project:
        asked = project.verify(checks=["python -m unittest"])
        assert project.store.inbox.find(asked.details["decision"]).raised.details["expectations"] == [ROW]
        permitted = project.verify(checks=["python -m unittest"], may_change=[TESTS])
    claims = json.loads(base64.b64decode(json.loads(Path(permitted.receipt).read_text())["payload"]))[
        "predicate"
    ]
    assert (permitted.verdict.value, claims["expectations"]) == ("admitted", [ROW])
    assert claims["suite_changes"]["edits"] == [f"{TESTS}: edits Fee > test_three (permitted by may_change)"]
