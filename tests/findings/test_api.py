"""What a patch takes from a project's public API, read from syntax alone."""

import json

import pytest

from jumar.findings.api import Api, is_public
from jumar.findings.patch import Patch
from jumar.workspace.trees import Trees

REFUND = "def refund(order, reason=None):\n    return order\n"
TOTAL = "def total(a, b):\n    return a * b\n"
CARGO = {"Cargo.toml": '[package]\nname = "shop"\n'}


def gone(name):
    return [f"{name} is gone, and was public."]


GONE = gone("refund")


@pytest.fixture(scope="module")
def patch(tmp_path_factory):
    trees = Trees(tmp_path_factory.mktemp("store") / "trees")

    def make(files, edits):
        old = trees.edit(trees.empty, {path: text.encode() for path, text in files.items()})
        new = trees.edit(old, {path: None if text is None else text.encode() for path, text in edits.items()})
        return Patch(trees, old, new)

    return make


@pytest.fixture
def lost(patch):
    return lambda files, edits: [loss.message for loss in Api(patch(files, edits)).losses()]


def package(**fields):
    return {"package.json": json.dumps(fields)}


@pytest.mark.parametrize(
    ("path", "before", "after", "messages"),
    [
        ("shop.py", REFUND + TOTAL, TOTAL, GONE),
        ("shop.py", REFUND, None, GONE),
        ("src/shop/price.py", REFUND, "", GONE),
        ("shop.py", "RATE = 1\nlog = 2\nT = TypeVar('T')\nimport os\n", "", gone("RATE")),
        ("shop.py", "def _refund(): ...\n", "", []),
        ("_shop.py", REFUND, "", []),
        ("scripts/shop.py", REFUND, "", []),
        ("shop.py", "__all__ = ['total']\n" + REFUND + TOTAL, "__all__ = ['total']\n" + TOTAL, []),
        ("shop.py", "__all__ = ['refund']\n" + REFUND, "__all__ = ['refund']\n", GONE),
        (
            "shop.py",
            "__all__ = ['refund']\n" + REFUND,
            "__all__ = []\n" + REFUND,
            ["refund is no longer public."],
        ),
        ("shop.py", REFUND, "__all__ = []\n" + REFUND, []),
        ("shop.py", REFUND, "from elsewhere import refund\n", []),
        ("shop.py", REFUND, "from elsewhere import *\n", []),
        ("shop.py", REFUND, REFUND.replace("refund", "repay") + "refund = repay\n", []),
        ("shop.py", REFUND, "def __getattr__(name):\n    return OLD['refund']\n", []),
        ("shop.py", REFUND, "def __getattr__(name):\n    return OLD['other']\n", GONE),
        ("shop.py", REFUND, "if new:\n    try:\n        refund = make()\n    except E: ...\n", []),
        ("shop.py", REFUND, "def (:\n", []),
        ("shop.py", "class A:\n  def f(self): ...\n", "class A: ...\n", gone("A.f")),
        (
            "shop.py",
            "class A:\n  def f(self): ...\n",
            "class _B:\n  def f(self): ...\nclass A(_B): ...\n",
            [],
        ),
        ("shop.py", "class A(dict):\n  def get(self): ...\n", "class A(dict): ...\n", []),
        ("shop.py", "class A(ABC):\n  def f(self): ...\n", "class A(ABC): ...\n", gone("A.f")),
        ("shop.py", "class A(x.Model):\n  def f(self): ...\n", "class A(x.Model): ...\n", []),
        ("shop.py", "class A(A):\n  def __repr__(self): ...\n", "class A(A): ...\n", []),
        ("shop.py", "class A:\n  @property\n  def n(s): ...\n", "class A:\n  def f(self): self.n = 1\n", []),
        ("a.js", "export function refund() {}", "function refund() {}", GONE),
        ("a.js", "export const refund = 1", "const x = 1; export { x as refund }", []),
        ("a.js", "export const { refund } = x", "", GONE),
        ("a.js", "export default function () {}", "", ["The default export is gone, and was public."]),
        ("a.js", "module.exports = { refund, total }", "module.exports = { total }", GONE),
        ("a.js", "exports.refund = 1", "const api = { refund }; module.exports = api", []),
        ("a.js", "exports.refund = 1", "Object.assign(module.exports, all)", []),
        ("a.js", "exports.refund = 1", "export const refund = 1", []),
        ("a.js", "exports.refund = 1", "// exports.refund = 1", GONE),
        ("a.js", "exports.refund = 1", "if (x) { exports.refund = 1 }", []),
        ("a.js", "exports.refund = 1", "exports[name] = 1", []),
        ("a.js", "export function f(a) { g(arguments) }", "export function f(a) {}", []),
        ("a.js", "export function f(a) {}", "export function f() { g(arguments) }", []),
        ("a.js", "export function f(a) {}", "export function f() { 'arguments' }", ["f no longer takes a."]),
        ("a.js", "module.exports = class { f() {} }", "export default class { f() {} }", []),
        ("a.js", "function A() {}; A.prototype.f = () => 1; export { A }", "export class A { f() {} }", []),
        ("a.js", "export class A { f() {} _g() {} }", "export class A {}", gone("A.f")),
        ("a.ts", "export class A { f() {} }", "class B { f() {} }; export class A extends B {}", []),
        (
            "a.ts",
            "export class A { f() {} }",
            "export class A { private f() {} }",
            ["A.f is no longer public."],
        ),
        ("a.ts", "export interface refund {}", "", GONE),
        ("a.ts", "export enum E { A, B = 2 }", "export enum E { A }", gone("E.B")),
        ("a.go", "package a\nfunc Refund() {}\nfunc x() {}\n", "package a\n", gone("Refund")),
        ("a.go", "package a\nconst (\nA = 1\nB = 2\n)\n", "package a\nvar A = 1\n", gone("B")),
        ("a.go", "package main\nfunc Refund() {}\n", "package main\n", []),
        ("internal/a/a.go", "package a\nfunc Refund() {}\n", "package a\n", []),
        (
            "a.go",
            "package a\nfunc (t *T) F() {}\ntype T struct{}\n",
            "package a\ntype T struct{}\n",
            gone("T.F"),
        ),
        (
            "a.go",
            "package a\ntype T struct{ N int }\n",
            "package a\ntype b struct{ N int }\ntype T struct{ *b }\n",
            [],
        ),
        ("src/lib.rs", "pub fn refund() {}\npub(crate) fn x() {}", "", GONE),
        ("src/lib.rs", "pub fn refund() {}", "fn refund() {}", ["refund is no longer public."]),
        ("src/lib.rs", "mod a { pub fn refund() {} }", "", []),
        ("src/lib.rs", "pub fn refund() {}", "mod a { pub fn refund() {} }\npub use a::*;", []),
        ("src/lib.rs", "pub fn refund() {}", "mod a { pub fn b() {} }\npub use self::a::{b as refund};", []),
        ("src/lib.rs", "pub fn refund() {}", "define!(refund);", []),
        ("src/lib.rs", "pub struct T;\nimpl T { pub fn f() {} }", "pub struct T;", gone("T::f")),
        ("src/lib.rs", "pub enum E { A, B }", "pub enum E { A }", gone("E::B")),
    ],
)
def test_names_in_one_file(lost, path, before, after, messages):
    assert lost(CARGO | {path: before}, {path: after}) == messages


