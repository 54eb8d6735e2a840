// Finds the file that an import names, as Node does, and else as TypeScript and bundlers do.
import { realpathSync, statSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { dirname, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { needsCompiler, optionsIn } from "./compilers.mjs";

const [SCRIPTS, TYPED] = [
  [".js", ".json", ".mjs", ".cjs", ".jsx"],
  [".ts", ".tsx"],
];
const known = new Map();

// Each of these returns a real path, or the name of one of Node's own modules.
export const resolveRequire = (specifier, parent) =>
  remembered(`require ${parent} ${specifier}`, () => find(specifier, parent, []));

export const resolveImport = (specifier, parent) =>
  remembered(`import ${parent} ${specifier}`, async () => {
    const places = [];
    try {
      places.push(fileURLToPath(await import.meta.resolve(specifier, pathToFileURL(parent).href)));
    } catch {} // `find` has more ways, and otherwise says what is missing
    return find(specifier, parent, places);
  });

function remembered(key, make) {
  if (!known.has(key)) known.set(key, make());
  return known.get(key);
}

function find(specifier, parent, byNode) {
  if (isBuiltin(specifier)) return specifier;
  const isPath = /^(\.\.?(\/|$)|\/)/.test(specifier);
  const places = [...(isPath ? [resolve(dirname(parent), specifier)] : aliases(specifier, parent)), ...byNode];
  const found = places.flatMap((place) => spellings(place, needsCompiler(parent))).find(isFile);
  return realpathSync(found ?? createRequire(parent).resolve(specifier));
}

function aliases(specifier, parent) {
  const { paths = {}, baseUrl, pathsFolder } = needsCompiler(parent) ? optionsIn(dirname(parent)) : {};
  const matches = Object.entries(paths).flatMap(([pattern, targets]) => {
    const [before, after] = pattern.split("*");
    const middle = after === undefined ? "" : specifier.slice(before.length, specifier.length - after.length);
    const fits = specifier === before + middle + (after ?? "");
    return fits ? targets.map((target) => resolve(baseUrl ?? pathsFolder, target.replace("*", middle))) : [];
  });
  return baseUrl ? [...matches, resolve(baseUrl, specifier)] : matches;
}

function spellings(path, typed) {
  const endings = typed ? [...TYPED, ...SCRIPTS] : [...SCRIPTS, ...TYPED];
  const sources = typed && !path.includes("/node_modules/") ? ["$1ts", "tsx"] : [];
  return [
    ...sources.map((ending) => path.replace(/(?<=\.)([cm]?)js$/, ending)), // TypeScript names the file it will emit
    path,
    ...[path, `${path}/index`].flatMap((stem) => endings.map((ending) => stem + ending)),
  ];
}

function isFile(path) {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
