import { stat } from "node:fs/promises";
import { extname, join, resolve } from "node:path";
import { glob } from "tinyglobby";
import { fileError } from "./file-error.js";
import { readText } from "./json-file.js";

const EXTENSIONS = [".ts", ".mts", ".cts", ".tsx", ".js", ".mjs", ".cjs", ".json"];

// Dot files and dot folders are left out as well.
const NEVER_WORKFLOWS = [
  "**/{node_modules,test,tests,__tests__}/**",
  "**/*.{test,spec,test-d,gen}.*",
  "**/*.d.{ts,mts,cts}",
];

export function hasSourceExtension(path: string): boolean {
  return EXTENSIONS.includes(extname(path).toLowerCase());
}

export function isJsonFile(path: string): boolean {
  return extname(path).toLowerCase() === ".json";
}

/** The named files, and those under the named folders that may hold workflows: each once, in a stable order. */
export async function findWorkflowFiles(paths: readonly string[]): Promise<string[]> {
  const files = (await Promise.all(paths.map(expand))).flat();
  return [...new Map(files.map((file) => [resolve(file), file])).values()];
}

async function expand(path: string): Promise<string[]> {
  const entry = await stat(path).catch((error) => {
    throw fileError(path, error);
  });
  if (!entry.isDirectory()) {
    if (hasSourceExtension(path)) return [path];
    throw new Error(`${path} is not a workflow file. Give a .ts, .js or .json file, or a folder of them.`);
  }
  const files: string[] = [];
  for (const name of (await glob("**/*", { cwd: path, ignore: NEVER_WORKFLOWS })).sort()) {
    const file = join(path, name);
    if (isJsonFile(file) ? await mayHoldWorkflow(file) : hasSourceExtension(file)) files.push(file);
  }
  return files;
}

/** Distinguishes a workflow, even an invalid one, from settings and sample data. Returns true if it is unclear. */
async function mayHoldWorkflow(file: string): Promise<boolean> {
  try {
    const text = await readText(file);
    return /nodeId|workflowId/.test(text) && resemblesWorkflow(JSON.parse(text));
  } catch {
    return true;
  }
}

function resemblesWorkflow(value: unknown): boolean {
  const { workflowId, nodes, edges, workflows } = Object(value);
  if (workflows) return Object.values(workflows).some(resemblesWorkflow);
  return Boolean(workflowId ? (nodes ?? edges) : nodes?.[0]?.nodeId);
}
