import type { JsonObject } from "../format/json.js";
import type { DateTime } from "./execution.js";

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
}
