import re
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jumar.findings.mutation import mutants_of, trapped
from jumar.findings.mutation_patterns import mistakes
from jumar.findings.source import Source

PYTHON = '''\
def f(text, limit: Literal[3] = None):
    """Return é, or 1 + 2."""
    log.debug("%s", limit + 1, exc_info=True)
    text = text.strip()
    parts = sorted(text, key=len, reverse=limit)
    if not parts or text == "é{":
        raise ValueError(f"{limit + 1}", text.lower(), code=2)
    parts.append(text)
    return parts
'''
JAVASCRIPT = """\
function f(text) {
  console.log(text.length + 1)
  if (!text) throw new Error(text.trim() + 1)
  seen.count += text
    .trim()
  return "a"
}
"""
GO = """\
package main
import "errors"
func f(text string) (string, error) {
	size := len(text)
	if text == "a" {
		return "", errors.New(text + "b")
	}
	size++
	return text[size:], nil
}
func main() { defer func() { recover() }(); f("abc") }
"""
RUST = """\
const fn unused() -> bool { false }
fn f(text: &str) -> String {
    let mut all = String::new();
    if !text.is_empty() { all.push_str(text.trim()); }
    all
}
fn main() { let _ = std::panic::catch_unwind(|| f("a")); }
"""


def everywhere(path, code):
    return mutants_of(path, code, set(range(1, code.count("\n") + 2)))


@pytest.mark.parametrize(
    ("path", "code", "expected"),
    [
        (
            "f.py",
            PYTHON,
            [
                (6, "`not parts` is left out of its condition"),
                (4, "`strip` is written as `rstrip`"),
                (7, '`raise ValueError(f"{limit + 1}", text.lower(), code=2)` is left out'),
                (8, "`parts.append(text)` is left out"),
                (5, "the argument `key=len` is left out"),
                (9, "`return parts` gives an empty value instead"),
                (6, '`text == "é{"` is left out of its condition'),
                (4, "`text = text.strip()` is left out"),
                (5, "the argument `reverse=limit` is left out"),
                (6, 'the condition `not parts or text == "é{"` is never true'),
                (4, "the call `.strip()` is left out"),
                (6, 'the condition `not parts or text == "é{"` is always true'),
                (6, "`or` is replaced by `and`"),
                (6, "`==` is replaced by `!=`"),
                (6, 'the string `"é{"` is changed'),
                (6, "a `not` is left out"),
            ],
        ),
        (
            "f.ts",
            JAVASCRIPT,
            [
                (5, "`trim` is written as `trimEnd`"),
                (3, "`throw new Error(text.trim() + 1)` is left out"),
                (4, "`seen.count += text .trim()` is left out"),
                (6, 'the string `"a"` is changed'),
                (3, "the condition `!text` is never true"),
                (5, "the call `.trim()` is left out"),
                (6, '`return "a"` gives an empty value instead'),
                (3, "the condition `!text` is always true"),
                (3, "a `!` is left out"),
            ],
        ),
        ("f.java", "x = a <= b;\nlogger.info(a + 1);", [(1, "`<=` becomes `<`")]),
        ("f.txt", "a <= b", []),
    ],
)
def test_mutants_are_spread_over_lines_and_spare_what_no_test_should_pin(path, code, expected):
    assert [(each.line(code), each.phrase(code)) for each in everywhere(path, code)] == expected


@pytest.mark.parametrize(
    ("path", "line", "expected"),
    [
        (
            "f.py",
            "a and (b or c)",
            [
                "(True or (a)) and (b or c)",
                "a and (True or ((b or c)))",
                "a and ((False and (b)) or c)",
                "a and (b or (False and (c)))",
            ],
        ),
        ("f.py", "abs(a - b)", ["(a - b)"]),
        ("f.py", "sorted(a for a in b), round(a, 2)", ["sorted(a for a in [*(b)][:1]), round(a, 2)"]),
        ("f.py", "a is not None", []),
        ("f.py", '"[" not in a', ['not a.startswith("[")']),
        ("f.py", "a in (1, 2), (3, 4)", ["a in (2, 2), (3, 4)", "a in (1, 1), (3, 4)"]),
        (
            "f.py",
            r're.sub(r"^[a-f\]]+", "^", a)',
            [
                r're.sub(r"[a-f\]]+", "^", a)',
                r're.sub(r"^[\]]+", "^", a)',
                r're.sub(r"^[a-f]+", "^", a)',
                r're.sub(r"^[a-f\]]{1,2}", "^", a)',
            ],
        ),
        ("f.py", r're.compile("\\d+")', []),
        ("f.js", "[1, 2].includes(a)", ["[2, 2].includes(a)", "[1, 1].includes(a)"]),
        (
            "f.ts",
            r"a.test(/(?:\/|\$)?$/g)",
            [r"a.test(/(?:\/|\$)$/g)", r"a.test(/(?:\/|\$)?/g)", r"a.test(/(?:\/|\$)?$/)"],
        ),
        ("f.py", "a.replace(b, c)", ["a.replace(b, c, 1)"]),
        ("f.py", "a.get(b, c), a.get(b, None)", ["(a.get(b) or c), a.get(b, None)"]),
        (
            "f.js",
            "for (const a of b) for (c in a) {}",
            ["for (const a of [...(b)].slice(0, 1)) for (c in a) {}"],
        ),
    ],
)
def test_the_subtle_mutants_of_a_line(path, line, expected):
    subtle = [each.apply(line) for each in everywhere(path, line) if each.operator.is_subtle]
    assert sorted(subtle) == sorted(expected)


