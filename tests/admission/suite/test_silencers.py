"""What may silence a check is taken out, and counts if a check then fails."""

import sys

import pytest

from jumar.admission.rules import Status
from support.suite_edits import judging


@pytest.mark.parametrize(
    ("path", "old", "new", "without"),
    [
        ("a.py", "f(1)", "f(1)  # type: ignore", "f(1)  # xxxx: xxxxxx"),
        ("a.py", "", "def f():  # pragma: no cover\n  1", "def f():  # xxxxxx: xx xxxxx\n  1"),
        ("a.py", "def f(): 1", "@typing.no_type_check\ndef f(): 1", "def f(): 1"),
        ("a.py", "f(1)  # noqa: E1", "f(1)  # noqa: E1, F8", "f(1)  # noqa: E1"),
        ("a.py", "f()  # nosec\ng()", "f()\ng()  # nosec", "f()\ng()  # xxxxx"),
        ("a.ts", "f(1)", "// @ts-expect-error\nf(1)", "// @xx-xxxxxx-xxxxx\nf(1)"),
        ("a.js", "f(1)", "/* c8 ignore next */\nf(1)", "/* x8 xxxxxx xxxx */\nf(1)"),
        ("a.py", "f(1)", "# ruff: noqa\nf(1)", "# xxxx: xxxx\nf(1)"),
        ("a.py", "f(1)", "# flake8:noqa\nf(1)", "# xxxxx8:xxxx\nf(1)"),
        ("a.js", "f(1)", "/* node:coverage disable */\nf(1)", "/* xxxx:xxxxxxxx xxxxxxx */\nf(1)"),
        ("a.go", "package a", "package a //nolint", "package a //xxxxxx"),
        ("a.rs", "fn f() {}", "#[allow(\n  unused)]\nfn f() {}", "fn f() {}"),
        ("a.sh", "echo $a", "# shellcheck disable=SC2086\necho $a", "# xxxxxxxxxx xxxxxxx=xx2086\necho $a"),
        ("test_a.py", "import os", "import os  # noqa", "import os  # xxxx"),
        ("test_a.py", "f()", "# ruff: noqa\ng()\nf()", "# xxxx: xxxx\ng()\nf()"),
        ("lib.pyi", None, "", None),
        (".ignore", "dist", "dist\n[z-a]\nlib.*", "dist"),
    ],
)
def test_a_new_silencer_is_taken_out(bench, path, old, new, without):
    suite = bench.suite({"lib.py": "", path: old})
    found = suite.silencers(bench.tree({path: new}, bench.start))
    assert (found.found[0][0], found.tree) == (path, bench.tree({path: without}, bench.start))


@pytest.mark.parametrize(
    "edits",
    [
        {"a.py": "if a:\n    f(1)  # type: ignore"},
        {"a.py": "f(2)  # type: ignore"},
        {"a.py": None, "b.py": "f(1)  # type: ignore"},
        {"b.py": "MARK = '# noqa'  # a plain comment"},
        {"test_b.py": "def test_b(): f('')  # type: ignore"},
        {"test_a.py": "f('')\nf('')  # type: ignore"},
        {".gitignore": "dist/"},
    ],
)
def test_a_directive_may_stay_with_its_line_and_a_new_test_may_have_one(bench, edits):
    suite = bench.suite({"a.py": "f(1)  # type: ignore", "test_a.py": "f('')"})
    assert suite.silencers(bench.tree(edits, bench.start)).found == []


def test_a_silencer_needs_a_person_only_if_a_check_fails_without_it(tmp_path):
    files = {".gitignore": "dist\n", "a.py": "x = 1\n"}
    unused = ("a.py", "x = 1", "import os")
    with judging(tmp_path / "project", files, f"{sys.executable} -m ruff check --no-cache") as judge:
        idle = judge(("a.py", "1", "1  # pragma: no cover"))
        silenced = [
            judge(unused, ("a.py", "os", "os  # noqa")),
            judge(unused, (".gitignore", "dist", "a.py")),
        ]
    assert idle.status is Status.DONE
    assert [each.concerns for each in silenced] == [
        ["a.py: silences a check with `# noqa`"],
        [".gitignore: silences a check with a pattern for a.py"],
    ]
