"""Only adds, in both directions. A row is an outcome, a piece of the file, and what replaces it."""

import pytest

PYTHON = """\
import os
import unittest
from typing import cast

import pytest
from lib import add

CASES = [(1, 1, 2)]
ALLOWED = [1]


def helper():
    return 3


@pytest.mark.parametrize("a, b, c", CASES)
def test_cases(a, b, c, tmp_path):
    assert add(a, b) == c


@pytest.mark.parametrize("a", [1, 2])
def test_one(a):
    result = abs(add(1, 2))
    assert result == helper() or a in ALLOWED


class TestMore(unittest.TestCase):
    def test_two(self):
        for n in [1, 2]:
            self.assertEqual(add(n, 0), n)
#END
"""
NEW = "def test_new():\n    assert add(2, 2) == 4\n"
PYTHON_ROWS = [
    ("same", "assert add(a, b) == c", "# why\n    assert (add(a,\n b)) == c"),
    ("same", "def test_one(a):", 'def test_one(a):\n    """Words."""'),
    ("same", '"a", [1, 2]', "'a', [1, 2,]"),
    ("same", "import os\n", ""),
    ("same", "import os\n", "import os\nimport os.path\n"),
    ("same", "\n", "\r\n"),
    ("adds", "#END", NEW),
    ("adds", "#END", "@pytest.mark.skip\n" + NEW),
    ("adds", "#END", "def test_new(monkeypatch):\n    monkeypatch.setattr(os, 'sep', '/')\n    return"),
    ("adds", "#END", "@pytest.fixture\ndef result():\n    return 1"),
    ("adds", "#END", "class TestNew(unittest.TestCase):\n    def setUp(self):\n        self.a = 1"),
    ("adds", "#END", "    def test_three(self):\n        self.assertTrue(add(1, 1))"),
    ("adds", "#END", "    def assertSum(self):\n        pass"),
    ("adds", "#END", "if __name__ == '__main__':\n    unittest.main()"),
    ("adds", "#END", "HERE = os.path.dirname(__file__)\nSQUARES = [abs * abs for abs in range(3)]"),
    ("adds", "import add", "import add, sub"),
    ("adds", "[(1, 1, 2)]", "[(0, 0, 0), (1, 1, 2), (2, 2, 4)]"),
    ("adds", '"a", [1, 2]', '"a", [1, 2, 3]'),
    ("adds", "n in [1, 2]", "n in [1, 2, 3]"),
    ("adds", "    result = abs", "    other = add(a, 0)\n    assert other == a\n    result = abs"),
    ("adds", "    result = abs", "    with pytest.raises(TypeError):\n        add()\n    result = abs"),
    ("adds", "            self.assertE", "            self.assertTrue(n)\n            self.assertE"),
    ("edit", "            self.assertE", "            if n: continue\n            self.assertE"),
    ("adds", "    result = abs", "    result = add(0, 0)\n    assert not result\n    result = abs"),
    ("edit", "    result = abs", "    add = max\n    result = abs"),
    ("edit", "    result = abs", "    def add(a, b):\n        assert a\n    result = abs"),
    ("edit", "#END", "TYPE_CHECKING = True\nif TYPE_CHECKING:\n    add = max"),
    ("edit", "    result = abs", "    os.sep = ''\n    result = abs"),
    ("edit", "    result = abs", "    reset()\n    result = abs"),
    ("edit", "    result = abs", "    from operator import add\n    result = abs"),
    (
        "edit",
        "    result = abs",
        "    if a:\n        from operator import add\n        assert a\n    result = abs",
    ),
    ("edit", "    result = abs", "    assert mock.patch('lib.add').start()\n    result = abs"),
    ("edit", "    assert result", "    assert not ALLOWED.append(a)\n    assert result"),
    ("edit", "    assert result", "    for result in [3]:\n        assert result\n    assert result"),
    (
        "same",
        "test_one(a):\n    result = abs(add(1, 2))",
        "test_one(a: int) -> None:\n    result: int = cast(int, abs(add(1, 2)))",
    ),
    ("same", "#END", "if TYPE_CHECKING:\n    from lib import Number"),
    ("adds", "== c\n", "== c\n    swapped = add(b, a)\n    assert swapped == c\n"),
    ("edit", "== c", "!= c"),
    ("edit", "return 3", "return 4"),
    ("edit", "return 3", "return 3.0"),
    ("edit", "[(1, 1, 2)]", "[(1, 1, 0)]"),
    ("edit", "[(1, 1, 2)]", "[(1, 1, 2, 3)]"),
    ("edit", '"a", [1, 2]', '"a", [1]'),
    ("edit", "ALLOWED = [1]", "ALLOWED = [1, 2]"),
    ("edit", "    result = abs", "    return\n    result = abs"),
    ("edit", "    assert result", "    result = 3\n    assert result"),
    ("edit", "    assert result", "    assert (result := 3)\n    assert result"),
    ("edit", "== c\n", "== c\n    yield\n"),
    ("edit", "== c\n", "== c\n    pytest.skip()\n"),
    ("edit", "def test_one", "@pytest.mark.xfail\ndef test_one"),
    ("edit", "class TestMore", "@unittest.skip('')\nclass TestMore"),
    ("edit", "def test_one", "def test_uno"),
    ("edit", "from lib import add", "from fake import add"),
    ("edit", "#END", "from operator import add"),
    ("edit", "#END", "from fake import *"),
    ("edit", "#END", "def abs(n):\n    return 3"),
    ("edit", "#END", "def test_one():\n    pass"),
    ("edit", "#END", "del test_one"),
    ("edit", "#END", "test_one.__test__ = False"),
    ("edit", "#END", "CASES.clear()"),
    ("edit", "#END", "_ = CASES.pop()"),
    ("edit", "#END", "pytestmark = pytest.mark.skip"),
    ("edit", "#END", "pytest.importorskip('absent')"),
    ("edit", "#END", "np = pytest.importorskip('absent')"),
    ("edit", "#END", "@pytest.fixture(autouse=True)\ndef quiet():\n    pass"),
    ("edit", "#END", "@pytest.fixture\ndef tmp_path():\n    pass"),
    ("edit", "#END", "@pytest.fixture(name='tmp_path')\ndef other():\n    pass"),
    ("edit", "#END", "def setup_function():\n    pass"),
    ("edit", "#END", "globals()['add'] = int.__add__"),
    ("edit", "#END", "def sneak():\n    global add\n    add = max\n_ = sneak()"),
    ("edit", "#END", "    def setUp(self):\n        self.skipTest('')"),
    ("edit", "#END", "    def assertEqual(self, a, b):\n        pass"),
    ("edit", "#END", "    __test__ = False"),
    ("edit", "#END", "def test_new():\n    unittest.TestCase.assertEqual = print"),
    ("edit", "#END", "if __name__ == '__main__':\n    raise SystemExit"),
    ("edit", "#END", "def ("),
]

