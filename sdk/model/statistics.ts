import type { DateTime } from "./execution.js";

/** The executions of one workflow that failed or timed out at one node, with errors that are alike. */
export interface FailureGroup {
  readonly namespace: string;
  readonly workflowId: string;
  /** Null if the error is the whole execution's, such as its deadline. */
  readonly nodeId: string | null;
  /** The error's name and the first line of its message, with `*` for each word that has a digit or an `@`. */
  readonly error: string;
  readonly count: number;
  /** The newest of them. */
  readonly executionId: string;
  readonly lastAt: DateTime;
}

/** The executions that were created in one part of a span of time. */
export interface Activity {
  readonly from: DateTime;
  readonly started: number;
  /** How many of them failed or timed out. */
  readonly failed: number;
  /** From start to end, of those that succeeded. Null if none did. */
  readonly medianMs: number | null;
}

/** One schedule of a workflow. */
export interface NextTick {
  readonly cron: string;
  readonly timeZone: string | null;
  /** Null if it has no further tick. */
  readonly nextAt: DateTime | null;
}

/** A shared limit, as the current workflows declare it. */
export interface SharedLimit {
  readonly name: string;
  readonly rate: { readonly max: number; readonly perMs: number } | null;
  readonly concurrency: number | null;
  /** How many messages wait for a permit, and under how many keys. */
  readonly waiting: number;
  readonly waitingKeys: number;
}
