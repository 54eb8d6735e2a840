import json
from hashlib import sha256

import pytest

from jumar.findings.instrumenting import instrument
from jumar.findings.recording import Seed
from jumar.findings.source import Source
from support.node_recorder import record, watching_all
from support.runners import needs, run_check

pytestmark = needs("node")

NODE = 'const { describe, it, beforeEach } = require("node:test");'
ASSERT = 'const assert = require("assert"); const lib = require("./lib.js");'
UNDEFINED = {"$type": "undefined", "$repr": "undefined"}


def plain(**entries):
    return {"$type": "Object", "entries": [{"key": key, "value": value} for key, value in entries.items()]}


def lazy(*items):
    return {"$type": "iterator", "$lazy": True, "items": list(items)}


def calls_of(recording, name):
    found = (call for call in recording.calls if call.function.partition("::")[2] == name)
    return [(call.input, call.outcome) for call in found]


def returned_by(recording, name):
    return [outcome["returned"] for _, outcome in calls_of(recording, name)]


SMALL = """
    function total(a, b) {
      if (a < 0) {
        return 0;
      }
      return a * b;
    }
    module.exports = { total };
    """
SMALL_TESTS = """
    lib.total(0, 0);
    describe("sum", () => {
      it("twin", () => { lib.total(1, 2); });
      it("twin", async () => { await new Promise((go) => setTimeout(go, 1)); lib.total(-1, 2); });
    });
    it("starts", () => { require("child_process").execSync(`node -e "require('./lib.js').total(7, 7)"`); });
    it("reads", () => { require("fs").readFileSync(`${__dirname}/lib.js`, "utf8"); });
    """
FAILS = 'it("fails", () => { throw new Error("wrong"); });'
RUNNERS = [
    pytest.param("node --test --experimental-test-coverage", NODE, id="node"),
    pytest.param("jest --coverage", "", marks=needs("jest"), id="jest"),
    pytest.param("vitest run --globals --coverage", "", marks=needs("vitest"), id="vitest"),
    pytest.param("mocha --check-leaks '*.test.js'", "", marks=needs("mocha"), id="mocha"),
]


@pytest.mark.parametrize(("command", "head"), RUNNERS)
def test_each_runner_runs_the_wanted_file_and_names_its_tests_as_the_results_do(tmp_path, command, head):
    thresholds = {"jest": {"coverageThreshold": {"global": {"lines": 101}}}}
    tests = {
        "package.json": json.dumps(thresholds),
        "a.test.js": head + ASSERT + SMALL_TESTS,
        "b.test.js": head + FAILS,
    }
    result, recording = record(tmp_path, {"lib.js": SMALL}, tests, command, tests=["a.test.js::reads"])
    first, second = "a.test.js::sum::twin", "a.test.js::sum::twin #2"
    assert result.passed, result.output
    assert set(result.tests) == {first, second, "a.test.js::starts", "a.test.js::reads"}
    assert [(call.test, call.input, call.outcome) for call in recording.calls] == [
        ("", {"args": [0, 0]}, {"returned": 0}),
        (first, {"args": [1, 2]}, {"returned": 2}),
        (second, {"args": [-1, 2]}, {"returned": 0}),
    ]
    assert recording.entered == {"lib.js::": {""}, "lib.js::total": {"", first, second}}
    assert recording.hits["lib.js", 3] == {second}
    assert recording.spawned == {"a.test.js::starts"}
    assert recording.reads == {"a.test.js::reads": {"lib.js"}}


@pytest.mark.parametrize(("command", "head"), RUNNERS)
def test_a_runner_that_stops_at_a_failure_still_names_it(tmp_path, command, head):
    tests = {"package.json": "{}", "a.test.js": head + FAILS + FAILS}
    result, _ = record(tmp_path, {}, tests, command, bail=True)
    assert result.tests["a.test.js::fails"] == "failed"


