import type { TagValues } from "./execution.js";
import type { ExecutionStatus } from "./lifecycle.js";

export interface ExecutionFilter {
  readonly namespace?: string;
  readonly workflowId?: string;
  readonly status?: readonly ExecutionStatus[];
  /** Only those that are held or, with `false`, only the others. */
  readonly held?: boolean;
  readonly key?: string | number;
  /** Only those that have all of these. */
  readonly tags?: TagValues;
}

/** A filter with what only the server may add to it. */
export interface ExecutionQuery extends ExecutionFilter {
  /** Only these namespaces, as for a caller whose key is confined to them. */
  readonly within?: readonly string[];
  readonly parentId?: string;
}

export interface WaitQuery extends Pick<ExecutionQuery, "namespace" | "workflowId" | "within"> {
  readonly executionId?: string;
}

export type CommandQuery = Pick<WaitQuery, "executionId" | "within">;
