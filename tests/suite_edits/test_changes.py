"""Which expectations an edit loses. A case is a file, a piece of it, and what replaces that."""

import pytest

from jumar.suite_edits.changes import changed_expectations, never_run, row_of
from jumar.suite_edits.expectations import TestFile

PY, JS, GO, RS = "test_a.py", "a.test.ts", "a_test.go", "tests/a.rs"
FILES = {
    PY: """\
ALLOWED = ["a"]

@pytest.mark.skipif(sys.version_info < (3, 9), reason="old")
@pytest.mark.parametrize("n", [1, 2])
def test_one(n):
    want = 30
    assert add(10, 20) == want, "why"
    assert size(n) > 0
    assert name(n) in ALLOWED
    with pytest.raises(KeyError):
        add(*[0, 1])

class TestTwo(TestCase):
    def test_two(self):
        self.assertEqual(add(4, 5), 9)
        self.assertAlmostEqual(half(7), 3.5)

def verify(a, want):
    assert double(a) == want

def test_three():
    verify(6, 12)
    verify(8, 16)
""",
    JS: """\
describe("add", () => {
  it("sums", () => {
    expect(add(1, 2)).toStrictEqual([3]);
    for (const n of [4, 5]) assert.equal(add(n, 0), n);
  });
});
""",
    GO: "package a\nfunc TestAdd(t *testing.T) {\n\tfor _, n := range []int{4, 5} {\n"
    '\t\tif Add(n, 0) != n {\n\t\t\tt.Errorf("no")\n\t\t}\n\t}\n}\n',
    RS: "#[test]\nfn adds() { assert_eq!(add(1, 2), 3); }\n",
    "cases.csv": "1,2,3\n2,2,4\n",
    "lib.py": 'SIZES = [1]\ndef add(a, b):\n    """\n    >>> add(1, 2)\n    3\n    """\n',
}
OLD = "sys.version_info < (3, 9)"
SUM = "self.assertEqual(add(4, 5), 9)"


def changes_by(path, piece, replacement, passes_both=True):
    assert piece in FILES[path]
    texts = (FILES[path], FILES[path].replace(piece, replacement))
    old, new = ([TestFile(path, text.encode(), in_code=path == "lib.py")] for text in texts)
    return changed_expectations(old, new, ({}, {}), passes_both=passes_both)


def rows(*edit, **options):
    changes = changes_by(*edit, **options)
    return [(each.test, *row_of(each.old.text, each.new_text)) for each in changes]


@pytest.mark.parametrize(
    ("path", "piece", "replacement"),
    [
        (PY, "test_one", "test_uno"),
        (PY, 'sys.version_info < (3, 9), reason="old"', "not sys.version_info[:2] >= (3, 9)"),
        (PY, "(3, 9)", "(3, 8)"),
        (PY, f"\n@pytest.mark.skipif({OLD}", f"OLD = {OLD}\n@pytest.mark.skipif(OLD"),
        (PY, SUM, f"try:\n            {SUM}\n        finally:\n            close()"),
        (PY, SUM, f"for n in ns:\n            if n: break\n        {SUM}"),
        (PY, "verify(6, 12)", "verify(6, 12, strict=True)"),
        (PY, "verify(6, 12)", "assert double(6) == 12"),
        (PY, "want):\n", "want, odd=False):\n    if odd:\n        assert a % 2\n        return\n"),
        (PY, '"why"', '"because"'),
        (PY, '["a"]', "['a',]"),
        (PY, "[1, 2]", "[0, 1, 2]"),
        (PY, "size(n) > 0", "size(n) == 1"),
        (PY, SUM, "assert add(4, 5) == 9"),
        (PY, "assert size(n) > 0", "self.assertGreater(size(n), 0)"),
        (PY, SUM, "total = add(4, 5)\n        self.assertEqual(total, 9)"),
        (PY, SUM, "self.assertEqual(add(4, 5, False), 9)"),
        (
            PY,
            SUM,
            "self.check(4, 5, 9)\n    def check(self, a, b, c):\n        assert add(a, b) == c",
        ),
        (PY, '"n", [1, 2]', '["n"], [1, 2]'),
        (PY, "add(*[0, 1])", "add(*range(2))"),
        (PY, "def verify", "@mark.xfail()\n@unittest.skip('')\ndef test_new(): pass\ndef verify"),
        (JS, '  it("sums"', '  it.skip("new", () => {});\n  it("sums"'),
        (JS, '"sums"', "'adds up'"),
        (JS, "add(1, 2)", "add(1 as 0 | 1, 2)"),
        (JS, "add(1, 2)", "Number.add(1, 2)"),
        (JS, "add(1, 2)", "plus(1, 2)"),
        (GO, '"no"', '"wrong"'),
        (RS, "adds", "sums"),
        ("lib.py", "[1]", "[2]"),
    ],
)
def test_other_words_for_the_same_expectations_lose_none(path, piece, replacement):
    assert rows(path, piece, replacement) == []