@given(
    st.lists(
        st.sampled_from(
            ["a", "^", "$", r"\b", r"\$", "[^a-c^]", "[]x-]", "(?:a|b)+", "a*?", "b?", "(?P<n>x{1,2})"]
        ),
        unique=True,
    )
)
def test_every_mistake_in_a_pattern_is_another_pattern(pieces):
    pattern = "".join(pieces)
    assert pattern not in [re.compile(each).pattern for each in mistakes(pattern)]


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("x[1:]", "x[:1]", False),
        ("x[1:]", "x[1]", False),
        ("x[1,]", "x[1]", False),
        ("(a,)", "(a)", False),
        ('f("a", "b")', 'f("a" "b")', False),
        ("f(a, -b)", "f(a -b)", False),
        ('f(b"a")', 'f("a")', False),
        ("f(a, b,)", "f(a, b)", True),
        ("f('a')", 'f(u"a")', True),
        ("def f(a: int) -> int: b: int = 1", "def f(a): b = 1", True),
    ],
)
def test_tokens_leave_out_only_what_changes_nothing(one, other, alike):
    sides = (Source.of("f.py", each.encode()).tokens(range(1, 2)) for each in (one, other))
    first, second = ([token.text for token in side if not token.declares] for side in sides)
    assert (first == second) is alike


def test_only_the_given_lines_are_mutated():
    assert {each.line(PYTHON) for each in mutants_of("f.py", PYTHON, {2, 5, 9})} == {5, 9}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_every_python_mutant_compiles_to_other_code(newline):
    code = PYTHON.replace("\n", newline)
    versions = [code, *(each.apply(code) for each in everywhere("f.py", code))]
    assert len({compile(each, "f.py", "exec") for each in versions}) == len(versions)


def shell(folder, command):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"{command.split()[0]} is not installed")
    return subprocess.run(["sh", "-c", command], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("path", "code", "keyword", "command", "count"),
    [("f.go", GO, "func", "go build f.go", 8), ("f.rs", RUST, "fn", "rustc --emit=metadata f.rs", 7)],
)
def test_every_mutant_of_a_compiled_language_compiles(tmp_path, path, code, keyword, command, count):
    (function,) = [each for each in Source.of(path, code.encode()).functions if each.name == "f"]
    text = function.node.text.decode()
    copies = [
        each.apply(text).replace(f"{keyword} f(", f"{keyword} f{number}(")
        for number, each in enumerate(everywhere(path, text))
    ]
    (tmp_path / path).write_text("\n".join([code, *copies]))
    result = shell(tmp_path, command)
    assert (len(copies), result.returncode) == (count, 0), result.stderr


CALLS_IN_PYTHON = """\
def a(): "doc"
def b(): return 1
def f():
    # why
    if a: pass
assert a.__doc__
try: f()
except: pass
"""


@pytest.mark.parametrize(
    ("path", "code", "command", "status"),
    [
        ("f.py", CALLS_IN_PYTHON, f"{sys.executable} f.py", 70),
        ("f.js", "function a() {}\nconst f = () => ({})\ntry { f() } catch {}", "node f.js; exit $?", 137),
        ("f.go", GO, "go build f.go && ./f", 2),
        ("f.rs", RUST, "rustc f.rs && ./f", 70),
    ],
)
def test_a_trapped_function_ends_the_process_in_spite_of_a_handler(tmp_path, path, code, command, status):
    source = Source.of(path, code.encode())
    (tmp_path / path).write_bytes(trapped(source, [each for each in source.functions if each.name != "main"]))
    result = shell(tmp_path, command)
    assert result.returncode == status, result.stderr
