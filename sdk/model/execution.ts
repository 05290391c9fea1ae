import type { Json, JsonObject } from "../format/json.js";
import type { Failure } from "./failure.js";
import type { ExecutionStatus, NodeStatus, UndoStatus } from "./lifecycle.js";

/** A moment in ISO 8601 form. */
export type DateTime = string;

export type Tags = Readonly<Record<string, string>>;

/** Tags as they are given. Numbers and booleans become text, and a tag without a value is left out. */
export type TagValues = Readonly<Record<string, string | number | boolean | null | undefined>>;

/** The undo of an execution that has ended. It counts one undo for each message of a step, and for each child. */
export interface UndoSummary {
  readonly status: UndoStatus;
  /** These three are 0 until it has begun. */
  readonly total: number;
  readonly done: number;
  readonly failed: number;
}

/** The undo of one message at one step, or of one child. */
export interface Undo {
  readonly nodeId: string;
  readonly status: Extract<UndoStatus, "PENDING" | "HELD" | "FAILED" | "DONE">;
  /** The step's idempotency key. Null for a child. */
  readonly undoes: string | null;
  readonly childId: string | null;
  readonly attempts: number;
  /** Why its last attempt failed, or why it is held. */
  readonly error: Failure | null;
  readonly retryAt: DateTime | null;
}

/** An execution without its payloads. */
export interface ExecutionSummary {
  readonly id: string;
  readonly namespace: string;
  readonly workflowId: string;
  readonly version: string;
  readonly status: ExecutionStatus;
  /** Whether no live worker has its graph, and it cannot move to another. `blockedBy` says why. */
  readonly held: boolean;
  /** Whether it is paused: by itself, with an ancestor or with its workflow. */
  readonly paused: boolean;
  readonly key: string | null;
  readonly tags: Tags;
  /** Null while it has not ended, and if it has nothing to undo. */
  readonly undo: UndoSummary | null;
  readonly priority: number;
  /** Who started it, where that is known. */
  readonly startedBy: string | null;
  readonly error: Failure | null;
  readonly originId: string | null;
  readonly continuedAsId: string | null;
  readonly parentId: string | null;
  readonly createdAt: DateTime;
  /** The `startAt` that it was started with. */
  readonly startAt: DateTime | null;
  readonly endedAt: DateTime | null;
}

/** The first argument of `onEnd`. */
export interface Ending extends Pick<ExecutionSummary, "error" | "undo" | "key" | "tags"> {
  readonly status: Extract<ExecutionStatus, "SUCCESS" | "FAILURE" | "TIMED_OUT" | "CANCELLED">;
}

/** The fields of a summary. The store reads the columns of these names, and the client selects these fields. */
export const SUMMARY_FIELDS = [
  "id",
  "namespace",
  "workflowId",
  "version",
  "status",
  "held",
  "paused",
  "key",
  "tags",
  "undo",
  "priority",
  "startedBy",
  "error",
  "originId",
  "continuedAsId",
  "parentId",
  "createdAt",
  "startAt",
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
  /** How many messages it dropped after their last attempt failed. */
  readonly dropped: number;
  /** How many it sent to `errors`, or to the port for those that are rejected, timed out or invalid. */
  readonly setAside: number;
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
  /** The first of `names`. */
  readonly name: string;
  /** The signals that can answer it. Only a `waitForAny` has several. */
  readonly names: readonly string[];
  /** The decisions that the node allows; null when it allows any. */
  readonly decisions: readonly string[] | null;
  readonly since: DateTime;
  readonly expiresAt: DateTime | null;
}

/** How a wait was closed. The other fields are null unless it was answered. */
export interface WaitOutcome {
  readonly status: "ANSWERED" | "TIMED_OUT" | "STOPPED";
  readonly name: string | null;
  readonly decision: string | null;
  readonly by: string | null;
}

export interface SignalReceipt {
  readonly outcome: "ACCEPTED" | "QUEUED";
  /** The execution that took it, which may be a successor or a descendant of the one addressed. */
  readonly executionId: string;
  readonly expiresAt: DateTime | null;
}

/** The receipt of a signal that was sent to a key. */
export interface KeySignalReceipt extends Omit<SignalReceipt, "executionId"> {
  /** Null if the key has no execution yet, and the signal is kept for its first. */
  readonly executionId: string | null;
}

/** An item of the feed of executions. The first has no execution, and says only where the feed begins. */
export interface ExecutionChange {
  /** A feed that begins after it misses no execution's latest change, and may repeat those of a few seconds before. */
  readonly cursor: string;
  readonly execution: ExecutionSummary | null;
}
