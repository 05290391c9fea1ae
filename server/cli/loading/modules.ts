import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { resolve, sep } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

/** Runs a TypeScript or JavaScript file, as an ES module or as CommonJS, and gives its exports. */
export type Importer = (path: string) => Promise<Record<string, unknown>>;

// Not loaded until it is needed: with its hooks in place, every later import is slower.
const loadTsx = () => Promise.all([import("tsx/cjs/api"), import("tsx/esm/api")]);

let registered: Promise<unknown> | undefined;

/** Runs each module once in the life of the process, sharing packages with Millrace itself. */
export const importOnce: Importer = async (path) => {
  registered ??= loadTsx().then(([commonjs, esm]) => [commonjs.register(), esm.register()]);
  await registered;
  return import(urlOf(path));
};

export interface ModuleScope {
  readonly import: Importer;
  /** The files outside `node_modules` that it has read. */
  files(): string[];
}

/** Runs modules anew, with all that they import, whatever was run before. */
export async function openModuleScope(): Promise<ModuleScope> {
  const [commonjs, esm] = await loadTsx();
  const namespace = randomUUID();
  const imported: string[] = [];
  commonjs.register({ namespace });
  const scope = esm.register({
    namespace,
    onImport: (url) => url.startsWith("file:") && imported.push(fileURLToPath(url)),
  });
  const suffix = `?namespace=${namespace}`;
  const required = (): string[] =>
    Object.keys(createRequire(import.meta.url).cache)
      .filter((key) => key.endsWith(suffix))
      .map((key) => key.slice(0, -suffix.length));
  return {
    import: (path) => scope.import(urlOf(path), import.meta.url),
    files: () => [...imported, ...required()].filter((file) => !file.split(sep).includes("node_modules")),
  };
}

function urlOf(path: string): string {
  return pathToFileURL(resolve(path)).href;
}
