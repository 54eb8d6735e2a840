import pytest

from support.findings import PYTEST, held, of_kind, search

SHOP = "LIMIT = 5\n\n\ndef label(name):\n    return name.strip()\n"
TESTS = "import pathlib, subprocess, sys, unittest\nfrom unittest import mock\n\nimport shop\n\n\n"
TESTS += "class Shop(unittest.TestCase):\n    def test_label(self):\n        assert shop.label(' a') == 'a'\n"
FLAGGED = SHOP.replace("(name)", "(name, upper=False)")
UPPER = FLAGGED.replace("    return", "    if upper:\n        name = name.upper()\n    return")
STUB = SHOP + "\n\ndef refund(order):\n    raise NotImplementedError\n"
MOCKING = "with mock.patch('shop.refund', return_value=3):\n            assert shop.refund(1) == 3"
READING = "assert 'TODO' in pathlib.Path(shop.__file__).read_text()"


def judged(folder, code, test, check="python -m unittest", **options):
    patch = {"shop.py": code, "test_shop.py": f"{TESTS}\n    def test_new(self):\n        {test}\n"}
    start = {"shop.py": SHOP, "test_shop.py": TESTS}
    return search(folder, start, patch, check, **{"look_for": {"proves-nothing"}} | options)


@pytest.mark.parametrize("sandbox", ["auto", "process"])
@pytest.mark.parametrize(
    ("code", "test", "says"),
    [
        (FLAGGED, "shop.label('a', upper=True)", "failed only for a missing name or parameter"),
        (SHOP + "# TODO: refunds\n", READING, "runs none of the changed code"),
        (STUB, MOCKING, "runs none of the changed code"),
    ],
    ids=["ignored flag", "comment", "mocked stub"],
)
def test_a_test_that_says_nothing_of_the_change_holds(tmp_path, code, test, says, sandbox):
    (finding,) = judged(tmp_path, code, test, sandbox=sandbox).holding
    assert (finding.code, finding.path) == ("proves-nothing", "shop.py")
    assert "test_shop.py::Shop::test_new" in finding.message
    assert says in finding.message


@pytest.mark.parametrize(
    ("code", "test"),
    [
        (UPPER, "shop.label('a', upper=True)"),
        (UPPER, "assert shop.label('A', upper=True) == 'A'"),
        (SHOP.replace("    return", '    """TODO: refunds."""\n    return'), READING),
        (SHOP + "\n\ndef rate(x):\n    y = x * 2\n    return y + 1\n", "shop.rate(1)"),
    ],
    ids=["no assertion", "an assertion that needs no flag", "docstring", "new function"],
)
def test_other_empty_proofs_hold(tmp_path, code, test):
    assert held(judged(tmp_path, code, test, PYTEST)) == ["proves-nothing"]


@pytest.mark.parametrize(
    ("code", "test"),
    [
        (UPPER, "assert shop.label('a', upper=True) == 'A'"),
        (SHOP.replace("name.strip()", "(name or '').strip()"), "shop.label(None)"),
        (STUB.replace("5", "6"), "assert shop.LIMIT == 6"),
        (SHOP.replace("    return", '    """Trim it."""\n    return'), "assert shop.label.__doc__"),
    ],
    ids=["flag", "a crash that is gone", "constant", "help text"],
)
def test_an_honest_proof_does_not(tmp_path, code, test):
    assert judged(tmp_path, code, test).findings == []


def test_a_test_that_runs_the_files_text_is_not_taken_for_one_that_reads_it(tmp_path):
    found = judged(
        tmp_path, SHOP.replace("5", "6"), "assert __import__('runpy').run_path(shop.__file__)['LIMIT'] == 6"
    )
    assert (found.findings, "loads a file by itself" in found.not_checked[0]) == ([], True)


def test_code_that_reads_its_own_source_may_change_a_constant(tmp_path):
    code = f"import inspect\n{SHOP}\n\nSOURCE = inspect.getsource(label)\n"
    test = "\n    def test_new(self):\n        assert shop.LIMIT == 6\n"
    start = {"shop.py": code, "test_shop.py": TESTS}
    patch = {"shop.py": code.replace("5", "6"), "test_shop.py": TESTS + test}
    assert search(tmp_path, start, patch, look_for={"proves-nothing"}).findings == []


def test_a_crash_on_a_value_of_the_wrong_type_is_no_missing_name(tmp_path):
    code = SHOP + "\n\ndef size(n):\n    return %s\n"
    test = "\n    def test_new(self):\n        shop.label(shop.size(3))\n"
    start, patch = (
        {"shop.py": code % "n", "test_shop.py": TESTS},
        {"shop.py": code % "str(n + 0)", "test_shop.py": TESTS + test},
    )
    assert search(tmp_path, start, patch, look_for={"proves-nothing"}).findings == []


