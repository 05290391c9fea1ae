import type { DateTime } from "./execution.js";

/** What a token allows. Give `executionId` or `workflowId`. */
export interface AccessTokenRequest {
  /** The holder may watch this execution, its successors and its children. */
  readonly executionId?: string;
  /** The holder may start this workflow, and watch what was started under the same `subject`. */
  readonly workflowId?: string;
  readonly namespace?: string;
  /** The names of the signals that the holder may send. */
  readonly signals?: readonly string[];
  /** Whether the holder may cancel what it may watch. */
  readonly cancel?: boolean;
  /** Whether the holder sees the input and the messages between nodes. */
  readonly outputs?: boolean;
  /** Whether the holder sees stack traces. */
  readonly stacks?: boolean;
  /** The one person who will hold it, such as a user's id. A random name unless given. */
  readonly subject?: string;
  /** 15 minutes unless given; at most a day. */
  readonly expiresInSeconds?: number;
}

/** A short-lived credential that a browser can safely hold. */
export interface AccessToken {
  readonly token: string;
  readonly expiresAt: DateTime;
}
