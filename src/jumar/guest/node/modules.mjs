// Evaluates the project's own modules afresh, from sources that are read and compiled once.
// Libraries are Node's to load, once for all cases.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, isAbsolute } from "node:path";
import { pathToFileURL } from "node:url";
import vm from "node:vm";
import { compiled, compilerFor, needsCompiler } from "./compilers.mjs";
import { resolveImport, resolveRequire } from "./resolution.mjs";

const COMMONJS_NAMES = ["exports", "require", "module", "__filename", "__dirname"];
const MISSING_EXPORT = /^The requested module '(.*)' does not provide an export named '(.*)'/;

const root = `${process.cwd()}/`;
const sources = new Map();
const libraries = new Set();
let libraryLoaded = () => {};

export const onLibraryLoaded = (listener) => (libraryLoaded = listener);

const isOwn = (file) => file.startsWith(root) && !/\/node_modules\/|\.node$/.test(file.slice(root.length - 1));
const urlOf = (file) => (isAbsolute(file) ? pathToFileURL(file).href : file);

function noted(file, exported) {
  if (libraries.size < libraries.add(file).size) libraryLoaded();
  return exported;
}

// Returns { text } for an ES module, or { run } for a function that fills in `module.exports`.
function sourceOf(file) {
  if (!sources.has(file)) {
    const written = readFileSync(file, "utf8")
      .replace(/^\uFEFF/, "")
      .replace(/^#!/, "//");
    sources.set(file, parsed(needsCompiler(file) ? compiled(written, file) : written, file));
  }
  return sources.get(file);
}

function parsed(text, file) {
  if (file.endsWith(".json")) return { run: (_, __, module) => (module.exports = JSON.parse(text)) };
  if (!/\.m[jt]s$/.test(file)) {
    try {
      const importModuleDynamically = (specifier) => current.imported(specifier, file);
      return { run: vm.compileFunction(text, COMMONJS_NAMES, { filename: file, importModuleDynamically }) };
    } catch (error) {
      if (/\.c[jt]s$/.test(file)) throw error;
    }
  }
  // TypeScript that is built as CommonJS may use these beside `import`.
  const isFree = (name) => text.includes(name) && !new RegExp(`(const|let|var|function|as) +${name}\\b`).test(text);
  const used = needsCompiler(file) ? ["require", "__filename", "__dirname"].filter(isFree) : [];
  return {
    text: used.length
      ? `const { ${used.map((name) => `${name.replace("__", "")}: ${name}`)} } = import.meta; ${text}`
      : text,
  };
}

function asModule(exported, fallback) {
  const values = { ...Object(fallback), default: fallback, ...exported };
  return new vm.SyntheticModule(Object.keys(values), function () {
    for (const [name, value] of Object.entries(values)) this.setExport(name, value);
  });
}

let current; // a CommonJS file is compiled once, so its `import()` has to look up the present case

export class Modules {
  #commonjs = new Map();
  #linked = new Map();
  #specifiers = [];

  // Returns the exports of the entry's file.
  async load(file) {
    current = this;
    try {
      return (await this.imported(file, file)).namespace;
    } catch (error) {
      if (!this.#addTypeExport(error)) throw error;
      return new Modules().load(file);
    }
  }

  async imported(specifier, parent) {
    const module = await this.#module(specifier, parent);
    module.linking ??= module.status === "unlinked" && module.link((name, by) => this.#module(name, by.identifier));
    await module.linking;
    await module.evaluate();
    return module;
  }

  async #module(specifier, parent) {
    const file = await resolveImport(specifier, parent);
    this.#specifiers.push([specifier, file]);
    if (!this.#linked.has(file)) this.#linked.set(file, this.#create(file, needsCompiler(parent)));
    return this.#linked.get(file);
  }

  async #create(file, typed) {
    // To TypeScript, the default export of compiled CommonJS is its `exports.default`.
    const unwrapped = (all) => (typed && all?.__esModule && "default" in all ? { default: all.default } : {});
    if (!isOwn(file)) {
      const library = file.endsWith(".json") ? { default: createRequire(file)(file) } : await import(urlOf(file));
      noted(file);
      return asModule({ ...library, ...unwrapped(library.default) }, library.default);
    }
    if (needsCompiler(file)) await compilerFor(file);
    const { text } = sourceOf(file);
    if (text === undefined) return asModule(unwrapped(this.#required(file)), this.#required(file));
    try {
      return new vm.SourceTextModule(text, {
        identifier: file,
        importModuleDynamically: (specifier) => this.imported(specifier, file),
        initializeImportMeta: (meta) =>
          Object.assign(meta, {
            url: urlOf(file),
            filename: file,
            dirname: dirname(file),
            resolve: (specifier) => urlOf(resolveRequire(specifier, file)),
            require: this.#require(file),
          }),
      });
    } catch (error) {
      throw new SyntaxError(`${file}: ${error.message}`);
    }
  }

  #require(parent) {
    const native = createRequire(parent);
    const require = (specifier) => {
      const file = resolveRequire(specifier, parent);
      return isOwn(file) && sourceOf(file).run ? this.#required(file) : noted(file, native(file));
    };
    return Object.assign(require, native);
  }

  #required(file) {
    if (!this.#commonjs.has(file)) {
      const module = { exports: {}, id: file, filename: file, require: this.#require(file) };
      this.#commonjs.set(file, module);
      try {
        sourceOf(file).run.call(module.exports, module.exports, module.require, module, file, dirname(file));
      } catch (error) {
        this.#commonjs.delete(file);
        throw error;
      }
    }
    return this.#commonjs.get(file).exports;
  }

  // A compiler that sees one file at a time cannot tell that `export { Options } from "./types"` names a type.
  // So a file that declares such a type exports it as undefined. Returns whether that was the error.
  #addTypeExport(error) {
    const [, specifier, name] = MISSING_EXPORT.exec(error?.message) ?? [];
    const files = this.#specifiers.filter(([each, file]) => each === specifier && needsCompiler(file));
    const declared = new RegExp(
      `\\b(type|interface|namespace|declare \\w+) +${name?.replaceAll("$", "\\$")}\\b|export +(type +\\{|\\*)`,
    );
    const declaring = files.filter(([, file]) => declared.test(readFileSync(file, "utf8")));
    const source = declaring.map(([, file]) => sources.get(file)).find((each) => each && !each.types?.includes(name));
    if (!source) return false;
    source.types = [...(source.types ?? []), name];
    source.text = `${source.text ?? ""}\nconst type$${name} = undefined; export { type$${name} as ${name} };`;
    return true;
  }
}
