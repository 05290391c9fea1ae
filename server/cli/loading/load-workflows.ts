import { findWorkflowFiles, isJsonFile } from "../../../codegen/workflow-files.js";
import { quote } from "../../../sdk/format/problem.js";
import { clashFinder } from "../../../sdk/format/revisions.js";
import { type Workflow, withChildren } from "../../../sdk/format/workflow.js";
import { nameOf } from "../terminal/wording.js";
import { importWorkflows } from "./code-workflows.js";
import { type JsonWorkflows, readJsonWorkflows } from "./json-workflows.js";
import { type Importer, importOnce } from "./modules.js";

export interface LoadOptions {
  readonly importer?: Importer;
  /** The namespace for JSON files that do not name one. */
  readonly namespace?: string;
  /** Whether every sub-workflow must be among the files. Otherwise the engine checks, since it may have them stored. */
  readonly selfContained?: boolean;
}

/** Every workflow that the files and folders hold. Throws one error that lists all their problems. */
export async function loadWorkflows(
  paths: readonly string[],
  options: LoadOptions = {},
): Promise<Workflow[]> {
  const origins = new Map<Workflow, string>();
  const jsonFiles: JsonWorkflows[] = [];
  // Several files may import the same broken one.
  const problems = new Set<string>();

  for (const file of await findWorkflowFiles(paths)) {
    try {
      const json = isJsonFile(file) ? await readJsonWorkflows(file, options.namespace) : undefined;
      if (json) jsonFiles.push(json);
      const found = json?.workflows ?? (await importWorkflows(file, options.importer ?? importOnce));
      for (const workflow of found) if (!origins.has(workflow)) origins.set(workflow, file);
      if (!json && found.length === 0 && paths.includes(file)) {
        problems.add(`${file} exports no workflow. Write: export const name = workflow(...)`);
      }
    } catch (error) {
      problems.add((error as Error).message);
    }
  }

  const workflows = [...origins.keys()];
  // A file that could not be read may hold the sub-workflow that seems to be missing.
  const known = options.selfContained && problems.size === 0 ? withChildren(workflows) : undefined;
  const hasWorkflow = (namespace: string, id: string): boolean =>
    known?.some((workflow) => workflow.namespace === namespace && workflow.id === id) ?? true;
  for (const problem of jsonFiles.flatMap((json) => json.check(hasWorkflow))) problems.add(problem);
  if (problems.size === 0) for (const clash of clashesOf(origins)) problems.add(clash);

  if (problems.size === 1) throw new Error([...problems][0]);
  if (problems.size > 1) throw new Error(["There are several problems.", ...problems].join("\n"));
  return workflows;
}

/** Like `loadWorkflows`, but throws if there are no workflows. */
export async function loadSomeWorkflows(
  paths: readonly string[],
  options?: LoadOptions,
): Promise<Workflow[]> {
  const workflows = await loadWorkflows(paths, options);
  if (workflows.length > 0) return workflows;
  throw new Error(`There is no workflow in ${paths.join(" or ")}. "millrace init" writes a first one.`);
}

function* clashesOf(origins: ReadonlyMap<Workflow, string>): Generator<string> {
  const findClash = clashFinder<Workflow>();
  for (const [workflow, file] of origins) {
    const first = findClash(workflow);
    if (first) {
      yield `${file}: workflow ${quote(nameOf(workflow))} is also defined in ${origins.get(first)}. ` +
        "Give one of them another id, or a higher revision.";
    }
  }
}
