// `node --test` takes reporters only as it starts, and only with as many destinations. So start it again.
"use strict";
const { claim } = require("./session.cjs");

if (process.execArgv.includes("--test") && process.allowedNodeEnvironmentFlags.has("--test-reporter")) {
  const { spawnSync } = require("child_process");
  const { constants } = require("os");
  const folder = claim("node");
  const given = [...(process.env.NODE_OPTIONS || "").split(" "), ...process.execArgv];
  const count = (name) => given.filter((word) => word.split("=")[0] === name).length;
  const options = [
    `--require=${__dirname}/node-test-file.cjs`,
    ...process.execArgv,
    ...(count("--test-reporter") ? [] : ["--test-reporter=spec"]),
    ...(count("--test-reporter-destination") ? [] : ["--test-reporter-destination=stdout"]),
    `--test-reporter=${__dirname}/node-test-reporter.cjs`,
    "--test-reporter-destination=stderr",
  ];
  const env = { ...process.env, JUMAR_SESSION: folder };
  const ended = spawnSync(process.execPath, [...options, ...process.argv.slice(1)], { env, stdio: "inherit" });
  process.exit(ended.status ?? 128 + (constants.signals[ended.signal] || 0));
}
