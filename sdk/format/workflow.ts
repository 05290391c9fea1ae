import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { WorkflowDefinition } from "./definition.js";

export const DEFAULT_NAMESPACE = "default";

/** What callers of a workflow see of its types. */
export interface WorkflowTypes {
  readonly input: unknown;
  readonly result: unknown;
  /** Each node's output, by node id. */
  readonly nodes: Readonly<Record<string, unknown>>;
  readonly signals: Readonly<Record<string, { readonly data: unknown; readonly decision: string }>>;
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
  /** The workflows that it starts, which are loaded with it and into its namespace. */
  readonly children: readonly Workflow[];
  /** Exists only for the type checker. */
  readonly "~types"?: Types;
}
