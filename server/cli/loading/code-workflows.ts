import { spawnSync } from "node:child_process";
import { resolve } from "node:path";
import { isWorkflow, type Workflow } from "../../../sdk/format/workflow.js";
import { placeOf, withShortPaths } from "../terminal/place.js";
import type { Importer } from "./modules.js";

const ALIASES =
  "A path alias works only if it is in this folder's tsconfig.json, so a linked package needs relative imports.";

/** Runs a TypeScript or JavaScript file, and returns the workflows that it exports. */
export async function importWorkflows(file: string, importer: Importer): Promise<Workflow[]> {
  try {
    const exported = await importer(file);
    // A CommonJS file may export a workflow as the whole of `module.exports`, and a default export may be a list.
    const found = [exported, Object(exported).default].flatMap((each) => [
      each,
      ...Object.values(Object(each)),
    ]);
    return [...new Set(found.filter(isWorkflow))];
  } catch (error) {
    throw new Error(withShortPaths(explain(file, error)), { cause: error });
  }
}

function explain(file: string, error: unknown): string {
  if (!(error instanceof Error)) return `${file}: it threw ${String(error)} while it was loaded.`;
  // Each of its problems already names the line of the invalid call.
  if (error.name === "InvalidWorkflowError") return error.message;

  const syntaxErrors = Array.from(
    error.message.matchAll(/^(.+):(\d+):(\d+): ERROR: (.+)$/gm),
    ([, path, line, column, cause]) => `${path}:${line}:${Number(column) + 1}: ${cause}`,
  );
  if (syntaxErrors.length > 0) return syntaxErrors.join("\n");

  const [firstLine] = error.message.split("\n");
  if (/MODULE_NOT_FOUND/.test((error as NodeJS.ErrnoException).code ?? "")) {
    const isAlias = /^Cannot find \w+ '[@~]\//.test(firstLine ?? "");
    return `${file}: ${firstLine}. ${isAlias ? "" : "Install the package, or correct the import. "}${ALIASES}`;
  }
  const place = placeOf(error.stack) ?? (error instanceof SyntaxError ? findSyntaxError(file) : undefined);
  return `${place ?? file}: ${error.name}: ${error.message}`;
}

/** Node.js reports the line of a syntax error in an ES module only when it is run with `--check`. */
function findSyntaxError(file: string): string | undefined {
  if (!/\.m?js$/.test(file)) return undefined;
  return placeOf(spawnSync(process.execPath, ["--check", resolve(file)], { encoding: "utf8" }).stderr);
}