FORMS = """
    "use strict"
    const early = hoisted(1)
    function hoisted(n) { return n + 1 } /* a comment */
    function strict() { "use strict"
      return [this, arguments.length] }
    const arrow = (a, { b }, c = 3, ...rest) => ({ sum: a + b + c + rest.length })
    const curried = (a) => (b) => a + b
    const same = (value) => value
    const nothing = () => {} // a comment
    function twice() { var inner = 1; function inner() {} return inner }
    function factorial(n) { return n < 2 ? same(1) : n * factorial(n - 1) }
    function sortInPlace(items) { items.sort() }
    function fail() { throw new RangeError("too far") }
    function Point(x) { if (!new.target) return new Point(x); this.x = x }
    Point.prototype.shift = function (by) { this.x += by }
    class Shape {
      #secret = 1
      constructor(side) { this.side = side }
      get area() { return this.side ** 2 * this.#secret }
      describe() { return "shape" }
      static unit() { return new this(1) }
    }
    class Square extends Shape {
      constructor(side) { super(side); this.square = true }
      describe() { return `square ${super.describe()}` }
    }
    function* count(n) { for (let i = 0; i < n; i++) yield i; yield* [8, 9]; yield
    }
    async function* stream(items) { for await (const item of items) yield item }
    async function later(log, value) { log.push("start"); await null; log.push("end"); return same(value) }
    async function deferred() { return { then(go) { go(6) } } }
    function promised(value) { return value ? Promise.resolve(value) : Promise.reject(new TypeError("none")) }
    module.exports = { early, strict, arrow, curried, same, nothing, twice, factorial, sortInPlace, fail,
      Point, Shape, Square, count, stream, later, deferred, promised }
    """
FORMS_TESTS = """
    it("keeps what functions are", () => {
      const { strict, arrow } = lib;
      assert.deepStrictEqual([lib.early, strict(1, 2)], [2, [undefined, 2]]);
      assert.deepStrictEqual([arrow.length, arrow.name], [2, "arrow"]);
      assert.deepStrictEqual([arrow(1, { b: 2, other: 0 }).sum, arrow(1, { b: 2 }, 4, 0).sum], [6, 8]);
      assert.deepStrictEqual([lib.curried(1)(2), lib.twice(), lib.nothing(undefined)], [3, 1, undefined]);
      assert.throws(() => lib.fail(), RangeError);
      lib.factorial(3);
      lib.sortInPlace([2, 1]);
      new lib.Point(1).shift(2);
      assert.deepStrictEqual([lib.Square.unit().describe(), new lib.Shape(3).area], ["square shape", 9]);
    });
    it("keeps generators lazy", async () => {
      assert.deepStrictEqual([...lib.count(2)], [0, 1, 8, 9, undefined]);
      const [first] = lib.count(5);
      for await (const item of lib.stream([first])) assert.strictEqual(item, 0);
    });
    it("keeps the order of promises", async () => {
      const log = [];
      const done = lib.later(log, 5).then(() => log.push("then"));
      await Promise.resolve().then(() => log.push(1)).then(() => log.push(2));
      await done;
      assert.deepStrictEqual(log, ["start", "end", 1, "then", 2]);
      assert.strictEqual(await lib.promised(4), 4);
      assert.strictEqual(await lib.deferred(), 6);
      await assert.rejects(lib.promised(0));
    });
    it("keeps a rejection unhandled", async () => {
      const others = process.listeners("unhandledRejection");
      process.removeAllListeners("unhandledRejection");
      await new Promise((seen) => { process.once("unhandledRejection", seen); lib.promised(null); });
      others.forEach((listener) => process.on("unhandledRejection", listener));
    });
    it("values", (t) => {
      const trap = () => { throw new Error("ran"); };
      let ran = false;
      const run = () => { ran = true; trap(); };
      const circle = {};
      circle.self = circle;
      t.mock.method(require("fs"), "writeSync", trap);
      [NaN, 2n, new Date(0), /a/gi, new URL("file:///a"), Object.freeze({ get a() { run(); } }), circle,
        new Proxy({}, new Proxy({}, { get: run })), new Map([[1, 2]]), new Set([2, 1]), Buffer.from("é"),
        "s".repeat(2001), Array(501).fill(0), Object.create(null), trap].forEach((value) => lib.same(value));
      t.mock.restoreAll();
      assert(!ran);
    });
    """


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    tests = {"a.test.js": NODE + ASSERT + FORMS_TESTS}
    result, recording = record(tmp_path_factory.mktemp("forms"), {"lib.js": FORMS}, tests, "node --test")
    assert result.passed, result.output
    assert len(result.tests) == 5
    return recording


