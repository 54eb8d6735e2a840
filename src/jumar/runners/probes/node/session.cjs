// One start of a runner, written as the lines that runners/events.py reads.
"use strict";
const { appendFileSync, mkdirSync } = require("fs"); // bound now, since tests replace them with fakes
const { stringify } = JSON;

const ADDED = "JUMAR_ADDED_";
const MAX_TEXT = 20000;

function emit(folder, ...event) {
  const fields = event.map((text) => String(text).slice(0, MAX_TEXT));
  appendFileSync(`${folder}/events`, `${stringify(fields)}\n`);
}

// Takes the next folder for this runner's results, and makes the environment the user's own again.
function claim(runner) {
  const results = process.env.JUMAR_RESULTS;
  for (let number = 1; ; number++) {
    try {
      mkdirSync(`${results}/${number}`);
    } catch (error) {
      if (error.code === "EEXIST") continue;
      throw error;
    }
    withdraw(process.env);
    emit(`${results}/${number}`, "start", runner);
    return `${results}/${number}`;
  }
}

function withdraw(env) {
  for (const key of Object.keys(env).filter((name) => name.startsWith(ADDED))) {
    const name = key.slice(ADDED.length);
    const separator = name.endsWith("PATH") ? ":" : " ";
    const forms = [env[key] + separator, separator + env[key], env[key]];
    const rest = forms.reduce((text, form) => text.split(form).join(""), env[name] || "");
    if (rest) env[name] = rest;
    else delete env[name];
    delete env[key];
  }
  for (const name of ["JUMAR_RESULTS", "JUMAR_JUNIT", "JUMAR_TREE"]) delete env[name];
}

module.exports = { claim, emit };
