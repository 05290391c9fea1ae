import { z } from "zod";
import { json, mapOf } from "./values.js";

export const ACTION_TYPES = ["STEP", "HTTP_REQUEST", "PROCESS_EXECUTOR"] as const;

/** A side effect that runs after an execution has ended: an `undo`, or the workflow's `onEnd`. */
export const action = z.strictObject({
  type: z.enum(ACTION_TYPES).describe("The type of node that carries it out."),
  config: mapOf(json).describe(
    "The options of that type. Of `engine`, it takes `retry` and `elementTimeoutMs`.",
  ),
});

/** The option of the types that have side effects. */
export const undoable = {
  undo: action
    .optional()
    .describe(
      "Runs for each message that the node may have begun, if the execution fails or is cancelled. Its payload is { input, result, undoes }.",
    ),
};