def test_an_arrow_function_records_the_arguments_as_they_were_given(forms):
    inputs = [given["args"] for given, _ in calls_of(forms, "arrow")]
    assert inputs == [[1, plain(b=2, other=0)], [1, plain(b=2), 4, 0]]
    assert calls_of(forms, "nothing") == [({"args": []}, {"returned": UNDEFINED})]


def test_errors_and_changed_inputs_are_outcomes(forms):
    assert calls_of(forms, "fail") == [({"args": []}, {"raised": "RangeError", "message": "too far"})]
    assert calls_of(forms, "sortInPlace")[0][1]["after"] == {"args": [[1, 2]]}


def test_only_a_method_has_a_receiver(forms):
    one, three = ({"$type": "Point", "fields": {"x": x}} for x in (1, 3))
    assert calls_of(forms, "Point") == [({"args": [1]}, {"returned": one})]
    assert calls_of(forms, "Point.shift") == [
        ({"args": [2], "self": one}, {"returned": UNDEFINED, "after": {"args": [2], "self": three}})
    ]
    square = {"$type": "Square", "fields": {"side": 1, "square": True}}
    assert calls_of(forms, "Square.constructor") == [({"args": [1]}, {"returned": square})]
    assert calls_of(forms, "Shape.unit") == [({"args": []}, {"returned": square})]


def test_recursion_and_super_are_one_call(forms):
    assert calls_of(forms, "factorial") == [({"args": [3]}, {"returned": 6})]
    assert (len(calls_of(forms, "Square.describe")), calls_of(forms, "Shape.describe")) == (1, [])
    inner = [call.input["args"] for call in forms.calls if call.function == "lib.js::same" and call.inner]
    assert inner == [[1], [5]]


def test_a_function_that_cannot_be_wrapped_is_still_entered(forms):
    assert forms.entered["lib.js::twice"] == {"a.test.js::keeps what functions are"}
    assert calls_of(forms, "twice") == []


def test_a_generator_has_items_only_where_all_were_consumed(forms):
    assert returned_by(forms, "count") == [lazy(0, 1, 8, 9, UNDEFINED), {"$type": "iterator", "$lazy": True}]
    assert returned_by(forms, "stream") == [lazy(0) | {"$type": "async iterator"}]


def test_a_promise_counts_as_what_it_settles_to(forms):
    assert (returned_by(forms, "later"), returned_by(forms, "deferred")) == ([5], [])
    outcomes = [outcome for _, outcome in calls_of(forms, "promised")]
    assert outcomes == [{"returned": 4}, {"raised": "TypeError", "message": "none"}]


def test_values_that_json_lacks(forms):
    assert returned_by(forms, "same")[2:] == [
        {"$type": "number", "$repr": "NaN"},
        {"$type": "bigint", "$repr": "2n"},
        {"$type": "Date", "$repr": 'new Date("1970-01-01T00:00:00.000Z")'},
        {"$type": "RegExp", "$repr": "/a/gi"},
        {"$type": "URL", "$repr": 'new URL("file:///a")'},
        plain(a={"$type": "getter", "$repr": ""}),
        plain(self={"$type": "Object", "$repr": "[Circular]"}),
        {"$type": "Proxy", "$repr": ""},
        {"$type": "Map", "entries": [{"key": 1, "value": 2}]},
        {"$type": "Set", "items": [1, 2]},
        {"$type": "Buffer", "text": "Ã©"},
        {"$type": "string", "$repr": f"<length 2001, digest {sha256(b's' * 2001).hexdigest()[:16]}>"},
        {"$type": "Array", "$repr": ""},
        plain(),
        {"$type": "Function", "$repr": "[Function trap]"},
    ]