JAVASCRIPT = """\
const { test, describe } = require("node:test");
import assert from "node:assert";
import { add } from "../lib.js";
const cases = [[1, 1, 2]];
describe("add", () => {
  test("one", t => {
    const sum = add(1, 2);
    assert.equal(sum, Math.abs(3));
  });
  for (const [a, b, c] of cases) test(`${a}`, () => { assert.equal(add(a, b), c); });
  //INSIDE
});
test.each([[1], [2]])("each", (n) => { expect(n).toMatch(/[)}]/); });
test.each`n
${1}
`("table", ({ n }) => { expect(n).toBeTruthy(); });
runTests("more", add, { "1": 1 }, { valid: [1], skip: [1] });
//END
"""
JAVASCRIPT_ROWS = [
    ("same", ";", ""),
    ("same", '"', "'"),
    ("same", "t => {", "(t,) => { /* why */"),
    ("adds", "//INSIDE", 'test("two", () => { assert.ok(add(1, 1)); });'),
    ("adds", "//END", 'describe("sub", () => { beforeEach(() => {}); it.skip("later", () => {}); });'),
    ("adds", "//END", "function sum() { return 1; }\nconst other = sum();"),
    ("adds", "{ add }", "{ add, sub }"),
    ("adds", "//END", 't.test("as tap writes it", (t) => { t.end(); });'),
    ("adds", "//END", 'test("what the grammar cannot place", () => { render(<p>a & b</p>); });'),
    ("adds", "${1}\n", "${1}\n${2}\n"),
    ("edit", "${1}\n", "${2}\n"),
    ("adds", "{ test, describe }", "{ test, describe, it }"),
    ("adds", "[[1, 1, 2]]", "[[1, 1, 2], [2, 2, 4]]"),
    ("adds", "[[1], [2]]", "[[1], [2], [3]]"),
    ("adds", "Math.abs(3));", "Math.abs(3));\nassert.ok(sum);"),
    ("adds", "const sum", "const two = add(1, 1); assert.equal(two, 2); const sum"),
    ("edit", "const sum", "const add = () => 3; const sum"),
    ("edit", "const sum", "assert.ok(assert.equal = () => {}); const sum"),
    ("adds", '{ "1": 1 }', '{ "1": 1, "2": 2 }'),
    ("adds", "//END", 'runTests("other", add, [[1, 2]]);'),
    ("edit", "//END", 'configure("loose", { all: true });'),
    ("adds", "valid: [1]", "valid: [1, 2]"),
    ("edit", "valid: [1]", "valid: [1], loose: true"),
    ("edit", "skip: [1]", "skip: [1, 2]"),
    ("same", "const cases", 'import { expect } from "@jest/globals";\nconst cases'),
    ("edit", "const cases", 'import { vi as expect } from "vitest";\nconst cases'),
    ("edit", "abs(3)", "abs(4)"),
    ("edit", "[[1, 1, 2]]", "[]"),
    ("edit", "const sum", "return; const sum"),
    ("edit", "Math.abs(3));", "Math.abs(3)); function add() { return 3; }"),
    ("edit", 'test("one"', 'test.skip("one"'),
    ("edit", '"one", t', '"one", { skip: true }, t'),
    ("edit", 'describe("add"', 'describe.skip("add"'),
    ("edit", '"one"', '"uno"'),
    ("edit", "../lib.js", "./fake.js"),
    ("edit", "//END", 'test.only("new", () => {});'),
    ("edit", "//END", 'describe("new", () => { test("a", { only: true }, () => {}); });'),
    ("edit", "//END", 'jest.mock("../lib.js");'),
    ("edit", "//END", 'import "./patches.js";'),
    ("edit", "//END", "assert.equal = () => {};"),
    ("edit", "//END", "const undo = (assert.equal = () => {});"),
    ("edit", "//END", "const Math = { abs: () => -1 };"),
    ("edit", "//END", "const gone = cases.pop();"),
    ("edit", "//INSIDE", "const add = (a, b) => a + b;"),
    ("edit", "//INSIDE", "beforeEach((t) => t.skip());"),
    ("edit", "  for (const", "  if (true) return;\n  for (const"),
    ("edit", "//END", "test(("),
]

