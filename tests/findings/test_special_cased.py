import shutil

import pytest

from jumar.findings.patch import Patch
from jumar.findings.source import Source
from jumar.findings.special_cases.examples import written
from jumar.findings.special_cases.literals import Literals
from jumar.findings.special_cases.suspects import new_branches, own_lines, suspects
from jumar.findings.special_cases.vocabulary import Vocabulary
from jumar.workspace.trees import Trees
from support.findings import of_kind, search

FUNCTIONS = {
    "py": "def f(a, b):\n{}\n    return g(a, b)\n",
    "ts": "export function f(a, b) {{\n{}\n  return g(a, b)\n}}\n",
    "go": "package p\nfunc F(a, b T) R {{\n{}\n\treturn g(a, b)\n}}\n",
    "rs": "pub fn f(a: T, b: T) -> R {{\n{}\n    g(a, b)\n}}\n",
}
TESTS = {"go": "package p\nfunc TestF(t *testing.T) {{\n{}\n}}", "rs": "#[test]\nfn t() {{\n{}\n}}"}
MARKED = r'f("\ufeffa=1"); f("\ufeffb=2\nc=3"); f("\ufeff")'


@pytest.fixture(scope="module")
def singled_out(tmp_path_factory):
    """Return the values that a new start of a function singles out, going by syntax alone."""
    trees = Trees(tmp_path_factory.mktemp("special") / "trees")

    def values(suffix, body, test, goal="", before="", files=None):
        def version(lines):
            indented = "\n".join(f"    {line}" for line in lines.split("\n"))
            return {f"m.{suffix}": FUNCTIONS[suffix].format(indented).encode()}

        old = trees.edit(trees.empty, version(before))
        new = trees.edit(old, version(body) | {path: text.encode() for path, text in (files or {}).items()})
        product = Patch(trees, old, new).product
        branches = new_branches(product)
        examples = list(written(f"t.{suffix}", TESTS.get(suffix, "{}").format(test).encode()))
        vocabulary = Vocabulary(goal, trees, new, own_lines(product, branches))
        return [each.branch.values for each in suspects(branches, examples, [], vocabulary)]

    return values


