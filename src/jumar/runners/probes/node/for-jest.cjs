// Jest and Vitest write the same JSON report. Ask for it, and pass it on when the process ends.
"use strict";
const { readFileSync, rmSync } = require("fs");
const { resolve } = require("path");
const { plan, seededMilliseconds, wantedFiles } = require("./plan.cjs");
const { claim, emit, take } = require("./session.cjs");

const RUNS_NO_TEST = /^(-h|--help|--version|--listTests|--showConfig|--clearCache|--init)$/;
const OTHER_COMMANDS = ["list", "bench", "init"]; // of Vitest

function listen(runner) {
  const given = process.argv.slice(2);
  if (given.some((word) => RUNS_NO_TEST.test(word))) return;
  if (runner === "vitest" && OTHER_COMMANDS.includes(given[0])) return;
  const folder = claim(runner);
  const typed = [...process.argv];
  const options = given.splice(0, given.includes("--") ? given.indexOf("--") : given.length);
  take(options, /^(--bail|-b)(=|$)/, /^(\d+|true|false)$/);
  const report = (runner === "jest" ? askJest : askVitest)(options, `${folder}/report.json`);
  const planned = plan ? followPlan(runner, options) : [];
  process.argv.splice(2, Infinity, ...options, `--bail=${plan?.bail ? 1 : 0}`, ...planned, ...given);
  if (plan) require("./recorder.cjs").recordInWorkers();
  rmSync(report, { force: true });
  process.on("exit", () => passOn(folder, report));
  if (runner !== "jest") return;
  endOnNoTests(folder);
  setImmediate(() => (process.argv = typed)); // Jest has read them by then, and its tests may parse them too
}

// Jest writes no report when it finds no test. It only says so.
function endOnNoTests(folder) {
  const { write } = process.stderr;
  process.stderr.write = function (text, ...rest) {
    process.stderr.write = write; // if it comes, it comes first
    if (String(text).includes("No tests found, exiting with code 1")) emit(folder, "end");
    return write.call(this, text, ...rest);
  };
}

// Returns the options that make the runner follow the plan, and takes out those that they replace.
function followPlan(runner, options) {
  take(options, /^--(no-)?(coverage|collect-?[Cc]overage|pass-?[Ww]ith-?[Nn]o-?[Tt]ests)(=|$)/, /^(true|false)$/);
  const added = ["--passWithNoTests=true"];
  if (seededMilliseconds) {
    take(options, /^--test-?[Tt]imeout(=|$)/);
    added.push(`--testTimeout=${seededMilliseconds}`);
  }
  if (runner === "vitest") {
    take(options, /^--coverage\.enabled(=|$)/, /^(true|false)$/);
    return [...added, "--coverage.enabled=false", ...(wantedFiles ?? [])];
  }
  if (wantedFiles && !options.some((word) => /^--filter(=|$)/.test(word))) {
    added.push(`--filter=${__dirname}/jest-filter.cjs`);
  }
  if (plan.bail) added.push("--reporters=default", `--reporters=${__dirname}/jest-bail-reporter.cjs`);
  return [...added, "--coverage=false"];
}

function askJest(options, ours) {
  const report = resolve(take(options, /^--output-?[Ff]ile(=|$)/).pop() || ours);
  options.push(...(options.includes("--json") ? [] : ["--json"]), `--outputFile=${report}`);
  return report;
}

function askVitest(options, ours) {
  const reporters = take(options, /^--reporters?(=|$)/);
  const shared = take(options, /^--outputFile(=|$)/).pop();
  const theirs = take(options, /^--outputFile\.json(=|$)/).pop() || (reporters.includes("json") && shared);
  const report = resolve(theirs || ours);
  for (const name of new Set([...(reporters.length ? reporters : ["default"]), "json"])) {
    options.push(`--reporter=${name}`);
    if (shared && name !== "json") options.push(`--outputFile.${name}=${shared}`);
  }
  options.push(`--outputFile.json=${report}`);
  return report;
}

function passOn(folder, path) {
  let report;
  try {
    report = JSON.parse(readFileSync(path, "utf8"));
  } catch {
    return; // the runner did not reach its end, which the missing "end" tells
  }
  for (const file of report.testResults.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const tests = file.assertionResults;
    for (const test of tests) {
      const name = [...test.ancestorTitles.filter(Boolean), test.title].join("::");
      const outcome = ["passed", "failed"].includes(test.status) ? test.status : "skipped";
      emit(folder, "test", file.name, name, outcome, (test.failureMessages || []).join("\n"));
    }
    if (file.status === "failed" && !tests.some((test) => test.status === "failed")) {
      emit(folder, "broken", file.name, "", file.message);
    }
  }
  if (!report.wasInterrupted) emit(folder, "end");
}

const script = process.argv[1] || "";
if (!process.execArgv.includes("--test")) {
  if (/\/(\.?bin\/jest(\.js)?|react-scripts\/scripts\/test(\.js)?)$/.test(script)) listen("jest");
  if (/\/(\.?bin\/vitest|vitest\/vitest\.mjs)$/.test(script)) listen("vitest");
}
