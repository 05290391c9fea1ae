import type { Json } from "../format/json.js";
import type { LogLine } from "./attempts.js";
import type { DateTime, Message } from "./execution.js";
import type { Failure } from "./failure.js";
import type { ExecutionStatus, NodeStatus } from "./lifecycle.js";

/** What each kind of event says of a node. */
export interface NodeEventFields {
  NodeStarted: Record<never, never>;
  NodeEnded: { nodeStatus: NodeStatus; error: Failure | null };
  MessageEmitted: { message: Message };
  /** An attempt's first report has a `workId`, which is the same in every attempt at that piece of work. */
  ProgressReported: { messageId: string; attempt: number; workId: string | null; data: Json };
  /** An attempt's calls of `ctx.log`, once it is over. `dropped` counts the earlier lines that were past the limit. */
  Logged: { messageId: string; attempt: number; lines: readonly LogLine[]; dropped: number };
  /** `retryAt` is null when the message is out of attempts. */
  AttemptFailed: { messageId: string; attempt: number; failure: Failure; retryAt: DateTime | null };
  WaitOpened: { waitId: string; name: string; names: readonly string[]; expiresAt: DateTime | null };
  SignalTaken: { waitId: string; name: string; decision: string; data: Json; by: string | null };
  WaitTimedOut: { waitId: string; name: string };
  SignalExpired: { name: string };
  ChildStarted: { childId: string };
  IterationEnded: { messageId: string; iteration: number };
}

export type NodeEvent<NodeId extends string = string> = {
  [Type in keyof NodeEventFields]: Readonly<{ type: Type; nodeId: NodeId } & NodeEventFields[Type]>;
}[keyof NodeEventFields];

/** An execution went on in another graph of its workflow. */
export interface MoveFields {
  readonly fromVersion: string;
  readonly toVersion: string;
  /** The nodes that were added behind it. They do not run for the messages that had passed. */
  readonly addedBehind: readonly string[];
  /** The nodes behind it that the new graph does not have. */
  readonly removedBehind: readonly string[];
  /** Whether `upgrade` asked for it. */
  readonly byHand: boolean;
  /** The node from which `upgrade` runs it again. */
  readonly fromNodeId: string | null;
}

/** A signal that was sent in a transaction, and so got no receipt, was refused. */
export interface RefusalFields {
  readonly name: string;
  /** Those of the error that its sender would have got. */
  readonly code: string;
  readonly reason: string;
}

export type EventContent<NodeId extends string = string> =
  | { readonly type: "ExecutionCreated" }
  | NodeEvent<NodeId>
  | ({ readonly type: "SignalRefused" } & RefusalFields)
  | ({ readonly type: "ExecutionMoved" } & MoveFields)
  | { readonly type: "ExecutionEnded"; readonly status: ExecutionStatus; readonly error: Failure | null };

type EventFields = {
  readonly cursor: string;
  readonly at: DateTime;
  /** Whose event it is. With `descendants`, that may be a descendant. */
  readonly executionId: string;
  readonly workflowId: string;
  /** It happened in an execution of which this one is a fork. */
  readonly inherited: boolean;
};

/** Every execution's events begin with `ExecutionCreated` and finish with `ExecutionEnded`. */
export type ExecutionEvent<NodeId extends string = string> = EventFields & EventContent<NodeId>;
