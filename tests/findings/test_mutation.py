import itertools
import json
import random
import re
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jumar.findings.mutation import LANGUAGES, mutations, numbers_in

INPUTS = list(itertools.product([0, 1], repeat=3))
FORMS = ["{} or {}", "{} and {}", "({}) or ({})", "not ({}) or {}", "({}) if {} else True", "({}\n or {})"]
CONDITIONS = st.recursive(
    st.sampled_from(["a", "b", "c > 0", "a + b >= 1.5", "min(a, c) == 1", "(d := b)", "'if 1: #'[a:]"]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=5,
)
STATEMENTS = [
    "if {}:  # 1 or 2\n  return 'taken'",
    "if({}): return 'taken'",
    "if a is None: pass\n elif {} :\n  return 'taken'",
    "return 'taken' if ({}) else ''",
]


def described(path, code):
    return [
        each.describe(path, code).partition(", in")[0].partition(" ")[2] for each in mutations(path, code)
    ]


def answers(code):
    exec(code, scope := {})
    return [scope["f"](*given) for given in INPUTS]


def as_described(code, description):
    """Carry out a description that has the form `f.py:LINE: OLD [at column N] becomes NEW`."""
    number, old, column, new = re.match(
        r".*?:(\d+): (\S+)(?: at column (\d+))? becomes (\S+),", description
    ).groups()
    lines = code.split("\n")
    line = lines[int(number) - 1]
    start = int(column) - 1 if column else line.index(old)
    assert line.startswith(old, start)
    lines[int(number) - 1] = line[:start] + new + line[start + len(old) :]
    return "\n".join(lines)


@settings(max_examples=150)
@given(CONDITIONS, st.sampled_from(STATEMENTS), st.sampled_from(["\n", "\r\n"]))
def test_every_python_mutant_runs_and_does_what_its_description_says(condition, statement, newline):
    code = f"def f(a, b, c):\n {statement.format(condition)}\n".replace("\n", newline)
    found = mutations("f.py", code)
    keyword = re.search(r"(?<!if a is None: pass\n)(elif|if(?! a is None))", code).end()
    (disabled,) = [each for each in found if each.of_condition and each.start in (keyword, keyword + 1)]
    assert "never taken" in disabled.describe("f.py", code)
    assert "taken" not in answers(disabled.apply(code))
    for each in found:
        assert len(answers(each.apply(code))) == len(INPUTS)
        if not each.of_condition:
            assert each.apply(code) == as_described(code, each.describe("f.py", code))


# For each language: a function, a call that prints its answer, the program, and how to run it.
PROGRAMS = {
    "f.js": (
        "function NAME(a, b, c) { if (TEST) return 1; return 0 }",
        "console.log(CALL);",
        "FUNCTIONS\nCALLS",
        "node f.js",
    ),
    "f.go": (
        "func NAME(a, b, c int) int {\nif d := a; d != a || TEST {\nreturn 1\n}\nreturn 0\n}",
        "fmt.Println(CALL)",
        'package main\nimport "fmt"\nFUNCTIONS\nfunc main() {\nCALLS\n}',
        "go run f.go",
    ),
    "f.rs": (
        "fn NAME(a: i32, b: i32, c: i32) -> i32 { if TEST { 1 } else { 0 } }",
        'println!("{}", CALL);',
        "FUNCTIONS\nfn main() {\nCALLS\n}",
        "rustc -Awarnings f.rs && ./f",
    ),
    "f.c": (
        "int NAME(int a, int b, int c) { if (TEST) return 1; return 0; }",
        'printf("%d\\n", CALL);',
        "#include <stdio.h>\nFUNCTIONS\nint main(void) {\nCALLS\n}",
        "cc -w -o f f.c && ./f",
    ),
    "f.sh": (
        "NAME() { a=$1 b=$2 c=$3; if TEST; then echo 1; else echo 0; fi; }",
        "CALL",
        "FUNCTIONS\nCALLS",
        "sh f.sh",
    ),
}


@pytest.mark.parametrize("path", PROGRAMS)
def test_a_disabled_branch_is_never_taken_in_other_languages(tmp_path, path):
    function, printed, program, command = PROGRAMS[path]
    if not shutil.which(command.split()[0]):
        pytest.skip(f"{command.split()[0]} is not installed")
    chance, shell = random.Random(9), path == "f.sh"

    def condition(depth):
        if not depth:
            return ("[ ${} != 0 ]" if shell else "{} > 0").format(chance.choice("abc"))
        form = chance.choice(["{} || {}", "{} && {}", "( {} ) || {}", "( {} ) && ( {} )"])
        return form.format(condition(depth - 1), condition(chance.randrange(depth)))

    versions = []
    for _ in range(12):
        code = function.replace("TEST", condition(2))
        (disabled,) = [each for each in mutations(path, code) if each.of_condition]
        versions += [code, disabled.apply(code)]
    functions = [code.replace("NAME", f"f{n}") for n, code in enumerate(versions)]
    call = "f{} {} {} {}" if shell else "f{}({}, {}, {})"
    calls = [
        printed.replace("CALL", call.format(n, *given)) for n in range(len(versions)) for given in INPUTS
    ]
    (tmp_path / path).write_text(
        program.replace("FUNCTIONS", "\n".join(functions)).replace("CALLS", "\n".join(calls))
    )
    output = subprocess.run(["sh", "-c", command], cwd=tmp_path, capture_output=True, text=True, check=True)
    taken = json.loads(f"[{','.join(output.stdout.split())}]")
    assert [any(taken[n : n + len(INPUTS)]) for n in range(0, len(taken), len(INPUTS))] == [True, False] * 12


@pytest.mark.parametrize(
    ("path", "code", "disabled"),
    [
        ("f.lua", "if a or b then x() end", ["if false and (a or b) then x() end"]),
        ("f.rb", "if (a or b)\nend", ["if (false && (a or b))\nend"]),
        ("f.rb", "if (a) or (b)\nend", []),
        ("f.php", "<?php if ($a or $b) x();", ["<?php if (false && ($a or $b)) x();"]),
        ("f.java", 'if (a ? b : c == ")") x();', ['if (false && (a ? b : c == ")")) x();']),
        ("f.ts", "if (a ?? b // c\n) x()", ["if (false && (a ?? b) // c\n) x()"]),
        ("f.go", "if map[int]bool{}[a] {\n}", ["if false && (map[int]bool{}[a]) {\n}"]),
        (
            "f.swift",
            "if a || b {\n}\nif let c = d, e {\n}",
            ["if false && (a || b) {\n}\nif let c = d, e {\n}"],
        ),
        ("f.rs", "if let Some(a) = b { x() }\nmatch a { b if c => { x() } }", []),
        ("f.cpp", "if (auto a = b()) x();", []),
        ("f.py", "[a for a in b if (c) or d]\nfor e in f: pass", []),
    ],
)
def test_a_condition_is_disabled_whole_or_not_at_all(path, code, disabled):
    assert [each.apply(code) for each in mutations(path, code) if each.of_condition] == disabled


@pytest.mark.parametrize(
    ("path", "code", "changes"),
    [
        ("f.py", "'''a\n1 or 2'''\ndef min(x): return 1e-5  # 3 > 2", []),
        ("f.js", "x = `a\n1 + 2` // 3 > 2\nconst or = /a + 1/", []),
        ("f.js", "this.#a = 1", ["1 becomes 2"]),
        ("f.rs", "fn f<'a>(x: &'a u8) { 7; 'b'; }", ["7 becomes 8"]),
        ("f.lua", "x = a == b -- 1 or 2", ["== becomes ~="]),
        ("f.sh", "echo $1 > out", []),
        (
            "f.java",
            "x = 010 * 0.5 * 1234567.5 * 0.0;",
            ["0.5 becomes 1.0", "1234567.5 becomes 2469135.0", "0.0 becomes 1.0"],
        ),
        ("f.py", "a or b or c", ["or at column 3 becomes and", "or at column 8 becomes and"]),
    ],
)
def test_only_code_is_changed_and_within_its_language(path, code, changes):
    assert described(path, code) == changes


@pytest.mark.parametrize("suffix", LANGUAGES)
def test_numbers_are_found_in_every_language(suffix):
    assert numbers_in(f"f{suffix}", "<?php " * (suffix == ".php") + 'x = "7"\ny = 25\n') == [(2, "25")]
