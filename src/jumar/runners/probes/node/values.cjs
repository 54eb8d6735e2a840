// Turns a value into the JSON of findings/recording.py. It runs no getter, proxy trap or method of the project.
"use strict";
const { createHash } = require("crypto");
const { types } = require("util");
const { getOwnPropertyDescriptor, getPrototypeOf, keys } = Object;
const { stringify } = JSON;
const { toISOString, getTime } = Date.prototype;
const { Buffer, URL, URLSearchParams } = globalThis;

const MAX_DEPTH = 10;
const MAX_ITEMS = 500;
const MAX_NODES = 2000;
const MAX_TEXT = 2000;

const TypedArray = getPrototypeOf(Uint8Array);

const shown = ($type, $repr = "") => ({ $type, $repr });
const isObject = (value) => Object(value) === value;
const builtIn = (type, name, value) => getOwnPropertyDescriptor(type.prototype, name).get.call(value);

// Yields the value and its prototypes, as far as the first proxy.
function* chainOf(value) {
  for (let link = value; isObject(link) && !types.isProxy(link); link = getPrototypeOf(link)) yield link;
}

// Returns a property, own or inherited, unless reading it would run code.
function peek(value, key) {
  for (const link of chainOf(value)) {
    const property = getOwnPropertyDescriptor(link, key);
    if (property) return property.value;
  }
}

function typeOf(value) {
  if (!isObject(value)) return value === null ? "null" : typeof value;
  if (types.isProxy(value)) return "Proxy";
  if (typeof value === "function") return "Function";
  const name = peek(peek(getPrototypeOf(value), "constructor"), "name");
  return (typeof name === "string" && name) || "Object";
}

// Returns "iterator" or "async iterator", or nothing for any other value.
function lazyTypeOf(value) {
  if (typeof peek(value, "next") !== "function") return undefined;
  if (peek(value, Symbol.asyncIterator)) return "async iterator";
  const method = peek(value, Symbol.iterator); // a linked list has both too, but is not its own iterator
  return method && /\[native code\]|return this\s*;?\s*}$/.test(sourceOf(method)) ? "iterator" : undefined;
}

function sourceOf(value) {
  return typeof value === "function" ? Function.prototype.toString.call(value) : "";
}

// A prefix could cut a secret in half, so that it would not be blanked.
function digest(content) {
  return `<length ${content.length}, digest ${createHash("sha256").update(content).digest("hex").slice(0, 16)}>`;
}

const bounded = (text) => (text.length > MAX_TEXT ? digest(text) : text);

function encodePrimitive(value) {
  if (typeof value === "string") return value.length > MAX_TEXT ? shown("string", digest(value)) : value;
  if (value === null || typeof value === "boolean" || Number.isFinite(value)) return value;
  return shown(typeof value, bounded(typeof value === "bigint" ? `${value}n` : String(value)));
}

// Returns the text of an object whose state is not in its properties, and nothing for any other.
function reprOf(value, type) {
  if (type === "Proxy" || types.isPromise(value) || types.isWeakMap(value) || types.isWeakSet(value)) return "";
  if (type === "Function") {
    const name = peek(value, "name");
    return typeof name === "string" && name ? `[Function ${name}]` : "";
  }
  if (types.isDate(value)) {
    return `new Date(${Number.isNaN(getTime.call(value)) ? NaN : stringify(toISOString.call(value))})`;
  }
  if (types.isRegExp(value)) {
    const flags = { g: "global", i: "ignoreCase", m: "multiline", s: "dotAll", u: "unicode", y: "sticky" };
    const set = keys(flags).filter((flag) => builtIn(RegExp, flags[flag], value));
    return `/${builtIn(RegExp, "source", value)}/${set.join("")}`;
  }
  if (type === "URL") return `new URL(${stringify(builtIn(URL, "href", value))})`;
  if (type === "URLSearchParams") return `new ${type}(${stringify(URLSearchParams.prototype.toString.call(value))})`;
  if (types.isBoxedPrimitive(value)) return `new ${type}(${stringify(globalThis[type].prototype.valueOf.call(value))})`;
}

