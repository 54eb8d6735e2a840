// `node --test` takes reporters only as it starts, and only with as many destinations. So start it again.
"use strict";
const { resolve } = require("path");
const { plan, wantedFiles } = require("./plan.cjs");
const { claim, take } = require("./session.cjs");

const TEST_FILE = /([._-](test|spec)|\/test(-[^/]*)?)\.[cm]?[jt]sx?$/;

// Returns Node's own options, as the plan wants them.
function plannedOptions() {
  const options = [...process.execArgv];
  take(options, /^--experimental-test-coverage$/, /(?!)/);
  take(options, /^--test-coverage-/);
  const [major, minor] = process.versions.node.split(".").map(Number);
  const canLimit = major > 21 || (major === 20 && minor >= 11);
  if (plan.test_seconds && canLimit) options.unshift(`--test-timeout=${Math.ceil(plan.test_seconds * 1000)}`);
  return options;
}

// Returns the files to run. A test's id may name a helper, or the source of a built file: then all must run.
function plannedFiles(given) {
  const places = given.length ? given.map((word) => resolve(word.split(/[*?{[]/)[0])) : [process.cwd()];
  const isWithin = (file) => places.some((place) => file.startsWith(place));
  const runsAlone = (file) => places.includes(file) || (isWithin(file) && TEST_FILE.test(file));
  return wantedFiles?.length && wantedFiles.every(runsAlone) ? wantedFiles : given;
}

if (process.execArgv.includes("--test") && process.allowedNodeEnvironmentFlags.has("--test-reporter")) {
  const { spawnSync } = require("child_process");
  const { constants } = require("os");
  const folder = claim("node");
  const given = [...(process.env.NODE_OPTIONS || "").split(" "), ...process.execArgv];
  const count = (name) => given.filter((word) => word.split("=")[0] === name).length;
  const options = [
    `--require=${__dirname}/node-test-file.cjs`,
    ...(plan ? plannedOptions() : process.execArgv),
    ...(count("--test-reporter") ? [] : ["--test-reporter=spec"]),
    ...(count("--test-reporter-destination") ? [] : ["--test-reporter-destination=stdout"]),
    `--test-reporter=${__dirname}/node-test-reporter.cjs`,
    "--test-reporter-destination=stderr",
  ];
  const env = { ...process.env, JUMAR_SESSION: folder };
  const files = plannedFiles(process.argv.slice(1));
  const ended = spawnSync(process.execPath, [...options, ...files], { env, stdio: "inherit" });
  process.exit(ended.status ?? 128 + (constants.signals[ended.signal] || 0));
}
