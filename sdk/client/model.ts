import type { Json, JsonObject } from "../format/json.js";

export const EXECUTION_STATUSES = [
  "QUEUED",
  "RUNNING",
  "WAITING",
  "SUCCESS",
  "FAILURE",
  "TIMED_OUT",
  "CANCELLED",
  "ABORTED",
] as const;
export type ExecutionStatus = (typeof EXECUTION_STATUSES)[number];

export const NODE_STATUSES = [
  "PENDING",
  "RUNNING",
  "WAITING",
  "SUCCESS",
  "FAILURE",
  "TIMED_OUT",
  "CANCELLED",
  "ABORTED",
  "SKIPPED",
  "UPSTREAM_FAILED",
] as const;
export type NodeStatus = (typeof NODE_STATUSES)[number];

export function hasEnded(status: ExecutionStatus): boolean {
  return status !== "QUEUED" && status !== "RUNNING" && status !== "WAITING";
}

/** A moment in ISO 8601 form. */
export type DateTime = string;

export interface FailureCause {
  /** The error's `name` or, where its class sets none, the name of that class. */
  readonly name: string;
  readonly message: string;
  /** The error's `code`, such as `ECONNREFUSED`. */
  readonly code: string | null;
}

export interface Failure extends FailureCause {
  readonly nodeId: string | null;
  readonly stack: string | null;
  /** The error's `cause` and inner `errors`, and theirs in turn, outermost first. At most 20. */
  readonly causes: readonly FailureCause[];
}

/** An execution without its payloads. */
export interface ExecutionSummary {
  readonly id: string;
  readonly namespace: string;
  readonly workflowId: string;
  readonly version: string;
  readonly status: ExecutionStatus;
  readonly priority: number;
  /** Who started it, where that is known. */
  readonly startedBy: string | null;
  readonly error: Failure | null;
  readonly originId: string | null;
  readonly continuedAsId: string | null;
  readonly parentId: string | null;
  readonly createdAt: DateTime;
  readonly endedAt: DateTime | null;
}

export interface NodeRun<NodeId extends string = string> {
  readonly nodeId: NodeId;
  readonly type: string;
  readonly status: NodeStatus;
  /** Whether its whole checkpoint was kept from the execution's origin. */
  readonly replayed: boolean;
  readonly received: number;
  readonly emitted: number;
  readonly error: Failure | null;
}

export interface Message<Payload = Json> {
  readonly id: string;
  readonly traceId: string;
  readonly correlationId: string | null;
  readonly sequenceNumber: number | null;
  readonly sequenceSize: number | null;
  readonly port: string;
  readonly payload: Payload;
  readonly metadata: JsonObject;
}

/** An open wait for a signal, without the message that it holds. */
export interface WaitSummary {
  readonly id: string;
  readonly executionId: string;
  readonly nodeId: string;
  readonly name: string;
  /** The decisions that the node allows; null when it allows any. */
  readonly decisions: readonly string[] | null;
  readonly since: DateTime;
  readonly expiresAt: DateTime | null;
}

export interface SignalReceipt {
  readonly outcome: "ACCEPTED" | "QUEUED";
  /** The execution that took it, which is a successor of the one addressed if that was continued. */
  readonly executionId: string;
  readonly expiresAt: DateTime | null;
}

export interface ExecutionFilter {
  readonly namespace?: string;
  readonly workflowId?: string;
  readonly status?: readonly ExecutionStatus[];
}

export interface Limits {
  readonly maxConcurrent: number | null;
  readonly maxConcurrentPerWorkflow: number | null;
  readonly maxConcurrentPerNamespace: number | null;
  readonly onLimit: "QUEUE" | "REJECT";
  readonly queueCapacity: number;
}

export interface PageRequest {
  /** 100 unless given; at most 1,000. A page of large payloads may hold fewer. */
  readonly first?: number;
  readonly after?: string;
}

export interface Page<Item> {
  readonly edges: readonly { readonly cursor: string; readonly node: Item }[];
  readonly hasNextPage: boolean;
}
