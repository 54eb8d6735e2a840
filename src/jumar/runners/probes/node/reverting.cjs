// Changes one aspect of a call's outcome, as the plan's `revert` asks, to see whether a test notices.
"use strict";
const { types } = require("util");
const { isObject, typeOf } = require("./values.cjs");

const MAX_SAVED = 20000; // containers in one input

// By the type's name in lower case: as in a record's "$type", or as Python names the JSON value.
function conversions(realm) {
  const pairs = (value) => (typeOf(value) === "Object" ? Object.entries(value) : value);
  const array = (value) => realm.Array.from(value);
  return {
    ...{ array, list: array, string: String, str: String, boolean: Boolean, bool: Boolean },
    ...{ number: Number, int: Number, float: Number, bigint: BigInt, undefined: () => undefined },
    lazy: (value) => value[Symbol.iterator](),
    set: (value) => new realm.Set(value),
    map: (value) => new realm.Map(pairs(value)),
    object: (value) => realm.Object.fromEntries(pairs(value)),
  };
}

// Returns the value as that type, or as it is if it cannot be converted.
function converted(value, type, realm) {
  if (types.isPromise(value)) return value.then((settled) => converted(settled, type, realm));
  try {
    return conversions(realm)[type.toLowerCase()](value);
  } catch {
    return value;
  }
}

// Returns a function that puts back what the arrays, sets, maps and plain objects among `values` hold now.
function saved(values) {
  const steps = [];
  const found = new Set(values.filter(isObject));
  for (const value of found) {
    if (steps.length > MAX_SAVED || !["Array", "Object", "Set", "Map"].includes(typeOf(value))) continue;
    const properties = Object.getOwnPropertyDescriptors(value);
    const entries = types.isSet(value) || types.isMap(value) ? [...value.entries()] : null;
    const parts = entries?.flat() ?? Object.values(properties).map((property) => property.value);
    for (const part of parts.filter(isObject)) found.add(part);
    steps.push(() => (entries ? refill(value, entries) : redefine(value, properties)));
  }
  return () => steps.forEach((step) => step());
}

function refill(collection, entries) {
  collection.clear();
  for (const [key, item] of entries) (collection.set ?? collection.add).call(collection, key, item);
}

function redefine(object, properties) {
  for (const key of Reflect.ownKeys(object)) Reflect.deleteProperty(object, key);
  for (const key of Reflect.ownKeys(properties)) Reflect.defineProperty(object, key, properties[key]);
}

module.exports = { converted, saved };
