// Finds the file that an import names, as Node does, and else as TypeScript and bundlers do.
import { realpathSync, statSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { dirname, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { needsCompiler, optionsIn } from "./compilers.mjs";

const [SCRIPTS, TYPED] = [[".js", ".json", ".mjs", ".cjs", ".jsx"], [".ts", ".tsx"]];
const known = new Map();

// Returns a real path, or the name of one of Node's own modules. `how` is "import" or "require".
export function resolved(specifier, parent, how) {
  const key = `${how} ${dirname(parent)} ${needsCompiler(parent)} ${specifier}`;
  if (!known.has(key)) known.set(key, isBuiltin(specifier) ? specifier : realpathSync(find(specifier, parent, how)));
  return known.get(key);
}

function find(specifier, parent, how) {
  const places = /^(\.\.?(\/|$)|\/)/.test(specifier) ? [resolve(dirname(parent), specifier)] : aliases(specifier, parent);
  if (how === "import") {
    try {
      places.push(fileURLToPath(import.meta.resolve(specifier, pathToFileURL(parent))));
    } catch {} // `require` has more ways to find it, and otherwise says what is missing
  }
  const found = places.flatMap((place) => spellings(place, needsCompiler(parent))).find(isFile);
  return found ?? createRequire(parent).resolve(specifier);
}

function aliases(specifier, parent) {
  const { paths = {}, baseUrl, pathsFolder } = needsCompiler(parent) ? optionsIn(dirname(parent)) : {};
  const matches = Object.entries(paths).flatMap(([pattern, targets]) => {
    const [before, after] = pattern.split("*");
    const fits = after === undefined ? specifier === pattern : specifier.startsWith(before) && specifier.endsWith(after);
    const middle = specifier.slice(before.length, specifier.length - (after?.length ?? 0));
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
