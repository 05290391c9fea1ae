import type { Json, JsonObject } from "../format/json.js";
import type { Failure } from "./failure.js";
import type { ExecutionStatus, NodeStatus } from "./lifecycle.js";

/** A moment in ISO 8601 form. */
export type DateTime = string;

/** An execution without its payloads. */
export interface ExecutionSummary {
  readonly id: string;
  readonly namespace: string;
  readonly workflowId: string;
  readonly version: string;
  readonly status: ExecutionStatus;
  /** Whether no live worker has its graph, and it cannot move to another. `blockedBy` says why. */
  readonly held: boolean;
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

/** The fields of a summary. The store reads these columns and the client selects these fields. */
export const SUMMARY_FIELDS = [
  "id",
  "namespace",
  "workflowId",
  "version",
  "status",
  "held",
  "priority",
  "startedBy",
  "error",
  "originId",
  "continuedAsId",
  "parentId",
  "createdAt",
  "endedAt",
] as const satisfies readonly (keyof ExecutionSummary)[];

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

/** An item of the feed of executions. The first has no execution, and says only where the feed begins. */
export interface ExecutionChange {
  /** A feed that begins after it misses no execution's latest change, and may repeat those of a few seconds before. */
  readonly cursor: string;
  readonly execution: ExecutionSummary | null;
}
