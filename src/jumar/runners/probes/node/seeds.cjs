// Makes the varied calls of a seed. This run's test results are thrown away, but it has later seeds to reach.
"use strict";
const { types } = require("util");
const { Script } = require("vm");
const { write } = require("./plan.cjs");
const { Builder } = require("./rebuilding.cjs");
const { MAX_ITEMS, encode, encodeInput, lazyTypeOf, raised, withChanges } = require("./values.cjs");
const { setTimeout } = globalThis; // bound now, since tests fake the clock
const { bigint: nanoseconds } = process.hrtime;

const WORK = Symbol.for("jumar.work");
const DO_WORK = new Script('globalThis[Symbol.for("jumar.work")]()');
const FAULT_OF_COPY = /private (member|field|method|element)|incompatible receiver|Illegal invocation|Value of "this"/;

const now = () => Number(nanoseconds()) / 1e6;

class ProcessExit extends Error {}

// One varied call.
class Variant {
  static running = null;
  chance = false;
  entered = false; // false if the function's name has come to mean another
  done = false;
  spent = 0;

  constructor(key, input, limit, deadline) {
    Object.assign(this, { key, input, limit, deadline, before: encodeInput(input) });
  }

  resume() {
    Variant.running = this;
    this.since = now();
  }

  pause() {
    Variant.running = null;
    this.spent += now() - this.since;
  }

  // Throws if its time is up. `vm` cannot stop what follows an `await`, so the loops there ask.
  check() {
    if (this.spent + now() - this.since > this.limit) this.report({ timeout: true });
    this.done ||= now() > this.deadline;
    if (this.done) throw new Error("the varied call was stopped");
  }

  start(call) {
    this.resume();
    globalThis[WORK] = () => this.attempt(() => this.take(call(this.input)));
    try {
      DO_WORK.runInThisContext({ timeout: this.limit });
    } catch {
      this.report({ timeout: true });
    }
    delete globalThis[WORK];
    this.pause();
  }

  attempt(work) {
    try {
      work();
    } catch (error) {
      this.fail(error);
    }
  }

  take(result) {
    const $type = lazyTypeOf(result);
    if (types.isPromise(result)) this.await(result, (value) => this.take(value));
    else if ($type) this.drain(result, $type, []);
    else this.report({ returned: encode(result) });
  }

  await(promise, next) {
    promise.then((value) => this.attempt(() => next(value)), (error) => this.fail(error));
  }

  drain(iterator, $type, items) {
    const goesOn = ({ done, value }) => {
      if (done) this.report({ returned: { $type, $lazy: true, items } });
      else if (items.push(encode(value)) > MAX_ITEMS) this.report({ returned: { $type, $lazy: true } });
      return !this.done;
    };
    if ($type === "iterator") while (goesOn(iterator.next()));
    else this.await(iterator.next(), (step) => goesOn(step) && this.drain(iterator, $type, items));
  }

  fail(error) {
    const outcome = raised(error);
    this.done ||= outcome.raised === "TypeError" && FAULT_OF_COPY.test(outcome.message);
    this.report(outcome);
  }

  report(outcome) {
    if (this.done) return;
    const whole = outcome.timeout ? outcome : withChanges(outcome, this.before, this.input);
    this.done = true;
    if (!this.entered && "returned" in outcome) return;
    write({ ...this.key, outcome: this.chance ? { ...whole, chance: true } : whole });
  }
}

// Keeps an error that a varied call leaves behind from ending the run.
function ignoreStrayErrors() {
  const { emit } = process;
  process.emit = function (event, ...given) {
    return event === "uncaughtException" || event === "unhandledRejection" || emit.call(this, event, ...given);
  };
}

const replacements = new WeakSet();

// Makes a method do `instead` whenever a varied call is running.
function replace(owner, name, instead) {
  if (typeof owner?.[name] !== "function" || replacements.has(owner[name])) return;
  const apply = (original, self, given) => (Variant.running ? instead(original) : Reflect.apply(original, self, given));
  const replacement = new Proxy(owner[name], { apply });
  replacements.add(replacement);
  Reflect.set(owner, name, replacement);
}

// Keeps varied calls from printing and from ending the process, and notes those that draw a random number.
// They go on in Math.random's own sequence, so no two draw the same.
function confine(realm) {
  for (const name of ["log", "info", "warn", "error", "debug", "trace"]) replace(realm.console, name, () => {});
  for (const stream of [process.stdout, process.stderr]) replace(stream, "write", () => true);
  for (const name of ["exit", "abort", "kill"]) {
    replace(realm.process, name, () => {
      throw new ProcessExit(`it called process.${name}`);
    });
  }
  replace(realm.Math, "random", (random) => {
    Variant.running.chance = true;
    return random();
  });
}

// Passes each variant of the seed to `call`, as an input. The asynchronous calls then go on side by side.
function vary(seed, number, live, call, realm) {
  const [builder, started] = [new Builder(realm), []];
  const [limit, deadline] = [Math.ceil(seed.call_seconds * 1000), now() + seed.seconds * 1000];
  confine(realm);
  for (const [index, wanted] of seed.variants.entries()) {
    if (now() > deadline) break;
    let input;
    try {
      input = builder.input(wanted, seed.input, live);
    } catch {
      continue;
    }
    started.push(new Variant({ seed: number, variant: index }, input, limit, deadline + limit));
    started.at(-1).start(call);
  }
  const pending = started.filter((variant) => !variant.done);
  if (pending.length) setTimeout(() => pending.forEach((variant) => variant.report({ timeout: true })), limit);
}

module.exports = { Variant, ignoreStrayErrors, vary };
