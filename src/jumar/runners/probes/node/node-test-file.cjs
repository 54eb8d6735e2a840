// Runs in the process of each test file, which `node --test` counts as passed if it exits with 0.
"use strict";
const { checkAssert, emit } = require("./session.cjs");

const folder = process.env.JUMAR_SESSION;

if (folder && process.env.NODE_TEST_CONTEXT) {
  delete process.env.JUMAR_SESSION;
  const exit = process.reallyExit; // process.exit ends in this
  process.reallyExit = function (code) {
    if (!code && leftEarly(new Error().stack)) emit(folder, "problem", `${process.argv[1]} exited before its end`);
    return exit.call(this, code);
  };
  process.on("exit", () => checkAssert(folder));
  if (process.env.JUMAR_PLAN) {
    require("./recorder.cjs");
    require("./current-test.cjs").followNodeTest();
  }
}

// Node's own --test-force-exit is no early exit, nor is a plain script that ends itself.
function leftEarly(stack) {
  const caller = String(stack).split("\n").slice(2).find((frame) => !frame.includes("node:internal/process/"));
  if (caller?.includes("node:internal/test_runner/")) return false;
  const hasTests = process.moduleLoadList.includes("NativeModule test");
  return hasTests || !caller?.includes(process.argv[1]);
}
