"""Edits to a runner's settings are judged by what they do."""

import pytest

from jumar.admission.rules import Status
from jumar.admission.suite import SuiteEdit
from jumar.admission.suite.differences import Scope
from jumar.suite_edits.settings import loosenings
from support.suite_edits import judging

CODE = "def fee(n):\n    return n * 2\n"
FILES = {
    ".gitignore": "__pycache__\n.pytest_cache\n",
    "src/calc.py": CODE,
    "tests/fakes/calc.py": CODE,
    "tests/test_calc.py": "import calc, pytest\ndef test_fee(): assert calc.fee(3) == 6\n"
    "@pytest.mark.skip\ndef test_elsewhere(): assert calc.fee(1) == 2\n",
    "pytest.ini": "[pytest]\npythonpath = src\nxfail_strict = true\n",
}
MOVED = "[tool.pytest.ini_options]\npythonpath = ['src']\nxfail_strict = true\naddopts = '-q'\n"


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    with judging(tmp_path_factory.mktemp("settings") / "project", FILES, "python -m pytest") as judge:
        yield lambda *swaps: judge(*swaps, unconfined=True)


def test_settings_may_move_and_change_where_the_tests_do_as_before(judge):
    assert judge(("pytest.ini", "", None), ("pyproject.toml", "", MOVED)).status is Status.DONE


@pytest.mark.parametrize(
    ("piece", "replacement", "why"),
    [
        ("= src", "= tests/fakes", "no longer run src/calc.py:2"),
        ("true", "true\naddopts = -k fee", "leave out tests/test_calc.py::test_elsewhere"),
        ("true", "false", "no longer have `strict`"),
    ],
)
def test_weaker_settings_need_a_person_who_is_told_why(judge, piece, replacement, why):
    assessment = judge(("pytest.ini", piece, replacement))
    assert (assessment.status, why in assessment.reason.message) == (Status.SUITE_CHANGE, True)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("filterwarnings =\n error", "", ["error"]),
        ('"filterwarnings": ["error"]', '"filterwarnings": ["error", "ignore::X"]', ["ignore::x"]),
        ("filterwarnings = error\nlog_level = ERROR", "log_level = ERROR", ["error"]),
        ("filterwarnings = error", "filterwarnings = error\n default::X", ["default::x"]),
        ('"filterwarnings": ["error"]', '"filterwarnings": ["error", "ignore"]', ["ignore"]),
        ("addopts = -Werror", "addopts = -Werror --ignore=dist --import-mode=importlib", []),
        ("global: { lines: 100 }", "global: { lines: 90 }", ["lines 100"]),
        ("xfail_strict = true", "xfail_strict = 0", ["strict"]),
        ("check-leaks: true", "check-leaks: false", ["check-leaks"]),
        ("mocha --check-leaks", "mocha --no-check-leaks", ["check-leaks"]),
        ("check-leaks: false", "", []),
        ("", "test: { retry: 3 }", ["retry"]),
        ("", "setupFiles: ['./quiet.js']", ["setupfiles ./quiet.js"]),
        ("", "global: { lines: 100 }, testPathIgnorePatterns: ['dist'] // no retry", []),
        ('"setupFiles": ["./a.js"], "preset": "ts-jest"', "preset: 'ts-jest',\nsetupFiles: ['./a.js'],", []),
        ("strict-peer-dependencies=false", "", []),
    ],
)
def test_a_lost_demand_or_a_new_allowance_is_named(old, new, named):
    found = loosenings([SuiteEdit("", "", Scope(settings=(old, new)))])
    assert [sentence.split("`")[1] for sentence in found] == named
