import { findNodeAtLocation, type JSONPath, type Node, parseTree } from "jsonc-parser";
import { parseJsonText, readText } from "../../../codegen/json-file.js";
import { readDefinitions } from "../../../sdk/format/bundle.js";
import type { Problem, WorkflowDefinition } from "../../../sdk/format/definition.js";
import { describeProblem, InvalidWorkflowError, validateWorkflow } from "../../../sdk/format/validate.js";
import { DEFAULT_NAMESPACE, type Workflow, workflowOf } from "../../../sdk/format/workflow.js";

export interface JsonWorkflows {
  /** Use these only if `check` returns no problems. */
  readonly workflows: Workflow[];
  /** Every problem, each with its file and line. */
  check(hasWorkflow: (namespace: string, id: string) => boolean): string[];
}

/** Reads a workflow or a bundle. A bundle's own namespace wins over `fallback`. */
export async function readJsonWorkflows(file: string, fallback = DEFAULT_NAMESPACE): Promise<JsonWorkflows> {
  const text = await readText(file);
  const value = parseJsonText(text, file);
  const describe = (problems: readonly Problem[], base: JSONPath = []): string[] => {
    const lineOf = problems.length > 0 ? lineFinder(text, base) : undefined;
    return problems.map((problem) => `${file}${lineOf?.(problem) ?? ""}: ${describeProblem(problem)}`);
  };
  try {
    const { namespace = fallback, definitions } = readDefinitions(value);
    const workflows = definitions.map((definition) =>
      workflowOf(Object(definition) as WorkflowDefinition, namespace),
    );
    return {
      workflows,
      check: (hasWorkflow) =>
        workflows.flatMap(({ id }, place) =>
          describe(
            validateWorkflow(definitions[place], { hasWorkflow: (child) => hasWorkflow(namespace, child) }),
            definitions[place] === value ? [] : ["workflows", id],
          ),
        ),
    };
  } catch (error) {
    if (!(error instanceof InvalidWorkflowError)) throw error;
    return { workflows: [], check: () => describe(error.problems) };
  }
}

/** Returns a function that finds the `:line` nearest to a problem of the workflow at `base`. */
function lineFinder(text: string, base: JSONPath): ((problem: Problem) => string) | undefined {
  let workflow: Node | undefined;
  try {
    workflow = findNodeAtLocation(parseTree(text) as Node, [...base]);
  } catch {
    // The text nests too deeply to parse as a tree. Validation reports that.
  }
  if (!workflow) return undefined;
  const root = workflow;
  const nodes = findNodeAtLocation(root, ["nodes"])?.children ?? [];
  const lineStarts = [0, ...Array.from(text.matchAll(/\r\n?|\n/g), ({ index }) => index + 1)];
  return ({ nodeId, path }) => {
    const keys = keysOf(path ?? "");
    const named = nodes.findLast((node) => nodeId && findNodeAtLocation(node, ["nodeId"])?.value === nodeId);
    let nearest = keys[0] === "edges" ? root : (named ?? root);
    for (const key of keys) {
      const inner = findNodeAtLocation(nearest, [key]);
      if (!inner) break;
      nearest = inner;
    }
    return `:${lineStarts.findLastIndex((start) => start <= nearest.offset) + 1}`;
  };
}

/** The keys of a path such as `config.headers["X-Id"]` or `edges[3].source`. */
function keysOf(path: string): JSONPath {
  return Array.from(path.matchAll(/\[(\d+|"(?:[^"\\]|\\.)*")\]|[^.[]+/g), ([name, bracketed]) =>
    bracketed ? JSON.parse(bracketed) : name,
  );
}
