"""A new version of a package may give the cases of a test other ids."""

from jumar.admission.rules import Status
from support.suite_edits import judging

FILES = {
    ".gitignore": "__pycache__\n",
    "docs/requirements.txt": "a\nb\n",
    "calc.py": "",
    "test_calc.py": "import pytest\n"
    "@pytest.mark.parametrize('name', open('docs/requirements.txt').read().split())\n"
    "def test_named(name):\n    assert name\n",
}


def test_cases_may_be_renamed_only_if_nothing_but_dependencies_changed_and_as_many_pass(tmp_path):
    renamed, dropped = ("docs/requirements.txt", "b", "c"), ("docs/requirements.txt", "b", "")
    with judging(tmp_path / "project", FILES, "python -m pytest") as judge:
        found = [judge(renamed), judge(dropped), judge(renamed, ("calc.py", "", "x = 1"))]
    assert [each.status for each in found] == [Status.DONE, Status.SUITE_CHANGE, Status.SUITE_CHANGE]
