// The recorder of findings/recording.py. Loading it gives instrumented code the global that it reports to.
"use strict";
const childProcess = require("child_process");
const fs = require("fs");
const { syncBuiltinESMExports } = require("module");
const { resolve } = require("path");
const { fileURLToPath } = require("url");
const vm = require("vm");
const threads = require("worker_threads");
const { enter, omit } = require("./calls.cjs");
const { currentTest, followGlobals, followMocha } = require("./current-test.cjs");
const { plan, pathFromRoot, write } = require("./plan.cjs");
const { Variant, ignoreStrayErrors } = require("./seeds.cjs");

const MOCHA_WORKER = /\/mocha\/lib\/nodejs\/worker\.c?js$/;
const TOOL = /\/node_modules\/(esbuild|tsx|ts-node|@swc|@babel|workerpool)\//; // of a transformer or a runner

const isWatching = plan && Object.keys(plan.files).length > 0;
const written = new Map(); // by test

// Writes a record of the current test, unless it has one with that key.
function once(key, record) {
  const test = currentTest();
  if (test === null || Variant.running) return;
  if (!written.has(test)) written.set(test, new Set());
  if (written.get(test).has(key)) return;
  written.get(test).add(key);
  write({ test, ...record });
}

function offer(realm) {
  const recorder = Object.freeze({
    enter: (...given) => enter(realm, ...given),
    omit,
    hit: (path, line) => once(`${line} ${path}`, { hit: [path, line] }),
  });
  Reflect.defineProperty(realm, "__jumar__", { value: recorder, configurable: true });
}

// Calls `listener` with the arguments, before each call of a function or a constructor.
function listen(owner, name, listener) {
  owner[name] = new Proxy(owner[name], {
    apply: (original, receiver, given) => (listener(given), Reflect.apply(original, receiver, given)),
    construct: (original, given, target) => (listener(given), Reflect.construct(original, given, target)),
  });
}

// Returns the frames of the stack, from the code that called a function that is listened to.
function callers() {
  const frames = String(new Error().stack).split("\n").slice(1);
  return frames.filter((frame) => !frame.includes(__filename));
}

function noteRead([file]) {
  const name = file instanceof URL && file.protocol === "file:" ? fileURLToPath(file) : file;
  const path = typeof name === "string" && pathFromRoot(resolve(name));
  if (!path || !Object.hasOwn(plan.files, path)) return;
  if (!/node:|\/node_modules\//.test(callers()[0])) once(`read ${path}`, { read: path });
}

function noteSpawn() {
  const caller = callers().find((frame) => !frame.includes("node:child_process")) ?? "";
  if (!TOOL.test(caller) && !caller.includes("node:internal/modules")) once("spawned", { spawned: true });
}

function install() {
  const follow = followGlobals();
  offer(globalThis);
  const { createContext } = vm;
  vm.createContext = (...given) => {
    const context = createContext(...given);
    const realm = vm.runInContext("this", context);
    offer(realm);
    follow(realm);
    return context;
  };
  for (const [owner, name] of [[fs, "readFileSync"], [fs, "readFile"], [fs.promises, "readFile"]]) {
    listen(owner, name, noteRead);
  }
  for (const name of ["spawnSync", "execSync", "execFileSync"]) listen(childProcess, name, noteSpawn);
  listen(childProcess.ChildProcess.prototype, "spawn", noteSpawn);
  listen(threads, "Worker", noteSpawn);
  syncBuiltinESMExports();
  if (plan.seeds.length) ignoreStrayErrors();
  if (MOCHA_WORKER.test(process.argv[1])) followMocha(resolve(process.argv[1], "../../.."));
}

// Makes the processes and threads that the runner starts load this file too.
function recordInWorkers() {
  if (isWatching) process.env.NODE_OPTIONS = `--require "${__filename}" ${process.env.NODE_OPTIONS ?? ""}`.trim();
}

if (isWatching) install();

module.exports = { recordInWorkers };
