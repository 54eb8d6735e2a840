// Follows the calls of the watched functions. findings/instrumenting.py writes the code that tells of them.
"use strict";
const { types } = require("util");
const { promiseHooks } = require("v8");
const { currentTest } = require("./current-test.cjs");
const { plan, write } = require("./plan.cjs");
const { converted, saved } = require("./reverting.cjs");
const { Variant, vary } = require("./seeds.cjs");
const values = require("./values.cjs");
const { MAX_ITEMS, chainOf, encode, encodeInput, isObject, peek, raised, sourceOf, withChanges } = values;
const { then } = Promise.prototype;

// Past these, a process records no further calls. Jumar reads no file that is much larger.
const MAX_FUNCTION_TEXT = 8 << 20;
const MAX_TEXT = 48 << 20;

let allText = 0;
const running = []; // the calls on the stack: not those that wait at an `await` or a `yield`
const functions = new Map();

// What is known of one watched function, across calls.
function functionOf(id) {
  if (!functions.has(id)) {
    const name = id.slice(id.lastIndexOf("::") + 2).split(".").at(-1);
    const seeds = [...plan.seeds.entries()].filter(([, seed]) => seed.function === id);
    functions.set(id, { id, name, seeds, omitted: [], counts: new Map(), text: 0 });
  }
  return functions.get(id);
}

const observers = new WeakMap();
let observing = false;

// Calls back when a promise settles. A handler would hide an unhandled rejection, so ours is added only as the
// tested code adds its own.
function observe(promise, fulfilled, rejected) {
  if (!sourceOf(peek(promise, "constructor")).includes("[native code]")) return; // `then` would run its code
  observers.set(promise, [...(observers.get(promise) ?? []), [fulfilled, rejected]]);
  observing ||= promiseHooks?.onInit((continuation, parent) => {
    const waiting = parent && observers.get(parent);
    if (!waiting) return;
    observers.delete(parent);
    for (const handlers of waiting) then.apply(parent, handlers);
  });
}

// One call. The function's own code sets `value` to what it returns, and calls the methods.
class Call {
  value = undefined;
  record = null; // stays so for a call that is not to be written
  items = null; // what a generator has yielded, while all of that is known

  constructor(watched, realm) {
    this.watched = watched;
    this.realm = realm;
    this.variant = Variant.running;
  }

  // `form` holds the words that say what kind of function it is. `find` returns the function itself.
  begin(test, form, receiver, args, find) {
    const { id, name, counts, seeds } = this.watched;
    if (!counts.has(test)) {
      counts.set(test, 0);
      write({ test, entered: id });
    }
    if (!args || running.some((call) => call.watched.name === name)) return;
    const order = counts.get(test);
    counts.set(test, order + 1);
    this.revert = plan.revert[id];
    const hasRoom = order < plan.calls && this.watched.text < MAX_FUNCTION_TEXT && allText < MAX_TEXT;
    const records = hasRoom && !plan.seeds.length;
    if (!records && !seeds.length && !this.revert) return;
    const callee = attempt(find);
    const constructs = form.includes("constructor") || (form.includes("plain") && isInstance(receiver, callee));
    const hasSelf = form.includes("method") && !constructs && isObject(receiver) && receiver !== this.realm;
    this.input = hasSelf ? { args: [...args], self: receiver } : { args: [...args] };
    this.instance = constructs ? receiver : undefined;
    if (this.revert === "arguments") this.restore = saved(this.input.args);
    const call = (input) =>
      constructs ? Reflect.construct(callee, input.args) : Reflect.apply(callee, input.self ?? receiver, input.args);
    for (const [number, seed] of typeof callee === "function" ? seeds : []) {
      if (seed.test === test && seed.order === order) isolated(() => vary(seed, number, this.input, call, this.realm));
    }
    if (!records) return;
    this.record = { test, function: id, order, input: encodeInput(this.input), inner: running.length > 0 };
    this.isAsync = form.includes("async");
    if (!form.includes("generator")) return;
    this.lazy = this.isAsync ? "async iterator" : "iterator";
    this.items = [];
  }

