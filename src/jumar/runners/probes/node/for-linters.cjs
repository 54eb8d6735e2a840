// A search for findings runs instrumented and mutated source. A linter, a formatter, a type checker or a
// threshold of coverage in the test script would refuse that, and keep the tests from running.
"use strict";
const { existsSync, realpathSync } = require("fs");
const { take } = require("./session.cjs");

const LINTERS = `eslint eslint_d xo standard semistandard ts-standard standardx snazzy prettier @biomejs/biome rome
  oxlint oxfmt dprint jshint jslint jscs tslint stylelint tsd tstyche dtslint knip publint @arethetypeswrong/cli
  cspell markdownlint-cli markdownlint-cli2 editorconfig-checker eclint svelte-check flow-bin`.split(/\s+/);
const COMPILERS = ["typescript", "vue-tsc", "@typescript/native-preview"];
const COVERAGE = ["c8", "nyc"];

const [, script, ...given] = process.argv;
if (process.env.JUMAR_PLAN && script && existsSync(script) && !process.execArgv.includes("--test")) {
  const name = /.*\/node_modules\/((@[^/]+\/)?[^/]+)\//.exec(realpathSync(script))?.[1];
  const onlyChecks = COMPILERS.includes(name) && /(^| )--noEmit( (?!false)|$)/i.test(given.join(" "));
  const onlyReports = COVERAGE.includes(name) && ["check-coverage", "report"].includes(given[0]);
  if (LINTERS.includes(name) || onlyChecks || onlyReports) process.exit(0);
  if (COVERAGE.includes(name) && !["instrument", "merge"].includes(given[0])) {
    take(given, /^--(check-coverage|100)(=|$)/, /^(true|false)$/);
    const off = name === "nyc" ? ["--instrument=false", "--silent=true"] : ["--100=false"];
    process.argv.splice(2, Infinity, "--check-coverage=false", ...off, ...given);
  }
}