@pytest.mark.parametrize(
    ("path", "piece", "replacement", "place", "old", "new"),
    [
        (PY, "= 30", "= 31", "test_one", "want = 30; add(10, 20) == want", "want = 31; add(10, 20) == want"),
        (PY, "> 0", ">= 0", "test_one", "size(n) > 0", "size(n) >= 0"),
        (PY, "> 0", "> 0 or n", "test_one", "size(n) > 0", "size(n) > 0 or n"),
        (PY, "size(n) > 0", "n == n", "test_one", "size(n) > 0", "n == n"),
        (PY, "assert size(n) > 0", "size(n)", "test_one", "size(n) > 0", ""),
        (PY, "[1, 2]", "[1]", "test_one", "2", ""),
        (PY, "verify(8, 16)", "pass", "test_three", "verify(8, 16)", ""),
        (PY, "8, 16", "8, 17", "test_three", "verify(8, 16)", "verify(8, 17)"),
        (PY, "5), 9)", "5), same(9))", "TestTwo::test_two", SUM, "self.assertEqual(add(4, 5), same(9))"),
        (PY, "KeyError", "Exception", "test_one", "pytest.raises(KeyError)", "pytest.raises(Exception)"),
        (
            PY,
            '["a"]',
            '["a", "b"]',
            "test_one",
            'ALLOWED = ["a"]; name(n) in ALLOWED',
            'ALLOWED = ["a", "b"]; name(n) in ALLOWED',
        ),
        (
            PY,
            "3.5)",
            "3.5, 0)",
            "TestTwo::test_two",
            "self.assertAlmostEqual(half(7), 3.5)",
            "self.assertAlmostEqual(half(7), 3.5, 0)",
        ),
        (PY, SUM, "assert add(4, 5) == approx(9)", "TestTwo::test_two", SUM, "add(4, 5) == approx(9)"),
        (
            JS,
            "toStrictEqual",
            "toEqual",
            "add::sums",
            "expect(add(1, 2)).toStrictEqual([3])",
            "expect(add(1, 2)).toEqual([3])",
        ),
        (
            JS,
            ".toStrictEqual([3])",
            "",
            "add::sums",
            "expect(add(1, 2)).toStrictEqual([3])",
            "expect(add(1, 2))",
        ),
        (JS, "[4, 5]", "[4]", "add::sums", "5", ""),
        (GO, "!= n", "< n", "TestAdd", "Add(n, 0) != n", "Add(n, 0) < n"),
        (GO, "Errorf", "Logf", "TestAdd", "Add(n, 0) != n", ""),
        (GO, "4, 5", "4", "TestAdd", "5", ""),
        (
            RS,
            "_eq!(add(1, 2), 3)",
            "_ne!(add(1, 2), 0)",
            "adds",
            "assert_eq!(add(1, 2), 3)",
            "assert_ne!(add(1, 2), 0)",
        ),
        ("cases.csv", ",4", ",5", "", "2,2,4", "2,2,5"),
        ("lib.py", "    3", "    4", "", ">>> add(1, 2) 3", ">>> add(1, 2) 4"),
    ],
)
def test_a_changed_loosened_or_deleted_expectation_is_a_row(path, piece, replacement, place, old, new):
    assert rows(path, piece, replacement) == [(f"{path}::{place}".rstrip(":"), old, new)]