@pytest.mark.parametrize(
    ("files", "edits", "messages"),
    [
        ({"a/__init__.py": "from ._b import refund", "a/_b.py": REFUND}, {"a/__init__.py": ""}, GONE),
        ({"a/__init__.py": "from a._b import *", "a/_b.py": REFUND}, {"a/_b.py": ""}, GONE),
        (
            {"a/__init__.py": "from .b import refund", "a/b.py": REFUND},
            {"a/__init__.py": "", "a/b.py": ""},
            GONE,
        ),
        (
            {"a/__init__.py": "from os import refund\nfrom . import b", "a/b.py": ""},
            {"a/__init__.py": ""},
            [],
        ),
        ({"a/__init__.py": "", "a/b.py": REFUND}, {"a/b.py": "from .c import refund", "a/c.py": REFUND}, []),
        ({"a/__init__.py": "", "a/b.py": REFUND}, {"a/b.py": "", "a/c.py": REFUND}, GONE),
        ({"a.py": REFUND}, {"a.py": None, "src/a/__init__.py": REFUND}, []),
        ({"a.py": REFUND}, {"a.py": "from b import *", "b.py": "from a import *"}, GONE),
        (
            {"a/__init__.py": "from ._b import total", "a/_b.py": TOTAL},
            {"a/_b.py": "def total(a): ..."},
            ["total no longer takes b."],
        ),
        (
            package(exports={".": {"import": "./dist/index.mjs"}})
            | {
                "src/index.ts": "export * from './a.js'",
                "src/a.ts": "export const refund = 1; export default 2",
            }
            | {"src/b.ts": "export const helper = 1"},
            {"src/a.ts": "", "src/b.ts": ""},
            GONE,
        ),
        (
            package(exports={"./*": "./dist/*.js"}) | {"src/a.ts": "export const refund = 1"},
            {"src/a.ts": None},
            GONE,
        ),
        (
            package(main="lib/a.js")
            | {"lib/a.js": "module.exports = require('./b')", "lib/b.js": "exports.refund = 1"},
            {"lib/b.js": ""},
            GONE,
        ),
        (package(main="missing.js") | {"a.js": "exports.refund = 1"}, {"a.js": ""}, GONE),
        ({"package.json": "[", "a.js": "exports.refund = 1"}, {"a.js": ""}, GONE),
        ({"a.js": "exports.refund = 1"}, package(main="a.js") | {"a.js": "exports.refund = 2"}, []),
        (
            package() | {"index.js": "exports.refund = 1"},
            package(main="dist/index.js") | {"index.js": None, "src/index.ts": "export const refund = 1"},
            [],
        ),
        ({"a.go": "package a\nfunc F() {}\n"}, {"a.go": None, "b.go": "package a\nfunc F() {}\n"}, []),
        (
            CARGO | {"src/lib.rs": "pub mod a;", "src/a.rs": "pub fn f() {}"},
            {"src/a.rs": None, "src/a/mod.rs": "mod b; pub use b::f;", "src/a/b.rs": "pub fn f() {}"},
            [],
        ),
        (
            CARGO
            | {"src/lib.rs": "mod a; pub struct T;", "src/a.rs": "use super::T; impl T { pub fn f() {} }"},
            {"src/a.rs": ""},
            gone("T::f"),
        ),
    ],
)
def test_names_across_files(lost, files, edits, messages):
    assert lost(files, edits) == messages


