import type { JsonObject } from "../format/json.js";
import type { DateTime, Message } from "./execution.js";
import type { Failure } from "./failure.js";

export const LOG_LEVELS = ["debug", "info", "warn", "error"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** One call of `ctx.log`. */
export interface LogLine {
  readonly at: DateTime;
  readonly level: LogLevel;
  readonly message: string;
  readonly fields: JsonObject | null;
}

export interface FailedAttempt {
  readonly nodeId: string;
  readonly messageId: string;
  /** Counts from 1. */
  readonly attempt: number;
  readonly at: DateTime;
  /** What the node was called with. It has the position in a split. Null if release 0.1.0 recorded the attempt. */
  readonly input: Message | null;
  readonly error: Failure;
  readonly logs: readonly LogLine[];
  /** What became of its message. `FAILED` means that the node failed with it. */
  readonly outcome: "RETRIED" | "DROPPED" | "SET_ASIDE" | "FAILED";
  readonly retryAt: DateTime | null;
  /** It was made by an execution of which this one is a fork. */
  readonly inherited: boolean;
}
