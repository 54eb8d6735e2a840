// What the results and the recorder both need of Mocha: its modules, and the names of its tests.
"use strict";
const { existsSync } = require("fs");
const { numbering } = require("./session.cjs");

const names = new WeakMap();
const numbered = numbering();

// Returns a module of the Mocha in the folder `home`, or nothing if this version lacks it.
function mochaModule(home, name) {
  const file = [".cjs", ".js"].map((suffix) => `${home}/lib/${name}${suffix}`).find(existsSync);
  return file && require(file);
}

// Returns the titles of a test or a suite, joined.
function titlesOf(item) {
  const own = item.root ? [] : [...(item.parent ? [titlesOf(item.parent)] : []), item.title];
  return (item.titlePath?.() ?? own).filter(Boolean).join("::");
}

// Returns a name that no other test in its file has. A test that is tried again keeps its name.
function mochaName(attempt) {
  const test = attempt.retriedTest?.() ?? attempt;
  const prefix = `${test.file}::`;
  if (!names.has(test)) names.set(test, numbered(prefix + titlesOf(test)).slice(prefix.length));
  return names.get(test);
}

module.exports = { mochaModule, mochaName, titlesOf };