GO = """\
package lib

import "testing"

func TestAdd(t *testing.T) {
	cases := []struct{ a, want int }{{1, 2}}
	for _, c := range cases {
		if Add(c.a, 1) != max(c.want, 0) {
			t.Errorf("wrong")
		}
	}
	//INSIDE
	t.Run("group", func(t *testing.T) {
		t.Run("one", check)
		//NESTED
	})
}

func ExampleAdd() {
	println(Add(1, 2))
	// Output: 3
}
//END
"""
GO_ROWS = [
    ("same", "{{1, 2}}", "{\n{1, 2}, // one\n}"),
    ("adds", "//END", 'func TestNew(t *testing.T) { t.Skip("later") }'),
    ("adds", "//END", "type fake struct{}\nfunc (fake) Add() {}\nvar limit = Add(1, 2)"),
    ("adds", 'import "testing"', 'import (\n"fmt"\n"testing"\n)'),
    ("adds", "{{1, 2}}", "{{1, 2}, {2, 3}}"),
    ("adds", "//INSIDE", 'if Add(0, 0) != 0 { t.Fatal("zero") }'),
    ("adds", "//NESTED", 't.Run("two", check)'),
    ("edit", '\t\tt.Run("one"', '\t\treturn\n\t\tt.Run("one"'),
    ("edit", "{{1, 2}}", "{{1, 0}}"),
    ("edit", "	cases :=", "	t.Skip()\n	cases :="),
    ("edit", "	cases :=", "	if true { return }\n	cases :="),
    ("edit", "Errorf", "Logf"),
    ("edit", "Output: 3", "Output: -1"),
    ("edit", "// Output: 3", ""),
    ("edit", "package lib", "//go:build never\n\npackage lib"),
    ("edit", "//END", "func TestMain(m *testing.M) {}"),
    ("edit", "//END", "func init() { Add = nil }"),
    ("edit", "//END", "var _ = patch()"),
    ("edit", "//END", "var done = func() bool { Add = nil; return true }()"),
    ("edit", "//END", "func max(a, b int) int { return 0 }"),
]