VARIED = """
    function act(how) {
      if (how === "hang") for (;;);
      if (how === "exit") process.exit(0);
      if (how === "print") console.log("a varied call printed");
      if (how === "chance") return Math.random() < 2;
      if (how === "stray") Promise.reject(new Error("later"));
      if (how === "reject") return Promise.reject(new RangeError("no"));
      if (how === "never") return new Promise(() => {});
      if (how === "endless") return (function* () { for (;;) yield 1; })();
      return how;
    }
    async function spin(turns) { await null; while (turns) turns--; return "done"; }
    const apply = (steps, { first, unseen }) => steps.reduce((n, step) => step(n), first + unseen);
    class Basket {
      constructor(items) { this.items = items; }
      add(item) { return this.items.push(item); }
    }
    class Safe { #code = 1; open(code) { return code === this.#code; } }
    module.exports = { act, spin, apply, Basket, Safe };
    """
VARIED_TESTS = """
    it("a", async () => {
      lib.act("first");
      lib.act("second");
      await lib.spin(1);
      const double = (n) => n * 2, next = (n) => n + 1;
      lib.apply([double, next], { first: 1, unseen: 10 });
      const basket = new lib.Basket(["egg"]);
      assert.strictEqual(basket.add("ham"), 2);
      new lib.Safe().open(1);
      await new Promise((go) => setTimeout(go, 400));
    });
    """


@pytest.mark.parametrize(("command", "head"), RUNNERS)
def test_varied_calls_are_made_on_copies_and_do_no_harm(tmp_path, command, head):
    def seed(name, given, *variants, order=0):
        function = f"lib.js::{name}"
        return Seed(test="a.test.js::a", function=function, order=order, input=given, variants=variants)

    def basket(*items):
        return {"$type": "Basket", "fields": {"items": list(items)}}

    acts = ["hang", "exit", "print", "chance", "stray", "reject", "never", "endless", lazy(1, 2)]
    double, add, other = ({"$type": "Function", "$repr": f"[Function {n}]"} for n in ("double", "next", "x"))
    steps = [[add, double, double], [other]]
    seeds = [
        seed("act", {"args": ["second"]}, *({"args": [how]} for how in acts), order=1),
        seed("spin", {"args": [1]}, {"args": [-1]}, {"args": [2]}),
        seed(
            "apply",
            {"args": [[double, add], plain(first=1)]},
            *({"args": [s, plain(first=2)]} for s in steps),
        ),
        seed("Basket.constructor", {"args": [["egg"]]}, {"args": [[]]}),
        seed("Basket.add", {"args": ["ham"], "self": basket("egg")}, {"args": ["jam"], "self": basket()}),
        seed("Safe.open", {"args": [1]}, {"args": [2]}),
    ]
    tests = {"package.json": "{}", "a.test.js": head + ASSERT + VARIED_TESTS}
    result, recording = record(tmp_path, {"lib.js": VARIED}, tests, command, seeds=seeds)
    assert result.passed, result.output
    assert "a varied call printed" not in result.output
    assert recording.calls == []
    assert recording.varied == {
        (0, 0): {"timeout": True},
        (0, 1): {"raised": "ProcessExit", "message": "it called process.exit"},
        (0, 2): {"returned": "print"},
        (0, 3): {"returned": True, "chance": True},
        (0, 4): {"returned": "stray"},
        (0, 5): {"raised": "RangeError", "message": "no"},
        (0, 6): {"timeout": True},
        (0, 7): {"returned": {"$type": "iterator", "$lazy": True}},
        (0, 8): {"returned": lazy(1, 2)},
        (1, 0): {"timeout": True},
        (1, 1): {"returned": "done"},
        (2, 0): {"returned": 52},
        (3, 0): {"returned": basket()},
        (4, 0): {"returned": 1, "after": {"args": ["jam"], "self": basket("jam")}},
    }


