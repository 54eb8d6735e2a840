"""What a goal's words say of its kind, and what part of a project a change touches."""

import pytest

from jumar.findings.patch import ChangedFile
from jumar.findings.source import Source
from jumar.repair.kinds.comments import code_of
from jumar.repair.kinds.files import ChangedFiles, Part
from jumar.repair.kinds.values import changed_values
from jumar.repair.kinds.wording import guess_kind, is_only_upkeep, kind_of_prefix
from jumar.workspace.trees import Trees


@pytest.mark.parametrize(
    ("goal", "kind"),
    [
        ("fix: rounding", "fix"),
        ("feat(parser)!: accept tabs", "feature"),
        ("Docs(utils/url): explain", "docs"),
        ("perf!: cache", "refactor"),
        ("style: reformat", "refactor"),
        ("build(deps-dev): bump", "chore"),
        ("ci: pin", "chore"),
        ("test: more", "chore"),
        ("strutils: add ellipsize", None),
        ("docs are wrong about rounding", None),
        ("test::rounding fails", None),
        ("Fix rounding\ndocs: explain it", None),
    ],
)
def test_a_prefix_names_the_kind(goal, kind):
    assert kind_of_prefix(goal) == kind


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("Bump actions/checkout from 4 to 5", "chore"),
        ("Release 1.2.0", "chore"),
        ("Fix typo in README", "docs"),
        ("Add type hints", "refactor"),
        ("[pre-commit.ci] autoupdate", "refactor"),
        ("Fix rounding\n\nAnd clean up the docs.", "fix"),
        ("Add `cleanup()` to pools", "feature"),
        ("Move the headings down", "chore"),
        ("chore(style): go back to a ternary", "refactor"),
        ("Publish fixes", "chore"),
        ("Fix a stale comment", "docs"),
        ("Fix slow lexing of literals and of long comments", "fix"),
        ("Fix #3: Remove duplicate code", "refactor"),
        ("Add bug report template", "chore"),
        ("Add .readthedocs.yaml", "chore"),
        ("Fix #7: Mention the default", "docs"),
        ("Fix internal server error", "fix"),
        ("", None),
    ],
)
def test_a_commits_message_suggests_a_kind(message, kind):
    assert guess_kind(message) == kind


def test_upkeep_that_promises_no_new_behaviour_may_be_a_refactor():
    upkeep = ["Drop end of life Python versions", "Merge branch 'stable'", "Update dependencies"]
    others = ["Fix a crash in the build", "Add a build option", "chore: bump", "Preserve the indent"]
    assert list(filter(is_only_upkeep, upkeep + others)) == upkeep


def same_code(name, before, after, **options):
    old, new = (code_of(Source.of(name, text.encode()), **options) for text in (before, after))
    return old == new


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.py", "x = 1\n", "# Note: why, see https://example.com\nx  =  1  # the type is int\n"),
        ("a.py", "def f():\n    return 1\n", 'def f():\n    """Return one."""\n    # why\n    return 1\n'),
        ("a.py", '"""Old.\n\n>>> 1\n1\n"""\n', '"""New.\n\n>>> 1\n1\n\nMore.\n"""\n'),
        ("a.py", "", "# Empty on purpose.\n"),
        ("a.py", "# Old\nx = 1  # noqa\n", "# New\n# and longer\nx = 1  # noqa\n"),
        ("a.ts", "export const f = 1\n", "/**\n * @param a - first\n *   key: 1\n */\nexport const f = 1\n"),
        ("a.go", "package a\nfunc F() {}\n", "package a\n\n// F does nothing.\nfunc F() {}\n"),
        (
            "a.rs",
            "/// Old.\n/// ```\n/// f();\n/// ```\nfn f() {}",
            "/// New.\n/// ```\n/// f();\n/// ```\nfn f() {}",
        ),
    ],
)
def test_comments_and_docstrings_are_not_code(name, before, after):
    assert same_code(name, before, after)