function bytesOf(value) {
  if (types.isAnyArrayBuffer(value)) return Buffer.from(value);
  if (!types.isUint8Array(value)) return undefined;
  return Buffer.from(...["buffer", "byteOffset", "length"].map((name) => builtIn(TypedArray, name, value)));
}

// Encodes one value, within the limits.
class Encoder {
  nodes = 0;
  parents = [];

  encode(value) {
    this.nodes++;
    if (!isObject(value)) return encodePrimitive(value);
    const type = typeOf(value);
    if (this.parents.includes(value)) return shown(type, "[Circular]");
    if (this.parents.length >= MAX_DEPTH || this.nodes > MAX_NODES) return shown(type);
    this.parents.push(value);
    try {
      return this.object(value, type);
    } catch {
      return shown(type); // it has too many items, or only looks like a built-in type
    } finally {
      this.parents.pop();
    }
  }

  object(value, $type) {
    const repr = reprOf(value, $type);
    if (repr !== undefined) return shown($type, bounded(repr));
    const bytes = bytesOf(value);
    if (bytes) return bytes.length > MAX_TEXT ? shown($type, digest(bytes)) : { $type, text: bytes.toString("latin1") };
    if (Array.isArray(value)) return this.indexed(value, value.length);
    if (types.isTypedArray(value)) return { $type, items: this.indexed(value, builtIn(TypedArray, "length", value)) };
    if (types.isSet(value)) {
      const items = this.few(builtIn(Set, "size", value), Set.prototype.values.call(value));
      const texts = items.map((item) => stringify(this.encode(item))).sort();
      return { $type, items: texts.map((text) => JSON.parse(text)) };
    }
    if (types.isMap(value)) {
      const pairs = this.few(builtIn(Map, "size", value), Map.prototype.entries.call(value));
      return { $type, entries: pairs.map(([key, item]) => ({ key: this.encode(key), value: this.encode(item) })) };
    }
    const lazy = lazyTypeOf(value);
    if (lazy) return { $type: lazy, $lazy: true };
    const own = types.isNativeError(value) ? [...new Set(["message", ...keys(value)])] : keys(value);
    const pairs = this.few(own.length, own).map((key) => [bounded(key), this.property(value, key)]);
    if ($type === "Object") return { $type, entries: pairs.map(([key, item]) => ({ key, value: item })) };
    return { $type, fields: Object.fromEntries(pairs) };
  }

  few(size, items) {
    if (size > MAX_ITEMS) throw new RangeError("too many items");
    return [...items];
  }

  indexed(value, length) {
    return this.few(length, Array(length).keys()).map((index) => this.property(value, index));
  }

  property(value, key) {
    const property = getOwnPropertyDescriptor(value, key);
    return property && !("value" in property) ? shown("getter") : this.encode(property?.value);
  }
}

function encode(value) {
  return new Encoder().encode(value);
}

// `input` has "args", and "self" for a method.
function encodeInput(input) {
  const args = input.args.slice(0, MAX_ITEMS).map(encode);
  while (args.at(-1)?.$type === "undefined") args.pop();
  return "self" in input ? { args, self: encode(input.self) } : { args };
}

function raised(error) {
  const message = isObject(error) ? peek(error, "message") : String(error);
  return { raised: typeOf(error), message: typeof message === "string" ? bounded(message) : "" };
}

// Returns the outcome with "after", if the live input is no longer what `before` says.
function withChanges(outcome, before, input) {
  const after = encodeInput(input);
  return equal(before, after) ? outcome : { ...outcome, after };
}

function equal(first, second) {
  return stringify(first) === stringify(second);
}

module.exports = {
  ...{ MAX_ITEMS, chainOf, isObject, lazyTypeOf, peek, sourceOf, typeOf },
  ...{ encode, encodeInput, equal, raised, withChanges },
};
