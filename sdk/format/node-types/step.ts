import { z } from "zod";
import { undoable } from "./action.js";
import { common, concurrent, idleLimit, idleLimitOf, nodeType } from "./node-type.js";
import { limitable } from "./shared-limit.js";
import { functionReference } from "./values.js";

const ATTEMPT_LIMIT_MS = 10 * 60_000;

export const step = nodeType({
  description: "Calls a TypeScript function once for each message.",
  options: z.strictObject({
    ...common,
    function: functionReference.describe("The function to call."),
    ...concurrent(1),
    ...undoable,
    ...limitable,
    output: z
      .enum(["REPLACE", "KEEP", "ASSIGN"])
      .default("REPLACE")
      .describe("Emit the result, the input as it was, or the input with the result's fields added."),
    timeoutSeconds: idleLimit.default(null),
  }),
  timeLimits: (options) => ({ elementTimeoutMs: ATTEMPT_LIMIT_MS, ...idleLimitOf(options) }),
});
