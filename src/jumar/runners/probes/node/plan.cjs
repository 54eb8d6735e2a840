// The plan of a search for findings, as findings/recording.py defines it, and the file that records go to.
"use strict";
const { openSync, readFileSync, realpathSync, writeSync } = require("fs"); // bound now, since tests fake them
const { relative, resolve } = require("path");
const { stringify } = JSON;

const plan = process.env.JUMAR_PLAN ? JSON.parse(readFileSync(process.env.JUMAR_PLAN, "utf8")) : null;
const root = plan && realpathSync(plan.root);
const fileName = plan && `${plan.records}/node-${process.pid}-${Math.random().toString(36).slice(2)}`;

// The absolute paths of the files whose tests are wanted, or null if all are.
const wantedFiles = plan?.tests ? [...new Set(plan.tests.map((id) => resolve(root, id.split("::")[0])))] : null;

// A test's time limit where it has seeds, whose calls are made within it. Otherwise 0.
const seededMilliseconds = plan?.seeds.length
  ? Math.ceil(plan.seeds.reduce((sum, seed) => sum + seed.seconds, 5) * 1000)
  : 0;

function pathFromRoot(file) {
  return relative(file.startsWith(`${root}/`) ? root : plan.root, file);
}

let descriptor;
let unwritten = "";

// Returns the length of the record's line.
function write(record) {
  const line = `${stringify(record)}\n`;
  unwritten += line;
  try {
    descriptor = descriptor ?? openSync(fileName, "a");
    writeSync(descriptor, unwritten);
    unwritten = "";
  } catch {
    // A test has faked the file system beneath `fs`. The next record takes this one along.
  }
  return line.length;
}

module.exports = { plan, wantedFiles, seededMilliseconds, pathFromRoot, write };
