import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { WorkflowDefinition } from "./definition.js";
import { isRecord } from "./json.js";

export const DEFAULT_NAMESPACE = "default";

/** What callers of a workflow see of its types. */
export interface WorkflowTypes {
  readonly input: unknown;
  readonly result: unknown;
  /** Each node's output, by node id. */
  readonly nodes: Readonly<Record<string, unknown>>;
  readonly signals: Readonly<Record<string, { readonly data: unknown; readonly decision: string }>>;
  /** What its steps, and those of its children, report with `ctx.progress`. */
  readonly progress?: unknown;
  /** Each step's function, by node id, so that a test's replacement is typed. */
  readonly steps?: unknown;
}

/** Called as `(payload, context)`. */
export type WorkflowFunction = (payload: never, context: never) => unknown;

/** A definition with the code that it refers to. A JSON workflow is one with no code. */
export interface Workflow<Types extends WorkflowTypes = WorkflowTypes> {
  readonly id: string;
  readonly namespace: string;
  readonly definition: WorkflowDefinition;
  /** By the name in each `FunctionReference`. */
  readonly functions: ReadonlyMap<string, WorkflowFunction>;
  readonly inputSchema?: StandardSchemaV1;
  readonly signalSchemas: ReadonlyMap<string, StandardSchemaV1>;
  readonly progressSchema?: StandardSchemaV1;
  /** The workflows that it starts, which are loaded with it and into its namespace. */
  readonly children: readonly Workflow[];
  /** Exists only for the type checker. */
  readonly "~types"?: Types;
}

/** Checks the shape, since a workflow file may import a different copy of this package than the server did. */
export function isWorkflow(value: unknown): value is Workflow {
  return (
    isRecord(value) &&
    typeof value.id === "string" &&
    isRecord(value.definition) &&
    value.functions instanceof Map &&
    Array.isArray(value.children)
  );
}

export function workflowOf(definition: WorkflowDefinition, namespace: string = DEFAULT_NAMESPACE): Workflow {
  return {
    id: definition.workflowId,
    namespace,
    definition,
    functions: new Map(),
    signalSchemas: new Map(),
    children: [],
  };
}

/**
 * Returns the workflows with all their descendants, children first, each once for every namespace that needs it.
 * Different workflows with the same id are all kept, so that the caller can refuse them or choose by revision.
 */
export function withChildren(workflows: readonly Workflow[]): Workflow[] {
  const all: Workflow[] = [];
  const placed = new Map<WorkflowDefinition, Set<string>>();
  const place = (workflow: Workflow, namespace: string): void => {
    const namespaces = placed.get(workflow.definition) ?? new Set();
    if (namespaces.has(namespace)) return;
    placed.set(workflow.definition, namespaces.add(namespace));
    for (const child of workflow.children) place(child, namespace);
    all.push(workflow.namespace === namespace ? workflow : { ...workflow, namespace });
  };
  for (const workflow of workflows) place(workflow, workflow.namespace);
  return all;
}
