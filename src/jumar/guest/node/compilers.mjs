// Turns TypeScript and JSX into JavaScript with a compiler that the project has, and reads its tsconfig.json.
import { existsSync, readFileSync } from "node:fs";
import module from "node:module";
import { dirname, extname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { runInNewContext } from "node:vm";

const require = module.createRequire(import.meta.url);
const COMMONJS = /^\s*(export\s*=|import\s+\w+\s*=\s*require\b)/m;

// By package, a function that returns the compiler, or nothing if that version of the package has none.
const COMPILERS = {
  esbuild: (esbuild) => (source, file, options) =>
    esbuild.transformSync(source, {
      loader: extname(file).replace(/^\.[cm]?/, ""),
      format: file.endsWith(".cts") ? "cjs" : undefined,
      target: `node${process.versions.node}`,
      sourcefile: file,
      tsconfigRaw: JSON.stringify({ compilerOptions: options }),
    }).code,
  typescript: ({ default: ts }) =>
    ts?.transpileModule &&
    ((source, file, options) => {
      const format = file.endsWith(".cts") || COMMONJS.test(source) ? "commonjs" : "esnext";
      const wanted = { ...options, target: "es2021", module: format, esModuleInterop: true };
      const { outputText, diagnostics } = ts.transpileModule(source, {
        fileName: file,
        compilerOptions: ts.convertCompilerOptionsFromJson(wanted, ".").options,
        reportDiagnostics: true,
      });
      const error = diagnostics.find((each) => each.file);
      if (!error) return outputText;
      const line = error.file.getLineAndCharacterOfPosition(error.start).line + 1;
      throw new SyntaxError(`${file}:${line}: ${ts.flattenDiagnosticMessageText(error.messageText, " ")}`);
    }),
  "rolldown/utils": ({ transformSync }) =>
    transformSync &&
    ((source, file) => {
      const { code, errors } = transformSync(file, source, { target: `node${process.versions.node}` });
      if (errors.length) throw new SyntaxError(`${file}: ${errors[0].message}`);
      return code;
    }),
  "node:module": ({ stripTypeScriptTypes: strip }) => strip && ((source) => strip(source, { mode: "transform" })),
};
const EMIT_OPTIONS = ["experimentalDecorators", "useDefineForClassFields", "jsx", "jsxFactory", "jsxImportSource"];

let compiler;

export const needsCompiler = (file) => /\.([cm]?ts|[jt]sx)$/.test(file);

export async function compilerFor(file) {
  // pnpm keeps the dependencies of dependencies apart, and npm installs global packages beside Node.
  const paths = [dirname(file), resolve("node_modules/.pnpm"), resolve(process.execPath, "../../lib")];
  for (const [name, make] of compiler ? [] : Object.entries(COMPILERS)) {
    let found;
    try {
      found = require.resolve(name, { paths });
    } catch {
      continue;
    }
    const loaded = await import(found === name ? name : pathToFileURL(found));
    if ((compiler = make({ ...loaded.default, ...loaded }))) break;
  }
  if (compiler) return compiler;
  throw new Error("TypeScript needs Node 22.13 or newer, or one of typescript, tsx, esbuild or vite in the project.");
}

export function compiled(source, file) {
  if (!compiler) throw new Error(`${file} needs a TypeScript compiler, and the project has none`);
  const options = Object.entries(optionsIn(dirname(file))).filter(([name]) => EMIT_OPTIONS.includes(name));
  return compiler(source, file, Object.fromEntries(options));
}

const optionsByFolder = new Map();

// Returns the `compilerOptions` of the nearest tsconfig.json, with the folders that its `paths` start from.
export function optionsIn(folder) {
  if (!optionsByFolder.has(folder)) {
    const file = join(folder, "tsconfig.json");
    const above = () => (folder.length > process.cwd().length ? optionsIn(dirname(folder)) : {});
    optionsByFolder.set(folder, existsSync(file) ? optionsOf(file) : above());
  }
  return optionsByFolder.get(folder);
}

function optionsOf(file) {
  const config = runInNewContext(`(${readFileSync(file, "utf8").trim() || "{}"}\n)`); // it may have comments
  const bases = [config.extends ?? []].flat().map((name) => {
    try {
      return optionsOf(module.createRequire(file).resolve(name));
    } catch {
      return {}; // a shared base sets how strict the checks are, and seldom anything that runs
    }
  });
  const own = { ...config.compilerOptions };
  if (own.baseUrl) own.baseUrl = resolve(dirname(file), own.baseUrl);
  if (own.paths) own.pathsFolder = dirname(file);
  return Object.assign({}, ...bases, own);
}