@pytest.mark.parametrize(
    ("name", "comment"),
    [
        *(
            ("a.py", f"# {text}")
            for text in "type: ignore|type: int|noqa|NOQA: E501|why  # noqa|pragma: no cover|fmt: off|nosec"
            "|pylint: disable=all|pyright: basic|-*- coding: latin-1 -*-|/// script|ruff: noqa".split("|")
        ),
        ("a.py", "#!/usr/bin/env python"),
        ("a.py", "# Python runs what follows\ry = 2"),
        *(
            ("a.ts", text)
            for text in "// @ts-ignore|/* @ts-expect-error */|// eslint-disable-next-line|/* c8 ignore */"
            "|/* #__PURE__ */|/// <reference types='a' />|// prettier-ignore|/** @type {A} */|/* global a */"
            "|/** @vitest-environment jsdom */|/** @jsx h */|/* istanbul ignore else */".split("|")
        ),
        *(("a.go", text) for text in ("//go:build linux", "// +build linux", "//nolint", "//export F")),
    ],
)
def test_a_directive_is_code(name, comment):
    code = {"a.py": "x = 1\n", "a.ts": "let x = 1\n", "a.go": "package a\n"}[name]
    assert not same_code(name, code, f"{comment}\n{code}")


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.py", '"""\n>>> 1\n1\n"""\n', '"""\n>>> 1\n2\n"""\n'),
        ("a.py", '"""\n>>> 1\n1\n"""\n', '"""\n>>> 1  # doctest: +SKIP\n1\n"""\n'),
        ("a.py", '"""Usage: a"""\nparse(__doc__)\n', '"""Usage: b"""\nparse(__doc__)\n'),
        ("a.py", 'f"{a}"\n', 'f"{b()}"\n'),
        ("a.py", '"a", f()\n', '"a", g()\n'),
        ("a.py", 'x = """# a"""\n', 'x = """# b"""\n'),
        ("a.py", 'x = "a\\nb"\n', 'x = "a\\nc"\n'),
        ("a.py", "x[1:]\n", "x[:1]\n"),
        ("a.py", "if a:\n    b\n    c\n", "if a:\n    b\nc\n"),
        ("a.py", "a  # noqa\nb\n", "a\nb  # noqa\n"),
        ("a.py", "def f(a): ...\n", "def f(a: int): ...\n"),
        ("a.js", "f()\n", "'use strict'\nf()\n"),
        ("a.js", "x = `a ${b} c`\n", "x = `a ${b}  c`\n"),
        ("a.js", "function f() { return 1 }", "function f() { return // one\n 1 }"),
        ("a.go", 'package a\n// int n = 1;\nimport "C"\n', 'package a\n// int n = 2;\nimport "C"\n'),
        (
            "a.go",
            "package a\nfunc Example() {\n// Output:\n// 1\n}",
            "package a\nfunc Example() {\n// Output:\n// 2\n}",
        ),
        ("a.rs", "/// ```\n/// f(1);\n/// ```\nfn f() {}", "/// ```\n/// f(2);\n/// ```\nfn f() {}"),
    ],
)
def test_what_only_looks_like_prose_is_code(name, before, after):
    assert not same_code(name, before, after)


@pytest.mark.parametrize(
    ("name", "code", "is_version"),
    [
        ("a.py", '__version__ = "1.2.{}rc1"\n', True),
        ("a.py", "__version__: str = version = '1.{}'\n", True),
        ("a.py", "VERSION = (1, {}, 'final')\n", True),
        ("a.ts", 'export const VERSION = "1.0.{}";\n', True),
        ("a.go", 'package a\nconst Version = "v1.0.{}"\n', True),
        ("a.go", 'package a\nconst (\n\tVersion = "1.0.{}"\n)\n', True),
        ("a.py", 'MIN_TLS_VERSION = "1.{}"\n', False),
        ("a.py", "version = {}\n", False),
        ("a.py", 'class Protocol:\n    version = "1.{}"\n', False),
        ("a.py", '__version__ = "1.{0}"; limit = {0}\n', False),
    ],
)
def test_only_the_projects_own_version_number_is_no_product_code(name, code, is_version):
    assert same_code(name, code.format(1), code.format(2), with_upkeep=False) is is_version
    assert not same_code(name, code.format(1), code.format(2))


