// One start of a runner, written as the lines that runners/events.py reads.
"use strict";
const { appendFileSync, mkdirSync } = require("fs"); // bound now, since tests replace them with fakes
const { stringify } = JSON;

const ADDED = "JUMAR_ADDED_";
const MAX_TEXT = 20000;

function emit(folder, ...event) {
  const fields = event.map((text) => String(text).slice(0, MAX_TEXT));
  appendFileSync(`${folder}/events`, `${stringify(fields)}\n`);
}

// Takes the next folder for this runner's results, and makes the environment the user's own again.
function claim(runner) {
  const results = process.env.JUMAR_RESULTS;
  for (let number = 1; ; number++) {
    try {
      mkdirSync(`${results}/${number}`);
    } catch (error) {
      if (error.code === "EEXIST") continue;
      throw error;
    }
    withdraw(process.env);
    emit(`${results}/${number}`, "start", runner);
    return `${results}/${number}`;
  }
}

function withdraw(env) {
  for (const key of Object.keys(env).filter((name) => name.startsWith(ADDED))) {
    const name = key.slice(ADDED.length);
    const separator = name.endsWith("PATH") ? ":" : " ";
    const forms = [env[key] + separator, separator + env[key], env[key]];
    const rest = forms.reduce((text, form) => text.split(form).join(""), env[name] || "");
    if (rest) env[name] = rest;
    else delete env[name];
    delete env[key];
  }
  for (const name of ["JUMAR_RESULTS", "JUMAR_JUNIT", "JUMAR_TREE"]) delete env[name];
}

// Returns a function that adds " #2", " #3" and so on to the names that repeat, as the results do.
function numbering() {
  const uses = new Map();
  return (name) => {
    uses.set(name, (uses.get(name) ?? 0) + 1);
    return uses.get(name) > 1 ? `${name} #${uses.get(name)}` : name;
  };
}

// Removes an option from `options`, and returns its values.
function take(options, name, value = /^[^-]/) {
  const values = [];
  for (let at; (at = options.findIndex((word) => name.test(word))) >= 0; ) {
    const [word] = options.splice(at, 1);
    if (word.includes("=")) values.push(word.slice(word.indexOf("=") + 1));
    else if (value.test(options[at] || "")) values.push(...options.splice(at, 1));
  }
  return values;
}

// Reports a problem if node:assert can no longer fail.
function checkAssert(folder) {
  const assert = require("assert");
  const names = ["ok", "equal", "strictEqual", "deepEqual", "deepStrictEqual"];
  const fails = (assertion) => {
    try {
      assertion(0, "canary");
    } catch {
      return true;
    }
    return false;
  };
  if (![assert, assert.strict].every((module) => names.every((name) => fails(module[name])))) {
    emit(folder, "problem", "a test that must fail did not: the code under test has altered node:assert");
  }
}

module.exports = { checkAssert, claim, emit, numbering, take };
