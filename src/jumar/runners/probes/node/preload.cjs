// Every Node process of a check loads this first. It acts only in one that is a test runner.
"use strict";
const { env } = process;

if (env.JUMAR_RESULTS && require("worker_threads").isMainThread) {
  const shims = env.JUMAR_ADDED_PATH; // the shim that started this process took itself out
  if (shims && !(env.PATH || "").includes(shims)) env.PATH = `${shims}:${env.PATH}`;

  for (const name of require("fs").readdirSync(__dirname)) if (name.startsWith("for-")) require(`./${name}`);
}
