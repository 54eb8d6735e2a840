// Tells which test is running, by the id that it has in the check's results.
"use strict";
const { createHook, executionAsyncResource } = require("async_hooks");
const { resolve } = require("path");
const { fileURLToPath } = require("url");
const { mochaModule, mochaName } = require("./mocha.cjs");
const { pathFromRoot } = require("./plan.cjs");
const { numbering } = require("./session.cjs");

const OUTSIDE = ""; // also for tests that run at the same time, which cannot be told apart
const ids = new WeakMap();

let ask = () => null;

// Returns the test's id, "" between tests, and null in a process that runs none.
function currentTest() {
  return ask();
}

function idOf(file, titles) {
  return `${pathFromRoot(file)}::${titles.join("::")}`;
}

// Gives an id to each test of a file. `childrenOf` returns nothing for a test.
function identifyAll(file, top, childrenOf) {
  const numbered = numbering();
  const visit = (group, titles) => {
    for (const child of childrenOf(group)) {
      if (childrenOf(child)) visit(child, child.name ? [...titles, child.name] : titles);
      else ids.set(child, numbered(idOf(file, [...titles, child.name])));
    }
  };
  visit(top, []);
}

function inVitest(realm) {
  if (!realm.__vitest_worker__) return null;
  const test = realm.__vitest_worker__.current;
  if (!test?.file || test.tasks || test.concurrent) return OUTSIDE;
  if (!ids.has(test)) identifyAll(test.file.filepath, test.file, (task) => task.tasks);
  return ids.get(test) ?? OUTSIDE;
}

const jestKeys = new WeakMap();

function inJest(realm) {
  const file = realm[Symbol.for("$$jest-matchers-object")]?.state?.testPath;
  if (!file) return realm[Symbol.for("jest-native-promise")] ? OUTSIDE : null;
  if (!jestKeys.has(realm)) {
    jestKeys.set(realm, Object.getOwnPropertySymbols(realm).find((key) => key.description === "JEST_STATE_SYMBOL"));
  }
  const state = realm[jestKeys.get(realm)];
  const test = state?.currentlyRunningTest;
  if (!test || test.concurrent) return OUTSIDE;
  if (!ids.has(test)) identifyAll(file, state.rootDescribeBlock, (block) => block.children);
  return ids.get(test) ?? OUTSIDE;
}

// Jest and Vitest keep their state in the global object that the tests see, which may be a `vm` context's.
// Returns the function to call with the global object of each new context.
function followGlobals() {
  const inRealm = (realm) => inVitest(realm) ?? inJest(realm);
  let [newest, known] = [globalThis, globalThis];
  ask = () => inRealm(newest) ?? inRealm(known);
  return (realm) => {
    if (inRealm(newest) !== null) known = newest;
    newest = realm;
  };
}

function followMocha(home) {
  const { Runnable } = mochaModule(home, "mocha");
  let id = OUTSIDE;
  const { run } = Runnable.prototype;
  Runnable.prototype.run = function (...given) {
    const test = this.type === "test" ? this : /^"\w+ each"/.test(this.title) && this.ctx.currentTest;
    id = test?.file ? idOf(resolve(test.file), [mochaName(test)]) : OUTSIDE;
    return run.apply(this, given);
  };
  ask = () => id;
}

// Each test of `node --test` is an asynchronous resource, and owns the resources that are made under it.
function followNodeTest() {
  const [owners, unnamed, numbered] = [new WeakMap(), [], numbering()];
  const init = (id, type, trigger, resource) => {
    if (type === "Test") unnamed.push(resource); // its constructor has yet to run
    owners.set(resource, type === "Test" ? resource : owners.get(executionAsyncResource()));
  };
  createHook({ init }).enable();
  const titlesOf = (test) => (test.parent ? [...titlesOf(test.parent), test.name] : []);
  ask = () => {
    for (const test of unnamed.splice(0)) {
      if (!test.parent || test.constructor.name !== "Test") continue; // the root, a suite or a hook
      const file = test.loc?.file ?? process.argv[1];
      ids.set(test, numbered(idOf(file.startsWith("file:") ? fileURLToPath(file) : file, titlesOf(test))));
    }
    const test = owners.get(executionAsyncResource());
    return (test && !test.finished && ids.get(test)) || OUTSIDE;
  };
}

module.exports = { currentTest, followGlobals, followMocha, followNodeTest };