@pytest.mark.parametrize(
    ("path", "piece", "replacement", "condition"),
    [
        (PY, "(3, 9)", "(3, 10)", "pytest.mark.skipif(sys.version_info < (3, 10))"),
        (PY, OLD, "os.getenv('CI')", "pytest.mark.skipif(os.getenv('CI'))"),
        (
            PY,
            "def test_three",
            "@skipUnless(os.name == 'posix')\ndef test_3",
            "skipUnless(os.name == 'posix')",
        ),
        (PY, "ALLOWED =", "pytestmark = [skipif(CI)]\nALLOWED =", "skipif(CI)"),
        (PY, SUM, f"return\n        {SUM}", "return"),
        (PY, SUM, f"if CI:\n            self.skipTest('')\n        {SUM}", "if CI: self.skipTest('')"),
        (PY, SUM, f"if False:\n            {SUM}", "if False:"),
        (
            PY,
            SUM,
            f"try:\n            {SUM}\n        except Exception:\n            pass",
            "except Exception:",
        ),
        (PY, SUM, f"with suppress(Exception):\n            {SUM}", "with suppress(Exception):"),
        (
            PY,
            "want):\n",
            "want, strict=False):\n    if not strict:\n        return\n",
            "if not strict: return",
        ),
        (PY, "    verify(8", "    return\n    verify(8", "return"),
        (JS, '"sums",', '"sums", { skip: process.env.CI },', "{ skip: process.env.CI }"),
        (JS, "  it(", "  const maybe = CI ? it.skip : it;\n  maybe(", "CI ? it.skip : it"),
        (PY, SUM, f"raise SkipTest\n        {SUM}", "raise SkipTest"),
        (PY, SUM, f"def later():\n            {SUM}", "def later(): (never run)"),
        (PY, SUM, f"with raises(E):\n            f()\n            {SUM}", "with raises(E):"),
        (JS, "    expect", "    false && expect", "false &&"),
        (JS, "    expect", "    return;\n    expect", "return;"),
        (JS, "    expect", "    this.retries(3);\n    expect", "this.retries(3)"),
        (JS, "describe", "jest.retryTimes(3);\ndescribe", "jest.retryTimes(3)"),
        (JS, '"sums",', '"sums", { retry: 3 },', "{ retry: 3 }"),
        (PY, "def test_three", "@mark.flaky(reruns=3)\ndef test_three", "mark.flaky(reruns=3)"),
        (PY, "def test_three", "@filterwarnings('ignore')\ndef test_three", "filterwarnings('ignore')"),
        (PY, "def test_three", "importorskip('a')\ndef test_three", "importorskip('a')"),
        (PY, "def test_three", "def test_one", "def test_one(n): (never run)"),
        (GO, "\tfor _", "\tif short {\n\t\tt.Skip()\n\t}\n\tfor _", "if short { t.Skip()"),
    ],
)
def test_a_new_condition_on_an_assertion_is_a_row_that_names_it(path, piece, replacement, condition):
    assert rows(path, piece, replacement)[0][2].startswith(f"{condition} ... ")


@pytest.mark.parametrize(
    ("piece", "replacement", "measured"),
    [
        ("add(4, 5), 9", "add(5, 5), 10", True),
        ("verify(8, 16)", "verify(9, 18)", True),
        ("add(4, 5), 9", "add(4, 5), add(5, 4)", False),
        ("add(4, 5), 9", "bool(add(4, 5)), True", False),
        ("add(10, 20) == want", "add(15, 15) == 30", True),
        ("add(4, 5), 9", "9, 9", False),
        ("add(4, 5), 9", "round(add(4, 5)), 9", False),
        ("KeyError", "Exception", False),
        ("3.5)", "3.5, 0)", False),
        ("verify(8, 16)", "pass", False),
        ("[1, 2]", "[1, param(2, marks=skipif(CI))]", False),
    ],
)
def test_mutants_judge_another_case_only_if_it_is_as_strict(piece, replacement, measured):
    assert [each.is_as_strict for each in changes_by(PY, piece, replacement)] == [measured]


