// Makes the input of a varied call, from a copy of the live input and from the variant's JSON.
"use strict";
const { types } = require("util");
const { chainOf, encode, equal, isObject, lazyTypeOf, peek, sourceOf, typeOf } = require("./values.cjs");
const { create, defineProperty, getOwnPropertyDescriptor, getPrototypeOf, setPrototypeOf } = Object;
const { Buffer, Date, URL, URLSearchParams } = globalThis;

const MAX_COPIED = 20000; // objects in one input

const FROM_REPR = {
  undefined: () => undefined,
  number: Number,
  bigint: (text) => BigInt(text.slice(0, -1)),
};

const hiding = new WeakMap();

// Returns whether an object has state that no copy of its properties would have: native, or in private fields.
function hidesState(value) {
  const prototype = getPrototypeOf(value);
  if (prototype && !hiding.has(prototype)) {
    const classes = [...chainOf(prototype)].map((link) => peek(link, "constructor"));
    const own = classes.filter((each) => !/^(Object|Array|Map|Set|\w*Error)$/.test(peek(each, "name")));
    hiding.set(prototype, own.some((each) => /\[native code\]|this\.#/.test(sourceOf(each))));
  }
  return hiding.get(prototype) ?? false;
}

// Returns a new object of the same kind, with its items passed through `each`, but none of its properties.
function blank(value, each, remember) {
  const like = (made) => remember(setPrototypeOf(made, getPrototypeOf(value)));
  if (Array.isArray(value)) return like(Array(value.length));
  if (types.isDate(value)) return like(new Date(Date.prototype.getTime.call(value)));
  if (types.isRegExp(value)) return like(new RegExp(value));
  if (types.isMap(value)) {
    const made = like(new Map());
    Map.prototype.forEach.call(value, (item, key) => Map.prototype.set.call(made, each(key), each(item)));
    return made;
  }
  if (types.isSet(value)) {
    const made = like(new Set());
    Set.prototype.forEach.call(value, (item) => Set.prototype.add.call(made, each(item)));
    return made;
  }
  if (types.isNativeError(value)) return like(new Error());
  return hidesState(value) ? null : remember(create(getPrototypeOf(value)));
}

// Returns a copy, whose parts are passed through `each`. What cannot be copied is returned as it is.
function copyOne(value, each = (part) => part, remember = (made) => made) {
  if (!isObject(value) || ["Function", "Proxy"].includes(typeOf(value))) return value;
  if (lazyTypeOf(value)) throw new RangeError("a call would use up the test's own iterator");
  if (types.isTypedArray(value)) return remember(getPrototypeOf(Uint8Array).prototype.slice.call(value));
  if (value instanceof URL) return remember(new URL(value));
  if (value instanceof URLSearchParams) return remember(new URLSearchParams(value));
  const made = blank(value, each, remember);
  for (const key of made ? Reflect.ownKeys(value) : []) {
    const property = getOwnPropertyDescriptor(value, key);
    const changed = "value" in property ? { value: each(property.value), writable: true } : {};
    Reflect.defineProperty(made, key, { ...property, configurable: true, ...changed });
  }
  return made ?? value;
}

function deepCopy(top) {
  const copies = new Map();
  const copy = (value) => {
    if (copies.size > MAX_COPIED) throw new RangeError("the input is too large to copy");
    return copies.get(value) ?? copyOne(value, copy, (made) => (copies.set(value, made), made));
  };
  return copy(top);
}

// Builds values whose prototypes are those of `realm`, the global object that the tested code sees.
class Builder {
  constructor(realm) {
    this.realm = realm;
  }

  // Returns the input for `variant`. Throws if it cannot be built.
  input(variant, seed, live) {
    const copied = deepCopy(live);
    const args = this.list(variant.args ?? [], seed.args ?? [], copied.args);
    if (!("self" in live)) return { args };
    if (isObject(live.self) && copied.self === live.self) throw new RangeError("the receiver cannot be copied");
    return { args, self: "self" in variant ? this.value(variant.self, seed.self, copied.self) : copied.self };
  }

  // `seed` is the JSON that stands for `live`. Both are undefined where the variant has something new.
  value(variant, seed, live) {
    if (equal(variant, seed)) return live;
    if (!isObject(variant)) return variant;
    if (Array.isArray(variant)) return this.list(variant, seed, live);
    const alike = seed?.$type === variant.$type && isObject(live);
    if (variant.$lazy) return this.list(variant.items, seed, live).values();
    if (variant.$type === "Object" || (variant.fields && alike)) {
      return this.object(variant, alike ? seed : {}, alike ? live : new this.realm.Object());
    }
    if (variant.entries && variant.$type === "Map") return this.map(variant, alike ? [...live] : []);
    if (variant.items && variant.$type === "Set") {
      const items = alike ? [...live] : [];
      return new this.realm.Set(this.list(variant.items, items.map(encode), items));
    }
    if (variant.$type === "Buffer") return Buffer.from(variant.text, "latin1");
    if (variant.$type === "Uint8Array") return this.realm.Uint8Array.from(Buffer.from(variant.text, "latin1"));
    if (FROM_REPR[variant.$type] && variant.$repr) return FROM_REPR[variant.$type](variant.$repr);
    throw new RangeError(`a ${variant.$type} cannot be built`);
  }

  list(items, seed, live) {
    const [seeds, lives] = Array.isArray(seed) && Array.isArray(live) ? [seed, live] : [[], []];
    return this.realm.Array.from(items, (item, index) => {
      const stays = !isObject(item) && typeof item !== "string"; // a string may stand for a blanked one
      const moved = stays || equal(item, seeds[index]) ? -1 : seeds.findIndex((each) => equal(each, item));
      return moved < 0 ? this.value(item, seeds[index], lives[index]) : lives[moved];
    });
  }

  object(variant, seed, live) {
    const pairsOf = ({ fields = {}, entries = [] }) =>
      new Map([...Object.entries(fields), ...entries.map(({ key, value }) => [key, value])]);
    const [wanted, known, made] = [pairsOf(variant), pairsOf(seed), copyOne(live)];
    if (made === live || "$repr" in variant) throw new RangeError("the object cannot be copied");
    for (const key of known.keys()) delete made[key]; // so that the keys come in the variant's order
    for (const [key, item] of wanted) {
      const value = this.value(item, known.get(key), peek(live, key));
      const kept = equal(item, known.get(key)) && getOwnPropertyDescriptor(live, key);
      defineProperty(made, key, kept || { value, writable: true, enumerable: true, configurable: true });
    }
    return variant.$bare ? setPrototypeOf(made, null) : made;
  }

  map(variant, live) {
    const known = live.map((pair) => pair.map(encode));
    const pairs = variant.entries.map(({ key, value }) => {
      const index = known.findIndex(([each]) => equal(each, key));
      return this.list([key, value], known[index], live[index]);
    });
    return new this.realm.Map(pairs);
  }
}

module.exports = { Builder };
