import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve, sep } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { readJsonFile } from "../../../codegen/json-file.js";

/** Runs a TypeScript or JavaScript file, as an ES module or as CommonJS, and returns its exports. */
export type Importer = (path: string) => Promise<unknown>;

export interface ModuleScope {
  readonly import: Importer;
  /** The files outside `node_modules` that it has read. */
  files(): string[];
}

const require = createRequire(import.meta.url);

// Loaded only when needed, because its hooks slow down every later import.
const loadTsx = () => Promise.all([import("tsx/cjs/api"), import("tsx/esm/api")]);

let registered: Promise<unknown> | undefined;

/** Runs each module once in the life of the process. */
export const importOnce: Importer = async (path) => {
  registered ??= loadTsx().then(([commonjs, esm]) => [commonjs.register(), esm.register()]);
  await registered;
  return byFormat(path, require, (url) => import(url));
};

/** Opens a scope in which modules and their imports run again, even if they have run before. */
export async function openModuleScope(): Promise<ModuleScope> {
  const [commonjs, esm] = await loadTsx();
  const namespace = randomUUID();
  const imported: string[] = [];
  const requiring = commonjs.register({ namespace });
  const importing = esm.register({
    namespace,
    onImport: (url) => url.startsWith("file:") && imported.push(fileURLToPath(url)),
  });
  const suffix = `?namespace=${namespace}`;
  const required = (): string[] =>
    Object.keys(require.cache)
      .filter((key) => key.endsWith(suffix))
      .map((key) => key.slice(0, -suffix.length));
  return {
    import: (path) =>
      byFormat(
        path,
        (file) => requiring.require(file, import.meta.url),
        (url) => importing.import(url, import.meta.url),
      ),
    files: () => [...imported, ...required()].filter((file) => !file.split(sep).includes("node_modules")),
  };
}

/** `import()` can load CommonJS too, but on Node.js 20 that file then cannot require an ES package such as this one. */
async function byFormat(
  path: string,
  asCommonJs: (file: string) => unknown,
  asModule: (url: string) => Promise<unknown>,
): Promise<unknown> {
  const file = resolve(path);
  const isModule = /\.m[jt]s$/.test(file) || (!/\.c[jt]s$/.test(file) && (await inModulePackage(file)));
  return isModule ? asModule(pathToFileURL(file).href) : asCommonJs(file);
}

async function inModulePackage(path: string): Promise<boolean> {
  const folder = dirname(path);
  const manifest = join(folder, "package.json");
  if (existsSync(manifest)) return Object(await readJsonFile(manifest)).type === "module";
  return folder !== path && inModulePackage(folder);
}