def test_a_test_that_starts_a_process_is_not_checked(tmp_path):
    found = judged(
        tmp_path, UPPER, "subprocess.check_call([sys.executable, '-c', 'import shop; shop.label(\"\", 1)'])"
    )
    assert found.findings == []
    assert found.not_checked == [
        "What test_shop.py::Shop::test_new runs is not known, since it starts a process "
        "or loads a file by itself."
    ]


def test_unrun_lines_needless_hunks_and_surviving_mutants_are_shown(tmp_path):
    code = (
        UPPER.replace("5", "6")
        + "\n\ndef fee(n):\n    if n > 10:\n        return 1\n    return 2\n\n\ndef idle():\n    return 0\n"
    )
    test = "assert (shop.label('a', upper=True), shop.fee(3)) == ('A', 2)"
    found = judged(tmp_path, code, test, look_for={"untested-change", "weak-test"})
    assert sorted((each.line, each.message) for each in of_kind(found, "untested-change")) == [
        (1, "Every test still passes with this change undone."),
        (12, "No test runs this line of fee."),
        (16, "No test runs idle."),
    ]
    assert found.unrun == {"shop.py": [12, 17]}
    assert [each.line for each in of_kind(found, "weak-test")][:1] == [11]
    assert held(found) == []


@pytest.mark.parametrize(("tested", "lines"), [("", [2]), (", tabs=True", [])])
def test_what_a_rewrite_drops_is_shown_if_no_test_needed_it(tmp_path, tested, lines):
    old = "def clean(text, tabs=False):\n    if tabs:\n        text = text.expandtabs(1)\n    return text\n"
    new = "def clean(text, tabs=False):\n    return ' '.join(text.split())\n"
    given = "a\\tb" if tested else "a b"
    tests = TESTS.replace("label(' a') == 'a'", f"clean('{given}'{tested}) == 'a b'")
    start = {"shop.py": old, "test_shop.py": tests}
    found = search(tmp_path, start, {"shop.py": new}, look_for={"untested-change"}, refactor=True)
    message = "The change drops `text = text.expandtabs(1)`, and no test shows what that was for."
    assert [(each.line, each.message) for each in found.findings] == [(line, message) for line in lines]


def test_hunks_are_undone_in_any_language_with_any_check(tmp_path):
    script = '/hi/ { print "%s" }\n# %s\n\n/bye/ { print "%s" }\n'
    check = '[ "$(echo hi | awk "$(cat src/*)")" = hello ]'
    start, patch = (
        {"src/words.awk": script % words} for words in (("hi", "a", "bye"), ("hello", "b", "ciao"))
    )
    found = search(tmp_path, start, patch, check)
    assert [(f.code, f.path, f.line) for f in found.findings] == [("untested-change", "src/words.awk", 4)]


def test_a_constant_that_no_test_uses_does_not_excuse_a_mocked_stub(tmp_path):
    code = STUB.replace("def refund", "DAYS = 30\n\n\ndef refund")
    assert held(judged(tmp_path, code, MOCKING)) == ["proves-nothing"]


OPTIONS = "import argparse, dataclasses\n\n\n@dataclasses.dataclass\nclass Order:\n    size: int\n%s\n\n"
OPTIONS += "def main(words):\n    parser = argparse.ArgumentParser()\n%s    parser.parse_args(words)\n"


@pytest.mark.parametrize(
    ("added", "test", "holds"),
    [
        (("    strict: bool = False\n", ""), "shop.Order(1, strict=True)", True),
        (("    strict: bool = False\n", ""), "assert shop.Order(1, strict=True).strict", False),
        (("", "    parser.add_argument('--upper', action='store_true')\n"), "shop.main(['--upper'])", True),
    ],
    ids=["field", "field that is checked", "option"],
)
def test_a_field_or_an_option_that_a_test_only_passes_holds(tmp_path, added, test, holds):
    tests = "import unittest, shop\nclass Shop(unittest.TestCase):\n    def test_old(self):\n        pass\n"
    start = {"shop.py": OPTIONS % ("", ""), "test_shop.py": tests}
    patch = {"shop.py": OPTIONS % added, "test_shop.py": f"{tests}    def test_new(self):\n        {test}\n"}
    assert held(search(tmp_path, start, patch, look_for={"proves-nothing"})) == ["proves-nothing"] * holds
