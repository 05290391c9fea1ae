import type { JsonObject } from "../format/json.js";
import type { DateTime, ExecutionSummary } from "./execution.js";

export interface CommandRecord {
  readonly command: string;
  readonly by: string | null;
  readonly namespace: string | null;
  readonly executionId: string | null;
  readonly details: JsonObject;
  readonly at: DateTime;
}

/** Who sends a command through the API. With one, the command is recorded in the same write that applies it. */
export interface Sender {
  readonly name: string | null;
  /** For a bulk command of a sender who may act on only some of what matches. */
  allows?(execution: ExecutionSummary): boolean | Promise<boolean>;
  /**
   * For a command that finds its execution by a key or among descendants. Throws if the sender may not act
   * on one, or on a key without any. A start says what it does to that execution.
   */
  demand?(execution: ExecutionSummary | null, action?: "read" | "cancel"): Promise<void>;
}