TEMPLATES = {
    "py": ("a.py", "def f({}): ..."),
    "js": ("a.js", "export const f = ({}) => 1"),
    "ts": ("a.ts", "export function f({}) {{}}"),
    "go": ("a.go", "package a\nfunc F({}) {{}}\n"),
    "rs": ("src/lib.rs", "pub fn f({}) {{}}"),
}


@pytest.mark.parametrize(
    ("language", "before", "after", "message", "example"),
    [
        ("py", "a, b=1", "a", "f no longer takes b.", "f(a, b)"),
        ("py", "a, b=1", "a, b", "f now requires b.", "f(a)"),
        ("py", "a", "a, *, b", "f has a new required parameter, b.", "f(a)"),
        ("py", "a, b: int", "a, c: int", "f has renamed its parameter b to c.", "f(a, b=b)"),
        ("py", "a, b=1", "a, c=0, b=1", "f now takes b in another position.", "f(a, b)"),
        ("py", "a, b=1", "a, *, b=1", "f now takes b only by keyword.", "f(a, b)"),
        ("py", "a", "a, /", "f now takes a only by position.", "f(a=a)"),
        ("py", "a, **options", "a", "f no longer takes **options.", "f(a, **options)"),
        ("py", "a, /", "b, /", None, None),
        ("py", "a, *, b, c", "a=0, d=1, *, c, b", None, None),
        ("py", "a, b", "*args, **options", None, None),
        ("js", "a, b", "a", "f no longer takes b.", "f(a, b)"),
        ("js", "a, { b }", "x, y, z", None, None),
        ("js", "a, b", "...all", None, None),
        ("ts", "a: A, b?: B", "a: A, b: B", "f now requires b.", "f(a)"),
        ("ts", "a: A", "a: A, b: B", "f has a new required parameter, b.", "f(a)"),
        ("ts", "a: A", "this: T, x: A, b = 1, c?: C", None, None),
        ("go", "a, b int", "a int", "F no longer takes b.", "F(a, b)"),
        ("go", "a int", "x int, more ...int", None, None),
        ("rs", "a: u8", "a: u8, b: u8", "f has a new required parameter, b.", "f(a)"),
        ("rs", "a: u8", "mut b: u8", None, None),
    ],
)
def test_signatures(patch, language, before, after, message, example):
    path, template = TEMPLATES[language]
    losses = Api(patch(CARGO | {path: template.format(before)}, {path: template.format(after)})).losses()
    assert [(loss.message, loss.example) for loss in losses] == ([(message, example)] if message else [])


def test_a_constructor_is_called_by_the_name_of_its_class(lost):
    shop = "class Cart:\n    def __init__(self, items{}): ...\n"
    assert lost({"a.py": shop.format(", tax=0")}, {"a.py": shop.format("")}) == ["Cart no longer takes tax."]


def test_a_file_that_does_not_parse_is_named(patch):
    api = Api(patch({"a.py": REFUND}, {"a.py": "def (:"}))
    assert ([*api.losses()], api.unread) == ([], {"a.py"})


def test_is_public_tells_a_public_function_from_a_helper(patch):
    python = (
        "def shown(): ...\ndef hidden(): ...\nclass A:\n  def f(s):\n    def g(): ...\n  def _h(s): ...\n"
    )
    script = "export const f = () => 1\nconst g = () => 2\nexport class A { m() {} }"
    made = patch({"a/__init__.py": "from ._b import shown, A"}, {"a/_b.py": python, "c.ts": script})
    public = {
        (file.path, function.name)
        for file in made.files
        for function in file.functions
        if is_public(made, file.path, function.name)
    }
    assert public == {("a/_b.py", "shown"), ("a/_b.py", "A.f"), ("c.ts", "f"), ("c.ts", "A.m")}


def test_a_renamed_module_is_known_by_its_new_name(patch):
    other = "def refund(x):\n    return x.y + 1\n"
    losses = Api(patch({"a.py": REFUND}, {"a.py": None, "b.py": REFUND, "c.py": other})).losses()
    assert [(loss.module, loss.renamed_to) for loss in losses] == [("a", ["b"])]


def test_a_very_long_chain_of_aliases_loses_nothing(lost):
    chain = "".join(f"f{number + 1} = f{number}\n" for number in range(2000))
    assert lost({"a.py": REFUND}, {"a.py": f"def f0(order, reason=None): ...\n{chain}refund = f2000\n"}) == []
