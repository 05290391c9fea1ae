import { isRecord, type Json, type JsonObject } from "./json.js";

/** A reference to a TypeScript function in the JSON. The name comes from the workflow, revision and node. */
export type FunctionReference = { readonly $fn: string };

export function isFunctionReference(value: unknown): value is FunctionReference {
  return isRecord(value) && typeof value.$fn === "string" && Object.keys(value).length === 1;
}

export interface NodeDefinition {
  readonly nodeId: string;
  readonly type: string;
  readonly config?: JsonObject;
}

/** A side effect that runs after an execution has ended: an `undo`, or the workflow's `onEnd`. */
export type ActionDefinition = { readonly type: string; readonly config: JsonObject };

export interface EdgeDefinition {
  readonly source: string;
  readonly target: string;
  readonly sourcePort?: string;
}

export interface Schedule {
  readonly cron: string;
  readonly timeZone?: string;
  readonly input?: Json;
}

/** A workflow as JSON: what the builder compiles to, and what can be written by hand. */
export interface WorkflowDefinition {
  readonly workflowId: string;
  readonly description?: string;
  readonly revision?: number;
  /** From a node's former id to its present one, so that executions under way can move to this graph. */
  readonly renamed?: Readonly<Record<string, string>>;
  readonly autoResume?: boolean;
  /** Limit on an execution from its start; it ends `TIMED_OUT`. */
  readonly deadlineMs?: number;
  /** At most `limit` executions at once for each value of `key`, which reads the input as `payload`. */
  readonly concurrency?: { readonly limit: number; readonly key?: string | FunctionReference };
  /** Computes the key, which one execution holds at a time. It reads the input as `payload`, like `tags`. */
  readonly key?: string | FunctionReference;
  /** A function that returns all the tags, or an expression for each. */
  readonly tags?: FunctionReference | Readonly<Record<string, string>>;
  /** Starts with one `key` that come within `periodMs` of each other make one execution. */
  readonly debounce?: {
    readonly key?: string | FunctionReference;
    readonly periodMs: number;
    readonly maxWaitMs?: number;
  };
  /** With `manual`, a failure is undone only when somebody asks. */
  readonly undo?: "auto" | "manual";
  readonly onEnd?: ActionDefinition;
  readonly schedules?: readonly Schedule[];
  readonly nodes: readonly NodeDefinition[];
  readonly edges: readonly EdgeDefinition[];
}

/** One thing that is wrong with a workflow or with input. */
export interface Problem {
  readonly message: string;
  readonly nodeId?: string | null;
  /** The option or field that is wrong, such as `config.engine.retry` or `orders[3].sku`. */
  readonly path?: string | null;
}
