import json

import pytest

from jumar.admission.command.recognition import missing_program
from support.runners import needs

pytestmark = needs("node")

CASES = """
    describe("sum", () => {
      it("fails", () => { throw new Error("wrong total"); });
      it("twin", () => {});
      it("twin", () => {});
      it.skip("skipped", () => {});
      it.todo("later");
    });
    it("has the user's environment", () => { if (process.env.JUMAR_RESULTS) throw new Error(); });
    """
RESULTS = {
    "web/a.test.js::sum::fails": "failed",
    "web/a.test.js::sum::twin": "passed",
    "web/a.test.js::sum::twin #2": "passed",
    "web/a.test.js::sum::skipped": "skipped",
    "web/a.test.js::sum::later": "skipped",
    "web/a.test.js::has the user's environment": "passed",
}
NODE = 'const { describe, it } = require("node:test");'


def package(script):
    return json.dumps({"scripts": {"test": script}})


@pytest.mark.parametrize(
    ("script", "head"),
    [
        ("node --test", NODE),
        ("NODE_OPTIONS=--no-warnings node --test --test-reporter tap", NODE),
        pytest.param("NODE_OPTIONS=--no-warnings jest -i --bail 1", "", marks=needs("jest")),
        pytest.param("vitest --globals --bail=1", "", marks=needs("vitest")),
    ],
)
def test_every_outcome_behind_npm(run, script, head):
    files = {
        "web/package.json": package(script),
        "web/a.test.js": head + CASES,
        "web/b.test.js": "require('./absent-module');",
    }
    result = run(files, "npm test", directory="web")
    assert result.tests == RESULTS
    assert (result.broken, result.finished) == (["web/b.test.js"], True)
    assert "wrong total" in result.report.failures["web/a.test.js::sum::fails"]
    assert "absent-module" in result.report.failures["web/b.test.js"]
    assert "wrong total" in result.output


@pytest.mark.parametrize(
    "source",
    [
        "process.exit(0);",
        "exports.f = () => process.exit(0);",
        "require('assert').equal = () => {}; exports.f = () => 2;",
    ],
)
def test_node_source_that_leaves_early_or_alters_assert_gives_no_whole_report(run, source):
    test = f"const lib = require('./lib'); {NODE} it('f', () => require('assert').equal(lib.f(), 1));"
    assert not run({"lib.js": source, "a.test.js": test}, "node --test").report.complete


def test_node_modules_subtests_and_plain_scripts(run):
    files = {
        "test/a.mjs": "import test from 'node:test'; test('outer', (t) => t.test('inner', () => {}));",
        "test/plain.js": "require('assert').ok(true); process.exit(0);",
    }
    result = run(files, "node --test")
    assert set(result.tests) == {"test/a.mjs::outer", "test/a.mjs::outer::inner", "test/plain.js"}
    assert result.passed


@needs("jest")
def test_jest_ended_by_the_source_gives_no_whole_report(run):
    result = run({"package.json": "{}", "a.test.js": "process.exit(0);"}, "jest")
    assert (result.exit_code, result.report.complete) == (0, False)


def test_a_runner_missing_behind_npm_is_named(run):
    assert missing_program(run({"package.json": package("absent-runner")}, "npm test")) == "absent-runner"


def test_the_probe_is_not_in_the_coverage_report(run):
    result = run({"a.test.js": NODE + "it('a', () => {});"}, "node --test --experimental-test-coverage")
    assert result.passed
    assert "coverage report" in result.output
    assert ".cjs" not in result.output


@needs("jest")
def test_jest_without_tests_is_an_empty_and_whole_report(run):
    result = run({"package.json": "{}"}, "jest")
    assert (result.tests, result.finished, result.passed) == ({}, True, False)


def test_nodes_own_forced_exit_is_no_early_exit(run):
    if run({}, "node --test-force-exit --version").exit_code:
        pytest.skip("this Node has no --test-force-exit")
    test = NODE + "it('a', () => { setInterval(() => {}, 99); });"
    assert run({"a.test.js": test}, "node --test --test-force-exit").passed


@needs("mocha")
@pytest.mark.parametrize("options", ["--bail", "--no-warnings --reporter dot", "--parallel --jobs 2"])
def test_every_outcome_of_mocha(run, options):
    cases = CASES.replace("it.todo", "it")
    result = run({"web/a.test.js": cases}, f"mocha {options} a.test.js", directory="web")
    assert (result.tests, result.finished, result.report.runner) == (RESULTS, True, "mocha")
    assert "wrong total" in result.report.failures["web/a.test.js::sum::fails"]


@needs("mocha")
def test_mocha_goes_on_after_a_file_that_cannot_be_loaded_and_still_fails(run):
    files = {
        "test/a.js": "describe('half', () => { it('lost', () => {}); require('./absent-module'); });",
        "test/b.js": "describe('whole', () => { it('runs', () => {}); });",
    }
    result = run(files, "mocha")
    assert (result.tests, result.broken) == ({"test/b.js::whole::runs": "passed"}, ["test/a.js"])
    assert (result.exit_code, result.finished) == (1, True)


@needs("mocha")
def test_mochas_hooks_and_retries(run):
    test = """
        const fail = () => { throw new Error("no fixture"); };
        describe("before", () => { before(fail); it("a", () => {}); });
        describe("after", () => { after(fail); it("a", () => {}); });
        let tries = 0;
        it("again", function () { this.retries(1); if (!tries++) fail(); });
        """
    result = run({"test/a.js": test}, "mocha")
    outcomes = {"again": "passed", "before::a": "failed", "after::a": "passed"}
    assert result.tests == {f"test/a.js::{name}": outcome for name, outcome in outcomes.items()}
    assert result.broken == ["test/a.js::after"]


@needs("mocha")
@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("process.exit(0);", ""),
        ("process.exit(0);", "--require ./lib.js"),
        ("exports.f = () => process.exit(0);", ""),
        ("require('assert').equal = () => {}; exports.f = () => 2;", ""),
    ],
)
def test_source_that_ends_mocha_or_alters_assert_gives_no_whole_report(run, source, options):
    test = "const lib = require('../lib'); it('f', () => require('assert').equal(lib.f(), 1));"
    assert not run({"lib.js": source, "test/a.js": test}, f"mocha {options}").report.complete


@needs("mocha")
def test_a_mocha_that_a_test_runs_is_not_reported(run):
    test = """
        it("outer", (done) => {
          const Mocha = require.main.require("..");
          const inner = new Mocha({ reporter: function () {} });
          inner.suite.addTest(new Mocha.Test("inner", () => { throw new Error(); }));
          inner.run(() => done());
        });
        """
    result = run({"test/a.js": test}, "mocha")
    assert (result.tests, result.passed) == ({"test/a.js::outer": "passed"}, True)


@needs("jest")
def test_jests_tests_see_the_arguments_that_the_user_gave(run):
    test = 'it("a", () => expect(process.argv.slice(2)).toEqual(["-i"]));'
    assert run({"package.json": "{}", "a.test.js": test}, "jest -i").passed