@pytest.mark.parametrize(
    ("name", "before", "after", "same"),
    [
        ("a.py", "f('a', b)", 'f(\n    "a",\n    b,\n)', True),
        ("a.py", "x = a + b", "x = (\n    a  # why\n    + b\n)", True),
        ("a.py", "import a  # noqa: F401", "import a", True),
        ("a.ts", "f('a', [b])\n// eslint-disable-next-line a\ng()", 'f("a", [b,],);\ng();', True),
        ("a.ts", "type A = 'a' | 'b'", 'type A =\n  | "a"\n  | "b";', True),
        ("a.ts", "let a: string = 'a'", 'let a: string = "a";', True),
        ("a.ts", "let a: string", "let a: number", False),
        ("a.ts", "let a: string", "let a: 'string'", False),
        ("a.py", "x = (a,)", "x = (a)", False),
        ("a.py", "x[a,]", "x[a]", False),
        ("a.py", "(a,) = x", "(a) = x", False),
        ("a.py", "x = (a + b) * c", "x = a + b * c", False),
        ("a.py", "x = (a < b) < c", "x = a < b < c", False),
        ("a.py", "x = '{a}'", 'x = f"{a}"', False),
        ("a.py", "x = 'a'", "x = 'a '", False),
        ("a.py", "x = 1", "# noqa # coding: latin-1\nx = 1", False),
        ("a.js", "x = [a,,]", "x = [a]", False),
        ("a.js", "x = (a?.b).c", "x = a?.b.c", False),
        ("a.js", "a;\n(b)", "a\n(b)", False),
        ("a.js", "for (;a;) f()", "for (;;a) f()", False),
        ("a.js", "if (a) f()", "if (a); f()", False),
        ("a.js", "x = f()", "x = /* #__PURE__ */ f()", False),
        ("a.rs", "fn f() { m!(a; b) }", "fn f() { m!(a b) }", False),
    ],
)
def test_formatting_and_directives_to_linters_are_upkeep(name, before, after, same):
    assert not same_code(name, before, after)
    assert same_code(name, before, after, with_upkeep=False) is same


PARTS = {
    Part.PROSE: """assets/demo.png
        README.md CHANGES LICENSE.txt DESIGN.md docs/prompts.rst docs/usage.txt docs/logo.png
        guides/intro.md shop/README.md changelog.d/12.md .github/SUPPORT.md""",
    Part.UPKEEP: """requirements.txt docs/requirements.txt requirements/dev.txt CMakeLists.txt docs/conf.py
        setup.py pyproject.toml web/package.json uv.lock .github/workflows/ci.yml .gitignore AGENTS.md
        shop/.eslintrc scripts/release.py examples/basic.py eslint.config.mjs
        lint-staged.config.ts stryker.json""",
    Part.PRODUCT: """shop/setup.py shop/help.md shop/docs/help.md src/rules/one.md prompts/system.md words.txt
        templates/README.md templates/package.json system_prompt.md greeting.md rates.json config.yaml .env
        bin/todo shop/notes.txt rules/one.md tools/search.py app.config.js shop/version.txt shop/.rates
        assets/logo.png assets/unnamed.png""",
}