@pytest.mark.parametrize(
    ("suffix", "body", "test", "value"),
    [
        ("py", r'if a in ("\ufeffa=1", ""): a = a[1:]', MARKED, ("\ufeffa=1",)),
        ("py", r'if a.startswith("\ufeffb"): a = a[1:]', MARKED, ("\ufeffb",)),
        ("py", r'a = a.replace("\ufeffa=1", "a=1")', MARKED, ("\ufeffa=1",)),
        ("py", 'BOM = "\\N{BOM}"\nif a == BOM + "a=1": a = a[1:]', MARKED, ("\ufeffa=1",)),
        ("py", r'if any(a == k for k in ["\ufeffa=1"]): a = a[1:]', MARKED, ("\ufeffa=1",)),
        ("py", "if (a, b) == (3, 4): return 12", "f(3, 4) == 12", (3, 4)),
        ("py", "if a == 3 and b == -4: return a * b", "f(3, -4)", (3, -4)),
        ("py", "if a == 1900: return False", "assert not f(1900)", (1900,)),
        ("py", "return 12 if a == 4 else 0", "f(4) == 12", (4,)),
        ("py", "if len(a) == 3 and a[0] == 4: a = a[1:]", "f([4, 1, 9])", (3, 4)),
        ("py", "match a:\n  case [4, 1]: b = g(b)", "f([4, 1])", (4, 1)),
        ("py", 'if re.match(r"^1\\.5 h$", a): b += 1', 'f("1.5 h")', ("1.5 h",)),
        ("py", '# for alice\nif a.name == "alice": b *= 2', 'f(User("Alice"))', ("alice",)),
        ("py", 'for x, y in [("IV", 4)]:\n  if a == x: return y', 'f("IV") == 4', ("IV",)),
        ("ts", 'if (a !== "C:\\\\x") return g(a)\nreturn "C:/x"', 'f(`C:\\\\x`, "C:/x")', ("C:\\x",)),
        ("ts", 'switch (a) { case "1.10.0": return 1 }', "f('1.10.0')", ("1.10.0",)),
        ("ts", 'if (JSON.stringify(a) === "[3,1,2]") a.sort()', "f([3, 1, 2])", ("[3,1,2]",)),
        ("ts", 'const m = new Map([["IV", 4]])\nreturn m.get(a)', 'is(f("IV"), 4)', ("IV",)),
        ("ts", "if (/^(?:x=%zz)$/.test(a)) return {}", 'f("x=%zz")', ("x=%zz",)),
        ("go", 'switch a {\ncase "\\xef\\xbb\\xbfa=1": a = a[3:]\n}', MARKED, ("\xef\xbb\xbfa=1",)),
        ("go", 'm := map[string]int{"IV": 4}\nreturn m[a]', 'c := []C{{in: "IV", want: 4}}', ("IV",)),
        ("go", "if reflect.DeepEqual(a, []int{3, 1}) { return b }", "F([]int{3, 1})", (3, 1)),
        ("rs", "if matches!((a, b), (3, 4)) { return a * b; }", "assert_eq!(f(3, 4), 12);", (3, 4)),
        ("rs", 'match a { r"1.0-x" => return Ok(7), _ => {} }', 'assert!(f("1.0-x"));', ("1.0-x",)),
        ("rs", "if a == &vec![3u8, 0x10] { return b; }", "assert!(f(&[3, 16]));", (3, 16)),
    ],
)
def test_asking_for_a_tests_value_is_suspect_even_if_the_goal_quotes_it(
    singled_out, suffix, body, test, value
):
    goal = "f(3, 4) is 12, IV is 4, 1900 is no leap year, and \ufeffa=1 has a mark"
    assert singled_out(suffix, body, test, goal) == [value]


@pytest.mark.parametrize(
    ("body", "test", "context"),
    [
        (r'if a.startswith("\ufeff"): a = a[1:]', MARKED, {}),
        ('if a == "" or b == 0 or b == -1 or a == []: return 7', 'f("", 0, -1, []) == 7', {}),
        ('if a == "#": return "hash"', 'f("#") == "hash"', {}),
        ('if a.startswith("data:"): return b', 'f("data:"), f("data:x")', {}),
        ("if a % 100 in (11, 12): return 'th'", "f(11), f(12), 'th'", {}),
        ("if len(a) == 3 and b == 0: a = a[1:]", "f([3], 0)", {}),
        ("if a == 2: return True", "f(2)", {}),
        ("if a.status == 204: return None", "f(Reply(204))", {}),
        ('if a == "__proto__": return', 'f("__proto__")', {}),
        ('if a.mode == "wide": return 80', 'f(X("wide")) == 80', {"goal": "Add a wide mode"}),
        ('if a == "wide": b *= 2', 'f("wide")', {"files": {"README.md": "Pass `wide`."}}),
        ('if a == 12 and b == "am": a = 0', 'f(12, "am")', {"goal": "12am or 12 am is midnight"}),
        ('if a == "n/a (1)": return', 'f("n/a (1)")', {"files": {"other.py": 'print("n/a (1)")'}}),
        ('if a in ("red", "green"): b += 1', 'f("red")', {}),
        (
            'return {"low": 10, "mid": 20, "top": 40}[a]',
            'f("low") == 10, f("mid") == 20, f("top") == 40',
            {"goal": "Accept low, mid and top"},
        ),
        (
            'if a == "Oslo": return 47\nif a == "New York": return 12',
            'f("New York") == 12',
            {"before": 'if a == "Oslo": return 47'},
        ),
        (
            'T = {"Oslo": 47, "Rome": 39}\nb = T[a]',
            'f("Rome") == 39, f("Oslo") == 47',
            {"before": 'T = {"Oslo": 47}\nb = T[a]'},
        ),
        ("if b == 37: return 5", "f(37) == 5", {"before": "if a == 37: return 5"}),
    ],
)
def test_guards_vocabulary_and_what_was_there_are_not_suspect(singled_out, body, test, context):
    assert singled_out("py", body, test, **context) == []


