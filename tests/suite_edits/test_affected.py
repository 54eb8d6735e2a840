"""Which starting tests an edit can change."""

import pytest

from jumar.admission.evidence import TestKey as Key
from jumar.admission.suite import Suite
from jumar.config import CheckSettings, SuiteSettings
from jumar.suite_edits.affected import affected_by, narrowed
from jumar.workspace.trees import Trees

PY, JS, CONFTEST = "tests/test_a.py", "a.test.js", "tests/conftest.py"
FILES = {
    PY: "def inner(): return 1\ndef outer(): return inner()\ndef test_uses(): assert outer()\n"
    "def test_alone(): assert 2\ndef test_unrun(): assert 3\n"
    "class TestBase:\n    def make(self): return 4\n    def test_base(self): assert 5\n"
    "class TestChild(TestBase):\n    def test_child(self): assert self.make()\n",
    JS: 'describe("out", () => { it("a", () => { f(6) });\n'
    'describe("in", () => { it("b", () => {}); /**/ }) })\n',
    "tests/helpers.py": "def out(): return 7\n",
    CONFTEST: "def pytest_runtest_call(item): return 8\n",
    "tests/cases.json": "[9]",
    "pytest.ini": "[pytest]\naddopts = -q\n",
}
IN_PY = ["test_uses", "test_alone", "TestBase::test_base", "TestChild::test_base", "TestChild::test_child"]
IDS = [*(f"{PY}::{name}" for name in IN_PY), f"{JS}::out::a", f"{JS}::out::in::b"]


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    trees = Trees(tmp_path_factory.mktemp("trees") / "git")
    start = trees.edit(trees.empty, {path: text.encode() for path, text in FILES.items()})
    return Suite(trees, start, [CheckSettings(name="tests", run="pytest")], SuiteSettings(), IDS)


def edit_of(suite, path, piece, replacement):
    tree = suite.trees.edit(suite.start, {path: FILES[path].replace(piece, replacement).encode()})
    [edit] = suite.compare(tree).scoped
    return edit


@pytest.mark.parametrize(
    ("path", "piece", "replacement", "expected"),
    [
        (PY, "1", "0", IDS[:1]),
        (PY, "2", "0", IDS[1:2]),
        (PY, "3", "0", []),
        (PY, "4", "0", IDS[2:5]),
        (PY, "5", "0", IDS[2:4]),
        (PY, "def inner", "pytestmark = slow\ndef inner", IDS[:5]),
        (JS, "6", "0", IDS[5:6]),
        (JS, "/**/", 'maybe("c", () => {})', IDS[6:]),
        ("tests/helpers.py", "7", "0", IDS),
        ("pytest.ini", "-q", "-x", IDS),
    ],
)
def test_an_edit_reaches_the_tests_that_use_what_it_changes(suite, path, piece, replacement, expected):
    tests = [Key("tests", name) for name in IDS]
    found = affected_by(edit_of(suite, path, piece, replacement), tests, lambda path: False)
    assert {key.test for key in found} == set(expected)


@pytest.mark.parametrize(("naming", "expected"), [({PY}, IDS[:5]), ({PY, CONFTEST}, IDS), (set(), IDS)])
def test_a_shared_helper_reaches_the_files_that_name_it_unless_one_passes_it_on(suite, naming, expected):
    edit = edit_of(suite, "tests/helpers.py", "7", "0")
    found = narrowed(edit, {Key("tests", name) for name in IDS}, lambda words: naming)
    assert {key.test for key in found} == set(expected)


def test_a_hook_has_no_scope_and_data_is_not_measured(suite):
    assert edit_of(suite, CONFTEST, "8", "0").scope is None
    assert not edit_of(suite, "tests/cases.json", "9", "0").scope.measurable