  resume(value) {
    if (!running.includes(this)) running.push(this);
    if (this.variant && !Variant.running) {
      this.variant.resume();
      this.resumedVariant = true;
    }
    this.suspended = false;
    return value;
  }

  pause(value) {
    const index = running.lastIndexOf(this);
    if (index >= 0) running.splice(index, 1);
    if (this.resumedVariant) this.variant.pause();
    this.resumedVariant = false;
    return value;
  }

  // Begins each turn of a loop in an asynchronous function.
  turn() {
    this.variant?.check();
  }

  yielded(value) {
    this.note(value);
    this.suspended = true; // if the call ends so, its caller has left it early
    return this.pause(value);
  }

  note(item) {
    if (this.items?.push(encode(item)) > MAX_ITEMS) this.items = null;
  }

  // Returns what `yield*` is to go through in place of `iterable`.
  delegated(iterable) {
    if (this.lazy === "async iterator" || !(typeof iterable === "string" || peek(iterable, Symbol.iterator))) {
      this.items = null;
    }
    if (!this.items) return this.pause(iterable);
    const iterator = iterable[Symbol.iterator]();
    const step = (name) => (...given) => {
      this.resume();
      const result = iterator[name](...given);
      if (name === "return" || !peek(result, "done")) this.yielded(peek(result, "value"));
      if (name === "return") this.items = null;
      return result;
    };
    const methods = ["next", "return", "throw"].filter((name) => iterator[name]).map((name) => [name, step(name)]);
    return { ...Object.fromEntries(methods), [Symbol.iterator]() { return this; } };
  }

  raise(error) {
    this.failure = { error };
    return error;
  }

  // Returns whether the function must return `value`, which has been changed.
  end() {
    this.pause();
    if (this.record) attempt(() => this.finish());
    this.restore?.();
    if (!this.revert || this.restore || this.failure) return false;
    this.value = converted(this.value, this.revert, this.realm);
    return true;
  }

  finish() {
    const report = (outcome) => {
      const length = write({ ...this.record, outcome: withChanges(outcome, this.record.input, this.input) });
      this.watched.text += length;
      allText += length;
    };
    const returned = (value) => report({ returned: encode(value) });
    const failed = (error) => report(raised(error));
    const items = (!this.suspended && this.items) || undefined;
    const isUnknown = this.isAsync && typeof peek(this.value, "then") === "function"; // only its `then` could tell
    if (this.failure) failed(this.failure.error);
    else if (this.lazy) report({ returned: { $type: this.lazy, $lazy: true, items } });
    else if (types.isPromise(this.value)) observe(this.value, returned, failed);
    else if (!isUnknown) returned(this.instance && !isObject(this.value) ? this.instance : this.value);
  }
}

// A fault of the recorder, such as a stack that is nearly full, must not reach the test.
function attempt(work) {
  try {
    return work?.();
  } catch {
    return undefined;
  }
}

function isInstance(receiver, callee) {
  const prototype = peek(callee, "prototype");
  return isObject(prototype) && [...chainOf(receiver)].includes(prototype, 1);
}

// A varied call that is stopped runs none of its `finally` blocks, and so stays in `running`.
function isolated(work) {
  const outer = running.splice(0);
  attempt(work);
  running.splice(0, Infinity, ...outer);
}

// Returns the `Call` that begins, or nothing in a process that runs no tests.
function enter(realm, id, form, receiver, args, find) {
  const test = currentTest();
  if (test === null) return undefined;
  const call = new Call(functionOf(id), realm);
  for (const index of call.watched.omitted.splice(0)) args[index] = undefined;
  if (call.variant) call.variant.entered = true;
  else attempt(() => call.begin(test, form, receiver, args, find));
  if (args) call.resume();
  return call;
}

// Notes that an arrow function, which has no `arguments`, is about to use a parameter's default.
function omit(id, index) {
  functionOf(id).omitted.push(index);
}

module.exports = { enter, omit };
