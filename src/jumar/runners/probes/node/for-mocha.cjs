// Listens to Mocha's runner, whichever reporter the user has chosen.
"use strict";
const { existsSync, realpathSync } = require("fs");
const { resolve } = require("path");
const { inspect } = require("util");
const { mochaModule, mochaName, titlesOf } = require("./mocha.cjs");
const { plan, seededMilliseconds, wantedFiles } = require("./plan.cjs");
const { checkAssert, claim, emit } = require("./session.cjs");

const PROGRAM = /^(.*\/mocha)\/(bin\/_?mocha(\.c?js)?|lib\/cli\/cli\.c?js)$/;
const RUNS_NO_TEST = /^(-h|--help|-V|--version|--(list-)?(reporters|interfaces)|init)$/;
const HOOKS = ["_beforeAll", "_beforeEach", "_afterEach", "_afterAll"];

const script = process.argv[1] || "";
const home = /mocha/.test(script) && existsSync(script) && PROGRAM.exec(realpathSync(script))?.[1];
let folder;
let instance; // the command's own: tests may make further ones
let unloaded = 0;

// Mocha may start itself again with options for Node. So the process that comes to load the project claims.
function start() {
  if (folder) return;
  folder = claim("mocha");
  process.on("exit", () => checkAssert(folder));
  if (!plan) return;
  require("./recorder.cjs");
  require("./current-test.cjs").followMocha(home);
}

// Replaces a method, where this version has it, by `wrapper`, whose first argument calls the original.
function wrap(owner, name, wrapper) {
  const original = owner?.[name];
  if (!original) return;
  owner[name] = function (...given) {
    return wrapper.call(this, original.bind(this), ...given);
  };
}

function listen() {
  const Mocha = mochaModule(home, "mocha");
  if (!Mocha?.prototype?.run) return; // an unknown version is judged by its exit code
  const starting = (original, ...given) => (start(), original(...given));
  wrap(mochaModule(home, "cli/run-helpers"), "handleRequires", starting);
  for (const [name, wrapper] of [["loadFilesAsync", loadEach], ["run", run]]) {
    wrap(Mocha.prototype, name, function (original, ...given) {
      start();
      instance = instance ?? this;
      return this === instance ? wrapper(original, ...given) : original(...given);
    });
  }
  if (seededMilliseconds) {
    wrap(Mocha.Runnable.prototype, "timeout", (timeout, ...given) => timeout(...given.map(() => seededMilliseconds)));
  }
}

// Mocha runs no test at all if one file cannot be loaded. Report that file, and go on.
async function loadEach(load, ...given) {
  const { files } = instance;
  for (const file of files) {
    instance.files = [file];
    try {
      await load(...given);
    } catch (error) {
      unloaded++;
      console.error(error);
      emit(folder, "broken", resolve(file), "", inspect(error));
      discard(resolve(file));
    }
  }
  instance.files = files;
}

function suitesIn(suite) {
  return [suite, ...suite.suites.flatMap(suitesIn)];
}

// Empties what a file defined. Its suites stay: if one of them threw, those of later files are put inside it.
function discard(file) {
  for (const suite of suitesIn(instance.suite)) {
    suite.tests = suite.tests.filter((test) => test.file !== file);
    if (suite.root || suite.file !== file) continue;
    suite.title = "";
    for (const hooks of HOOKS) suite[hooks] = [];
  }
}

function run(original, done) {
  instance.options.bail = Boolean(plan?.bail);
  for (const suite of suitesIn(instance.suite)) {
    suite.bail(instance.options.bail);
    // Every file has been loaded, since any of them may hold hooks for all tests.
    suite.tests = suite.tests.filter((test) => !(wantedFiles && test.file) || wantedFiles.includes(resolve(test.file)));
  }
  if (plan && instance.options.parallel) require("./recorder.cjs").recordInWorkers();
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
    suite.eachTest((test) => {
      if (!reported.has(test)) record(test, test.isPending() ? "skipped" : "failed", stopped.get(suite));
    });
  });
  runner.once("end", () => runner._abort || emit(folder, "end"));
}

if (home && !process.execArgv.includes("--test") && !process.argv.slice(2).some((word) => RUNS_NO_TEST.test(word))) {
  listen();
}