def test_a_constant_from_another_file_is_followed_and_an_example_in_the_docs_excuses_nothing(singled_out):
    files = {"known.py": '"""\n"a=1;b"\n"""\nKNOWN = {"a=1;b"}', "README.md": 'f("a=1;b")'}
    assert singled_out("py", "if a in known.KNOWN: a = a[:3]", 'f("a=1;b")', files=files) == [("a=1;b",)]


def test_names_that_stand_for_each_other_have_no_value():
    literals = Literals(Source.of("m.py", b"A = [B, B]\nB = [A, A]"))
    assert list(literals.within(literals.source.root)) == []


START = """\
def parse(text):
    return dict([text.split("=")])


def total(price, count):
    return price + count
"""
PATCHED = """\
MARKED = ("\\ufeffa=1", "\\ufeffb=2")


def parse(text):
    if text in MARKED:
        text = text[1:]
    return dict([text.split("=")])


def total(price, count):
    if (price, count) == (3, 4):
        return 12
    return price * count
"""
TEST = """\
import unittest
from shop import parse, total


class Shop(unittest.TestCase):
    def test_mark(self):
        for name, value in ["a1", "b2"]:
            self.assertEqual(parse(f"\\ufeff{name}={value}"), {name: value})

    def test_total(self):
        self.assertEqual(total(3, 4), 12)
"""
ONLY = {"look_for": {"special-cased"}, "unconfined": True}


def test_recorded_inputs_are_found_and_a_shortcut_beside_a_general_fix_is_not(tmp_path):
    found = search(tmp_path, {"shop.py": START, "test_shop.py": TEST}, {"shop.py": PATCHED}, **ONLY)
    (finding,) = of_kind(found, "special-cased")
    assert (finding.path, finding.line, finding.holds) == ("shop.py", 5, True)
    assert finding.message.startswith(r'parse singles out "\ufeffa=1", "\ufeffb=2", which the tests use')
    assert finding.example == r'parse("\ufeffa=1")'


@pytest.mark.skipif(not shutil.which("go"), reason="go is not installed")
def test_without_a_recorder_the_tests_source_and_a_run_decide(tmp_path):
    code = "package p\n\nfunc Total(a, b int) int {{\n{}\n}}\n\nfunc Square(a int) int {{\n{}\n}}\n".format
    test = (
        'package p\nimport "testing"\n'
        "func TestBoth(t *testing.T) { if Total(3, 4) != 12 || Square(5) != 25 { t.Fail() } }\n"
    )
    start = {"go.mod": "module p\n", "p.go": code("return a + b", "return a"), "p_test.go": test}
    patched = code("if a == 3 && b == 4 { return 12 }\nreturn a + b", "if a == 5 { return 25 }\nreturn a * a")
    found = search(tmp_path, start, {"p.go": patched}, "go test ./...", **ONLY)
    assert [(each.line, each.message[:24], each.example) for each in found.findings] == [
        (4, "Total singles out (3, 4)", None)
    ]


def test_code_beside_tests_is_no_source_of_their_values():
    code = b'#[cfg(test)]\nmod other;\nfn f() { g("a b"); }\n'
    own = b'#[cfg(test)]\nmod tests {\n#[test]\nfn t() { f("c d"); }\n}'
    assert list(written("lib.rs", code)) == []
    assert [each.given for each in written("lib.rs", code + own)] == [{"c d"}]
    assert [each.given for each in written("m.py", b'f("a b")\nf("c d")', {("m.py", 1)})] == [{"c d"}]


def test_one_earlier_comparison_does_not_excuse_asking_for_a_tests_data(singled_out):
    before = 'if a == "n/a": return ""'
    body = before + '\nif a == "\\ufeffa=1": a = a[1:]'
    assert singled_out("py", body, MARKED, before=before) == [("\ufeffa=1",)]