def test_files_are_sorted_into_prose_upkeep_and_product(tmp_path):
    trees = Trees(tmp_path / "trees.git")
    code = b'from tools import search\nopen("greeting.md"), glob("rules/*")  # as in "DESIGN.md"\n'
    code += b'open(".rates")\n'
    start = trees.edit(trees.empty, {"shop/cart.py": code, "shop/a.py": b"a = 1", "VERSION": b"1.0\n"})
    tools = b'{"devDependencies": {"lint-staged": "1", "@stryker/core": "1"}, "dependencies": {"app": "1"}}'
    shown = {"SHOWN.md": b"![](assets/demo.png) ![](assets/logo.png)", "index.html": b"<img src=logo.png>"}
    start = trees.edit(start, {"package.json": tools, **shown})
    added = {path: b"x = 1\n" for paths in PARTS.values() for path in paths.split()}
    tree = trees.edit(start, added | {"shop/a.py": b"a = 1  # one", "VERSION": b"1.1\n"})
    files = ChangedFiles(trees, start, tree, backported=start)
    assert set(files.beyond(Part.UPKEEP)) == set(PARTS[Part.PRODUCT].split())
    assert set(files.beyond(Part.PROSE)) - set(files.beyond(Part.UPKEEP)) == {
        "VERSION",
        *PARTS[Part.UPKEEP].split(),
    }


def test_a_module_that_the_product_imports_is_product_whatever_its_name(tmp_path):
    trees = Trees(tmp_path / "trees.git")
    readers = {"shop/cart.py": b"from shop import test_mode", "conftest.py": b"from shop import test_cart"}
    start = trees.edit(trees.empty, readers | {"tests/base.py": b"import test_cart"})
    tree = trees.edit(start, {"shop/test_mode.py": b"x = 1", "shop/test_cart.py": b"x = 1"})
    assert ChangedFiles(trees, start, tree, backported=tree).beyond(Part.UPKEEP) == ["shop/test_mode.py"]


@pytest.mark.parametrize(
    ("path", "old", "new", "changes"),
    [
        ("a.py", "RATE = 2", "RATE = -2", True),
        ("a.py", "rate = 2 * 3", "rate = 2 + 3", True),
        ("a.py", "rate = 2", "rate = 2\nrate += 1", True),
        ("a.py", "rate = 2\nrate += 1", "rate = 2", True),
        ("a.py", "rates = {'a': 1, 'b': 2}", "rates = {'a': 2, 'b': 1}", True),
        ("a.py", "rates = {}", "rates = {}\nrates['a'] = 1", True),
        ("a.py", "rates = [1]", "rates = [1]\nrates.clear()", True),
        ("a.py", "mode = decimal.ROUND_UP", "mode = decimal.ROUND_DOWN", True),
        ("a.py", "def neg(a):\n    return -a", "def neg(a):\n    return -a\nneg = abs", True),
        (
            "a.py",
            "class A:\n    n = 1\nclass B:\n    n = 1",
            "class A:\n    n = -1\nclass B:\n    n = 1",
            True,
        ),
        ("a.py", "rounded = floor", "rounded = ceil", True),
        ("a.js", "exports.round = Math.floor", "exports.round = Math.ceil", True),
        ("a.py", "Rows = typing.List", "Rows = list", False),
        ("a.py", "def f(): ...\nrun = f", "def g(): ...\nrun = g", False),
        ("a.js", "let rate = 2", "let rate = 2\nrate *= 2", True),
        ("a.js", "exports.rate = 2", "exports.rate = -2", True),
        ("a.py", "A = 1\nB = A * 2", "ONE = 1\nB: int = (\n    ONE * 2\n)", False),
        ("a.py", "names = set(['a'])", 'names = {"a"}', False),
        ("a.py", "Id = Optional[int]", "Id = int | None", False),
        ("a.py", "neg = lambda a: 0 - a", "def neg(a):\n    return -a", False),
        ("a.py", "if old:\n    n = 1\nelse:\n    n = 2", "n = 2", False),
        ("a.py", "class A:\n    n = 1", "class A:\n    n = 1\nclass B:\n    n = 2", False),
        ("a.js", "function neg(a) { return 0 - a }", "const neg = (a) => -a", False),
        ("a.js", "function NEG(a) { return 0 - a }", "const NEG = (a) => -a", False),
        ("a.js", "var URL = require('url').URL", "const URL = require('url').URL", False),
    ],
)
def test_a_name_that_is_set_in_another_way_is_a_changed_value(path, old, new, changes):
    assert bool(changed_values(ChangedFile(path, old.encode(), new.encode(), []))) is changes
