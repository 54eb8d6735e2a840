"""What may differ between the starting suite and the candidate's, without a question."""

from jumar.admission.rules import Status
from support.suite_edits import judging

FILES = {
    ".gitignore": "__pycache__\n",
    "docs/requirements.txt": "a\nb\n",
    "calc.py": "SIZES = ['s']\n",
    "test_calc.py": "import pytest, calc\n"
    "@pytest.mark.parametrize('name', open('docs/requirements.txt').read().split() + calc.SIZES)\n"
    "def test_named(name):\n    assert name\n"
    "@pytest.mark.parametrize('row, n', [([1], 1), ([3], 3)])\n"
    "def test_rows(row, n):\n    assert row == [n]\n",
}


def test_cases_may_get_other_ids_from_a_package_or_a_new_row_but_not_from_the_code(tmp_path):
    candidates = {
        ("docs/requirements.txt", "b", "c"): Status.DONE,
        ("test_calc.py", "([3], 3)", "([2], 2), ([3], 3)"): Status.DONE,
        ("docs/requirements.txt", "b", ""): Status.SUITE_CHANGE,
        ("calc.py", "'s'", "'m'"): Status.SUITE_CHANGE,
    }
    with judging(tmp_path / "project", FILES, "python -m pytest") as judge:
        assert {swap: judge(swap).status for swap in candidates} == candidates