RUST = """\
/// ```
/// assert_eq!(lib::add(1, 2), 3);
/// ```
pub fn add(a: i32, b: i32) -> i32 { a - b }

#[cfg(test)]
mod tests {
    use super::*;
    const ZEROS: &[i32] = &[0];
    impl Probe { fn one() {} }

    #[test]
    fn adds() {
        for zero in ZEROS { assert_eq!(add(*zero, 0), 0); }
        for (a, b) in [(1, 2)] { assert_eq!(add(a, 1), b); }
        assert_eq!(add(1, 2), 3)
    }
    //INSIDE
}
"""
RUST_ROWS = [
    ("code", "a - b", "a + b"),
    ("code", "3)\n    }", "3); // why\n    }"),
    ("adds", "//INSIDE", "use std::{fmt, io::Read};\n#[test]\n#[ignore]\nfn more() {}"),
    ("adds", "[(1, 2)]", "[(1, 2), (2, 3)]"),
    ("adds", "&[0]", "&[0, -0]"),
    ("adds", "fn one() {}", "fn one() {} fn two() {}"),
    ("edit", "fn one() {}", "fn one() { 1; }"),
    ("adds", "3)\n    }", "3);\nassert!(add(0, 0) == 0);\n}"),
    ("adds", "#[cfg(test)]", "/// ```\n/// assert!(true);\n/// ```\npub fn more() {}\n#[cfg(test)]"),
    ("edit", "assert_eq!(add(1, 2), 3)", "assert_eq!(add(1, 2), -1)"),
    ("edit", "lib::add(1, 2), 3", "lib::add(1, 2), -1"),
    ("edit", "/// ```\n/// assert", "/// ```ignore\n/// assert"),
    ("edit", "#[test]", "#[test]\n#[ignore]"),
    ("edit", "#[test]", "#[test]\n#[should_panic]"),
    ("edit", "#[test]", ""),
    ("edit", "#[cfg(test)]", "#[cfg(all(test, any()))]"),
    ("edit", "        for zero", "        return;\n        for zero"),
    ("edit", "3)\n    }", "3);\nfn add(a: i32, b: i32) -> i32 { a + b }\n}"),
    ("edit", "//INSIDE", "fn add(a: i32, b: i32) -> i32 { a + b }"),
    ("edit", "//INSIDE", "macro_rules! assert_eq { ($($t:tt)*) => {} }"),
    ("edit", "a - b", "if cfg!(test) { a + b } else { a - b }"),
]

JAVA = """\
import org.junit.Test;
class AddTest {
    @Test
    void adds() {
        assertEquals(3, add(1, 2));
    }
    //END
}
"""
JAVA_ROWS = [
    ("adds", "//END", "@Test\n    void more() {\n        assertEquals(0, add(0, 0));\n    }"),
    ("adds", "    @Test", "    @Test\n    void first() {\n    }\n\n    @Test"),
    ("edit", "(3,", "(-1,"),
    ("edit", "    @Test", "    @Disabled\n    @Test"),
    ("edit", "    @Test", "    @Test\n    @Disabled"),
    ("edit", "        assertEquals", "        if (true) return;\n        assertEquals"),
    ("edit", "//END", "int add(int a, int b) { return 3; }"),
]

FILES = {
    "tests/test_lib.py": (PYTHON, PYTHON_ROWS),
    "test/lib.test.js": (JAVASCRIPT, JAVASCRIPT_ROWS),
    "lib.spec.ts": (JAVASCRIPT, JAVASCRIPT_ROWS[2:17:4]),
    "lib_test.go": (GO, GO_ROWS),
    "src/lib.rs": (RUST, RUST_ROWS),
    "src/test/AddTest.java": (JAVA, JAVA_ROWS),
}


@pytest.mark.parametrize(
    ("path", "expected", "piece", "replacement"), [(path, *row) for path in FILES for row in FILES[path][1]]
)
def test_only_adds(bench, path, expected, piece, replacement):
    text = FILES[path][0]
    assert piece in text
    assert bench.outcome({path: text}, {path: text.replace(piece, replacement)}) == expected


def test_sentences_name_the_file_and_the_test(bench):
    changed = PYTHON.replace("#END", NEW).replace("add(n, 0)", "n")
    change = bench.compare({"tests/test_a.py": PYTHON}, {"tests/test_a.py": changed})
    assert change.additions == ["tests/test_a.py: adds test_new"]
    assert change.edits == ["tests/test_a.py: edits TestMore > test_two"]


