import type { WorkflowDefinition } from "./definition.js";

export const DEFAULT_PORT = "default";
/** The port to which `onError: "ROUTE"` sends a message whose last attempt failed. */
export const ERROR_PORT = "error";
/** As an edge's `sourcePort`: every port except those in `setAsidePorts`. */
export const EVERY_PORT = "*";
/** The port on which a SPLITTER tells its GATHER of each message that it split. Users never see it. */
export const SPLIT_PORT = "$split";

export interface RetryPolicy {
  readonly maxAttempts: number;
  readonly backoffMs: number;
  readonly maxBackoffMs: number;
  readonly retryOn?: readonly string[];
  readonly noRetryOn?: readonly string[];
}

/** What the engine applies to a node of any type, with every default filled in. */
export interface NodePolicy {
  readonly retry?: RetryPolicy;
  readonly onError: "FAIL" | "CONTINUE" | "ROUTE";
  readonly failureBudget?: { readonly maxFailures: number; readonly windowMs?: number };
  readonly trigger: "ALL_SUCCESS" | "ALL_DONE" | "ONE_SUCCESS";
  readonly elementTimeoutMs?: number;
  readonly deadlineMs?: number;
  readonly idleLimitMs?: number;
}

/** All the edges from one node to another. */
export interface Link {
  readonly source: PlanNode;
  readonly target: PlanNode;
  /** True for the internal link from a SPLITTER to its GATHER. It has no edge, and only it carries `SPLIT_PORT`. */
  readonly pairing: boolean;
  carries(port: string): boolean;
}

export interface PlanNode {
  /** Its index in the definition's `nodes`, which identifies it in the journal. */
  readonly index: number;
  readonly id: string;
  readonly type: string;
  readonly role: "trigger" | "processor" | "terminal";
  /** Its `config` as its type's schema parsed it. */
  readonly options: unknown;
  readonly policy: NodePolicy;
  readonly inputs: readonly Link[];
  readonly outputs: readonly Link[];
  /** Whether its output counts among the execution's results. */
  readonly givesResults: boolean;
  /** The ports for a message that failed, was rejected, timed out or was invalid. */
  readonly setAsidePorts: readonly string[];
}

/** A valid definition, resolved into a graph. */
export interface Plan {
  readonly definition: WorkflowDefinition;
  /** By index. */
  readonly nodes: readonly PlanNode[];
  /** Parents before their children. */
  readonly order: readonly PlanNode[];
}