@pytest.mark.parametrize(
    ("path", "old", "new", "measured"),
    [
        (PY, "for n in range(900): assert f(n)", "for n in range(1, 9): assert f(n)", False),
        (PY, "for n in range(9): assert f(n)", "for n in range(900): assert f(n)", True),
        (PY, "@parametrize('n', range(9))\ndef t(n): 1", "@parametrize('n', range(2))\ndef t(n): 1", False),
        (PY, "warnings.simplefilter('error')", "warnings.simplefilter('ignore')", False),
        (PY, "assert f() == [1, 2]", "assert f() == [1, ANY]", False),
        (PY, "assert f() == [1, 2]", "assert f()[:1] == [1]", False),
        (JS, "expect(f()).toEqual([1, 2])", "expect(f()).toEqual([1, expect.anything()])", False),
        (PY, "assert f() == 1", "assert (f() == 1, 'why')", False),
        (PY, "def test_f(): assert f() == 1", "def test_g(): assert g() == 2", False),
        (PY, "def test_f(): assert f(1) == 1", "def test_g(): assert f(2) == 2", True),
        (JS, "for (; i < 90; i++) assert(f(i))", "for (; i < 9; i++) assert(f(i))", False),
        (JS, "assert.strictEqual(f(), 1)", "assert.equal(f(), 1)", False),
        (JS, "assert.strictEqual(f(), 1)", "import 'node:assert/strict'; assert.equal(f(2), 3)", True),
        (JS, "expect(f()).toStrictEqual([1])", "expect(f()).toEqual([1])", False),
        (JS, "expect(f()).toEqual([1])", "expect(f()).toStrictEqual([1])", True),
    ],
)
def test_fewer_turns_and_a_laxer_comparison_are_losses(path, old, new, measured):
    before, after = ([TestFile(path, text.encode())] for text in (old, new))
    [change] = changed_expectations(before, after, ({}, {}), passes_both=True)
    assert change.is_as_strict == measured


@pytest.mark.parametrize(
    ("piece", "replacement", "found"),
    [
        ("test_two", "off_two", {"off_two"}),
        ("TestTwo", "OldTwo", {"OldTwo"}),
        ("test_two", "test_reported", set()),
        (SUM, f"self.check()\n    def check(self):\n        {SUM}", set()),
    ],
)
def test_an_assertion_may_not_move_to_where_nothing_runs_it(piece, replacement, found):
    texts = (FILES[PY], FILES[PY].replace(piece, replacement))
    old, new = ([TestFile(PY, text.encode())] for text in texts)
    assert never_run(old, new, reported={"test_reported"}) == found


def test_a_value_compared_with_itself_replaces_nothing():
    [change] = changes_by(PY, "add(4, 5), 9", "add(4, 5), add(4, 5)", passes_both=False)
    assert not change.is_replacement


def test_an_added_test_does_not_stand_in_for_a_loosened_assertion():
    loosened = (
        "self.assertTrue(add(4, 5))\n    def test_new(self):\n        self.assertEqual(add(4, 5, 0), 9)"
    )
    assert (SUM, "self.assertTrue(add(4, 5))") in [row[1:] for row in rows(PY, SUM, loosened)]


def test_where_the_old_test_fails_any_other_words_are_a_change():
    [(_, old, new)] = rows(JS, "[3]", "[3, 0]", passes_both=False)
    assert (old[-5:], new[-8:]) == ("([3])", "([3, 0])")


def test_an_expected_list_that_has_a_name_is_one_value():
    old, new = ([TestFile(PY, b"def test():\n want = [%d]\n assert f() == want" % n)] for n in (1, 2))
    [change] = changed_expectations(old, new, ({}, {}), passes_both=False)
    assert change.new_text == "want = [2]; f() == want"


def test_long_values_are_shown_from_where_they_differ():
    old, new = row_of("a" * 500 + "OLD" + "z" * 500, "a" * 500 + "NEW" + "z" * 500)
    assert (old, new) == tuple(f"...{'a' * 40}{word}{'z' * 117}..." for word in ("OLD", "NEW"))