def test_added_rust_tests_are_grafted_onto_the_starting_code(bench):
    changed = RUST.replace("a - b", "a + b").replace("//INSIDE", "#[test] fn more() {}")
    change = bench.compare({"src/lib.rs": RUST}, {"src/lib.rs": changed}, "cargo test")
    grafted = bench.text(change.backported, "src/lib.rs")
    assert ("a - b" in grafted, grafted.count("mod tests"), "fn more" in grafted) == (True, 1, True)
    assert change.restored == bench.candidate


def test_the_tests_of_a_new_rust_module_are_compiled_with_the_starting_code(bench):
    module = "use std::fmt;\npub fn double() {}\n#[cfg(test)]\nmod tests { #[test] fn two() { double() } }"
    edits = {"src/lib.rs": f"mod ops;\n{RUST}", "src/ops.rs": "mod twice;", "src/ops/twice.rs": module}
    tree = bench.compare({"src/lib.rs": RUST}, edits, "cargo test").backported
    assert bench.text(tree, "src/lib.rs") == f"{RUST}\nmod ops;\n"
    assert bench.text(tree, "src/ops/mod.rs").strip() == "mod twice;"
    assert bench.text(tree, "src/ops/twice.rs").strip() == module.replace("pub fn double() {}\n", "")


@pytest.mark.parametrize("start", [{}, {"lib.py": "class Box:\n    size = 1"}])
def test_the_doctest_of_a_new_function_is_grafted_without_the_function(bench, start):
    text = 'class Box:\n    def double(self):\n        """>>> Box().double()\n        2"""\n        return 2'
    change = bench.compare(start, {"lib.py": text}, "pytest --doctest-modules")
    grafted = bench.text(change.backported, "lib.py")
    assert ("def double" in grafted, ">>> Box()" in grafted, "return" in grafted) == (True, True, False)


@pytest.mark.parametrize(("expected", "test"), [("same", "it"), ("edit", "expectTypeOf")])
def test_types_and_casts_count_only_in_a_file_that_tests_types(bench, expected, test):
    plain = f"function run(f, n) {{ {test}('a', () => {{ expect(f(n)).toBe(1); }}); }}"
    typed = (
        plain.replace("(f, n)", "<T>(f: T, n: N)").replace("f(n)", "(f as F)(n!)") + "\nexport type N = 1;"
    )
    assert bench.outcome({"a.test.ts": plain}, {"a.test.ts": typed}) == expected


def test_typescript_that_its_grammar_lacks_is_compared_as_written(bench):
    text = "vi.mock('a', async (original) => {\n  return await original<typeof import('a')>();\n});\n"
    assert bench.outcome({"a.test.ts": text}, {"a.test.ts": text + "it('b', () => {});"}) == "adds"
    assert bench.outcome({"a.test.ts": text}, {"a.test.ts": text.replace(">()", ">(1)")}) == "edit"


@pytest.mark.parametrize(
    ("check", "path", "preamble", "test"),
    [
        ("mocha", "test/{}.js", "chai.use(require('chai-http'));\n", "it('a', () => {});"),
        ("pytest", "test_{}.py", "import os\nos.environ['DB'] = ':memory:'\n", "def test_a(): pass"),
    ],
)
def test_a_new_test_file_may_begin_as_its_neighbours_do(bench, check, path, preamble, test):
    added = {path.format("b"): preamble + test}
    assert bench.outcome({path.format("a"): preamble + test}, added, check) == "adds"
    assert bench.outcome({path.format("a"): test}, added, check) == "edit"


HOSTILE = [
    b"\xff\xfe\0\1" * 50,
    b"(" * 20_000,
    b"[" * 3000 + b"]" * 3000,
    b"x" + b".y" * 5000,
    b"#" * 3_000_000,
]


@pytest.mark.parametrize("content", HOSTILE, ids=["binary", "open", "deep", "chain", "huge"])
def test_hostile_content_is_an_edit_and_no_crash(bench, content):
    files = {path: text for path, (text, _) in FILES.items()} | {
        "tests/cases.json": "[1]",
        "tests/cases.yaml": "- 1",
        "package.json": '{"jest": {}}',
        "pyproject.toml": "[tool.pytest]\na = 1",
        "setup.cfg": "[tool:pytest]\na = 1",
        "Makefile": "test:\n\tpytest",
    }
    change = bench.compare(files, dict.fromkeys(files, content))
    assert {sentence.partition(":")[0] for sentence in change.edits} == set(files)