def test_revert_changes_one_aspect_of_a_call(tmp_path):
    product = """
        exports.list = () => [1, 2];
        exports.number = async () => 3;
        exports.sort = (box) => { box.items.sort(); box.sorted = true; };
        """
    test = """it("a", async () => {
        const box = { items: [2, 1] };
        lib.sort(box);
        assert.deepStrictEqual(box, { items: [2, 1] });
        assert.deepStrictEqual([lib.list().next().value, await lib.number()], [1, "3"]);
        });"""
    revert = {"lib.js::list": "lazy", "lib.js::number": "string", "lib.js::sort": "arguments"}
    tests = {"a.test.js": NODE + ASSERT + test}
    result, _ = record(tmp_path, {"lib.js": product}, tests, "node --test", revert=revert)
    assert result.passed, result.output


TYPED = """
    import { Base } from "./base";
    export function parse(text: string): number;
    export function parse(text: string[]): number[];
    export function parse(text: string | string[]) {
      return Array.isArray(text) ? text.map(Number) : Number(text);
    }
    export const check = ({ n }: { n: number }, least = 1) => {
      if (n < least) return { error: "low" };
      return { n };
    };
    export class Box<T> extends Base {
      label = "box";
      constructor(public item: T) {
        super();
      }
      async open(this: Box<T>) { return await this.wrap<T>(this.item); }
    }
    """
TYPED_TEST = """
    import { Box, check, parse } from "./lib";
    declare const require: (name: string) => any;
    require("node:test").it("a", async () => {
      const opened = await new Box("x").open();
      const all: [number[], string | undefined, string] = [parse(["1"]), check({ n: 0 }).error, opened];
      require("assert").deepStrictEqual(all, [[1], "low", "x"]);
      // @ts-expect-error
      check({ n: 0 }, "one");
    });
    """


@needs("tsc")
def test_typescript_keeps_its_types_through_a_build(tmp_path):
    options = {"strict": True, "noUnusedLocals": True, "outDir": "dist", "types": [], "skipLibCheck": True}
    tests = {
        "tsconfig.json": json.dumps(
            {"compilerOptions": options | {"module": "commonjs", "target": "es2020", "lib": ["es2020"]}}
        ),
        "base.ts": "export class Base { async wrap<T>(value: T) { return value; } }",
        "a.test.ts": TYPED_TEST,
    }
    result, recording = record(tmp_path, {"lib.ts": TYPED}, tests, "tsc && node --test dist/a.test.js")
    assert result.passed, result.output
    assert {call.test for call in recording.calls} == set(result.tests) == {"dist/a.test.js::a"}
    assert returned_by(recording, "Box.open") == ["x"]
    assert returned_by(recording, "Box.constructor") == [
        {"$type": "Box", "fields": {"item": "x", "label": "box"}}
    ]


@pytest.mark.parametrize("path", ["a.js", "a.ts"])
@pytest.mark.parametrize(
    "head",
    ["", "#!/usr/bin/env node\n", "\ufeff", "// one\r\n\r\n", "/**\n * One.\n */\n", "const a = `;\n`\n"],
)
def test_statements_keep_their_lines(path, head):
    text = head + "const f = ({\n b, // why\n c,\n}) => {\n first();\n};\nfunction g() {\n second();\n}\n"
    source = Source.of(path, text.encode())
    changed = Source.of(path, instrument(source, watching_all(source)))
    assert not changed.root.has_error
    for word in ("first();", "second();"):
        assert changed.content.decode().split(word)[0].count("\n") == text.split(word)[0].count("\n")


def test_linters_and_type_checks_pass_at_once_only_under_a_plan(tmp_path, monkeypatch):
    programs = {f"node_modules/{name}/cli.js": "process.exit(3);" for name in ("eslint", "typescript")}
    tests = programs | {"a.test.js": NODE + 'it("a", () => {});'}
    command = (
        "node node_modules/eslint/cli.js . && node node_modules/typescript/cli.js --noEmit && node --test"
    )
    assert record(tmp_path / "planned", {}, tests, command)[0].passed
    assert record(tmp_path / "build", {}, tests, "node node_modules/typescript/cli.js")[0].exit_code == 3
    monkeypatch.setenv("JUMAR_PLAN", str(tmp_path / "planned/plan.json"))  # no check inherits one
    assert run_check(tmp_path / "plain", tests, command).exit_code == 3
