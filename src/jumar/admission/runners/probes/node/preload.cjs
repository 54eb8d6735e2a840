// Every Node process of a check loads this first. It acts only in one that is a test runner.
"use strict";
const { env } = process;

if (env.JUMAR_RESULTS && require("worker_threads").isMainThread) {
  const shims = env.JUMAR_ADDED_PATH; // the shim that started this process took itself out
  if (shims && !(env.PATH || "").includes(shims)) env.PATH = `${shims}:${env.PATH}`;

  const script = process.argv[1] || "";
  if (process.execArgv.includes("--test")) {
    require("./node-test.cjs").restartWithReporter();
  } else if (/\/(\.?bin\/jest(\.js)?|react-scripts\/scripts\/test(\.js)?)$/.test(script)) {
    require("./jest.cjs").listen("jest");
  } else if (/\/(\.?bin\/vitest|vitest\/vitest\.mjs)$/.test(script)) {
    require("./jest.cjs").listen("vitest");
  }
}
