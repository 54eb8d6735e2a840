// Serves a JavaScript or TypeScript function to the host, with the messages of runtime/server.py.
// Node cannot fork, so the project's own modules are evaluated anew for each case.
import { readdirSync, readSync, writeSync } from "node:fs";
import { resolve } from "node:path";
import { argumentsFor } from "./parameters.mjs";
import { compilerFor, needsCompiler } from "./compilers.mjs";
import { Modules, onLibraryLoaded } from "./modules.mjs";

const BATCH_SECONDS = 0.5;
const MAX_RESIDENT_BYTES = 512 << 20; // V8 is slow to free old modules

// Bound now, since the code may replace them.
const { parse, stringify } = JSON;
const exit = process.reallyExit.bind(process);

const [entry, input, output] = [process.argv[2], ...process.argv.slice(3).map(Number)];
const [file, name] = [resolve(entry.slice(0, entry.lastIndexOf(":"))), entry.slice(entry.lastIndexOf(":") + 1)];
const chunk = Buffer.alloc(1 << 16);

function write(line) {
  const bytes = Buffer.from(`${line}\n`);
  for (let sent = 0; sent < bytes.length;) sent += writeSync(output, bytes, sent);
}

const send = (...message) => write(stringify(message));

function read() {
  const chunks = [];
  do {
    const length = readSync(input, chunk);
    if (!length) exit(0);
    chunks.push(Buffer.from(chunk.subarray(0, length)));
  } while (chunks.at(-1).at(-1) !== 10);
  return parse(Buffer.concat(chunks));
}

function abort(fault, error) {
  send("fault", fault, error, false);
  exit(0);
}

function llm(prompt, options = {}) {
  send("call", "llm", [prompt], options);
  const [value, error] = read();
  if (error !== null) throw Object.assign(new Error(error), { name: "ToolError" });
  return value;
}

// As in Python's tracebacks, the last line names the error. A compiled file's line numbers would mislead.
function explain(error) {
  if (!(error instanceof Error)) return `It threw ${typeof error === "object" ? stringify(error) : String(error)}`;
  const frames = String(error.stack).match(/^ +at .*/gm) ?? [];
  const own = frames.filter((frame) => frame.includes("/") && !/node:|\/runtime\/node\//.test(frame));
  const lines = own.reverse().map((frame) => frame.replace(/(\.([cm]?ts|[jt]sx)):\d+:\d+/, "$1"));
  return [...lines, `${error.name}: ${error.message}`].join("\n").trim();
}

function classesOf(error) {
  const classes = error?.name ? [String(error.name)] : [];
  for (let kind = Object.getPrototypeOf(error ?? {}); kind; kind = Object.getPrototypeOf(kind)) {
    classes.push(kind.constructor?.name);
  }
  return classes;
}

// `stringify` would turn these into null or {}, and so pass them for what they are not.
function plain(_, value) {
  if (value instanceof Map) return Object.fromEntries(value);
  const kind = typeof value === "object" ? Object.prototype.toString.call(value).slice(8, -1) : typeof value;
  if (kind === "number" && !Number.isFinite(value)) throw new TypeError(`it holds ${value}`);
  if (/^(function|symbol|bigint|Set|RegExp|Promise|Error|.*Generator|.*Iterator)$/.test(kind)) {
    throw new TypeError(`it holds a ${kind}, which JSON does not have`);
  }
  return value;
}

// What a case could leave for the next, outside the project's modules.
function footprint() {
  const names = [globalThis, process.env].map((each) => Reflect.ownKeys(each).length);
  return `${names} ${Object.values(process.env)} ${readdirSync(process.env.TMPDIR)}`;
}

const hasTimers = () => process.getActiveResourcesInfo().some((kind) => /Timeout|Immediate|Process/.test(kind));
const idle = () => new Promise(setImmediate); // by then, a promise that nobody awaits has failed

async function load() {
  const exported = await new Modules().load(file);
  const parts = name.split(".");
  let [owner, found] = [undefined, parts[0] in exported ? exported : exported.default];
  for (const part of parts) [owner, found] = [found, found?.[part]];
  if (typeof found !== "function") throw new Error(`${file} exports no function '${name}'`);
  return (fields) => found.apply(owner, argumentsFor(found, fields, { llm }));
}

async function outcome(call, fields) {
  let value;
  try {
    value = await call(fields);
  } catch (error) {
    return stringify(["raised", classesOf(error), String(error?.message ?? error), explain(error)]);
  }
  try {
    return stringify(["value", value ?? null], plain);
  } catch (error) {
    return stringify(["fault", "bad-value", `Its answer cannot be written as JSON: ${error.message}.`]);
  }
}

async function serve() {
  let [pristine, count] = [footprint(), 0];
  onLibraryLoaded(() => (pristine = footprint())); // a library is loaded once, and may add globals
  let call = await load();

  async function answer(fields) {
    const line = await outcome(call ?? (await load()), fields);
    call = null;
    await idle();
    const isLarge = ++count % 64 === 0 && process.memoryUsage.rss() > MAX_RESIDENT_BYTES;
    const reusable = !isLarge && !hasTimers() && footprint() === pristine;
    return [`${line.slice(0, -1)},${reusable}]`, reusable];
  }

  async function answerBatch(cases) {
    const [lines, deadline] = [[], process.uptime() + BATCH_SECONDS];
    let reusable = true;
    while (reusable && lines.length < cases.length && process.uptime() < deadline) {
      const [line, isClean] = await answer(cases[lines.length]);
      lines.push(line);
      reusable = isClean;
    }
    return `["batch", [${lines}], ${reusable}]`;
  }

  send("loaded");
  for (;;) {
    const [given] = read();
    if (!Array.isArray(given)) send("begun");
    write(Array.isArray(given) ? await answerBatch(given) : (await answer(given))[0]);
    call = await load();
  }
}

if (needsCompiler(file)) {
  try {
    await compilerFor(file);
  } catch (error) {
    console.error(error.message);
    exit(1);
  }
}
process.on("uncaughtException", (error) => abort("exception", explain(error)));
process.on("beforeExit", () => abort("exit", "It waits for a promise that nothing will settle."));
process.on("exit", (code) => abort("exit", `It exited with code ${code} before it answered.`));
send("started");
serve().catch((error) => abort("exception", explain(error)));
