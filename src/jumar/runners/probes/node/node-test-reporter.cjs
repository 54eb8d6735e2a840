// A reporter for `node --test`. It prints nothing.
"use strict";
const { resolve } = require("path");
const { fileURLToPath } = require("url");
const { inspect } = require("util");
const { plan } = require("./plan.cjs");
const { emit } = require("./session.cjs");

const folder = process.env.JUMAR_SESSION;

module.exports = async function* report(events) {
  const names = [];
  const said = new Map(); // by file: why one cannot be loaded is only on its standard error
  for await (const { type, data } of events) {
    const file = data?.file?.startsWith("file:") ? fileURLToPath(data.file) : data?.file && resolve(data.file);
    if (type === "test:stderr") said.set(file, `${(said.get(file) || "").slice(-10000)}${data.message}`);
    if (type === "test:start") names.splice(data.nesting, Infinity, data.name);
    if (type === "test:pass" || type === "test:fail") {
      record(type === "test:pass", data, file || "", [...names.slice(0, data.nesting), data.name], said);
    }
    if (plan?.bail && type === "test:fail" && !data.todo) process.exit(1);
    // The run's own count follows its last test. --test-force-exit does not wait for this loop to end.
    if (type === "test:plan" && data.nesting === 0 && !file) emit(folder, "end");
  }
};

function record(passed, data, file, names, said) {
  const error = data.details?.error;
  const text = passed ? "" : inspect(error?.cause ?? error);
  const skipped = [data.skip, data.todo].some((mark) => mark !== undefined && mark !== false);
  if (data.nesting === 0 && resolve(data.name) === (file || data.name)) {
    // The file itself: a plain script is one test, and a file that dies is broken.
    if (passed) emit(folder, "test", resolve(data.name), "", "passed", "");
    else emit(folder, "broken", resolve(data.name), "", said.get(file) || text);
  } else if (data.details?.type !== "suite") {
    emit(folder, "test", file, names.join("::"), skipped ? "skipped" : passed ? "passed" : "failed", text);
  } else if (!passed && !skipped && error?.failureType !== "subtestsFailed") {
    emit(folder, "broken", file, names.join("::"), text);
  }
}
