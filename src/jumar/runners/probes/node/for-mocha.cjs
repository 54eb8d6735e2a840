// Listens to Mocha's runner, whichever reporter the user has chosen.
"use strict";
const { existsSync, realpathSync } = require("fs");
const { resolve } = require("path");
const { inspect } = require("util");
const { mochaName, titlesOf } = require("./mocha-names.cjs");
const { plan, seededMilliseconds, wantedFiles } = require("./plan.cjs");
const { checkAssert, claim, emit } = require("./session.cjs");

const PROGRAM = /^(.*\/mocha)\/(bin\/_?mocha(\.c?js)?|lib\/cli\/cli\.c?js)$/;
const RUNS_NO_TEST = /^(-h|--help|-V|--version|--(list-)?(reporters|interfaces)|init)$/;
const HOOKS = ["_beforeAll", "_beforeEach", "_afterEach", "_afterAll"];

const script = process.argv[1] || "";
const home = /mocha/.test(script) && existsSync(script) && PROGRAM.exec(realpathSync(script))?.[1];
let folder;
let unloaded = 0;

// Mocha may start itself again with options for Node. So the process that comes to load the project claims.
function start() {
  if (folder) return;
  folder = claim("mocha");
  process.on("exit", () => checkAssert(folder));
  if (!plan) return;
  require("./recorder.cjs").recordInWorkers();
  require("./current-test.cjs").followMocha(require(home));
}

// Replaces a method, where this version has it, by `wrapper`, whose first argument calls the original.
function wrap(owner, name, wrapper) {
  const original = owner[name];
  if (!original) return;
  owner[name] = function (...given) {
    return wrapper.call(this, original.bind(this), ...given);
  };
}

function listen() {
  const Mocha = require(home);
  const starting = (original, ...given) => (start(), original(...given));
  const helpers = `${home}/lib/cli/run-helpers.js`;
  if (existsSync(helpers)) wrap(require(helpers), "handleRequires", starting);
  wrap(Mocha.Suite.prototype, "bail", (bail, ...given) => bail(...given.map(() => Boolean(plan?.bail))));
  wrap(Mocha.prototype, "loadFilesAsync", loadEach);
  wrap(Mocha.prototype, "run", run);
  if (seededMilliseconds) {
    wrap(Mocha.Runnable.prototype, "timeout", (timeout, ...given) => timeout(...given.map(() => seededMilliseconds)));
  }
}

// Mocha runs no test at all if one file cannot be loaded. Report that file, and go on.
async function loadEach(load, ...given) {
  start();
  const { files } = this;
  for (const file of files) {
    this.files = [file];
    try {
      await load(...given);
    } catch (error) {
      unloaded++;
      console.error(error);
      emit(folder, "broken", resolve(file), "", inspect(error));
      discard(this.suite, resolve(file));
    }
  }
  this.files = files;
}

// Empties what a file defined. Its suites stay: if one of them threw, those of later files are put inside it.
function discard(suite, file) {
  suite.tests = suite.tests.filter((test) => test.file !== file);
  if (suite.file === file && !suite.root) {
    suite.title = "";
    for (const hooks of HOOKS) suite[hooks] = [];
  }
  for (const inner of suite.suites) discard(inner, file);
}

// Every file is loaded, since any of them may hold hooks for all tests.
function keepWanted(suite) {
  suite.tests = suite.tests.filter((test) => !test.file || wantedFiles.includes(resolve(test.file)));
  suite.suites.forEach(keepWanted);
}

function run(original, done) {
  start();
  this.options.bail = Boolean(plan?.bail);
  this.suite.bail(this.options.bail);
  if (wantedFiles) keepWanted(this.suite);
  const runner = original((failures) => done?.(failures + unloaded));
  report(runner);
  return runner;
}

function report(runner) {
  const reported = new Set();
  const record = (test, outcome, text = "") => {
    reported.add(test.retriedTest?.() ?? test);
    emit(folder, "part", test.file ? resolve(test.file) : "", mochaName(test), outcome, text);
  };
  const stopped = new Map(); // by suite: why one of its hooks failed
  runner.on("pass", (test) => record(test, "passed"));
  runner.on("pending", (test) => record(test, "skipped"));
  runner.on("fail", (item, error) => {
    const text = error?.stack || inspect(error);
    if (item.type === "test") return record(item, "failed", text);
    if (item.parent?.eachTest && /^"before/.test(item.title)) stopped.set(item.parent, text);
    else emit(folder, "broken", item.file ? resolve(item.file) : "", item.parent ? titlesOf(item.parent) : "", text);
  });
  runner.on("suite end", (suite) => {
    if (!stopped.has(suite)) return;
    suite.eachTest((test) => reported.has(test) || record(test, test.isPending() ? "skipped" : "failed", stopped.get(suite)));
  });
  runner.once("end", () => runner._abort || emit(folder, "end"));
}

if (home && !process.execArgv.includes("--test") && !process.argv.slice(2).some((word) => RUNS_NO_TEST.test(word))) {
  listen();
}
